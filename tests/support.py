"""What many tests need: the command as users run it, and waiting for a condition."""

import json
import subprocess
import sys
import time

COMMAND = [sys.executable, "-m", "ri_stream"]


def cli(*arguments, status=0, **options):
    """Runs ri-stream in a process of its own, and checks its exit status."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, encoding="utf-8", **options
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def cli_json(*arguments, **options):
    return json.loads(cli(*arguments, "--json", **options).stdout)


def wait_for(condition, seconds=90):
    """The condition's first true value. The limit only ends a test that would hang."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return value

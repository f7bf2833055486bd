import logging
import signal
import subprocess
import sys
import threading

import psutil
import pytest

from ri_stream import children
from tests.daemon.running import is_gone
from tests.support import wait_for

SLEEPER = "tests.daemon.sleeper"


@pytest.fixture(autouse=True)
def importable_tests(monkeypatch, pytestconfig):
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath))


def test_child_dies_with_a_parent_that_is_killed():
    command = [sys.executable, "-m", SLEEPER, "parent"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        assert not is_gone(child)
        parent.kill()
    wait_for(lambda: is_gone(child))


def test_all_that_a_child_prints_goes_into_the_parents_log(caplog):
    child = children.Child(SLEEPER, task="a secret")
    assert wait_for(lambda: child.result) == {"task": "a secret"}
    assert child.wait(0) is None
    assert child.stop() == -signal.SIGKILL
    assert [(record.levelno, record.message) for record in caplog.records] == [
        (logging.ERROR, "two\nlines"),
        (logging.WARNING, "noise from a library"),
    ]


def test_file_in_the_working_directory_does_not_stand_in_for_a_module(tmp_path, monkeypatch):
    (tmp_path / "json.py").write_text("raise SystemExit(3)")
    monkeypatch.chdir(tmp_path)
    child = children.Child(SLEEPER)
    wait_for(lambda: child.result or child.wait(0))
    assert child.stop() == -signal.SIGKILL


def test_a_child_that_keeps_failing_is_restarted_ever_more_slowly(caplog):
    stop = threading.Event()
    pauses = []
    restarts = []

    def pause(seconds):
        pauses.append(seconds)
        if len(pauses) == 8:
            stop.set()

    def fail(_):
        raise OSError("too many processes")

    stop.wait = pause
    children.keep_running("test", fail, lambda: restarts.append(1), stop)
    assert pauses == [0.5, 1, 2, 4, 8, 16, 30, 30]
    assert len(restarts) == 8
    assert "The test process could not be started (too many processes)" in caplog.text

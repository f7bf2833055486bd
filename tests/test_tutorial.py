"""The tutorial's commands run, in one shell, and print the lines that it shows."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.broker import free_ports

PAGE = Path(__file__).parent.parent / "docs" / "tutorial.md"
# A command ends with its here-document, or else with the first line that has no backslash.
STEP = re.compile(
    r"^\$ (?P<command>.*<<'END'\n(?:.*\n)*?END\n|(?:.*\\\n)*.*\n)(?P<shown>(?:(?!\$ ).*\n)*)",
    re.MULTILINE,
)
END_OF_STEP = "--- end of step ---"


def steps():
    blocks = re.findall(r"^```console\n(.*?)^```", PAGE.read_text(), re.DOTALL | re.MULTILINE)
    return [step for block in blocks for step in STEP.finditer(block)]


def pattern(shown_line):
    """Three dots stand for anything. A figure above 1 or with a fraction stands for any other."""
    parts = []
    for part in re.split(r"(\.\.\.| +|\d(?:[\d,.]*\d)?)", shown_line.strip()):
        if part == "...":
            parts.append(".*")
        elif part.isspace():
            parts.append(" +")
        elif part[:1].isdigit() and part not in ("0", "1"):
            parts.append(r"\d[\d,.]*")
        else:
            parts.append(re.escape(part))
    return "".join(parts)


def run_in_shell(commands, folder):
    """Each command's output and status. The daemon gets a free port in place of its default."""
    (port,) = free_ports(1)
    script = "".join(f"{command}printf '\\n%s\\n' \"{END_OF_STEP} $?\"\n" for command in commands)
    environment = {
        **os.environ,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "RI_STREAM_LISTEN": f"127.0.0.1:{port}",
        "no_proxy": "127.0.0.1",
    }
    output = folder / "output.txt"
    with output.open("w") as file:
        shell = subprocess.Popen(
            ["bash", "-c", script.replace(":9464", f":{port}")],
            cwd=folder,
            env=environment,
            stdout=file,
            stderr=file,
            process_group=0,
        )
    try:
        shell.wait()
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    return re.findall(f"(.*?){END_OF_STEP} (\\d+)\n", output.read_text(), re.DOTALL)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_tutorial_runs_and_prints_what_it_shows(tmp_path):
    commands = [step["command"] for step in steps()]
    assert len(commands) == PAGE.read_text().count("\n$ ")
    for step, (output, status) in zip(steps(), run_in_shell(commands, tmp_path), strict=True):
        report = f"$ {step['command']}{output}"
        assert status == "0", report
        lines = [line.strip() for line in output.splitlines()]
        for shown in step["shown"].splitlines():
            assert any(re.fullmatch(pattern(shown), line) for line in lines), f"{shown}\n{report}"

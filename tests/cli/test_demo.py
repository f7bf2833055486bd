import json
import re
import signal
import subprocess
import urllib.request

from tests.support import COMMAND, cli


def test_the_demo_prints_neighbours_and_how_to_go_on_and_exits(tmp_path):
    done = cli("demo", "--keep", tmp_path / "demo")
    assert re.search(r"^  true +false\b", done.stdout, re.MULTILINE)
    assert re.search(r"It is simulated.*\n\n  \d\d documents: .*\barchive\b", done.stdout)
    assert "ri-stream ingest --index" in done.stdout
    assert "error" not in done.stderr
    text = cli("demo", "--write-text", "-").stdout
    lines = (tmp_path / "demo" / "docstrings.jsonl").read_text().splitlines()
    assert text.splitlines() == [json.loads(line)["text"] for line in lines]
    assert len(text.split()) > 100_000
    assert "already exists" in cli("demo", "--keep", tmp_path / "demo", status=2).stderr


def test_the_served_demo_answers_until_ctrl_c_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [*COMMAND, "demo", "--serve", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        try:
            said = b""
            while b"The page is at" not in said:
                line = process.stdout.readline()
                assert line, said
                said += line
            url = re.search(rb"http://127.0.0.1:\d+", said)[0].decode()
            with urllib.request.urlopen(f"{url}/v1/similar?word=file&n=3") as answer:
                assert len(json.load(answer)) == 3
            with urllib.request.urlopen(f"{url}/v1/status") as answer:
                assert "dates are simulated" in json.load(answer)["notice"]
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0
    assert not list(tmp_path.glob("ri-stream-*"))

"""`ri-stream ingest` on files and pipes, as users run it."""

import os
import pty
import random
import signal
import subprocess
import sys

import pytest

from ri_stream.store.store import Store, is_index
from tests.sources.files.reading import counts, digest, digest_of, ingest_files, saved
from tests.support import COMMAND, cli, cli_json, wait_for


@pytest.fixture
def index(tmp_path):
    return tmp_path / "index"


def samples(index):
    if not is_index(index):
        return 0
    with Store(index) as opened, opened.read() as state:
        return state.totals.samples


def start(index, *arguments, **pipes):
    return subprocess.Popen([*COMMAND, "ingest", "--index", index, *arguments], **pipes)


def test_the_summary_says_what_was_added_and_what_was_not(tmp_path, index):
    path = saved(tmp_path / "a.txt", b"one two three\n\xff\nfour " + b"x" * 65)
    summary = cli_json("ingest", "--index", index, path, "--skip-bad-records")
    assert summary == {
        **{"documents_replaced": 0, "outdated": 0},
        **{"samples_added": 2, "tokens_added": 4, "samples_removed": 0, "tokens_dropped": 1},
        **{"rejected": 1, "filtered": 0, "expired": 0, "samples": 2, "tokens": 4, "complete": True},
    }
    again = cli("ingest", "--index", index, path)
    assert "Added 0 samples" in again.stdout
    assert "a.txt was already read" in again.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "No source"),
        ("missing.txt", 1, "missing.txt: No such file"),
        ("a.txt -t news", 2, "--topic is for Kafka"),
        ("a.txt --id-from-key", 2, "--id-field"),
        ("a.txt --id-field id", 2, "has no fields"),
        ("a.txt --encoding klingon", 2, "no encoding klingon"),
        ("a.txt --period day", 2, "Plain text has none"),
        (". --retention 9d", 2, "Name its field with --time-field"),
        ("-t news --format csv", 2, "cannot be csv"),
        ("-t news --sample-per file", 2, "--sample-per is for files"),
    ],
)
def test_a_mistake_in_the_command_makes_no_index(tmp_path, index, arguments, status, message):
    saved(tmp_path / "a.txt", "one two")
    done = cli("ingest", "--index", index, *arguments.split(), status=status, cwd=tmp_path)
    assert message in done.stderr
    assert not index.exists()


def test_a_bad_line_on_standard_input_says_that_the_lines_before_it_count(index):
    records = '{"text": "one two"}\nprivate words\n'
    done = cli("ingest", "--index", index, "-", "--format", "json", input=records, status=1)
    assert "standard input, line 2: it is not JSON" in done.stderr
    assert "send only the rest" in done.stderr
    assert "private" not in done.stderr
    assert samples(index) == 1


def test_a_named_pipe_has_no_position(tmp_path, index):
    os.mkfifo(pipe := tmp_path / "pipe")
    for _ in range(2):
        with start(index, pipe) as process:
            pipe.write_text("one two")
        assert process.returncode == 0
    assert counts(index) == {"one": 2, "two": 2}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_commits_whole_lines_and_fails(tmp_path, index, number):
    with start(index, "-", stdin=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b"one two\nhalf a li")
        wait_for(lambda: samples(index))
        process.send_signal(number)
        assert process.wait() == 1
        assert b"Stopped before the source's end" in process.stderr.read()
    assert digest(index) == digest_of(tmp_path / "clean", "one two")


# The process kills itself, since a signal from outside could come after the file's end.
KILLED_AFTER_A_COMMIT = """
import os, signal
from ri_stream.cli.main import main
from ri_stream.store.writer import Writer

def apply(self, *arguments, apply=Writer.apply):
    before = self.journal_tokens
    apply(self, *arguments)
    if self.journal_tokens > before:
        os.kill(os.getpid(), signal.SIGKILL)

Writer.apply = apply
main()
"""


def test_ingest_killed_midway_goes_on_to_the_clean_digest(tmp_path, index):
    chance = random.Random(0)
    line = " ".join(f"w{chance.randrange(50)}" for _ in range(10)) + " " * 900
    path = saved(tmp_path / "a.txt", "".join(f"{line} n{n % 999}\n" for n in range(60_000)))
    stops = [0]
    for _ in range(2):
        command = [sys.executable, "-c", KILLED_AFTER_A_COMMIT, "ingest", "--index", index, path]
        assert subprocess.run(command).returncode == -signal.SIGKILL
        stops.append(samples(index))
    assert 0 < stops[1] < stops[2] < 60_000
    assert ingest_files(index, path) == ingest_files(tmp_path / "clean", path)


def test_progress_shows_on_a_terminal_and_nowhere_else(tmp_path, index):
    path = saved(tmp_path / "a.txt", "one two")
    assert cli("ingest", "--index", index, path).stderr == ""
    screen, terminal = pty.openpty()
    with start(index, path, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        assert process.wait() == 0
    assert "━".encode() in os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)


def test_ingest_of_a_file_loads_nothing_heavy():
    code = "import sys, ri_stream.cli.commands.ingest; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"kafka", "rich.console", "prometheus_client", "numba", "zstandard"} & set(loaded)


def test_word_seen_once_in_five_runs_reaches_min_count(tmp_path, index):
    for run in range(5):
        extra = f"seldom{run}"
        ingest_files(index, saved(tmp_path / f"{run}.txt", f"the rare bird sings {extra}\n"))
    cli("snapshot", "--index", index, "--min-count", 5)
    assert {near["word"] for near in cli_json("similar", index, "rare")} == {"the", "bird", "sings"}


def test_the_10001st_token_of_a_sample_counts(tmp_path, index):
    ingest_files(index, saved(tmp_path / "a.txt", "word " * 10_000 + "last"))
    assert counts(index) == {"word": 10_000, "last": 1}


def test_a_million_word_line_is_one_sample(tmp_path, index):
    ingest_files(index, saved(tmp_path / "a.txt", " ".join(f"w{n % 1000}" for n in range(10**6))))
    assert (samples(index), counts(index)) == (1, {f"w{n}": 1000 for n in range(1000)})


def test_hindi_is_one_word_and_64_four_byte_letters_are_stored(tmp_path, index):
    ingest_files(index, saved(tmp_path / "a.txt", f"हिन्दी {'𐌰' * 64} {'𐌱' * 65}"))
    assert counts(index) == {"हिन्दी": 1, "𐌰" * 64: 1}

import contextlib
import json
import logging
import shlex
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path

import click

from ri_stream.cli.options.core import PATH, command, option
from ri_stream.cli.options.http import http_group
from ri_stream.cli.output import print_table, printable
from ri_stream.cli.signals import stop_on_signals
from ri_stream.daemon.daemon import Daemon
from ri_stream.daemon.options import DaemonOptions
from ri_stream.errors import SnapshotError, UsageError
from ri_stream.http.options import Address, HttpOptions
from ri_stream.query.neighbours import neighbours
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.store import SnapshotStore
from ri_stream.sources.docstrings import docstrings
from ri_stream.sources.files.source import FileSource
from ri_stream.store.store import Store
from ri_stream.store.writer import Writer

log = logging.getLogger(__name__)

WORDS = ("socket", "exception", "month", "true", "left", "sum", "zip", "turtle", "matrix", "faster")
SETTINGS = {"period": "week"}
FIELDS = {f"{name}_field": name for name in ("id", "time", "title", "link")}
# Few words, so fewer dimensions than a real corpus deserves.
OPTIONS = DaemonOptions({"rank": 100}, snapshot_every=20)
TIMEOUT_SECONDS = 600

NEXT_STEPS = """
With your own text (files, a folder, or - for standard input):
  ri-stream ingest --index my-index corpus.txt
  ri-stream snapshot --index my-index
  ri-stream similar my-index WORD
With a Kafka topic, as a daemon, with its page on http://127.0.0.1:9464:
  ri-stream run --index my-index -b HOST:9092 -t TOPIC --format text"""


@command("demo")
@option("--serve", is_flag=True, help="Keep the daemon running, with its page, until Ctrl-C.")
@option("--keep", type=PATH, metavar="DIR", help="Keep the text and the index in this new folder.")
@option(
    "--write-text",
    type=PATH,
    metavar="FILE",
    help="Only write the demo's text, a sample a line. - is standard output.",
)
@http_group
def main(serve: bool, keep: Path | None, write_text: Path | None, http: HttpOptions) -> None:
    """Run the daemon on Python's own docstrings, and print some neighbours."""
    if write_text:
        with click.open_file(write_text, "wb") as file:
            file.writelines(f"{each.text}\n".encode() for each in docstrings())
        return
    if keep and keep.exists():
        raise UsageError(f"{keep} already exists.", "Name a new folder.")
    stop = stop_on_signals()
    with contextlib.ExitStack() as stack:
        folder = keep or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ri-stream-")))
        folder.mkdir(parents=True, exist_ok=True)
        _run(folder, http if serve else HttpOptions(Address("127.0.0.1", 0)), stop, serve)


def _run(folder: Path, http: HttpOptions, stop: threading.Event, serve: bool) -> None:
    text, lines = folder / "docstrings.jsonl", [json.dumps(each._asdict()) for each in docstrings()]
    text.write_text("".join(f"{line}\n" for line in lines))
    samples = len(lines)
    log.info(
        "Starting the daemon on %s of Python's docstrings, with simulated dates", f"{samples:,}"
    )
    log.info("The first run on a machine also compiles the kernels")
    with Writer(folder / "index", SETTINGS, daemon=True) as writer, ThreadPoolExecutor(1) as pool:
        index, daemon = writer.store, Daemon(writer, None, OPTIONS)
        running = pool.submit(
            daemon.run, lambda: FileSource([text], FIELDS, index, follow=True), http, stop
        )
        running.add_done_callback(lambda _: stop.set())
        try:
            if snapshot := _await_snapshot(index, samples, stop):
                _show(snapshot)
            if snapshot and serve:
                _invite(http.listen, text)
            while serve and not stop.is_set():
                time.sleep(0.1)
        finally:
            stop.set()
        running.result()


def _await_snapshot(index: Store, samples: int, stop: threading.Event) -> Snapshot | None:
    """The first that holds all of the text. None if the daemon stops before."""
    directory, deadline = SnapshotStore(index.path), time.monotonic() + TIMEOUT_SECONDS
    while not stop.is_set():
        if (newest := directory.newest()) and Snapshot(newest).manifest["samples"] >= samples:
            return Snapshot(newest)
        if time.monotonic() > deadline:
            raise SnapshotError("The daemon has taken no snapshot.", "Its log, above, says why.")
        time.sleep(0.1)
    return None


def _show(snapshot: Snapshot) -> None:
    tokens = snapshot.manifest["tokens"]
    click.echo(
        f"\nVectors of {len(snapshot):,} words, from {tokens:,} tokens. Nearest neighbours:\n"
    )
    found = {word: neighbours(snapshot, word, n=6).neighbours for word in WORDS if word in snapshot}
    print_table([(f"  {word}", ", ".join(each.word for each in found[word])) for word in found])
    click.echo(NEXT_STEPS)


def _invite(address: Address, text: Path) -> None:
    where = address.url if address.port else "the address in the log above"
    click.echo(f"\nThe page is at {where}. Ctrl-C stops the daemon. It learns what you add:")
    record = json.dumps({"id": "mine", "time": date.today().isoformat(), "text": "Your own words."})
    click.echo(f"  echo '{record}' >> {printable(shlex.quote(str(text)))}")

import contextlib
import dataclasses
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
from ri_stream.daemon.daemon import run_daemon
from ri_stream.daemon.options import DaemonOptions
from ri_stream.errors import SnapshotError, UsageError
from ri_stream.http.options import Address, HttpOptions
from ri_stream.index.index import Index
from ri_stream.query.view import View
from ri_stream.sources.docstrings import STORY_MODULE, docstrings
from ri_stream.sources.plan import SourcePlan

log = logging.getLogger(__name__)

WORDS = ("socket", "exception", "month", "true", "left", "sum", "zip", "turtle", "matrix", "faster")
FIELDS = {f"{name}_field": name for name in ("id", "time", "title", "link")}
# Few words, so fewer dimensions than a real corpus deserves.
OPTIONS = DaemonOptions({"rank": 100}, snapshot_every=20)
TIMEOUT_SECONDS = 600
NOTICE = (
    "This is a demo on Python's docstrings. Their dates are simulated, and so are its stories,"
    " trends and timelines."
)

NEXT_STEPS = """
With your own text (files, a folder, or - for standard input):
  ri-stream ingest --index my-index corpus.txt
  ri-stream snapshot my-index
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
@option(
    "--write-documents",
    type=PATH,
    metavar="FILE",
    help="Only write the demo's text as JSON Lines, with ids, titles and simulated times.",
)
@http_group
def main(
    serve: bool,
    keep: Path | None,
    write_text: Path | None,
    write_documents: Path | None,
    http: HttpOptions,
) -> None:
    """Run the daemon on Python's own docstrings, and print some neighbours and a story."""
    if write_text:
        with click.open_file(write_text, "wb") as file:
            file.writelines(f"{each.text}\n".encode() for each in docstrings())
        return
    if write_documents:
        _write_documents(write_documents)
        return
    if keep and keep.exists():
        raise UsageError(f"{keep} already exists.", "Name a new folder.")
    stop = stop_on_signals()
    with contextlib.ExitStack() as stack:
        folder = keep or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ri-stream-")))
        folder.mkdir(parents=True, exist_ok=True)
        _run(folder, http if serve else HttpOptions(Address("127.0.0.1", 0)), stop, serve)


def _write_documents(path: Path) -> int:
    """Returns how many there are."""
    lines = [json.dumps(each._asdict()) for each in docstrings()]
    with click.open_file(path, "w") as file:
        file.writelines(f"{line}\n" for line in lines)
    return len(lines)


def _run(folder: Path, http: HttpOptions, stop: threading.Event, serve: bool) -> None:
    text = folder / "docstrings.jsonl"
    samples = _write_documents(text)
    log.info(
        "Starting the daemon on %s of Python's docstrings, with simulated dates", f"{samples:,}"
    )
    log.info("The first run on a machine also compiles the kernels")
    index = Index(folder / "index", period="week")
    source = SourcePlan((text,), FIELDS)
    http = dataclasses.replace(http, has_public_text=True, notice=NOTICE)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run_daemon, index, source, OPTIONS, http, stop)
        running.add_done_callback(lambda _: stop.set())
        try:
            view = _await_snapshot(index, samples, stop)
            if view is not None:
                _show(view)
            if view is not None and serve:
                _invite(http.listen, text)
            while serve and not stop.is_set():
                time.sleep(0.1)
        finally:
            stop.set()
        running.result()


def _await_snapshot(index: Index, samples: int, stop: threading.Event) -> View | None:
    """The view of the first that holds all of the text. None if the daemon stops before."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not stop.is_set():
        view = index.view()
        if view.has_snapshot and view.snapshot.info.samples >= samples:
            return view
        if time.monotonic() > deadline:
            raise SnapshotError("The daemon has taken no snapshot.", "Its log, above, says why.")
        time.sleep(0.1)
    return None


def _show(view: View) -> None:
    snapshot = view.snapshot
    size = f"{len(snapshot):,} words, from {snapshot.info.tokens:,} tokens"
    click.echo(f"\nVectors of {size}. Nearest neighbours:\n")
    rows = []
    for word in WORDS:
        if word in snapshot:
            neighbours = view.neighbours(word, n=6).neighbours
            rows.append((f"  {word}", ", ".join(each.word for each in neighbours)))
    print_table(rows)
    _show_story(view)
    click.echo(NEXT_STEPS)


def _show_story(view: View) -> None:
    click.echo(
        f"\nThe top story of the last days. It is simulated: the docstrings of {STORY_MODULE}"
        " were given the times of the last hours.\n"
    )
    for story in view.stories(n=1).stories:
        click.echo(f"  {story.count} documents: {printable(', '.join(story.terms))}")


def _invite(address: Address, text: Path) -> None:
    where = address.url if address.port else "the address in the log above"
    click.echo(f"\nThe page is at {where}. Ctrl-C stops the daemon. It learns what you add:")
    record = json.dumps({"id": "mine", "time": date.today().isoformat(), "text": "Your own words."})
    click.echo(f"  echo '{record}' >> {printable(shlex.quote(str(text)))}")

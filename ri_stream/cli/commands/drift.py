import logging
from pathlib import Path

import click

from ri_stream.cli.options.core import command, json_option
from ri_stream.cli.options.query import number_option, span_options
from ri_stream.cli.options.target import Target, target_options
from ri_stream.cli.output import print_json, print_table, progress_bar
from ri_stream.errors import UsageError
from ri_stream.progress import Progress
from ri_stream.query.drift import Drift, compare_snapshots, compare_spans
from ri_stream.query.spans import opened
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.store import SnapshotStore

log = logging.getLogger(__name__)

HEADER = ("Word", "Score", "Neighbours before", "Neighbours after")


@command("drift")
@target_options("INDEX|BEFORE [AFTER]", maximum=1)
@span_options
@number_option(20, "How many words to list.")
@json_option
def main(target: Target, since: str | None, until: str | None, n: int, as_json: bool) -> None:
    """List the words whose use has changed, with the neighbours that went (-) and came (+).

    Give two snapshots, or an index and a span to compare with the time before it.
    An index alone means its two newest snapshots.
    """
    with progress_bar() as progress:
        found = _compare(target, since, until, n, progress)
    if found.warning:
        log.warning("%s", found.warning)
    if as_json:
        print_json(found.changes)
        return
    log.info("Compared %s words in %s with %s.", f"{found.compared:,}", found.after, found.before)
    rows = [
        (
            each.word,
            f"{each.score:.1f}",
            _marked(each.before, each.went, "-"),
            _marked(each.after, each.came, "+"),
        )
        for each in found.changes
    ]
    if rows:
        print_table([HEADER, *rows])
    elif not found.warning:
        click.echo("No word's use has changed beyond the noise.")


def _compare(
    target: Target, since: str | None, until: str | None, n: int, progress: Progress
) -> Drift:
    if since is not None or until is not None:
        if target.arguments:
            raise UsageError("A span is of one index.", "Leave out AFTER, or --since and --until.")
        with opened(target.path) as (index, snapshot):
            return compare_spans(index, snapshot, since=since, until=until, n=n, progress=progress)
    if target.arguments:
        before, after = target.path, Path(target.arguments[0])
    else:
        directory = SnapshotStore(target.path)
        if len(names := directory.served()) < 2:
            raise UsageError(
                f"{target.path} is not an index with two snapshots.",
                "Give a second snapshot, or --since.",
            )
        before, after = (directory.path / name for name in names[-2:])
    return compare_snapshots(Snapshot(before), Snapshot(after), n, progress)


def _marked(words: list[str], changed: list[str], sign: str) -> str:
    return " ".join(sign + word if word in changed else word for word in words)

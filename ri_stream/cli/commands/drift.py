import logging

import click

from ri_stream.cli.options.core import command, json_option
from ri_stream.cli.options.query import number_option, span_options
from ri_stream.cli.options.target import Target, target_options
from ri_stream.cli.output import print_json, print_table, progress_bar
from ri_stream.errors import UsageError
from ri_stream.progress import Progress
from ri_stream.query.trends.drift import Drift
from ri_stream.query.view import View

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
    if not found.compared:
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
    else:
        click.echo("No word's use has changed beyond the noise.")


def _compare(
    target: Target, since: str | None, until: str | None, n: int, progress: Progress
) -> Drift:
    if not target.arguments:
        return View.open(target.path).drift(since=since, until=until, n=n, progress=progress)
    if since is not None or until is not None:
        raise UsageError("A span is of one index.", "Leave out AFTER, or --since and --until.")
    before = View.open(target.path).snapshot
    return View.open(target.arguments[0]).drift(before, n=n, progress=progress)


def _marked(words: list[str], changed: list[str], sign: str) -> str:
    return " ".join(sign + word if word in changed else word for word in words)

import logging

import click

from ri_stream.cli.options.core import command, json_option, option
from ri_stream.cli.options.query import number_option, span_options
from ri_stream.cli.options.target import Target, target_options
from ri_stream.cli.options.vectors import report_terms
from ri_stream.cli.output import print_json, print_table, progress_bar
from ri_stream.query.trending import Trend
from ri_stream.query.view import View

log = logging.getLogger(__name__)

HEADER = ("Word", "Score", "Count", "Expected", "Neighbours")
MAX_REPEATED_WORDS = 6


@command("trending")
@target_options("INDEX")
@span_options
@option("--near", metavar="WORD", help="List only words that are near this one in meaning.")
@number_option(20, "How many words to list.")
@json_option
def main(
    target: Target, since: str | None, until: str | None, near: str | None, n: int, as_json: bool
) -> None:
    """List the new and rising words of a span, against the time before it.

    By default the span is the latest periods that hold enough text.
    An index without periods is compared with its kept snapshots.
    """
    with progress_bar() as progress:
        found = View.open(target.path).trending(since, until, n, near, progress)
    report_terms([found.near] if found.near else [])
    if not found.span.tokens:
        log.warning("The span holds no text.")
    if as_json:
        print_json(found.words)
        return
    log.info("Compared %s with %s.", found.span, found.baseline)
    if not found.words:
        click.echo("No word has risen beyond the noise.")
        return
    rows = [HEADER, *map(_row, found.words)]
    has_last_column = any(row[-1] for row in rows[1:])
    print_table(rows if has_last_column else [row[:-1] for row in rows])


def _row(trend: Trend) -> tuple[str, ...]:
    expected = "new" if trend.new else f"{trend.expected:,.1f}"
    about = " ".join(trend.neighbours)
    if trend.repeated_with:
        about = f"(one repeated text, with {' '.join(trend.repeated_with[:MAX_REPEATED_WORDS])})"
    return trend.word, f"{trend.score:.0f}", f"{trend.count:,}", expected, about

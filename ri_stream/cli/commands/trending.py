import logging

import click

from ri_stream.cli.options.core import command, json_option, option
from ri_stream.cli.options.query import number_option, span_options
from ri_stream.cli.options.target import Target, target_options
from ri_stream.cli.options.vectors import report_terms
from ri_stream.cli.output import print_json, print_table, progress_bar
from ri_stream.query.snippets import ELLIPSIS
from ri_stream.query.trends.trending import Trend
from ri_stream.query.view import View

log = logging.getLogger(__name__)

HEADER = ("Word", "Score", "Count", "Expected", "Neighbours", "Example")
EXAMPLE_CHARACTERS = 60
LEADING_CHARACTERS = 20  # before the term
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
    if found.warning:
        log.warning("%s", found.warning)
    if as_json:
        print_json(found.words)
        return
    if not found.span.tokens and not found.words:
        return
    log.info("%s", found.compared)
    if found.words:
        _print(found.words)
    else:
        click.echo("No word has risen beyond the noise.")


def _print(trends: list[Trend]) -> None:
    rows = [_row(trend) for trend in trends]
    # Without a snapshot there are no neighbours, and without documents no examples.
    filled = [at for at in range(len(HEADER)) if any(row[at] for row in rows)]
    print_table([[row[at] for at in filled] for row in [HEADER, *rows]])


def _row(trend: Trend) -> tuple[str, ...]:
    expected = "new" if trend.new else f"{trend.expected:,.1f}"
    about = " ".join(trend.neighbours)
    if trend.repeated_with:
        about = f"(one repeated text, with {' '.join(trend.repeated_with[:MAX_REPEATED_WORDS])})"
    elif trend.routine:
        about = "(routine text)"
    return trend.word, f"{trend.score:.0f}", f"{trend.count:,}", expected, about, _example(trend)


def _example(trend: Trend) -> str:
    """The document's id, and the words around the term."""
    hit = trend.example
    if hit is None:
        return ""
    text = hit.snippet or ""
    first_mark = hit.marks[0][0] if hit.marks else 0
    start = text.rfind(" ", 0, max(first_mark - LEADING_CHARACTERS, 0)) + 1
    end = start + EXAMPLE_CHARACTERS
    before = ELLIPSIS if start else ""
    after = ELLIPSIS if end < len(text) else ""
    return f"{hit.id}: {before}{text[start:end].rstrip()}{after}"

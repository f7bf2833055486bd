import logging
from collections import Counter
from pathlib import Path
from typing import Any

import click

from ri_stream.cli.options.core import PATH, Decorator, Line, command, json_option, option
from ri_stream.cli.options.target import Target, target_options
from ri_stream.cli.output import print_json, print_table, printable, progress_bar
from ri_stream.errors import UsageError
from ri_stream.glossary import sheets
from ri_stream.glossary.pairs import KINDS, STATUSES
from ri_stream.query.glossary.entries import DECIDED, GlossaryEntry
from ri_stream.query.view import View

log = logging.getLogger(__name__)

SHOWN_ENTRIES = 20
REVIEW_COLUMNS = ("status", "kind", "reason", "count 1", "count 2", "example 1", "example 2")


def pair_option(flag: str, meaning: str) -> Decorator[Any]:
    return option(flag, type=Line(), multiple=True, metavar='"A = B"', help=meaning)


@command("glossary")
@target_options("INDEX")
@option("--status", type=click.Choice(STATUSES), help="List only the entries with this status.")
@option("--kind", type=click.Choice(KINDS), help="List only the entries of this kind.")
@option("--term", metavar="WORD", help="List only the entries that have this word or phrase.")
@option("--decided", is_flag=True, help="List only the entries that a person decided on.")
@option(
    "-n",
    "--number",
    "n",
    type=click.IntRange(1),
    help=f"How many entries to print. By default {SHOWN_ENTRIES}, or all as JSON or CSV.",
)
@option("--offset", type=click.IntRange(0), default=0, help="How many entries to skip.")
@option("--examples/--no-examples", default=True, help="Print a sentence for each term.")
@option("--csv", "as_csv", is_flag=True, help="Print a sheet to fill in, for --decisions.")
@json_option
@pair_option("--accept", 'Accept or add a pair. "A => B" holds in one direction. Repeatable.')
@pair_option("--reject", "Reject a pair. Repeatable.")
@pair_option("--undo", "Take back the decision on a pair. Repeatable.")
@option("--decisions", type=PATH, metavar="FILE", help="Record the decisions in this CSV file.")
@option("--export-decisions", type=PATH, metavar="FILE", help="Write all decisions as CSV.")
def main(
    target: Target,
    n: int | None,
    offset: int,
    examples: bool,
    as_csv: bool,
    as_json: bool,
    accept: tuple[str, ...],
    reject: tuple[str, ...],
    undo: tuple[str, ...],
    decisions: Path | None,
    export_decisions: Path | None,
    **filters: Any,
) -> None:
    """List the acronyms, spellings and synonyms of the text, or decide on them.

    Accepted entries come first, and then proposed ones, the most useful first. Decisions can be
    made beside a running daemon, and count at once.
    """
    if as_csv and as_json:
        raise UsageError("--csv and --json exclude each other.", "Give one of them.")
    has_decisions = bool(accept or reject or undo or decisions)
    if has_decisions or export_decisions:
        from ri_stream.index.index import Index  # slow to load, and a listing does without it

        index = Index.open(target.path)
        if has_decisions:
            report = index.decide(accept=accept, reject=reject, undo=undo, file=decisions)
            log.info("Decisions recorded: %d given, %d new.", report.given, report.changed)
        if export_decisions:
            index.export_decisions(export_decisions)
        if not (as_json or as_csv):
            return

    view = View.open(target.path)
    if n is None and not (as_json or as_csv):
        n = SHOWN_ENTRIES
    with progress_bar() as progress:
        entries = view.glossary(n=n, offset=offset, examples=examples, progress=progress, **filters)
    if as_json:
        print_json(entries)
    elif as_csv:
        header = (*sheets.COLUMNS, *REVIEW_COLUMNS)
        click.echo(sheets.as_csv(header, map(_review_cells, entries)), nl=False)
    else:
        _print_entries(entries)
        _log_totals(len(entries), view.glossary(examples=False, **filters))


def _review_cells(entry: GlossaryEntry) -> list[str | int]:
    """The decision is blank unless a person made it, so reading the sheet back changes nothing."""
    decision = entry.status if entry.reason == DECIDED else None
    cells = sheets.decision_cells(entry.terms, decision, entry.one_way)
    examples = [*entry.examples, "", ""][:2]
    return [*cells, entry.status, entry.kind, entry.reason, *entry.counts, *examples]


def _print_entries(entries: list[GlossaryEntry]) -> None:
    rows = [_table_row(entry) for entry in entries]
    if not any(entry.examples for entry in entries):
        print_table(rows)
        return
    for row, entry in zip(rows, entries, strict=True):
        print_table([row])
        for sentence in entry.examples:
            click.echo(f"    {printable(sentence)}")


def _table_row(entry: GlossaryEntry) -> tuple[str, ...]:
    pair = (" => " if entry.one_way else " = ").join(entry.terms)
    counts = " and ".join(f"{count:,}" for count in entry.counts)
    return pair, f"{entry.status} {entry.kind} ({entry.reason})", f"seen {counts} times"


def _log_totals(shown: int, entries: list[GlossaryEntry]) -> None:
    if not entries:
        log.info("There is no such entry.")
    elif shown < len(entries):
        totals = Counter(entry.status for entry in entries)
        by_status = ", ".join(f"{count:,} {status}" for status, count in totals.items())
        log.info("These are %d of the entries: %s. Choose with --status and -n.", shown, by_status)

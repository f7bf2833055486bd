import logging
from dataclasses import replace

from ri_stream.cli.options.core import command, json_option
from ri_stream.cli.options.query import number_option, span_options
from ri_stream.cli.options.target import Target, target_options
from ri_stream.cli.options.vectors import report_terms
from ri_stream.cli.output import print_json, print_table, progress_bar
from ri_stream.query.history import word_history
from ri_stream.query.spans import opened

log = logging.getLogger(__name__)

HEADER = ("Period", "Count", "Per million", "Neighbours")


@command("history")
@target_options("INDEX WORD", minimum=1, maximum=1)
@span_options
@number_option(5, "How many neighbours.")
@json_option
def main(target: Target, since: str | None, until: str | None, n: int, as_json: bool) -> None:
    """Print a word's count and neighbours in each period, and mark where its use changed.

    An index without periods has a line for each kept snapshot.
    """
    with opened(target.path) as (index, snapshot), progress_bar() as progress:
        found = word_history(
            index, snapshot, target.arguments[0], since=since, until=until, n=n, progress=progress
        )
    report_terms([replace(found.term, kind="exact")])
    if found.term.kind == "estimated":
        log.warning(
            "The counts and neighbours of %r are estimated from its words.", found.term.term
        )
    if snapshot is None:
        log.warning("There are no neighbours until the index has a snapshot.")
    if as_json:
        print_json(found.periods)
        return
    rows, shown = [HEADER], None
    for each in (each for each in found.periods if each.count):
        # Pooled periods share their neighbours, which are printed once.
        words = " ".join(each.neighbours) if each.neighbours != shown or each.changed else ""
        rate = f"{1e6 * each.count / max(each.tokens, each.count):,.0f}"
        period = each.period.removesuffix("T00:00:00Z")
        rows.append((period, f"{each.count:,}", rate, words + "  <- changed" * each.changed))
        shown = each.neighbours
    print_table(rows)

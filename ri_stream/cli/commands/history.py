import logging
from dataclasses import replace

from ri_stream.cli.options.core import command, json_option
from ri_stream.cli.options.query import number_option, span_options
from ri_stream.cli.options.target import Target, target_options
from ri_stream.cli.options.vectors import report_terms
from ri_stream.cli.output import print_json, print_table, progress_bar
from ri_stream.query.trends.history import Period
from ri_stream.query.view import View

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
    view = View.open(target.path)
    with progress_bar() as progress:
        found = view.history(target.arguments[0], since, until, n, progress)
    report_terms([replace(found.term, kind="exact")])
    if found.term.kind == "estimated":
        log.warning(
            "The counts and neighbours of %r are estimated from its words.", found.term.term
        )
    if found.warning:
        log.warning("%s", found.warning)
    if not view.has_snapshot:
        log.warning("There are no neighbours until the index has a snapshot.")
    if as_json:
        print_json(found.periods)
    else:
        _print([period for period in found.periods if period.count])


def _print(periods: list[Period]) -> None:
    rows = [HEADER]
    shown = None
    for period in periods:
        # Pooled periods share their neighbours, which are printed once.
        is_repeated = period.neighbours == shown and not period.changed
        words = "" if is_repeated else " ".join(period.neighbours)
        if period.changed:
            words += "  <- changed"
        rate = 1e6 * period.count / max(period.tokens, period.count)
        start = period.period.removesuffix("T00:00:00Z")
        rows.append((start, f"{period.count:,}", f"{rate:,.0f}", words))
        shown = period.neighbours
    print_table(rows)

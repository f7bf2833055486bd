import logging

import click

from ri_stream.cli.hits import print_hits
from ri_stream.cli.options.core import command, json_option, option
from ri_stream.cli.options.query import filter_option, number_option, span_options
from ri_stream.cli.options.target import Target, target_options
from ri_stream.cli.output import print_json
from ri_stream.query.search.answer import Ranking
from ri_stream.query.view import View

log = logging.getLogger(__name__)


@command("search")
@target_options("SNAP [QUERY]...", maximum=None)
@option("--like", metavar="ID", help="Search by this document, in place of a text.")
@number_option(10, "How many to list.")
@option("--offset", type=click.IntRange(0), default=0, help="How many to skip, for a later page.")
@option(
    "--by",
    type=click.Choice(["blend", "cosine"]),
    default="blend",
    help="Rank by meaning and keywords together, or by meaning alone.",
)
@span_options
@filter_option
@json_option
def main(
    target: Target,
    like: str | None,
    n: int,
    offset: int,
    by: Ranking,
    since: str | None,
    until: str | None,
    filter: tuple[str, ...],
    as_json: bool,
) -> None:
    """Find the documents that best match a text, or that are nearest to another document."""
    text = " ".join(target.arguments) or None
    view = View.open(target.path)
    result = view.search(
        text, like=like, n=n, offset=offset, by=by, since=since, until=until, filter=filter
    )
    if result.unknown:
        log.warning("No document has these words: %s", ", ".join(result.unknown))
        for corrected in view.corrections(text or "", 1):
            log.warning("Did you mean: %s", corrected)
    if not result.candidates:
        log.warning("No document is in that span and passes that filter.")
    if as_json:
        print_json(result.hits)
    else:
        print_hits(result.hits)

import logging

import click

from ri_stream.cli.hits import print_hits
from ri_stream.cli.options.core import command, json_option, option
from ri_stream.cli.options.query import number_option, span_options
from ri_stream.cli.options.target import Target, target_options
from ri_stream.cli.output import print_json
from ri_stream.query.search import Ranking
from ri_stream.query.view import View

log = logging.getLogger(__name__)


@command("search")
@target_options("SNAP [QUERY]...", maximum=None)
@option("--like", metavar="ID", help="Search by this document, in place of a text.")
@number_option(10, "How many to list.")
@option(
    "--by",
    type=click.Choice(["blend", "cosine"]),
    default="blend",
    help="Rank by meaning and keywords together, or by the cosine of plain LSI.",
)
@span_options
@json_option
def main(
    target: Target,
    like: str | None,
    n: int,
    by: Ranking,
    since: str | None,
    until: str | None,
    as_json: bool,
) -> None:
    """Find the documents that best match a text, or that are nearest to another document."""
    text = " ".join(target.arguments) or None
    view = View.open(target.path)
    result = view.search(text, like=like, n=n, by=by, since=since, until=until)
    if result.unknown:
        log.warning("No document has these words: %s", ", ".join(result.unknown))
    if as_json:
        print_json(result.hits)
    else:
        print_hits(result.hits)

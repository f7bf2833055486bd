import logging
import sys

import click

from ri_stream.cli.options.core import command, json_option
from ri_stream.cli.options.query import number_option
from ri_stream.cli.options.target import Target, target_options
from ri_stream.cli.output import print_json, print_table
from ri_stream.query.view import View
from ri_stream.snapshot.reader import Snapshot
from ri_stream.sums.phrase_evidence import MIN_WIDTH, can_estimate

log = logging.getLogger(__name__)


@command("phrases")
@target_options("SNAP")
@number_option(100, "How many phrases to list.")
@json_option
def main(target: Target, n: int, as_json: bool) -> None:
    """List a snapshot's phrases, the most frequent first.

    A terminal shows their counts and scores too. A file or pipe gets a phrase a line, which a new
    index takes as --phrases.
    """
    view = View.open(target.path)
    phrases = view.phrases(n)
    if not phrases:
        log.warning("This snapshot has no phrases. %s", _why_none(view.snapshot))
    if as_json:
        print_json(phrases)
    elif sys.stdout.isatty():
        print_table([(each.phrase, f"{each.count:,}", f"{each.score:.2f}") for each in phrases])
    else:
        click.echo("".join(each.phrase + "\n" for each in phrases), nl=False)


def _why_none(snapshot: Snapshot) -> str:
    if not can_estimate(snapshot.settings):
        return (
            "They are found only in an index of text with the preset wide, --directed 1 and"
            f" at least {MIN_WIDTH:,} dimensions for each non-zero."
        )
    if snapshot.info.format == 1:
        return "An earlier release made it: take a new one with `ri-stream snapshot`."
    return "No words occur together often enough yet: ingest more text."

import logging

from ri_stream.cli.options.core import command, json_option, option
from ri_stream.cli.options.query import number_option
from ri_stream.cli.options.target import Target, target_options
from ri_stream.cli.options.vectors import report_terms
from ri_stream.cli.output import print_json, print_table
from ri_stream.query.view import View

log = logging.getLogger(__name__)


@command("expand")
@target_options("SNAP SEED...", minimum=1, maximum=None)
@number_option(20, "How many terms to print.")
@option("--with-phrases/--words-only", "phrases", default=True, help="List phrases too.")
@json_option
def main(target: Target, n: int, phrases: bool, as_json: bool) -> None:
    """Print more terms of the same kind as a few seeds.

    Each SEED is a word or a phrase, as in: expand SNAP wheat barley "sugar beet"
    """
    answer = View.open(target.path).expand(target.arguments, n, phrases=phrases)
    for seed in answer.unknown:
        log.warning("The seed %r has no vector, and is skipped.", seed)
    report_terms(answer.seeds)
    if as_json:
        print_json(answer)
    else:
        print_table([(each.word, f"{each.score:.3f}") for each in answer.terms])

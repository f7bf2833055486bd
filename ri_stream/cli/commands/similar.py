import logging
from dataclasses import asdict

import click

from ri_stream.cli.options.core import command, json_option, option
from ri_stream.cli.options.query import number_option
from ri_stream.cli.options.target import Target, target_options
from ri_stream.cli.options.vectors import report_terms, thresholded_option
from ri_stream.cli.output import print_json, print_table
from ri_stream.errors import UsageError
from ri_stream.query.neighbours import RANKINGS, Ranking
from ri_stream.query.view import View

log = logging.getLogger(__name__)


@command("similar")
@target_options("SNAP [WORD]", maximum=1)
@number_option(10, "How many words to print.")
@option("--plus", multiple=True, metavar="WORD", help="Add this word to the query. Repeatable.")
@option("--minus", multiple=True, metavar="WORD", help="Subtract this word. Repeatable.")
@option(
    "--by",
    type=click.Choice(RANKINGS),
    default=RANKINGS[0],
    help="Discount the cosines of rare words, which are less sure, or rank by cosine alone.",
)
# Its variable and its TOML key follow the first flag, so a snapshot's min-count does not set it.
@option(
    "--min-neighbour-count",
    "--min-count",
    type=click.IntRange(0),
    default=0,
    help="List only words seen so often.",
)
@option(
    "--with-phrases/--words-only",
    "phrases",
    default=None,
    help="List phrases too. By default they are listed, except in an analogy of words.",
)
@option("--guess", is_flag=True, help="Guess an unknown word's vector from its spelling.")
@thresholded_option
@json_option
def main(
    target: Target,
    n: int,
    plus: tuple[str, ...],
    minus: tuple[str, ...],
    by: Ranking,
    min_neighbour_count: int,
    phrases: bool | None,
    guess: bool,
    thresholded: bool,
    as_json: bool,
) -> None:
    """Print the words nearest to a word or phrase, with their cosines.

    SNAP is a snapshot, an index (meaning its newest snapshot) or a word2vec file.
    An analogy: similar SNAP king --plus woman --minus man
    """
    plus = (*target.arguments, *plus)
    if not plus:
        raise UsageError("No word was given.", "Try: ri-stream similar SNAP WORD")
    answer = View.open(target.path).neighbours(
        plus,
        minus,
        n=n,
        by=by,
        min_count=min_neighbour_count,
        phrases=phrases,
        guess=guess,
        thresholded=thresholded,
    )
    report_terms(answer.terms)
    if not answer.neighbours:
        log.warning("There is no word to list. Add more text, or lower --min-neighbour-count.")
    is_guess = any(term.kind == "guess" for term in answer.terms)
    if as_json:
        about: dict[str, object] = {"terms": answer.terms}
        if is_guess:
            about["guess"] = True
        print_json([asdict(each) | about for each in answer.neighbours])
    else:
        mark = "(guess)" if is_guess else ""
        print_table([(each.word, f"{each.score:.3f}", mark) for each in answer.neighbours])

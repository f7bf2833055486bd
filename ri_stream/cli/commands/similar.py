import contextlib
import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ri_stream.cli.options.core import command, json_option, option
from ri_stream.cli.options.query import number_option
from ri_stream.cli.options.target import Target, target_options
from ri_stream.cli.options.vectors import open_vectors, report_terms, thresholded_option
from ri_stream.cli.output import print_json, print_table
from ri_stream.errors import InputError, UsageError
from ri_stream.query.neighbours import RANKINGS, Ranking, neighbours
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.vectors import WordVectors

if TYPE_CHECKING:
    from ri_stream.store.store import Store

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
@option("--min-count", type=click.IntRange(0), default=0, help="List only words seen so often.")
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
    min_count: int,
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
    vectors = open_vectors(target.path, thresholded)
    if guess and not isinstance(vectors, Snapshot) and not all(w in vectors for w in plus + minus):
        raise InputError("A guess needs a snapshot, not a word2vec file.", "Leave --guess out.")
    with _index_for(target.path, vectors, plus + minus) as index:
        answer = neighbours(
            vectors,
            plus,
            minus,
            index,
            n=n,
            by=by,
            min_count=min_count,
            guess=guess,
            phrases=phrases,
        )
    report_terms(answer.terms)
    if not answer.neighbours:
        log.warning("There is no word to list. Add more text, or lower --min-count.")
    is_guess = any(term.kind == "guess" for term in answer.terms)
    if as_json:
        about = {"terms": answer.terms, **({"guess": True} if is_guess else {})}
        print_json([{**asdict(each), **about} for each in answer.neighbours])
    else:
        mark = "(guess)" * is_guess
        print_table([(each.word, f"{each.score:.3f}", mark) for each in answer.neighbours])


def _index_for(
    path: Path, vectors: WordVectors, texts: Sequence[str]
) -> contextlib.AbstractContextManager["Store | None"]:
    """The index has newer words and more phrases. It takes time to open, so only if needed."""
    if all(text in vectors for text in texts):
        return contextlib.nullcontext()
    from ri_stream.store.store import Store, is_index

    return Store(path) if is_index(path) else contextlib.nullcontext()

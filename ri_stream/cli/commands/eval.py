import logging

import click

from ri_stream import evaluation
from ri_stream.cli.options.core import command, json_option, option
from ri_stream.cli.options.target import Target, target_options
from ri_stream.cli.options.vectors import thresholded_option
from ri_stream.cli.output import print_json, print_table, progress_bar
from ri_stream.evaluation import word_files
from ri_stream.evaluation.labelled import LabelledTexts
from ri_stream.query.view import View

KINDS = (*word_files.KINDS, LabelledTexts.kind)
HEADER = ("Test", "Kind", "Score", "95% interval", "Covered", "Over all items")


@command("eval")
@target_options("SNAP FILE...", minimum=1, maximum=None)
@option("--kind", type=click.Choice(KINDS), help="The files' kind, where their shape is ambiguous.")
@thresholded_option
@json_option
def main(target: Target, kind: str | None, thresholded: bool, as_json: bool) -> None:
    """Score vectors on synonyms, similarity, analogies, retrieval or labelled texts.

    SNAP is a snapshot, an index or a word2vec file. Each FILE is a test, or a retrieval folder.
    """
    tests = [evaluation.load(path, kind) for path in target.arguments]
    scores = []
    with progress_bar() as progress:
        progress("Opening the vectors", 0, None)
        vectors = View.open(target.path).word_vectors(thresholded)
        for done, test in enumerate(tests):
            progress(test.name, done, len(tests))
            scores.append(evaluation.evaluate(vectors, test))
    for score in scores:
        if score.score is None:
            needs = "documents, with the same ids" if score.kind == "retrieval" else "words"
            logging.getLogger(__name__).warning(
                "%s has no score: the vectors hold too few of its %s.", score.name, needs
            )
    if as_json:
        print_json(scores)
    else:
        print_table([HEADER, *(row for score in scores for row in _rows(score))])


def _rows(score: evaluation.EvaluationScore, indent: str = "") -> list[tuple[str, ...]]:
    row = (
        indent + score.name,
        score.kind,
        _figure(score.score),
        " to ".join(map(_figure, score.interval or [None])),
        f"{score.covered} of {score.total}",
        _figure(score.overall),
    )
    return [row, *(line for part in score.parts for line in _rows(part, "  "))]


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"

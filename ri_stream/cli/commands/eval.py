import click

from ri_stream.cli.options.core import command, json_option, option
from ri_stream.cli.options.target import Target, target_options
from ri_stream.cli.options.vectors import thresholded_option
from ri_stream.cli.output import print_json, print_table, progress_bar
from ri_stream.evaluation import KINDS, EvaluationScore
from ri_stream.library.evaluating import evaluate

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
    with progress_bar() as progress:
        scores = evaluate(
            target.path, *target.arguments, kind=kind, thresholded=thresholded, progress=progress
        )
    if as_json:
        print_json(scores)
        return
    rows: list[tuple[str, ...]] = [HEADER]
    for score in scores:
        rows.append(_row(score))
        rows += [_row(part, indent="  ") for part in score.parts]
    print_table(rows)


def _row(score: EvaluationScore, indent: str = "") -> tuple[str, ...]:
    interval = " to ".join(map(_figure, score.interval)) if score.interval else "-"
    return (
        indent + score.name,
        score.kind,
        _figure(score.score),
        interval,
        f"{score.covered} of {score.total}",
        _figure(score.overall),
    )


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"

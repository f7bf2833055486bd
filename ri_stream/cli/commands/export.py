import click

from ri_stream.cli.options.core import command, option
from ri_stream.cli.options.target import Target, target_options
from ri_stream.cli.options.vectors import thresholded_option
from ri_stream.cli.output import progress_bar
from ri_stream.query.view import View
from ri_stream.query.view.exports import SYNONYMS
from ri_stream.snapshot.interchange.export import FORMATS


@command("export")
@target_options("SNAP OUT", minimum=1, maximum=1, has_out=True)
@option("--to", type=click.Choice([*FORMATS, SYNONYMS]), required=True, help="The format to write.")
@option("--documents", is_flag=True, help="Write the documents' vectors, under their ids.")
@option("--with-phrases/--words-only", "phrases", default=True, help="Write the phrases too.")
@option(
    "--min-score",
    type=click.FloatRange(0, 1),
    help="For synonyms: leave out pairs with a lower cosine that no person accepted.",
)
@thresholded_option
def main(
    target: Target,
    to: str,
    documents: bool,
    phrases: bool,
    min_score: float | None,
    thresholded: bool,
) -> None:
    """Write a snapshot's vectors for other tools, or the glossary for a search engine.

    OUT is a file, or for the projector a folder.
    """
    view = View.open(target.path)
    with progress_bar() as progress:
        view.export(
            target.arguments[0],
            to,
            documents=documents,
            phrases=phrases,
            thresholded=thresholded,
            min_score=min_score,
            progress=progress,
        )

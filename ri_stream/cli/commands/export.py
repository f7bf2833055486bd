import logging
from pathlib import Path

import click

from ri_stream.cli.options.core import command, option
from ri_stream.cli.options.target import Target, target_options
from ri_stream.cli.options.vectors import thresholded_option
from ri_stream.cli.output import progress_bar
from ri_stream.errors import UsageError
from ri_stream.query import synonyms
from ri_stream.query.documents import Documents, state_beside
from ri_stream.snapshot.interchange.export import (
    FORMATS,
    VectorTable,
    export,
    output_file,
    word_table,
)
from ri_stream.snapshot.linalg.dense import spans
from ri_stream.snapshot.reader import Snapshot

log = logging.getLogger(__name__)

SYNONYMS = "solr-synonyms"


@command("export")
@target_options("SNAP OUT", minimum=1, maximum=1)
@option("--to", type=click.Choice([*FORMATS, SYNONYMS]), required=True, help="The format to write.")
@option("--documents", is_flag=True, help="Write the documents' vectors, under their ids.")
@option("--with-phrases/--words-only", "phrases", default=True, help="Write the phrases too.")
@option(
    "--min-score",
    type=click.FloatRange(0, 1),
    default=synonyms.MIN_SCORE,
    help="For synonyms: the lowest cosine of a pair.",
)
@thresholded_option
def main(
    target: Target, to: str, documents: bool, phrases: bool, min_score: float, thresholded: bool
) -> None:
    """Write a snapshot's vectors for other tools, or synonyms for a search engine.

    OUT is a file, or for the projector a folder.
    """
    if documents and (thresholded or to == SYNONYMS):
        raise UsageError(
            "Documents have neither thresholded vectors nor synonyms.", "Leave --documents out."
        )
    snapshot, out = Snapshot(target.path, thresholded), Path(target.arguments[0])
    with progress_bar() as progress:
        if to != SYNONYMS:
            table = _document_table(snapshot) if documents else word_table(snapshot, phrases)
            export(table, out, to, progress)
            return
        with output_file(out) as file, state_beside(snapshot) as state:
            if state is None:
                log.warning("The snapshot is not in its index, so more related terms will get in.")
            pairs = synonyms.synonym_pairs(snapshot, state, min_score, phrases, progress)
            synonyms.write_solr_synonyms(pairs, file)
    log.info("Wrote %d pairs. Opposites are near too, so review them before use.", len(pairs))


def _document_table(snapshot: Snapshot) -> VectorTable:
    """Without the documents that the index has deleted since the snapshot."""
    documents = Documents(snapshot)
    ids = {at: documents.ids[at] for at in range(len(documents.ids))}
    with state_beside(snapshot) as state:
        if state is not None and state.revision != snapshot.info.revision:
            ids = {at: id for at, id in ids.items() if state.document(id)}
    rows, width = list(ids), documents.vectors.shape[1]
    blocks = [rows[span] for span in spans(len(rows), width)]
    return VectorTable(
        "id", list(ids.values()), width, lambda: (documents.vectors[at] for at in blocks)
    )

"""Writes what a view holds in other tools' formats."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path

from ri_stream.errors import UsageError
from ri_stream.glossary.pairs import TermPair
from ri_stream.glossary.solr import solr_synonyms
from ri_stream.progress import Progress, silent
from ri_stream.query.glossary.entries import DECIDED
from ri_stream.query.view.glossary import GlossaryQueries
from ri_stream.snapshot.interchange.export import ExportTable, export, output_file, word_table
from ri_stream.snapshot.linalg.dense import spans
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.vectors import UnknownWord
from ri_stream.store.state import State

log = logging.getLogger(__name__)

SYNONYMS = "solr-synonyms"


class Exports(GlossaryQueries):
    def export(
        self,
        out: str | os.PathLike[str],
        to: str,
        *,
        documents: bool = False,
        phrases: bool = True,
        thresholded: bool = False,
        min_score: float | None = None,
        progress: Progress = silent,
    ) -> None:
        """Writes the vectors for other tools, or the glossary's accepted entries as synonyms.

        Args:
            out: A file, or a folder for "projector".
            to: "word2vec", "word2vec-binary", "jsonl", "npz", "projector" or "solr-synonyms".
            documents: Write the documents' vectors under their ids, and not the words'.
            phrases: Write the phrases after the words, or the synonyms that have a phrase.
            thresholded: Write the vectors of -1, 0 and +1.
            min_score: For synonyms: leave out pairs with a lower cosine that no person accepted.

        >>> view.export("vectors.txt", "word2vec")
        >>> ri_stream.View.open("vectors.txt").neighbours("cat", n=1).neighbours[0].word
        'dog'
        """
        if documents and (thresholded or to == SYNONYMS):
            raise UsageError(
                "Documents have neither thresholded vectors nor synonyms.", "Leave --documents out."
            )
        path = Path(out).expanduser()
        snapshot = self.snapshot.view(thresholded)
        if to == SYNONYMS:
            self._export_synonyms(snapshot, path, min_score, phrases)
        elif documents:
            export(self._document_table(), path, to, progress)
        else:
            export(word_table(snapshot, phrases), path, to, progress)

    def _export_synonyms(
        self, snapshot: Snapshot, out: Path, min_score: float | None, phrases: bool
    ) -> None:
        if self._found is None:
            raise self._why_no_glossary()
        if self._index is None:
            log.warning("The snapshot is not in its index, so later decisions are missing.")
        pairs = self._accepted_pairs()
        if not phrases:
            pairs = [pair for pair in pairs if " " not in "".join(pair.terms)]
        if min_score is not None:
            pairs = [pair for pair in pairs if _is_near_enough(snapshot, pair, min_score)]
        with output_file(out) as file:
            file.write(solr_synonyms(pairs))
        log.info("Wrote %d accepted entries. `ri-stream glossary` proposes more.", len(pairs))

    def _document_table(self) -> ExportTable:
        """Without the documents that the index has deleted since the snapshot."""
        from ri_stream.query.documents import Documents

        documents = Documents(self.snapshot)
        ids = dict(enumerate(documents.ids))
        with self._state() as state:
            if state is not None and state.revision != self.snapshot.info.revision:
                deleted = _deleted_since(self.snapshot, state, ids.values())
                ids = {row: id for row, id in ids.items() if id not in deleted}
        rows = list(ids)
        width = documents.vectors.shape[1]
        blocks = [rows[span] for span in spans(len(rows), width)]
        return ExportTable(
            "id", list(ids.values()), width, lambda: (documents.vectors[block] for block in blocks)
        )


def _deleted_since(snapshot: Snapshot, state: State, its_ids: Iterable[str]) -> set[str]:
    """Where the log of changes reaches back to the snapshot, only those in it are looked up."""
    point = snapshot.info.change_point
    changes = state.changes_since(point) if point else None
    suspects = its_ids if changes is None else changes.ids
    return {id for id in suspects if state.document(id) is None}


def _is_near_enough(snapshot: Snapshot, pair: TermPair, min_score: float) -> bool:
    if pair.reason == DECIDED:
        return True
    try:
        return snapshot.similarity(*pair.terms) >= min_score
    except UnknownWord:
        return False

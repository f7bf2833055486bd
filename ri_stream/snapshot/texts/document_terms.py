"""The words of a snapshot's documents, and their way into the documents' space.

From format 3 on, that is the text space. Earlier snapshots have a space of LSI for documents alone.
"""

import functools
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ri_stream.native.arrays import F32, I64
from ri_stream.snapshot.format.strings import Strings
from ri_stream.snapshot.linalg.dense import spans
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.texts.encoder import TextEncoder
from ri_stream.snapshot.texts.summing import LOGARITHM, EncoderRows
from ri_stream.snapshot.texts.terms import TermIndex


class DocumentWords(Protocol):
    encoder: TextEncoder

    @property
    def words(self) -> Sequence[str]: ...

    @property
    def idf(self) -> F32: ...

    def affinities(self, directions: F32) -> F32:
        """A row for each direction: about how much each word weighs in the documents there."""


def document_terms(snapshot: Snapshot) -> DocumentWords:
    if snapshot.info.texts is None:
        return _LsiWords(snapshot)
    return _FittedWords(snapshot)


class _FittedWords:
    def __init__(self, snapshot: Snapshot) -> None:
        assert snapshot.info.documents is not None
        self.encoder = snapshot.text_encoder
        self._table = snapshot.text_table
        self._documents = snapshot.info.documents.count

    @functools.cached_property
    def _numbers(self) -> I64:
        """The table also has words that are only in text without ids."""
        return np.flatnonzero(self._table.document_counts)

    @functools.cached_property
    def words(self) -> Sequence[str]:
        return [self._table.terms.words[at] for at in self._numbers.tolist()]

    @functools.cached_property
    def idf(self) -> F32:
        holders = self._table.document_counts[self._numbers]
        return np.log((self._documents + 1) / holders).astype(np.float32)

    def affinities(self, directions: F32) -> F32:
        rows = self._table.rows
        products = np.empty((len(directions), len(self._numbers)), np.float32)
        for span in spans(len(self._numbers), rows.width):
            products[:, span] = directions @ rows.rows(self._numbers[span]).T
        # A rare word has a long row too, and yet is in few of those documents.
        holders = self._table.document_counts[self._numbers]
        return products * np.sqrt(holders, dtype=np.float32)


class _LsiWords:
    def __init__(self, snapshot: Snapshot) -> None:
        self._terms = Strings(snapshot.files, "terms")
        self._vectors: F32 = snapshot.array("term_vectors")
        self.idf: F32 = snapshot.array("term_weights")
        self.words = list(self._terms)
        rows = EncoderRows.of_vectors(self._vectors, self.idf, LOGARITHM)
        self.encoder = TextEncoder(snapshot.tokenizer, TermIndex(self.words), rows)

    def affinities(self, directions: F32) -> F32:
        return directions @ self._vectors.T

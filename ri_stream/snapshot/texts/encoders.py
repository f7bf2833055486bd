"""The encoder for each kind of snapshot: with a table, without documents, or of an old format.

An encoder does not refer to its snapshot, which keeps it. A cycle would keep the files mapped.
"""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ri_stream.native.arrays import F32, I64
from ri_stream.snapshot.format.files import SnapshotFiles
from ri_stream.snapshot.format.projection import Projection
from ri_stream.snapshot.texts.encoder import TextEncoder
from ri_stream.snapshot.texts.summing import LINEAR, SQUARE_ROOT, EncoderRows
from ri_stream.snapshot.texts.table import Placement, TextTable
from ri_stream.snapshot.texts.terms import TermIndex
from ri_stream.snapshot.texts.weights import composing_weights, word_weights
from ri_stream.sums.settings import Settings
from ri_stream.text.tokens import Tokenizer
from ri_stream.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from ri_stream.store.state import State

# Gives rows for some words from their word vectors, their counts, and the index's tokens.
RowMaker = Callable[[list[str], F32, I64, int], F32]


class OpenSnapshot(Protocol):
    """What encoders need of a `Snapshot`, which imports this module."""

    files: SnapshotFiles
    tokenizer: Tokenizer
    index_to_key: list[str]

    @property
    def text_table(self) -> TextTable: ...
    def array(self, name: str) -> NDArray[Any]: ...


def text_encoder(snapshot: OpenSnapshot) -> TextEncoder:
    """The encoder of a snapshot's text space."""
    info = snapshot.files.info
    if info.texts is None:
        # Before format 3, a text's vector was the sum that `Snapshot.compose` makes.
        return _word_vector_encoder(snapshot, composing_weights, LINEAR)
    if info.documents is None:
        return _word_vector_encoder(snapshot, word_weights, SQUARE_ROOT)
    table = snapshot.text_table
    live_rows = None
    if len(table.placement.word_map):
        make_rows = functools.partial(_placed_rows, table.placement)
        live_rows = _LiveWords(snapshot.files, info.texts.min_count, make_rows).rows
    return TextEncoder(snapshot.tokenizer, table.terms, EncoderRows.of_table(table), live_rows)


def _word_vector_encoder(
    snapshot: OpenSnapshot, weights: Callable[[I64, int], F32], damping: int
) -> TextEncoder:
    """Where a snapshot has no table, its word vectors are the table."""
    info = snapshot.files.info

    def make_rows(words: list[str], vectors: F32, counts: I64, tokens: int) -> F32:
        return weights(counts, tokens)[:, None] * vectors

    scales = weights(snapshot.array("counts"), info.tokens)
    rows = EncoderRows.of_vectors(snapshot.array("vectors"), scales, damping)
    live_words = _LiveWords(snapshot.files, info.options.min_count, make_rows)
    return TextEncoder(snapshot.tokenizer, TermIndex(snapshot.index_to_key), rows, live_words.rows)


def _placed_rows(
    placement: Placement, words: list[str], vectors: F32, counts: I64, tokens: int
) -> F32:
    return placement.rows(words, vectors @ placement.word_map, counts, tokens)


class _LiveWords:
    """The words that the index has seen `min_count` times, and the snapshot lacks."""

    def __init__(self, files: SnapshotFiles, min_count: int, make_rows: RowMaker) -> None:
        self._files = files
        self._settings = Settings(**files.info.settings)
        self._min_count = min_count
        self._make_rows = make_rows

    @functools.cached_property
    def _projection(self) -> Projection:
        return Projection.of(self._files)

    def rows(self, vocabulary: Vocabulary, places: I64, state: "State") -> tuple[I64, F32] | None:
        info = self._files.info
        # Where the contexts are samples, those of a new word are new too, and match only by chance.
        is_comparable = state.settings == self._settings and self._settings.window
        if state.revision == info.revision or not is_comparable:
            return None
        every_word = vocabulary.words()
        place_of = {every_word[place]: place for place in places.tolist()}
        sums = state.rows_of(list(place_of))
        if not sums.words:
            return None
        vectors = self._projection.place(sums.starts, sums.columns, sums.values)
        frequent = np.flatnonzero(sums.counts >= self._min_count)
        words = [sums.words[at] for at in frequent.tolist()]
        rows = self._make_rows(words, vectors[frequent], sums.counts[frequent], info.tokens)
        has_row = rows.any(axis=1)
        found = np.array([place_of[word] for word in words], np.int64)
        return found[has_row], rows[has_row]

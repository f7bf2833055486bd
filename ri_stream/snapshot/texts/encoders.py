"""The encoder for each kind of snapshot: with a table, without documents, or of an old format."""

import functools
import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ri_stream.native.arrays import F32, I64
from ri_stream.snapshot.format.manifest import Manifest
from ri_stream.snapshot.linalg.products import Quantized
from ri_stream.snapshot.texts.encoder import OtherRows, TextEncoder
from ri_stream.snapshot.texts.table import TextTable, word_weights
from ri_stream.snapshot.texts.terms import TermIndex
from ri_stream.sums.settings import Settings
from ri_stream.text.tokens import Tokenizer

if TYPE_CHECKING:
    from ri_stream.snapshot.format.projection import Projection
    from ri_stream.store.state import State


class OpenSnapshot(Protocol):
    """What encoders need of a `Snapshot`, which imports this module."""

    info: Manifest
    settings: Settings
    tokenizer: Tokenizer

    @property
    def key_to_index(self) -> dict[str, int]: ...
    @property
    def projection(self) -> "Projection": ...
    @property
    def text_table(self) -> TextTable: ...
    def array(self, name: str) -> NDArray[Any]: ...
    def composing_weights(self, counts: I64) -> F32: ...


class _LiveWords(NamedTuple):
    indexes: I64  # among the words that were asked for
    counts: I64
    vectors: F32


def text_encoder(snapshot: OpenSnapshot) -> TextEncoder:
    """The encoder of a snapshot's text space."""
    dimensions = snapshot.info.dimensions
    if snapshot.info.texts is None:
        # Before format 3, a text's vector was the sum that `Snapshot.compose` makes.
        rows = functools.partial(_word_rows, snapshot, snapshot.composing_weights)
        return encoder_without_terms(snapshot, dimensions, rows, np.positive)
    if snapshot.info.documents is None:
        weights = functools.partial(word_weights, tokens=snapshot.info.tokens)
        rows = functools.partial(_word_rows, snapshot, weights)
        return encoder_without_terms(snapshot, dimensions, rows, np.sqrt)
    table = snapshot.text_table
    rows = functools.partial(_placed_rows, snapshot, table)
    return TextEncoder(snapshot.tokenizer, table.terms, table.rows, rows)


def encoder_without_terms(
    snapshot: OpenSnapshot, dimensions: int, rows: OtherRows, damping: Callable[[F32], F32]
) -> TextEncoder:
    no_terms, no_rows = _empty_table(dimensions)
    return TextEncoder(snapshot.tokenizer, no_terms, no_rows, rows, damping)


@functools.cache
def _empty_table(dimensions: int) -> tuple[TermIndex, Quantized]:
    return TermIndex([]), Quantized.of_blocks([], 0, dimensions)


def _word_rows(
    snapshot: OpenSnapshot, weights: Callable[[I64], F32], words: list[str], state: "State | None"
) -> F32:
    """Where a snapshot has no table, its word vectors are the table."""
    found = map(snapshot.key_to_index.get, words, itertools.repeat(-1))
    indexes = np.fromiter(found, np.int64, len(words))
    rows: F32 = snapshot.array("vectors").take(indexes, axis=0)
    is_unknown = indexes < 0
    rows *= np.where(is_unknown, 0, weights(snapshot.array("counts")[indexes]))[:, None]
    if state is not None:
        unknown = np.flatnonzero(is_unknown)
        min_count = snapshot.info.options.min_count
        live = _live_words(snapshot, state, [words[at] for at in unknown], min_count)
        rows[unknown[live.indexes]] = weights(live.counts)[:, None] * live.vectors
    return rows


def _placed_rows(
    snapshot: OpenSnapshot, table: TextTable, words: list[str], state: "State | None"
) -> F32:
    """A word that the table lacks is placed from its contexts, or else from its spelling."""
    placement = table.placement
    rows = placement.spelt_rows(words)
    texts = snapshot.info.texts
    assert texts is not None
    if state is not None and len(placement.word_map):
        live = _live_words(snapshot, state, words, texts.min_count)
        directions = live.vectors @ placement.word_map
        names = [words[at] for at in live.indexes]
        rows[live.indexes] = placement.rows(names, directions, live.counts, snapshot.info.tokens)
    return rows


def _live_words(
    snapshot: OpenSnapshot, state: "State", words: list[str], min_count: int
) -> _LiveWords:
    """Those of the words that the index has seen often enough, with their word vectors."""
    is_newer = state.revision != snapshot.info.revision
    # Where the contexts are samples, those of a new word are new too, and match only by chance.
    is_comparable = state.settings == snapshot.settings and snapshot.settings.window
    sums = state.rows_of(words) if words and is_newer and is_comparable else None
    if sums is None or not sums.words:
        nothing = np.empty(0, np.int64)
        return _LiveWords(nothing, nothing, np.empty((0, snapshot.info.dimensions), np.float32))
    index_of = dict(zip(words, itertools.count()))
    indexes = np.array([index_of[word] for word in sums.words], np.int64)
    vectors = snapshot.projection.place(sums.starts, sums.columns, sums.values)
    is_frequent = sums.counts >= min_count
    return _LiveWords(indexes[is_frequent], sums.counts[is_frequent], vectors[is_frequent])

"""Adds up the rows of each text's terms, and brings the sum to length 1.

No kernel may reorder these sums, so a text gets the same bits from every kernel that has them.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ri_stream.native.arrays import F32, I8, I32
from ri_stream.native.kernel import inline
from ri_stream.native.ops import (
    LANES,
    SEGMENT_BYTES,
    fill_lanes,
    get,
    load_lanes,
    multiply_add,
    prefetch,
    put,
    store_lanes,
    sum_lanes,
    sum_segments,
)
from ri_stream.snapshot.linalg.dense import aligned_zeros, blocks_needed
from ri_stream.snapshot.linalg.products import Quantized
from ri_stream.snapshot.texts.keys import KeyTable
from ri_stream.snapshot.texts.pieces import Speller
from ri_stream.snapshot.texts.table import TextTable
from ri_stream.sums.cells import Cells

# How a term's weight grows with the number of times that a text has it.
SQUARE_ROOT, LINEAR, LOGARITHM = range(3)
# Rows of bytes are added up in 16 bits. With so many at once, that is still four times as exact as
# the rows themselves.
TERMS_AT_ONCE = 32
MAX_WEIGHT_SUM = 32_000
# Only rows of zeros weigh less. They are added as floats, which leaves them exactly zero.
MIN_WEIGHT_SUM = 1e-20


class EncoderRows(NamedTuple):
    """A term's row is its scale times its row of `cells` or of `floats`. The other is empty."""

    cells: I8
    floats: F32
    scales: F32
    pieces: KeyTable  # they spell a word that is not a term
    piece_rows: Quantized
    width: int
    damping: int

    @classmethod
    def of_table(cls, table: TextTable) -> Self:
        return cls.of_quantized(table.rows, table.placement.speller, table.placement.piece_rows)

    @classmethod
    def of_quantized(cls, rows: Quantized, speller: Speller, piece_rows: Quantized) -> Self:
        no_floats = np.empty(0, np.float32)
        return cls(
            rows.cells, no_floats, rows.scales, speller.table, piece_rows, rows.width, SQUARE_ROOT
        )

    @classmethod
    def of_vectors(cls, vectors: F32, weights: F32, damping: int) -> Self:
        width = vectors.shape[1]
        empty = Quantized.of_blocks([], 0, width)
        floats = np.ascontiguousarray(vectors)
        return cls(empty.cells, floats, weights, Speller([]).table, empty, width, damping)


class OtherWords(NamedTuple):
    """The words of a batch that are numbered after the terms: first the live ones."""

    live_rows: F32
    spellings: Cells


class TextSums(NamedTuple):
    """Room for the sums of one text. Each has whole lanes, with zeros past the width."""

    total: F32  # zeros between texts
    part: F32

    @classmethod
    def allocate(cls, width: int) -> Self:
        return cls(*aligned_zeros(2, blocks_needed(width, LANES) * LANES))


@inline
def sum_texts(
    counts: Cells, rows: EncoderRows, others: OtherWords, sums: TextSums, out: F32
) -> None:
    """Writes a vector to `out` for each text. It overwrites `counts`."""
    width = rows.width
    for text in range(len(out) // width):
        start = get(counts.starts, text)
        end = get(counts.starts, text + 1)
        is_one_part = False
        for first in range(start, end, TERMS_AT_ONCE):
            terms = counts.columns[first:]
            weights = counts.values[first : min(first + TERMS_AT_ONCE, end)]
            count, weight_sum = _weigh_terms(terms, weights, rows, others, sums.total)
            factor = _sum_terms(terms, weights[:count], weight_sum, rows, sums.part)
            is_one_part = count == end - start
            if not is_one_part:
                _add_part(factor, sums)
        _write_normalized(sums.part if is_one_part else sums.total, out[text * width :], width)
        if not is_one_part:
            sums.total[:] = 0


@inline
def _weigh_terms(
    terms: I32, weights: F32, rows: EncoderRows, others: OtherWords, total: F32
) -> tuple[int, np.float32]:
    """Turns counts into weights, and moves the words that are not terms into the total.

    Returns how many terms are left, and the sum of their weights.
    """
    count = 0
    weight_sum = np.float32(0)
    for cell in range(len(weights)):
        term = get(terms, cell)
        weight = _damped(weights[np.uint64(cell)], rows.damping)
        if term >= len(rows.scales):
            _add_other_word(term - len(rows.scales), weight, rows, others, total)
            continue
        weight *= rows.scales[np.uint64(term)]
        put(terms, count, term)
        weights[np.uint64(count)] = weight
        count += 1
        weight_sum += weight
    return count, weight_sum


@inline
def _damped(count: np.float32, damping: int) -> np.float32:
    if damping == SQUARE_ROOT:
        return np.float32(np.sqrt(count))
    if damping == LOGARITHM:
        return np.float32(np.log1p(count))
    return count


@inline
def _add_other_word(
    word: int, weight: np.float32, rows: EncoderRows, others: OtherWords, total: F32
) -> None:
    width = rows.width
    live_words = len(others.live_rows) // width
    if word < live_words:
        _add_row(others.live_rows[word * width :], weight, total, width)
        return
    starts, pieces, shares = others.spellings
    spelt = word - live_words
    for cell in range(get(starts, spelt), get(starts, spelt + 1)):
        piece = get(pieces, cell)
        piece_weight = weight * shares[cell] * rows.piece_rows.scales[piece]
        _add_row(rows.piece_rows.cells[piece * width :], piece_weight, total, width)


@inline
def _add_row(row: NDArray[Any], weight: np.float32, total: F32, width: int) -> None:
    for k in range(width):
        total[k] += weight * np.float32(row[k])


@inline
def _sum_terms(
    terms: I32, weights: F32, weight_sum: np.float32, rows: EncoderRows, out: F32
) -> np.float32:
    """Returns the factor that makes `out` the weighted sum of the terms' rows."""
    width = rows.width
    if len(rows.cells) and width >= SEGMENT_BYTES and weight_sum > MIN_WEIGHT_SUM:
        factor = np.float32(MAX_WEIGHT_SUM) / weight_sum
        _sum_bytes(terms, weights, factor, rows.cells, width, out)
        return np.float32(256) / factor
    if len(rows.floats) and width >= LANES:
        _sum_floats(terms, weights, rows.floats, width, out)
        return np.float32(1)
    out[:] = 0
    for cell in range(len(weights)):
        start = get(terms, cell) * width
        if len(rows.floats):
            _add_row(rows.floats[start:], weights[cell], out, width)
        else:
            _add_row(rows.cells[start:], weights[cell], out, width)
    return np.float32(1)


@inline
def _sum_bytes(
    terms: I32, weights: F32, factor: np.float32, table: I8, width: int, out: F32
) -> None:
    for first_column in range(0, width, SEGMENT_BYTES):
        # The last segment overlaps the one before, so that it ends where a row does.
        column = min(first_column, width - SEGMENT_BYTES)
        sum_segments(table[column:], width, terms, weights, factor, out[column:])


@inline
def _sum_floats(terms: I32, weights: F32, table: F32, width: int, out: F32) -> None:
    for first_column in range(0, width, LANES):
        column = min(first_column, width - LANES)
        total = fill_lanes(0)
        for cell in range(len(weights)):
            at = get(terms, cell) * width + column
            prefetch(table, at + 2 * LANES)
            total = multiply_add(fill_lanes(weights[cell]), load_lanes(table, at), total)
        store_lanes(out, column, total)


@inline
def _add_part(factor: np.float32, sums: TextSums) -> None:
    for column in range(0, len(sums.total), LANES):
        before = load_lanes(sums.total, column)
        after = multiply_add(fill_lanes(factor), load_lanes(sums.part, column), before)
        store_lanes(sums.total, column, after)


@inline
def _write_normalized(total: F32, out: F32, width: int) -> None:
    squares = fill_lanes(0)
    for column in range(0, width, LANES):
        lanes = load_lanes(total, column)
        squares = multiply_add(lanes, lanes, squares)
    square = sum_lanes(squares)
    factor = np.float32(1) / np.sqrt(square) if square > 0 else np.float32(0)
    if width < LANES:
        for k in range(width):
            out[k] = factor * total[k]
        return
    for first_column in range(0, width, LANES):
        column = min(first_column, width - LANES)
        scaled = multiply_add(fill_lanes(factor), load_lanes(total, column), fill_lanes(0))
        store_lanes(out, column, scaled)

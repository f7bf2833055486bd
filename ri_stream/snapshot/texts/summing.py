"""Adds up the rows of each text's terms, and brings the sum to length 1.

No kernel may reorder these sums, so a text gets the same bits from every kernel that has them.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ri_stream.native.arrays import F32, I8
from ri_stream.native.kernel import inline
from ri_stream.native.ops import (
    LANES,
    fill_lanes,
    get,
    load_lanes,
    multiply_add,
    prefetch,
    put,
    store_lanes,
    sum_lanes,
)
from ri_stream.snapshot.linalg.dense import aligned_zeros, blocks_needed
from ri_stream.snapshot.linalg.products import Quantized
from ri_stream.snapshot.texts.keys import KeyTable
from ri_stream.snapshot.texts.pieces import Speller
from ri_stream.snapshot.texts.table import TextTable
from ri_stream.sums.cells import Cells

# How a term's weight grows with the number of times that a text has it.
SQUARE_ROOT, LINEAR, LOGARITHM = range(3)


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

    total: F32
    of_others: F32  # zeros between texts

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
        terms_end = _weigh_terms(counts, start, end, rows, others, sums.of_others)
        if len(rows.floats):
            _add_terms(counts, start, terms_end, rows.floats, width, sums)
        else:
            _add_terms(counts, start, terms_end, rows.cells, width, sums)
        if terms_end < end:
            for k in range(width):
                sums.of_others[k] = 0
        _write_normalized(sums.total, out[text * width :], width)


@inline
def _weigh_terms(
    counts: Cells, start: int, end: int, rows: EncoderRows, others: OtherWords, of_others: F32
) -> int:
    """Gives each term its weight, and adds up the other words. Returns where the terms end."""
    terms_end = start
    for cell in range(start, end):
        term = get(counts.columns, cell)
        weight = _damped(counts.values[cell], rows.damping)
        if term < len(rows.scales):
            put(counts.columns, terms_end, term)
            counts.values[terms_end] = weight * rows.scales[term]
            terms_end += 1
        else:
            _add_other_word(term - len(rows.scales), weight, rows, others, of_others)
    return terms_end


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
def _add_terms(
    weights: Cells, start: int, end: int, table: NDArray[Any], width: int, sums: TextSums
) -> None:
    """The total becomes the sum of the other words and of the terms."""
    if width < LANES:
        for k in range(width):
            sums.total[k] = sums.of_others[k]
        for cell in range(start, end):
            row = table[get(weights.columns, cell) * width :]
            _add_row(row, weights.values[cell], sums.total, width)
        return

    columns = weights.columns[start:end]
    values = weights.values[start:end]
    for first_column in range(0, width, LANES):
        # The last lanes overlap those before, so that they end where a row does.
        column = min(first_column, width - LANES)
        total = load_lanes(sums.of_others, column)
        for cell in range(len(columns)):
            at = get(columns, cell) * width + column
            prefetch(table, at + 2 * LANES)
            total = multiply_add(fill_lanes(values[cell]), load_lanes(table, at), total)
        store_lanes(sums.total, column, total)


@inline
def _write_normalized(total: F32, out: F32, width: int) -> None:
    squares = fill_lanes(0)
    for column in range(0, width, LANES):
        lanes = load_lanes(total, column)
        squares = multiply_add(lanes, lanes, squares)
    square = sum_lanes(squares)
    factor = np.float32(1) / np.sqrt(square) if square > 0 else np.float32(0)
    for k in range(width):
        out[k] = factor * total[k]

"""Carries the table of the snapshot before over, while little has changed since it was fitted.

Terms that are gone lose their rows, and new words are placed. Every other row stays as it is, so
the vector of a text that has only those does not move at all.
"""

import dataclasses

import numpy as np
from numpy.typing import NDArray

from ri_stream.native.arrays import F32, I64
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.builder.texts import cells
from ri_stream.snapshot.builder.texts.fit import TableRows
from ri_stream.snapshot.builder.texts.placement import fit_placement
from ri_stream.snapshot.builder.texts.spool import SpooledDocuments
from ri_stream.snapshot.builder.texts.vocabulary import DocumentTerms, TableWords
from ri_stream.snapshot.linalg.dense import normalize, scratch_zeros, spans
from ri_stream.snapshot.linalg.products import add_product
from ri_stream.snapshot.linalg.sparse import Quantized, SparseMatrix, multiply
from ri_stream.snapshot.texts.table import TextTable
from ri_stream.snapshot.texts.terms import TermIndex, join_pairs, split_pairs
from ri_stream.snapshot.texts.weights import HALF_TRUST_COUNT

# The table is fitted again once this share of the text has changed.
MAX_STALENESS = 0.12
# Or once this share of the tokens is of words that were only placed, as when a subject is new.
MAX_PLACED_SHARE = 0.01
# A word that has become this many times as frequent has outgrown its row, and is placed anew.
MAX_GROWTH = 4


def update_rows(
    earlier: TextTable, staleness: float, spooled: SpooledDocuments, words: TableWords, build: Build
) -> tuple[TableRows, float] | None:
    """The rows and their staleness, or None if the table should be fitted again."""
    earlier_words = earlier.terms.numbers(words.words).astype(np.int64)
    fitted_counts = _fitted_counts(earlier, earlier_words, words.counts)
    is_placed = fitted_counts == 0
    change = _change(earlier.counts, earlier_words, words.counts)
    if staleness + change > MAX_STALENESS or _is_much(words.counts, is_placed):
        return None

    pairs, earlier_pairs = _renumbered_pairs(earlier.terms, earlier_words)
    documents = DocumentTerms.count(spooled, TermIndex(words.words, pairs), build)
    document_counts, pair_counts = np.split(documents.document_counts, [len(words.words)])
    # Documents may be a small part of the text, and change more than the whole does.
    change = max(change, _change(earlier.document_counts, earlier_words, document_counts))
    if staleness + change > MAX_STALENESS or _is_much(document_counts, is_placed):
        return None

    sources = np.concatenate([np.where(is_placed, -1, earlier_words), earlier_pairs])
    rows = earlier.rows.gathered(sources)
    table = TableRows(
        terms=TermIndex(words.words, pairs[pair_counts > 0]),
        rows=rows,
        speller=earlier.placement.speller,
        piece_rows=earlier.placement.piece_rows,
        document_counts=document_counts,
        fitted_counts=fitted_counts,
    )
    _place(np.flatnonzero(is_placed), table, documents, words, build)
    # The rows of the pairs that are left move up.
    for array in rows:
        of_pairs = array[len(words.words) :]
        of_pairs[: len(table.terms.pairs)] = of_pairs[pair_counts > 0]
    kept_rows = Quantized(rows.cells[: len(table.terms)], rows.scales[: len(table.terms)])
    return dataclasses.replace(table, rows=kept_rows), staleness + change


def _fitted_counts(earlier: TextTable, earlier_words: I64, counts: I64) -> I64:
    """0 for a word that needs a new row."""
    fitted_counts = _taken(earlier.fitted_counts, earlier_words)
    is_outgrown = counts > MAX_GROWTH * fitted_counts + HALF_TRUST_COUNT
    # A count that was once higher would tell of text that has been erased since.
    return np.where(is_outgrown, 0, np.minimum(fitted_counts, counts))


def _change(earlier_counts: I64, earlier_words: I64, counts: I64) -> float:
    """How much the counts have changed, as a share of their total."""
    before = _taken(earlier_counts, earlier_words)
    of_lost_words = earlier_counts.sum() - before.sum()
    return float((np.abs(counts - before).sum() + of_lost_words) / max(counts.sum(), 1))


def _is_much(counts: I64, is_placed: NDArray[np.bool_]) -> bool:
    return bool(counts[is_placed].sum() > MAX_PLACED_SHARE * counts.sum())


def _taken(values: I64, indexes: I64) -> I64:
    """The values at some indexes, with 0 for an index of -1."""
    return np.append(values, 0)[indexes]


def _renumbered_pairs(earlier: TermIndex, earlier_words: I64) -> tuple[I64, I64]:
    """The earlier pairs whose words are still there, in order, and the terms that they were."""
    numbers = np.full(len(earlier.words), -1)
    is_old = earlier_words >= 0
    numbers[earlier_words[is_old]] = np.flatnonzero(is_old)
    firsts, seconds = (numbers[side] for side in split_pairs(earlier.pairs))
    kept = np.flatnonzero((firsts >= 0) & (seconds >= 0))
    pairs = join_pairs(firsts[kept], seconds[kept])
    order = np.argsort(pairs)
    return pairs[order], len(earlier.words) + kept[order]


def _place(
    placed: I64, table: TableRows, documents: DocumentTerms, words: TableWords, build: Build
) -> None:
    """A new word points where its documents do or, if it is in none, where its vector leads."""
    placement = fit_placement(table, words)
    directions = _document_sums(placed, table.rows, documents, build)
    for span in spans(*directions.shape):
        numbers = placed[span]
        block = directions[span]
        is_unplaced = ~block.any(axis=1)
        block[is_unplaced] = words.vectors(numbers[is_unplaced]) @ placement.word_map
        names = [words.words[at] for at in numbers.tolist()]
        new_rows = Quantized.of(placement.rows(names, block, words.counts[numbers], words.tokens))
        table.rows.cells[numbers] = new_rows.cells
        table.rows.scales[numbers] = new_rows.scales


def _document_sums(placed: I64, rows: Quantized, documents: DocumentTerms, build: Build) -> F32:
    """For each of some words, the sum of the vectors of the documents that have it."""
    columns = np.full(documents.matrix.width, -1)
    columns[placed] = np.arange(len(placed))
    sums = scratch_zeros(build.scratch, len(placed), rows.width)
    for block in documents.matrix.blocks():
        has_placed = np.diff(cells.renumbered(block, columns).starts) > 0
        if not has_placed.any():
            continue
        holders = cells.select_rows(block, has_placed)
        vectors = normalize(multiply(holders, rows, rows.width))
        mentions = SparseMatrix(cells.renumbered(holders, columns), len(placed))
        by_word = mentions.transposed(build.scratch)
        add_product(by_word.cells, Quantized.of(vectors), sums, rows.width)
    return sums

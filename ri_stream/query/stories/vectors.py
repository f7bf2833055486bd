"""TF-IDF vectors of some thousands of documents, and the inverted index of their terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ri_stream.native.arrays import F32, F64, I32, I64, U8
from ri_stream.native.kernel import kernel
from ri_stream.native.ops import get, put
from ri_stream.query.stories.boilerplate import boilerplate_shares
from ri_stream.text.tokens import STORED
from ri_stream.text.vocabulary import Vocabulary

# An article says what it is about in its first words.
MAX_TOKENS = 200
# A term in more than this share of the documents says nothing of their subject.
COMMON_SHARE = 0.1
# A term's usual frequency is its median over this many stretches of the documents, so that a
# large story does not make its own terms common. Below these, a median would be mostly noise.
STRETCHES = 5
MIN_USUAL_SHARE = 0.02
MIN_USUAL_COUNT = 5
# A vector's length includes this much of a term that no other document has. So two texts of a
# word or two are not alike just because they are short.
PADDING = 0.5
MIN_IDF = 0.01
# This many tokens are added to a text's length, so that a number or two make no table.
NUMBER_SMOOTHING = 10


class TermMatrix(NamedTuple):
    """A sparse matrix with a row for each document, held by rows and by terms."""

    starts: I32  # of each row's cells
    terms: I32
    weights: F32
    places: I32  # where each cell stands among the postings
    posting_starts: I32  # of each term's postings, which are in the order of the rows
    posting_rows: I32
    posting_weights: F32
    is_common: U8  # for each term


@dataclass(frozen=True)
class TermVectors:
    """Documents with the same words share the row of the first of them."""

    matrix: TermMatrix
    vocabulary: Vocabulary
    originals: I64  # for each row, its first document
    rows: I64  # for each document
    boilerplate: F32  # for each row, its share of the text
    number_shares: F64  # for each row, about how much of its text is numbers


class _TermCounts(NamedTuple):
    starts: I32
    terms: I32
    counts: I32
    signatures: I64  # for each document, a hash of the set of its terms
    numbers: I32
    lengths: I32


def term_vectors(texts: Sequence[bytes], has_spelling: bool) -> TermVectors:
    """`texts` are documents' stored tokens. Numbers are no terms, unless the tokens are items."""
    tokens = STORED.scan(texts).without_breaks()
    is_term = _is_term(tokens.vocabulary, has_spelling)
    counted = _TermCounts(
        starts=np.zeros(len(texts) + 1, np.int32),
        terms=np.empty(len(tokens.ids), np.int32),
        counts=np.empty(len(tokens.ids), np.int32),
        signatures=np.zeros(len(texts), np.int64),
        numbers=np.zeros(len(texts), np.int32),
        lengths=np.zeros(len(texts), np.int32),
    )
    _count_terms(tokens.ids, is_term, np.full(len(is_term), -1, np.int32), counted)

    _, firsts, kinds = np.unique(counted.signatures, return_index=True, return_inverse=True)
    is_original = np.zeros(len(texts), bool)
    is_original[firsts] = True
    originals = np.flatnonzero(is_original)
    rows = (np.cumsum(is_original) - 1)[firsts[kinds]]

    further_numbers = np.maximum(counted.numbers[originals] - 1, 0)
    number_shares = further_numbers / (counted.lengths[originals] + NUMBER_SMOOTHING)
    matrix = _weighted(counted, is_original, len(is_term))
    boilerplate = boilerplate_shares(tokens.ids, is_term, len(texts), MAX_TOKENS)[originals]
    return TermVectors(matrix, tokens.vocabulary, originals, rows, boilerplate, number_shares)


def _is_term(vocabulary: Vocabulary, has_spelling: bool) -> U8:
    if not has_spelling:
        return np.ones(len(vocabulary) + 1, np.uint8)
    utf8 = vocabulary.utf8[: vocabulary.starts[-1]]
    lower_case = utf8 | 0x20
    is_letter = (utf8 >= 0x80) | ((lower_case >= ord("a")) & (lower_case <= ord("z")))
    has_letter: U8 = np.maximum.reduceat(is_letter.view(np.uint8), vocabulary.starts[:-1])
    return has_letter


def _weighted(counted: _TermCounts, is_original: np.ndarray, term_count: int) -> TermMatrix:
    sizes = np.diff(counted.starts)
    is_kept = np.repeat(is_original, sizes)
    terms = counted.terms[: len(is_kept)][is_kept]
    counts = counted.counts[: len(is_kept)][is_kept]
    starts = _offsets(sizes[is_original])
    row_count = len(starts) - 1

    frequencies, usual = _frequencies(starts, terms, term_count)
    idf = np.maximum(np.log((row_count + 1) / (usual + 1)), MIN_IDF).astype(np.float32)
    matrix = TermMatrix(
        starts=starts,
        terms=terms,
        weights=(1 + np.log(counts, dtype=np.float32)) * idf[terms],
        places=np.empty(len(terms), np.int32),
        posting_starts=_offsets(frequencies),
        posting_rows=np.empty(len(terms), np.int32),
        posting_weights=np.empty(len(terms), np.float32),
        is_common=(usual > max(COMMON_SHARE * row_count, MIN_USUAL_COUNT)).view(np.uint8),
    )
    padding = PADDING * np.log(row_count + 1) ** 2
    _normalize_and_invert(matrix, padding, matrix.posting_starts.copy())
    return matrix


def _frequencies(starts: I32, terms: I32, term_count: int) -> tuple[I64, F64]:
    """How many rows have each term, and how many would if there were no burst."""
    row_count = len(starts) - 1
    edges = starts[np.arange(STRETCHES + 1) * row_count // STRETCHES]
    stretches = np.split(terms, edges[1:-1])
    by_stretch = np.stack([np.bincount(each, minlength=term_count) for each in stretches])
    frequencies = by_stretch.sum(axis=0)
    usual = frequencies.astype(np.float64)
    least = max(MIN_USUAL_SHARE * row_count, MIN_USUAL_COUNT)
    frequent = np.flatnonzero(frequencies > least)
    medians = np.sort(by_stretch[:, frequent], axis=0)[STRETCHES // 2]
    usual[frequent] = np.clip(STRETCHES * medians, least, frequencies[frequent])
    return frequencies, usual


def _offsets(sizes: I32 | I64) -> I32:
    offsets = np.zeros(len(sizes) + 1, np.int32)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


@kernel
def _count_terms(ids: I32, is_term: U8, last_cells: I32, out: _TermCounts) -> None:
    document = 0
    cells = 0
    for at in range(len(ids)):
        term = get(ids, at)
        if term == 0:
            document += 1
            put(out.starts, document, cells)
            continue
        if get(out.lengths, document) == MAX_TOKENS:
            continue
        out.lengths[document] += 1
        if not get(is_term, term):
            out.numbers[document] += 1
        elif get(last_cells, term) >= get(out.starts, document):
            out.counts[get(last_cells, term)] += 1
        else:
            put(last_cells, term, cells)
            put(out.terms, cells, term)
            put(out.counts, cells, 1)
            cells += 1
            mixed = term * 0x2545F4914F6CDD1D
            out.signatures[document] += (mixed ^ (mixed >> 29)) * 0x5851F42D4C957F2D


@kernel
def _normalize_and_invert(matrix: TermMatrix, padding: float, next_places: I32) -> None:
    for row in range(len(matrix.starts) - 1):
        first = get(matrix.starts, row)
        end = get(matrix.starts, row + 1)
        squares = padding
        for cell in range(first, end):
            squares += matrix.weights[cell] * matrix.weights[cell]
        scale = 1 / np.sqrt(squares)
        for cell in range(first, end):
            term = get(matrix.terms, cell)
            place = get(next_places, term)
            put(next_places, term, place + 1)
            matrix.weights[cell] *= scale
            put(matrix.places, cell, place)
            put(matrix.posting_rows, place, row)
            matrix.posting_weights[place] = matrix.weights[cell]

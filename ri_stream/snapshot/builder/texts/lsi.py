"""Latent semantic indexing: rows for words, from an SVD of the weighted documents-by-stems matrix.

The matrix stays on disk. Memory follows stems x rank, and the documents' words are capped.
"""

import itertools

import numpy as np

from ri_stream.native.arrays import F32, I64
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.builder.texts import cells
from ri_stream.snapshot.builder.texts.sample import TermRows
from ri_stream.snapshot.builder.texts.vocabulary import DocumentTerms
from ri_stream.snapshot.format.keywords import word_hashes
from ri_stream.snapshot.linalg import svd
from ri_stream.snapshot.linalg.sparse import SparseMatrix
from ri_stream.snapshot.texts.terms import TermIndex
from ri_stream.text.stemming import stems

PASSES = 4
# N documents support about this many times √N directions. Later ones tell single documents apart.
SUPPORTED_DIRECTIONS = 3.0


def lsi_rows(
    terms: TermIndex, documents: DocumentTerms, rank: int, build: Build
) -> tuple[TermRows, int]:
    """The terms' rows, with their IDF in them, and their width. A pair's row is zero."""
    names, columns = _stem_columns(terms, documents, build)
    has_column = columns >= 0
    holders = np.bincount(columns[has_column], documents.document_counts[has_column], len(names))
    count = documents.matrix.height
    # The + 1 leaves some weight to a word that is in every document, as all are if there is one.
    idf = np.log((count + 1) / np.minimum(holders, count)).astype(np.float32)
    by_stem = (cells.renumbered(block, columns) for block in documents.matrix.blocks())
    # Rows get length 1, so that long documents do not claim the main directions.
    weighted = (cells.unit_rows(cells.weighted(block, idf)) for block in by_stem)
    matrix = SparseMatrix.spool(build.scratch, len(names), weighted)

    def report(stage: str, done: float, total: float | None) -> None:
        build.progress("Finding the documents' subjects", done, total)

    start = svd.initial_subspace(word_hashes(names), rank, 0)
    basis = svd.refine(matrix, start, PASSES, report)
    singular, axes = svd.principal_axes(matrix.times(basis), basis.width, rank)
    axes *= _emphasis(singular, matrix)

    def rows(indexes: I64) -> F32:
        is_known = has_column[indexes]
        known = columns[indexes[is_known]]
        found = np.zeros((len(indexes), axes.shape[1]), np.float32)
        found[is_known] = idf[known, None] * (basis.rows(known) @ axes)
        return found

    return rows, axes.shape[1]


def _stem_columns(
    terms: TermIndex, documents: DocumentTerms, build: Build
) -> tuple[list[str], I64]:
    """The stems of the documents' words, and each term's place among them, or -1."""
    in_documents = np.flatnonzero(documents.document_counts[: len(terms.words)])
    found = _stems([terms.words[at] for at in in_documents.tolist()], build)
    column_of = dict(zip(dict.fromkeys(found), itertools.count()))
    columns = np.full(len(terms), -1)
    columns[in_documents] = [column_of[stem] for stem in found]
    return list(column_of), columns


def _stems(words: list[str], build: Build) -> list[str]:
    if not build.options.subwords or not build.settings.has_spelling:
        return words
    return stems(words, build.settings.language)


def _emphasis(singular: F32, matrix: SparseMatrix) -> F32:
    """Weights for the directions, which matter in a collection not much larger than the rank.

    LSI joins "car" to "automobile" by dropping the weak directions. Where the rank keeps nearly
    all of the matrix, nothing is dropped, and search would only match words. So the more is
    kept, the more the directions are weighted by their singular values instead. Those that the
    collection is too small to support fade out, and come in as it grows.
    """
    if not len(singular):
        return singular
    documents = int(np.count_nonzero(np.diff(matrix.cells.starts)))
    kept_share = min(np.square(singular).sum() / documents, 1)
    supported = SUPPORTED_DIRECTIONS * documents**0.5
    places = np.arange(len(singular), dtype=np.float32) / supported
    fading = np.sqrt(1 + places**4)
    weights: F32 = (singular / singular[0]) ** kept_share**2 / fading
    return weights

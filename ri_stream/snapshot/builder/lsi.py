"""Latent semantic indexing: document vectors from an SVD of the weighted documents-by-terms matrix.

The matrix stays on disk. Memory follows terms x rank, and the terms are capped.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from ri_stream.native.arrays import F32, F64, I64
from ri_stream.snapshot.builder import subspace
from ri_stream.snapshot.builder.alignment import fit_rotation, median_cosine, positions
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.builder.lsi_spool import Counts, SpooledDocuments
from ri_stream.snapshot.format.files import save_array, write_array
from ri_stream.snapshot.format.keywords import postings, word_hashes, write_keywords
from ri_stream.snapshot.format.manifest import DocumentsInfo
from ri_stream.snapshot.format.strings import write_strings
from ri_stream.snapshot.linalg import svd
from ri_stream.snapshot.linalg.dense import normalize, spans, top_k
from ri_stream.snapshot.linalg.grouping import group_by_key
from ri_stream.snapshot.linalg.sparse import Quantized, SparseMatrix
from ri_stream.sums.cells import Cells

MAX_TERMS = 200_000
COLD_PASSES = 5
FIT_TERMS = 20_000
# N documents support about this many times √N directions. Later ones tell single documents apart.
SUPPORTED_DIRECTIONS = 3.0


def write_documents(
    spooled: SpooledDocuments, word_passes: int, build: Build
) -> tuple[DocumentsInfo, float | None]:
    """Writes the files that `query.documents` reads. Also returns how far the terms moved.

    `word_passes` is what the words' SVD needed, which tells how much the text has changed.
    """
    folder, rank = build.folder, build.options.document_rank
    build.progress("Counting the documents' words", 0, None)
    words, tokens = spooled.frequent_words(MAX_TERMS)
    words.sort()
    write_keywords(folder, group_by_key(_postings(spooled, tokens), tokens, build.scratch))
    terms, idf, matrix = _weighted_matrix(spooled, words, build)

    rows, earlier = np.full(len(terms), -1), np.empty((0, 0), np.float32)
    warm, passes = None, COLD_PASSES
    if predecessor := build.predecessor:
        anchors = predecessor.reference.terms
        rows, earlier = positions(terms, anchors.names), anchors.vectors
        if predecessor.has_all_terms and earlier.shape[1] == rank and len(earlier):
            warm = svd.WarmStart(
                Quantized.of(np.ascontiguousarray(earlier)), rows, np.zeros(len(rows), np.float32)
            )
            # One pass places the new terms. More move directions from old subjects to new ones.
            if word_passes < subspace.COLD_PASSES:
                passes = 1 + word_passes // 2
    start = svd.initial_subspace(word_hashes(terms), rank, 0, warm)
    basis = svd.refine(
        matrix, start, passes, lambda _, *done: build.progress("Making document vectors", *done)
    )
    singular, axes = svd.principal_axes(matrix.times(basis), basis.width, rank)
    axes *= _emphasis(singular, matrix)

    shared = np.flatnonzero(rows >= 0)
    lengths = np.einsum("ij,ij->i", earlier, earlier)
    shared = shared[top_k(lengths[rows[shared]], FIT_TERMS)]
    new, old = basis.rows(shared) @ axes, earlier[rows[shared]]
    # Since A.T @ A @ V = V * S**2, this is the fit of the documents' vectors and not the terms'.
    rotation = fit_rotation(new * singular**2, old, rank)
    axes = axes @ rotation

    vectors = (normalize(block @ axes) for block in matrix.times(basis))
    write_array(folder / "document_vectors.npy", (spooled.count, rank), np.float32, vectors)
    term_vectors = (basis.rows(span) @ axes for span in spans(len(terms), rank))
    write_array(folder / "term_vectors.npy", (len(terms), rank), np.float32, term_vectors)
    save_array(folder / "term_weights.npy", idf.astype(np.float32))
    write_strings(folder, "terms", terms)
    return DocumentsInfo(spooled.count, len(terms), rank), median_cosine(new @ rotation, old)


def _postings(spooled: SpooledDocuments, tokens: int) -> Iterator[tuple[I64, I64]]:
    first, mean_length = 0, max(tokens, 1) / spooled.count
    for words, lengths, rows, columns, counts in spooled.counts():
        values = postings(first + rows, counts, lengths[rows] / mean_length)
        yield word_hashes(words)[columns], values
        first += len(lengths)


def _weighted_matrix(
    spooled: SpooledDocuments, words: list[str], build: Build
) -> tuple[list[str], F64, SparseMatrix]:
    """The terms in order, their IDF, and a row of log(1 + tf) x IDF for each document."""
    column_of = {word: column for column, word in enumerate(words)}
    blocks = (_term_counts(block, column_of) for block in spooled.counts())
    counts = SparseMatrix.spool(build.scratch, len(words), blocks)
    totals, frequencies = np.zeros(len(words)), np.zeros(len(words))
    for block in counts.blocks():
        totals += np.bincount(block.columns, block.values, len(words))
        frequencies += np.bincount(block.columns, minlength=len(words))
    kept = totals >= build.options.document_min_count
    # The + 1 leaves some weight to a word that is in every document, as all are if there is one.
    idf = np.log((spooled.count + 1) / frequencies[kept])
    new_columns = np.where(kept, np.cumsum(kept) - 1, -1)
    weighted = (_weighted(block, new_columns, idf) for block in counts.blocks())
    matrix = SparseMatrix.spool(build.scratch, len(idf), weighted)
    return list(itertools.compress(words, kept)), idf, matrix


def _term_counts(block: Counts, column_of: dict[str, int]) -> Cells:
    columns = np.array([column_of.get(word, -1) for word in block.words], np.int32)[block.columns]
    kept = np.flatnonzero(columns >= 0)
    starts = np.searchsorted(block.rows[kept], np.arange(len(block.lengths) + 1))
    return Cells(starts, columns[kept], block.counts[kept].astype(np.float32))


def _weighted(counts: Cells, new_columns: I64, idf: F64) -> Cells:
    """Rows get length 1, so that long documents do not claim the main directions."""
    height = len(counts.starts) - 1
    columns = new_columns[counts.columns]
    kept = columns >= 0
    rows, columns = np.repeat(np.arange(height), np.diff(counts.starts))[kept], columns[kept]
    values = np.log1p(counts.values[kept]) * idf[columns]
    values /= np.sqrt(np.bincount(rows, values**2))[rows]
    starts = np.searchsorted(rows, np.arange(height + 1))
    return Cells(starts, columns.astype(np.int32), values.astype(np.float32))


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
    share = np.square(singular).sum() / documents
    places = np.arange(len(singular), dtype=np.float32) / (SUPPORTED_DIRECTIONS * documents**0.5)
    weights: F32 = (singular / singular[0]) ** share**2 / np.sqrt(1 + places**4)
    return weights

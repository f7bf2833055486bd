"""Fits a new table: sets its sources side by side, reduces them, and smooths the result."""

from dataclasses import dataclass, replace

import numpy as np

from ri_stream.native.arrays import F32, I64
from ri_stream.parallel import ordered_map
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.builder.texts.distillation import distil
from ri_stream.snapshot.builder.texts.lsi import lsi_rows
from ri_stream.snapshot.builder.texts.sample import PassageSample, TermRows, draw_sample
from ri_stream.snapshot.builder.texts.smoothing import smoothing_corrections
from ri_stream.snapshot.builder.texts.spool import SpooledDocuments
from ri_stream.snapshot.builder.texts.vocabulary import DocumentTerms, TableWords
from ri_stream.snapshot.linalg.dense import normalize, spans
from ri_stream.snapshot.linalg.sparse import Quantized
from ri_stream.snapshot.linalg.svd import principal_axes
from ri_stream.snapshot.texts.pieces import Speller
from ri_stream.snapshot.texts.terms import TermIndex
from ri_stream.snapshot.texts.weights import word_weights
from ri_stream.teacher.model import Teacher

# The weights of the sources, beside a weight of 1 for LSI.
TEACHER_WEIGHTS = 2.0, 1.1  # for the shortest documents, and for the longest
WORDS_WEIGHT = 1.3
WORDS_WEIGHT_BESIDE_TEACHER = 0.8
# Word vectors weigh half where documents have this many tokens, since LSI learns more from those.
HALF_WEIGHT_LENGTH = 100
# They also weigh half in an index of this many tokens, which is too little to learn them from.
HALF_WEIGHT_TOKENS = 5_000
# Where documents are a small part of the text, LSI weighs half if there are so many of them.
HALF_WEIGHT_DOCUMENTS = 300
LSI_RANK = 200
# The frequent words count as texts in the reduction, so a few documents cannot decide it alone.
WORDS_AS_TEXTS = 1_000


@dataclass(frozen=True)
class TableRows:
    """A table before it has what places new words."""

    terms: TermIndex
    rows: Quantized
    speller: Speller
    piece_rows: Quantized
    document_counts: I64  # of the words
    fitted_counts: I64

    def rotated(self, rotation: F32) -> "TableRows":
        rows = _product(self.rows, rotation)
        piece_rows = _product(self.piece_rows, rotation)
        return replace(self, rows=rows, piece_rows=piece_rows)


@dataclass(frozen=True)
class _Source:
    rows: TermRows
    width: int
    weight: float


def fit_rows(
    spooled: SpooledDocuments, words: TableWords, teacher: Teacher | None, build: Build
) -> TableRows:
    """The strongest dimensions come first. A small collection leaves the last ones zero."""
    dimensions = build.options.document_rank
    sample = draw_sample(spooled, words, build)
    documents = DocumentTerms.count(spooled, sample.terms, build)
    sources = _own_sources(sample, documents, words, teacher is not None, build)
    distilled = None
    if teacher is not None and len(sample):
        distilled = distil(teacher, sample, words, build)
        weight = float(np.interp(sample.long_share, (0, 1), TEACHER_WEIGHTS))
        sources.append(_Source(distilled.rows, distilled.piece_rows.shape[1], weight))

    build.progress("Making the table of terms", 0, None)
    sums, axes = _reduce(sources, sample, dimensions)
    correction = sample.rows_by_term(smoothing_corrections(sample, sums, build))

    def final_rows(span: slice) -> F32:
        terms = np.arange(span.start, span.stop)
        rows = correction(terms)
        for source, own_axes in zip(sources, axes, strict=True):
            rows += source.rows(terms) @ own_axes
        return rows

    blocks = ordered_map(final_rows, spans(len(sample.terms), dimensions))
    rows = Quantized.of_blocks(blocks, len(sample.terms), dimensions)
    speller = Speller([])
    piece_rows = Quantized.of_blocks([], 0, dimensions)
    if distilled is not None:
        speller = distilled.speller
        piece_rows = Quantized.of(distilled.piece_rows @ axes[-1])
    document_counts = documents.document_counts[: len(words.words)]
    return TableRows(sample.terms, rows, speller, piece_rows, document_counts, words.counts)


def _own_sources(
    sample: PassageSample,
    documents: DocumentTerms,
    words: TableWords,
    has_teacher: bool,
    build: Build,
) -> list[_Source]:
    """LSI knows what a text is about, and the word vectors know which words mean alike."""
    dimensions = build.options.document_rank
    vector_size = words.all_vectors.shape[1]
    lsi_rank = min(dimensions, max(LSI_RANK, dimensions - vector_size))
    count = documents.matrix.height
    token_share = words.document_tokens / words.tokens
    lsi_weight = max(token_share, count / (count + HALF_WEIGHT_DOCUMENTS))
    lsi = _Source(*lsi_rows(sample.terms, documents, lsi_rank, build), lsi_weight)

    weights = word_weights(words.counts, words.tokens)

    def word_rows(terms: I64) -> F32:
        is_word = terms < len(words.words)
        rows = np.zeros((len(terms), vector_size), np.float32)
        rows[is_word] = weights[terms[is_word], None] * words.vectors(terms[is_word])
        return rows

    weight = WORDS_WEIGHT_BESIDE_TEACHER if has_teacher else WORDS_WEIGHT
    weight *= HALF_WEIGHT_LENGTH / (HALF_WEIGHT_LENGTH + words.document_tokens / count)
    weight *= words.tokens / (words.tokens + HALF_WEIGHT_TOKENS)
    return [lsi, _Source(word_rows, vector_size, weight)]


def _reduce(
    sources: list[_Source], sample: PassageSample, dimensions: int
) -> tuple[F32, list[F32]]:
    """The passages' sums in the main directions, and the map into those from each source."""
    frequent = np.arange(min(WORDS_AS_TEXTS, len(sample.terms.words)))
    edges = np.cumsum([0, *(source.width for source in sources)])
    joined = np.zeros((len(sample) + len(frequent), edges[-1]), np.float32)
    scales = np.zeros(edges[-1], np.float32)
    for source, start, end in zip(sources, edges, edges[1:], strict=False):
        if source.width:
            sums = sample.sums(source.rows, source.width)
            joined[: len(sample), start:end] = sums
            joined[len(sample) :, start:end] = source.rows(frequent)
            scales[start:end] = source.weight / _typical_length(sums)
    joined *= scales

    blocks = (normalize(joined[span]) for span in spans(*joined.shape))
    _, axes = principal_axes(blocks, joined.shape[1], dimensions)
    axes = np.pad(axes, [(0, 0), (0, dimensions - axes.shape[1])])
    return joined[: len(sample)] @ axes, np.split(scales[:, None] * axes, edges[1:-1])


def _typical_length(sums: F32) -> float:
    lengths = np.linalg.norm(sums, axis=1)
    return float(np.median(lengths[lengths > 0])) if lengths.any() else 1.0


def _product(rows: Quantized, matrix: F32) -> Quantized:
    height = len(rows.scales)
    blocks = ordered_map(lambda span: rows.rows(span) @ matrix, spans(height, rows.width))
    return Quantized.of_blocks(blocks, height, matrix.shape[1])

"""Chooses the words of a table, and counts terms in the documents."""

import functools
from dataclasses import dataclass
from typing import Self

import numpy as np

from ri_stream.native.arrays import F32, I64
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.builder.spool import Sums
from ri_stream.snapshot.builder.texts.spool import SpooledDocuments
from ri_stream.snapshot.builder.texts.word_counts import frequent_words
from ri_stream.snapshot.linalg.sparse import SparseMatrix
from ri_stream.snapshot.texts.terms import TermIndex
from ri_stream.text.merging import merge_vocabularies
from ri_stream.text.vocabulary import Vocabulary

MAX_DOCUMENT_WORDS = 200_000


@dataclass(frozen=True)
class TableWords:
    """Every word that has a vector, and the frequent words of the documents, by their counts."""

    words: list[str]
    counts: I64
    tokens: int  # of the whole index
    document_tokens: int
    min_count: int  # a word that the table lacks was seen fewer times than this
    vector_indexes: I64  # each word's row in `all_vectors`, or -1
    all_vectors: F32  # the snapshot's word vectors; none where they are too wide to use

    @functools.cached_property
    def index(self) -> TermIndex:
        return TermIndex(self.words)

    def vectors(self, words: I64) -> F32:
        """The vectors of some words, with zeros for those that have none."""
        indexes = self.vector_indexes[words]
        has_vector = indexes >= 0
        vectors = np.zeros((len(words), self.all_vectors.shape[1]), np.float32)
        vectors[has_vector] = self.all_vectors[indexes[has_vector]]
        return vectors


def choose_words(spooled: SpooledDocuments, sums: Sums, tokens: int, build: Build) -> TableWords:
    found, document_tokens = frequent_words(spooled.tokens(), MAX_DOCUMENT_WORDS)
    has_every_word = document_tokens == tokens and len(found.counts) < MAX_DOCUMENT_WORDS
    has_vectors = bool(build.options.rank_for(build.settings))
    with_vectors = Vocabulary.of_words(sums.words if has_vectors else [])
    vocabulary, (found_ids, vector_ids) = merge_vocabularies([found.vocabulary, with_vectors])
    counts = np.zeros(len(vocabulary), np.int64)
    counts[found_ids[1:] - 1] = found.counts
    vector_indexes = np.full(len(vocabulary), -1)
    all_vectors: F32 = np.empty((0, 0), np.float32)
    if has_vectors:
        all_vectors = np.asarray(np.load(build.folder / "vectors.npy", mmap_mode="r"))
        counts[vector_ids[1:] - 1] = sums.counts
        vector_indexes[vector_ids[1:] - 1] = np.argsort(sums.order)

    min_count = build.options.document_min_count
    chosen = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= min_count)]
    if not has_every_word:
        min_count = max(min_count, build.options.min_count)
    return TableWords(
        words=vocabulary.take(chosen).words(),
        counts=counts[chosen],
        tokens=tokens,
        document_tokens=document_tokens,
        min_count=min_count,
        vector_indexes=vector_indexes[chosen],
        all_vectors=all_vectors,
    )


@dataclass(frozen=True)
class DocumentTerms:
    matrix: SparseMatrix  # documents by terms: the square root of each count, as the encoder takes
    document_counts: I64  # how many documents have each term

    @classmethod
    def count(cls, spooled: SpooledDocuments, terms: TermIndex, build: Build) -> Self:
        counts = map(terms.count, spooled.tokens())
        damped = (block._replace(values=np.sqrt(block.values)) for block in counts)
        matrix = SparseMatrix.spool(build.scratch, len(terms), damped)
        document_counts = np.zeros(len(terms), np.int64)
        for block in matrix.blocks():
            document_counts += np.bincount(block.columns, minlength=len(terms))
        return cls(matrix, document_counts)

"""Chooses the words of a table, and counts terms in the documents."""

import functools
from dataclasses import dataclass
from typing import Self

import numpy as np

from ri_stream.native.arrays import F32, I64
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.builder.spool import Sums
from ri_stream.snapshot.builder.texts.spool import SpooledDocuments
from ri_stream.snapshot.linalg.sparse import SparseMatrix
from ri_stream.snapshot.texts.terms import TermIndex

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
    count_of, document_tokens = spooled.frequent_words(MAX_DOCUMENT_WORDS)
    has_every_word = document_tokens == tokens and len(count_of) < MAX_DOCUMENT_WORDS
    vector_index_of: dict[str, int] = {}
    all_vectors: F32 = np.empty((0, 0), np.float32)
    if build.options.rank_for(build.settings):
        all_vectors = np.asarray(np.load(build.folder / "vectors.npy", mmap_mode="r"))
        vector_index_of = dict(zip(sums.words, np.argsort(sums.order).tolist(), strict=True))
        count_of.update(zip(sums.words, sums.counts.tolist(), strict=True))

    min_count = build.options.document_min_count
    words = sorted(word for word, count in count_of.items() if count >= min_count)
    words.sort(key=count_of.__getitem__, reverse=True)
    if not has_every_word:
        min_count = max(min_count, build.options.min_count)
    return TableWords(
        words=words,
        counts=np.array([count_of[word] for word in words], np.int64),
        tokens=tokens,
        document_tokens=document_tokens,
        min_count=min_count,
        vector_indexes=np.array([vector_index_of.get(word, -1) for word in words], np.int64),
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

"""Writes the inverted index of a snapshot's documents."""

import itertools
from collections.abc import Iterator

import numpy as np

from ri_stream.native.arrays import I64
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.builder.texts.spool import SpooledDocuments
from ri_stream.snapshot.builder.texts.vocabulary import TableWords
from ri_stream.snapshot.format.keywords import word_hashes, write_keywords
from ri_stream.snapshot.linalg.grouping import group_by_key
from ri_stream.snapshot.texts.analyzer import Analyzer, field_postings
from ri_stream.snapshot.texts.terms import TermIndex
from ri_stream.text.vocabulary import Vocabulary


def write_inverted_index(spooled: SpooledDocuments, words: TableWords, build: Build) -> None:
    tokens = words.document_tokens
    stems = _StemHashes(Analyzer.of(build.settings), words.index)
    of_words = _word_postings(spooled, stems, max(tokens, 1) / spooled.count)
    postings = itertools.chain(of_words, _field_postings(spooled))
    write_keywords(build.folder, group_by_key(postings, tokens, build.scratch))


class _StemHashes:
    """Remembers those of the table's words, since most of them recur in every block."""

    def __init__(self, analyzer: Analyzer, terms: TermIndex) -> None:
        self.analyzer = analyzer
        self._terms = terms
        # 0 stands for one that is not known. The last is for the number -1, and stays 0.
        self._known = np.zeros(len(terms) + 1, np.int64)

    def of(self, vocabulary: Vocabulary) -> I64:
        numbers = self._terms.numbers(vocabulary)
        hashes = self._known[numbers]
        missing = np.flatnonzero(hashes == 0)
        words = vocabulary.words()
        hashes[missing] = word_hashes(self.analyzer.stems([words[at] for at in missing.tolist()]))
        is_term = numbers >= 0
        self._known[numbers[is_term]] = hashes[is_term]
        return hashes


def _word_postings(
    spooled: SpooledDocuments, stems: _StemHashes, mean_length: float
) -> Iterator[tuple[I64, I64]]:
    first = 0
    for tokens in spooled.tokens():
        postings = stems.analyzer.postings(tokens, mean_length, stems.of(tokens.vocabulary))
        yield postings.packed(first)
        first += tokens.samples


def _field_postings(spooled: SpooledDocuments) -> Iterator[tuple[I64, I64]]:
    first = 0
    for fields in spooled.fields():
        yield field_postings(fields).packed(first)
        first += len(fields)

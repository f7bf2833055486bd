"""Writes the inverted index of a snapshot's documents."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from ri_stream.native.arrays import I64
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.builder.texts.spool import SpooledDocuments
from ri_stream.snapshot.builder.texts.vocabulary import TableWords
from ri_stream.snapshot.format.keywords import Keywords, word_hashes, write_keywords
from ri_stream.snapshot.linalg.dense import mapped
from ri_stream.snapshot.texts.analyzer import Analyzer, field_keywords
from ri_stream.snapshot.texts.terms import TermIndex
from ri_stream.text.vocabulary import Vocabulary

POSTINGS_AT_ONCE = 1 << 20


def write_inverted_index(spooled: SpooledDocuments, words: TableWords, build: Build) -> None:
    """Each block of documents gets its own in a scratch file, and those are joined in parts."""
    stems = _StemHashes(Analyzer.of(build.settings), words.index)
    of_words = _word_keywords(spooled, stems, max(words.document_tokens, 1) / spooled.count)
    blocks = _spooled(itertools.chain(of_words, _field_keywords(spooled)), build.scratch)
    # Equal ranges of hashes have about equally many postings.
    parts = sum(len(block.rows) for block in blocks) // POSTINGS_AT_ONCE + 1
    bounds = [2**64 * part // parts - 2**63 for part in range(parts + 1)]
    joined = (
        Keywords.joined([block.between(lowest, beyond - 1) for block in blocks])
        for lowest, beyond in itertools.pairwise(bounds)
    )
    write_keywords(build.folder, joined)


def _spooled(blocks: Iterable[Keywords], scratch: Path) -> list[Keywords]:
    """The same blocks, mapped from a file."""
    layouts = []
    with TemporaryFile(dir=scratch) as file:
        for block in blocks:
            layout = []
            for array in block:
                layout.append((array.dtype, len(array), file.tell()))
                file.write(array.data)
                file.write(bytes(-file.tell() % 8))  # so that the next is aligned
            layouts.append(layout)
        content = mapped(file, np.uint8)
    blocks_mapped = [[np.frombuffer(content, *array) for array in layout] for layout in layouts]
    return list(map(Keywords._make, blocks_mapped))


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
        hashes[missing] = word_hashes(self.analyzer.stems(vocabulary.take(missing).words()))
        is_term = numbers >= 0
        self._known[numbers[is_term]] = hashes[is_term]
        return hashes


def _word_keywords(
    spooled: SpooledDocuments, stems: _StemHashes, mean_length: float
) -> Iterator[Keywords]:
    first = 0
    for tokens in spooled.tokens():
        keywords = stems.analyzer.keywords(tokens, mean_length, stems.of(tokens.vocabulary))
        yield keywords.from_row(first)
        first += tokens.samples


def _field_keywords(spooled: SpooledDocuments) -> Iterator[Keywords]:
    first = 0
    for fields in spooled.fields():
        yield field_keywords(fields).from_row(first)
        first += len(fields)

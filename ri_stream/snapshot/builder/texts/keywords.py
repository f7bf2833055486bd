"""Writes the inverted index of a snapshot's documents."""

import itertools
from collections.abc import Iterator

from ri_stream.native.arrays import I64
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.builder.texts.spool import SpooledDocuments
from ri_stream.snapshot.format.keywords import write_keywords
from ri_stream.snapshot.linalg.grouping import group_by_key
from ri_stream.snapshot.texts.analyzer import Analyzer, field_postings


def write_inverted_index(spooled: SpooledDocuments, tokens: int, build: Build) -> None:
    """`tokens` is how many the documents have in all."""
    words = _word_postings(spooled, Analyzer.of(build.settings), max(tokens, 1) / spooled.count)
    postings = itertools.chain(words, _field_postings(spooled))
    write_keywords(build.folder, group_by_key(postings, tokens, build.scratch))


def _word_postings(
    spooled: SpooledDocuments, analyzer: Analyzer, mean_length: float
) -> Iterator[tuple[I64, I64]]:
    first = 0
    for tokens in spooled.tokens():
        yield analyzer.postings(tokens, mean_length).packed(first)
        first += tokens.samples


def _field_postings(spooled: SpooledDocuments) -> Iterator[tuple[I64, I64]]:
    first = 0
    for fields in spooled.fields():
        yield field_postings(fields).packed(first)
        first += len(fields)

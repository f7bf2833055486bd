"""Writes the inverted index of a snapshot's documents."""

from collections.abc import Iterator

import numpy as np

from ri_stream.native.arrays import I64
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.builder.texts.spool import SpooledDocuments
from ri_stream.snapshot.format.keywords import postings, word_hashes, write_keywords
from ri_stream.snapshot.linalg.grouping import group_by_key
from ri_stream.snapshot.texts.terms import TermIndex


def write_inverted_index(spooled: SpooledDocuments, tokens: int, build: Build) -> None:
    """`tokens` is how many the documents have in all."""
    groups = group_by_key(_postings(spooled, tokens), tokens, build.scratch)
    write_keywords(build.folder, groups)


def _postings(spooled: SpooledDocuments, total_tokens: int) -> Iterator[tuple[I64, I64]]:
    mean_length = max(total_tokens, 1) / spooled.count
    first = 0
    for tokens in spooled.tokens():
        words = tokens.words()
        counts = TermIndex(words).count(tokens)
        rows = np.repeat(np.arange(tokens.samples), np.diff(counts.starts))
        lengths = np.bincount(rows, counts.values)
        times = counts.values.astype(np.int64)
        values = postings(first + rows, times, lengths[rows] / mean_length)
        yield word_hashes(words)[counts.columns], values
        first += tokens.samples

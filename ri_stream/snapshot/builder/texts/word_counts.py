"""Counts the words of the documents, in bounded memory."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ri_stream.native.arrays import I64
from ri_stream.text.merging import merge_vocabularies
from ri_stream.text.scan import Tokens
from ri_stream.text.vocabulary import Vocabulary


class WordCounts(NamedTuple):
    vocabulary: Vocabulary
    counts: I64  # of each of its words


def frequent_words(blocks: Iterable[Tokens], limit: int) -> tuple[WordCounts, int]:
    """The most frequent words in the order of their bytes, and the number of all tokens.

    It is exact up to twice `limit` different words. Beyond, the rarest so far are forgotten.
    """
    parts = [WordCounts(Vocabulary.of_words([]), np.empty(0, np.int64))]
    total = 0
    for tokens in blocks:
        parts.append(WordCounts(tokens.vocabulary, np.bincount(tokens.ids)[1:]))
        total += len(tokens)
        if sum(len(part.counts) for part in parts) > 4 * limit:
            summed = _added(parts)
            parts = [_most_frequent(summed, limit) if len(summed.counts) > 2 * limit else summed]
    return _most_frequent(_added(parts), limit), total


def _added(parts: Sequence[WordCounts]) -> WordCounts:
    vocabulary, new_ids = merge_vocabularies([part.vocabulary for part in parts])
    counts = np.zeros(len(vocabulary), np.int64)
    for part, ids in zip(parts, new_ids, strict=True):
        counts[ids[1:] - 1] += part.counts
    return WordCounts(vocabulary, counts)


def _most_frequent(words: WordCounts, limit: int) -> WordCounts:
    """Of equally frequent words the earlier ones stay."""
    if len(words.counts) <= limit:
        return words
    kept = np.sort(np.argsort(-words.counts, kind="stable")[:limit])
    return WordCounts(words.vocabulary.take(kept), words.counts[kept])

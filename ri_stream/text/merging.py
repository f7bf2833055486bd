"""Merges the vocabularies of several batches into one that is sorted."""

from collections.abc import Sequence

import numpy as np

from ri_stream.native.arrays import I32, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import copy_bytes, get, load64, put, shift_right, trailing_zeros
from ri_stream.text.vocabulary import PADDING, Vocabulary
from ri_stream.text.word_ids import WordIdTable


def merge_vocabularies(vocabularies: Sequence[Vocabulary]) -> tuple[Vocabulary, list[I32]]:
    """All the words in the order of their bytes, and each vocabulary's ids in that one."""
    table = WordIdTable.allocate(
        words=sum(len(each) for each in vocabularies),
        size=sum(len(each.utf8) for each in vocabularies),
    )
    words = 0
    table_ids = []
    for vocabulary in vocabularies:
        ids, words = table.add(vocabulary, words)
        table_ids.append(ids)

    order = _sorted_ids(table, words)
    merged = Vocabulary(
        utf8=np.zeros(table.starts[words + 1] + PADDING, np.uint8),
        starts=np.zeros(words + 2, np.int32),
    )
    _copy_in_order(table.utf8, table.starts, order, merged.utf8, merged.starts)
    ranks = np.empty_like(order)
    ranks[order] = np.arange(words + 1)
    return merged, [ranks[ids] for ids in table_ids]


def _sorted_ids(table: WordIdTable, words: int) -> I32:
    """NumPy's sort is vectorised, and the first eight bytes tell most words apart."""
    # The eight bytes from each place on, as a number that sorts as they do.
    eight_bytes = np.ndarray(len(table.utf8) - 7, ">u8", table.utf8, strides=(1,))
    prefixes = eight_bytes[table.starts[: words + 1]].astype(np.uint64)
    order = np.argsort(prefixes).astype(np.int32)
    _sort_ties(table.utf8, table.starts, order, np.empty_like(order))
    return order


@kernel
def _sort_ties(utf8: U8, starts: I32, order: I32, scratch: I32) -> None:
    """Sorts each stretch of words that have the same first eight bytes."""
    first = 0
    while first < len(order):
        prefix = load64(utf8, get(starts, get(order, first)))
        end = first + 1
        while end < len(order) and load64(utf8, get(starts, get(order, end))) == prefix:
            end += 1
        _merge_sort(utf8, starts, order[first:end], scratch)
        first = end


@inline
def _merge_sort(utf8: U8, starts: I32, order: I32, merged: I32) -> None:
    """From the bottom up: each pass merges pairs of sorted stretches of `width` words."""
    width = 1
    while width < len(order):
        written = 0
        while written < len(order):
            left = written
            left_end = min(left + width, len(order))
            right = left_end
            right_end = min(right + width, len(order))
            while written < right_end:
                # This is 1 or 0, and is added, since a branch on it would often be mispredicted.
                from_left = 1 if right == right_end else 0
                if left < left_end and right < right_end:
                    left_word = get(starts, get(order, left))
                    right_word = get(starts, get(order, right))
                    from_left = _one_if_before(utf8, left_word, right_word)
                put(merged, written, get(order, left if from_left else right))
                left += from_left
                right += 1 - from_left
                written += 1
        for at in range(len(order)):
            put(order, at, get(merged, at))
        width *= 2


@inline
def _one_if_before(utf8: U8, first: int, second: int) -> int:
    """1 if the word at `first` sorts before the different word at `second`, or else 0."""
    while load64(utf8, first) == load64(utf8, second):
        first += 8
        second += 8
    differing_bits = load64(utf8, first) ^ load64(utf8, second)
    at = trailing_zeros(differing_bits) >> 3
    difference = get(utf8, first + at) - get(utf8, second + at)
    return shift_right(difference, 63)


@kernel
def _copy_in_order(source: U8, edges: I32, order: I32, utf8: U8, starts: I32) -> None:
    for rank in range(len(order)):
        word = get(order, rank)
        start = get(edges, word)
        size = get(edges, word + 1) - start
        copy_bytes(utf8, get(starts, rank), source, start, size)
        put(starts, rank + 1, get(starts, rank) + size)

"""Merges the vocabularies of several batches into one that is sorted."""

from collections.abc import Sequence

import numpy as np

from ri_stream.native.arrays import I32, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import copy_bytes, get, load64, put, shift_right, trailing_zeros
from ri_stream.text.vocabulary import PADDING, Vocabulary
from ri_stream.text.word_ids import WORDS_AT_ONCE, WordIdTable, assign_ids


def merge_vocabularies(vocabularies: Sequence[Vocabulary]) -> tuple[Vocabulary, list[I32]]:
    """All the words in the order of their bytes, and each vocabulary's ids in that one."""
    size = sum(len(each.utf8) for each in vocabularies)
    table = WordIdTable.allocate(sum(map(len, vocabularies)), size)
    words, new_ids = 0, [np.zeros(len(each) + 1, np.int32) for each in vocabularies]
    for each, ids in zip(vocabularies, new_ids, strict=True):
        words = _assign_all(each.utf8, each.starts, table, words, ids)
    # NumPy's sort is vectorised, and the first eight bytes tell most words apart.
    eights = np.ndarray(len(table.utf8) - 7, ">u8", table.utf8, strides=(1,))
    order = np.argsort(eights[table.starts[: words + 1]].astype(np.uint64)).astype(np.int32)
    _sort_ties(table.utf8, table.starts, order, np.empty_like(order))
    ranks = np.empty_like(order)
    ranks[order] = np.arange(words + 1)
    merged = Vocabulary(
        np.zeros(table.starts[words + 1] + PADDING, np.uint8), np.zeros(words + 2, np.int32)
    )
    _reorder(table.utf8, table.starts, order, merged.utf8, merged.starts)
    return merged, [ranks[ids] for ids in new_ids]


@kernel
def _assign_all(source: U8, edges: I32, table: WordIdTable, words: int, ids: I32) -> int:
    first = 0
    while first < len(ids):
        end = min(first + WORDS_AT_ONCE, len(ids))
        words = assign_ids(source, edges[first : end + 1], table, words, ids[first:end])
        first = end
    return words


@inline
def _precedes(utf8: U8, first: int, second: int) -> int:
    """1 or 0, for two different words."""
    while load64(utf8, first) == load64(utf8, second):
        first += 8
        second += 8
    at = trailing_zeros(load64(utf8, first) ^ load64(utf8, second)) >> 3
    return shift_right(get(utf8, first + at) - get(utf8, second + at), 63)


@kernel
def _sort_ties(utf8: U8, starts: I32, order: I32, scratch: I32) -> None:
    """Sorts each stretch of words that have the same first eight bytes."""
    first = 0
    while first < len(order):
        prefix, end = load64(utf8, get(starts, get(order, first))), first + 1
        while end < len(order) and load64(utf8, get(starts, get(order, end))) == prefix:
            end += 1
        _sort(utf8, starts, order[first:end], scratch)
        first = end


@inline
def _sort(utf8: U8, starts: I32, order: I32, merged: I32) -> None:
    """A merge sort, from the bottom up."""
    width = 1
    while width < len(order):
        written = 0
        while written < len(order):
            left, right = written, min(written + width, len(order))
            middle, end = right, min(right + width, len(order))
            while written < end:
                from_left = 1 if right == end else 0
                if left < middle and right < end:
                    one, other = get(starts, get(order, left)), get(starts, get(order, right))
                    from_left = _precedes(utf8, one, other)
                put(merged, written, get(order, left if from_left else right))
                left += from_left
                right += 1 - from_left
                written += 1
        for at in range(len(order)):
            put(order, at, get(merged, at))
        width *= 2


@kernel
def _reorder(source: U8, edges: I32, order: I32, utf8: U8, starts: I32) -> None:
    for rank in range(len(order)):
        start = get(edges, get(order, rank))
        size = get(edges, get(order, rank) + 1) - start
        copy_bytes(utf8, get(starts, rank), source, start, size)
        put(starts, rank + 1, get(starts, rank) + size)

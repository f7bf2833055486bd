"""The distinct words of a batch, numbered from 1, in arrays that kernels can read."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ri_stream.native.arrays import I32, I64, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import copy_bytes, get, load64, put, shift_right, trailing_zeros
from ri_stream.text.numbering import NEWLINE, SLACK, WORDS_AT_ONCE, Numbering, number_words


@dataclass(frozen=True)
class Vocabulary:
    letters: U8  # the empty word 0 and then the others, each with its newline; and the slack
    starts: I32  # where each begins, and where the last ends

    @classmethod
    def of(cls, spelling: bytes) -> "Vocabulary":
        letters = np.frombuffer(spelling + bytes(SLACK), np.uint8)
        return cls(letters, word_starts(letters))

    @classmethod
    def numbered_by(cls, numbering: Numbering, words: int) -> "Vocabulary":
        starts = numbering.starts[: words + 2].copy()
        return cls(numbering.letters[: starts[-1] + SLACK].copy(), starts)

    def __len__(self) -> int:
        return len(self.starts) - 2

    def spelling(self) -> bytes:
        return self.letters[: self.starts[-1]].tobytes()

    def words(self) -> list[str]:
        return self.spelling().decode().split("\n")[1:-1]


def word_starts(letters: U8) -> I32:
    return np.concatenate([[0], np.flatnonzero(letters == NEWLINE) + 1], dtype=np.int32)


def unite(vocabularies: Sequence[Vocabulary]) -> tuple[Vocabulary, list[I32]]:
    """All the words in the order of their bytes, and each vocabulary's numbers in that one."""
    most = sum(map(len, vocabularies))
    numbering = Numbering(most, sum(len(each.letters) for each in vocabularies))
    words, numbers = 0, [np.zeros(len(each) + 1, np.int32) for each in vocabularies]
    for each, found in zip(vocabularies, numbers, strict=True):
        words = _number_all(each.letters, each.starts, *numbering.arrays, words, found)
    order = np.arange(words + 1, dtype=np.int32)
    _sort(numbering.letters, numbering.starts, order, np.empty_like(order))
    ranks = np.empty_like(order)
    ranks[order] = np.arange(words + 1)
    united = Vocabulary(
        np.zeros(numbering.starts[words + 1] + SLACK, np.uint8), np.zeros(words + 2, np.int32)
    )
    _arrange(numbering.letters, numbering.starts, order, united.letters, united.starts)
    return united, [ranks[found] for found in numbers]


@kernel
def _number_all(
    source: U8, edges: I32, letters: U8, starts: I32, slots: I64, words: int, numbers: I32
) -> int:
    first = 0
    while first < len(numbers):
        end = min(first + WORDS_AT_ONCE, len(numbers))
        words = number_words(
            source, edges[first : end + 1], letters, starts, slots, words, numbers[first:end]
        )
        first = end
    return words


@inline
def _precedes(letters: U8, first: int, second: int) -> int:
    """1 or 0, for two different words."""
    while load64(letters, first) == load64(letters, second):
        first += 8
        second += 8
    at = trailing_zeros(load64(letters, first) ^ load64(letters, second)) >> 3
    return shift_right(get(letters, first + at) - get(letters, second + at), 63)


@kernel
def _sort(letters: U8, starts: I32, order: I32, spare: I32) -> None:
    """A merge sort, from the bottom up."""
    width = 1
    while width < len(order):
        spare_at = 0
        while spare_at < len(order):
            left, right = spare_at, min(spare_at + width, len(order))
            middle, end = right, min(right + width, len(order))
            while spare_at < end:
                from_left = 1 if right == end else 0
                if left < middle and right < end:
                    one, other = get(starts, get(order, left)), get(starts, get(order, right))
                    from_left = _precedes(letters, one, other)
                put(spare, spare_at, get(order, left if from_left else right))
                left += from_left
                right += 1 - from_left
                spare_at += 1
        for at in range(len(order)):
            put(order, at, get(spare, at))
        width *= 2


@kernel
def _arrange(source: U8, edges: I32, order: I32, letters: U8, starts: I32) -> None:
    for rank in range(len(order)):
        start = get(edges, get(order, rank))
        size = get(edges, get(order, rank) + 1) - start
        copy_bytes(letters, get(starts, rank), source, start, size)
        put(starts, rank + 1, get(starts, rank) + size)

"""The neighbours of a term in a span, without the words that only later times have."""

import itertools
from collections.abc import Collection, Iterator

from ri_stream.native.arrays import F32
from ri_stream.query.neighbours import nearest_words
from ri_stream.snapshot.reader import Snapshot
from ri_stream.store.state import State

# This many more are found than are wanted, since some may be left out.
SPARE_WORDS = 100
STEP_GROWTH = 4


def candidate_neighbours(
    snapshot: Snapshot, vector: F32, n: int, count: int, words: Collection[str]
) -> list[str]:
    """Enough of the nearest words for `UsedWords.first` to choose n."""
    return nearest_words(snapshot, vector, n + SPARE_WORDS, count, words)


class UsedWords:
    """Knows which words an index had seen by a time. Ask about earlier times first."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._used: set[str] = set()
        self._unused_until: dict[str, int] = {}
        self._period_range = state.period_range()

    def first(self, candidates: list[str], n: int, end: int | None) -> list[str]:
        """The first n that are in the text before `end`."""
        if end is None or self._period_range is None or end > self._period_range[1]:
            return candidates[:n]
        found: list[str] = []
        for batch in _batches(candidates, n):
            self._look_up(batch, end)
            found += [word for word in batch if word in self._used]
            if len(found) >= n:
                break
        return found[:n]

    def first_of_each(self, lists: list[list[str]], n: int, end: int | None) -> list[list[str]]:
        """One look-up serves most of the lists."""
        leading = [word for candidates in lists for word in candidates[: 2 * n]]
        self.first(leading, len(leading), end)
        return [self.first(candidates, n, end) for candidates in lists]

    def _look_up(self, words: list[str], end: int) -> None:
        """Each word is sought only in the periods that have not been read for it."""
        assert self._period_range is not None
        oldest, _ = self._period_range
        by_start: dict[int, list[str]] = {}
        for word in words:
            start = self._unused_until.get(word, oldest)
            if word not in self._used and start < end:
                by_start.setdefault(start, []).append(word)
        for start, unknown in by_start.items():
            unused = self._absent(unknown, start, end)
            self._used.update(set(unknown).difference(unused))
            self._unused_until.update(dict.fromkeys(unused, end))

    def _absent(self, words: list[str], start: int, end: int) -> list[str]:
        """Most words are in the last periods, so it goes back from there in growing steps."""
        length = 1
        while words and start < end:
            span = self._state.span(max(end - length, start), end)
            words = list(itertools.compress(words, span.counts_of(words) == 0))
            assert span.since is not None
            length = STEP_GROWTH * (end - span.since)
            end = span.since
        return words


def _batches(words: list[str], first_size: int) -> Iterator[list[str]]:
    """Each is twice as long as the last."""
    start = 0
    size = max(first_size, 1)
    while start < len(words):
        yield words[start : start + size]
        start += size
        size *= 2

"""The neighbours of a term in a span, without the words that only later times have."""

from collections.abc import Collection, Iterator

from ri_stream.native.arrays import F32
from ri_stream.query.neighbours import nearest_words
from ri_stream.snapshot.reader import Snapshot
from ri_stream.store.state import State

# This many more are found than are wanted, since some may be left out.
SPARE_WORDS = 100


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
        periods = state.period_range()
        self._last_start = periods[1] if periods else None

    def first(self, candidates: list[str], n: int, end: int | None) -> list[str]:
        """The first n that are in the text before `end`."""
        if end is None or self._last_start is None or end > self._last_start:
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
        by_start: dict[int | None, list[str]] = {}
        for word in words:
            start = self._unused_until.get(word)
            if word not in self._used and start != end:
                by_start.setdefault(start, []).append(word)
        for start, unknown in by_start.items():
            counts = self._state.span(start, end).counts_of(unknown)
            for word, count in zip(unknown, counts.tolist(), strict=True):
                if count:
                    self._used.add(word)
                else:
                    self._unused_until[word] = end


def _batches(words: list[str], first_size: int) -> Iterator[list[str]]:
    """Each is twice as long as the last."""
    start = 0
    size = max(first_size, 1)
    while start < len(words):
        yield words[start : start + size]
        start += size
        size *= 2

"""When files were written, which decides between versions of an id, and the order of reading.

A file's records are as old as its modification time. There are two exceptions, for files that are
found together and whose times say little. docs/changing-files.md states them.
"""

import bisect
import functools
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ri_stream.patterns import lazy_pattern
from ri_stream.sources.files.birth import birth_time
from ri_stream.sources.files.finding import COMPRESSED, FoundFile, is_rotated

SECOND = 10**9
# A file that was begun this soon after another was finished was copied along with it.
COPYING_GAP = 2 * SECOND
# A growing file is compared with so many of those that were created after it.
MAX_NEIGHBOURS = 100
YEARS = range(1900, 2200)

_NUMBER = lazy_pattern(r"(\d+)")
_WORD_WITH_DIGIT = lazy_pattern(r"[a-z]*\d[a-z\d]*", re.IGNORECASE)


class NumberedName(NamedTuple):
    """Sorts day-9 before day-10, and app.log.2 before app.log.1 before app.log."""

    parts: tuple[str | int, ...]  # text and numbers in turn
    generation: int

    @classmethod
    def of(cls, name: str) -> "NumberedName":
        name = COMPRESSED.sub("", name)
        generation = 0
        stem, dot, last = name.rpartition(".")
        if dot and last.isdecimal() and len(last) <= 3:
            name = stem
            generation = -1 - int(last)
        parts: list[Any] = _NUMBER.split(name)
        parts[1::2] = map(int, parts[1::2])
        return cls(tuple(parts), generation)

    @property
    def series(self) -> tuple[str | int, ...]:
        return self.parts[::2]

    @property
    def numbers(self) -> tuple[str | int, ...]:
        return self.parts[1::2]


class _Life(NamedTuple):
    """When a file was created, and last written, on this file system."""

    born: int
    finished: int
    found: FoundFile


def by_name(files: Iterable[FoundFile]) -> list[FoundFile]:
    return sorted(files, key=lambda found: NumberedName.of(found.name))


def in_order(files: Iterable[FoundFile]) -> list[FoundFile]:
    """In the order in which they were written, and by name where that is the same."""
    return FileDates(by_name(files)).in_order


class FileDates:
    """Of files that were found together. Those that have the same time keep their order."""

    def __init__(self, files: Iterable[FoundFile]) -> None:
        self.in_order = sorted(files, key=lambda found: found.stamp.modified)
        self._moved: dict[str, int] = {}  # by real path, the times that are not the files' own
        names = [NumberedName.of(found.name) for found in self.in_order]
        for places in self._copied_series(names):
            # Its files take each other's places and times, in the order of their numbers.
            times = [self.in_order[place].stamp.modified for place in places]
            members = [self.in_order[place] for place in sorted(places, key=names.__getitem__)]
            for place, time, found in zip(places, times, members, strict=True):
                self.in_order[place] = found
                self._moved[found.real] = time

    def written(self, found: FoundFile) -> int:
        """When a file's last record was written, in nanoseconds."""
        return self._moved.get(found.real, found.stamp.modified)

    def begun(self, found: FoundFile) -> int:
        """When its other records were written, if the index has never read it.

        A file that was created before another, and written to after it, has grown. Its earlier
        records are taken to be older than that other file.
        """
        time = self.written(found)
        life = _life_of(found) if self._has_several_kinds else None
        if life is None:
            return time
        first = bisect.bisect_right(self._lives, life.born, key=lambda each: each.born)
        for other in self._lives[first : first + MAX_NEIGHBOURS]:
            if other.born >= life.finished:
                break
            # Files of one kind, such as daily exports, follow each other even if they overlap.
            is_other_kind = _kind_of(other.found) != _kind_of(found)
            other_time = self.written(other.found)
            if is_other_kind and other.finished <= life.finished and other_time < time:
                time = other_time - SECOND // 1000
        return time

    @functools.cached_property
    def _has_several_kinds(self) -> bool:
        first = _kind_of(self.in_order[0])
        return any(_kind_of(found) != first for found in self.in_order)

    @functools.cached_property
    def _lives(self) -> list[_Life]:
        lives = filter(None, map(_life_of, self.in_order))
        return sorted(lives, key=lambda life: life.born)

    def _copied_series(self, names: list[NumberedName]) -> list[list[int]]:
        """The places of files that are numbered, and were copied here in an order of chance."""
        series: dict[tuple[str | int, ...], list[int]] = defaultdict(list)
        for place, found in enumerate(self.in_order):
            has_arrived_since = found.folder and found.stamp.modified > found.folder.first_seen
            if not has_arrived_since and not is_rotated(found.name):
                series[names[place].series].append(place)
        return [
            burst
            for places in series.values()
            for burst in self._bursts(places)
            if len(burst) > 1 and _sorts_by_number([names[place] for place in burst])
        ]

    def _bursts(self, places: list[int]) -> Iterator[list[int]]:
        """Cuts the places wherever there was a pause between two files."""
        burst = places[:1]
        for before, place in itertools.pairwise(places):
            if not _follows_at_once(self.in_order[before], self.in_order[place]):
                yield burst
                burst = []
            burst.append(place)
        yield burst


def _follows_at_once(earlier: FoundFile, later: FoundFile) -> bool:
    if later.stamp.modified - earlier.stamp.modified < COPYING_GAP:
        return True
    # A large file takes a while to copy.
    return 0 <= birth_time(later.real) - earlier.stamp.modified < COPYING_GAP


def _sorts_by_number(names: list[NumberedName]) -> bool:
    """Dates that do not begin with the year do not."""
    columns = list(zip(*(name.numbers for name in names), strict=True))
    from_first_difference = list(itertools.dropwhile(lambda each: len(set(each)) == 1, columns))
    return not any(column[0] in YEARS for column in from_first_difference[1:])


def _life_of(found: FoundFile) -> _Life | None:
    born = birth_time(found.real)
    if not born:
        return None
    if found.stamp.modified >= born:
        return _Life(born, found.stamp.modified, found)
    # Its writer has set its time back, which was its last change unless that came much later.
    if found.stamp.changed - born < SECOND:
        return _Life(born, found.stamp.changed, found)
    return None


def _kind_of(found: FoundFile) -> str:
    """Its name, without numbers, dates and random ids."""
    _, _, name = found.name.rpartition(os.sep)
    return _WORD_WITH_DIGIT.sub("", COMPRESSED.sub("", name))

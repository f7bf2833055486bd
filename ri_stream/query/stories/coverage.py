"""Which ranges of documents have been followed. Each includes its start, but not its end."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

from ri_stream.query.stories.reading import place_after
from ri_stream.store.excerpts import Place
from ri_stream.store.periods import HOUR

PlaceRange: TypeAlias = tuple[Place, Place]

# Beyond this the shortest are forgotten, which only means that they are followed again.
MAX_RANGES = 100
# Changed documents that are this near in time are followed again together with all between them.
MAX_GAP = HOUR


@dataclass(frozen=True)
class FollowedRanges:
    ranges: tuple[PlaceRange, ...] = ()  # in order, and none touches another

    def first_gap(self, start: Place, end: Place) -> PlaceRange | None:
        """The first part of a range that has not been followed."""
        for since, until in self.ranges:
            if start < since:
                end = min(end, since)
                break
            start = max(start, until)
        return (start, end) if start < end else None

    def plus(self, added: Iterable[PlaceRange]) -> "FollowedRanges":
        joined: list[PlaceRange] = []
        for since, until in sorted([*self.ranges, *added]):
            if joined and since <= joined[-1][1]:
                joined[-1] = (joined[-1][0], max(joined[-1][1], until))
            else:
                joined.append((since, until))
        return _bounded(joined)

    def minus(self, removed: list[PlaceRange]) -> "FollowedRanges":
        """`removed` is in order."""
        kept = []
        for since, until in self.ranges:
            for start, end in removed:
                if end <= since or start >= until:
                    continue
                if since < start:
                    kept.append((since, start))
                since = end
            if since < until:
                kept.append((since, until))
        return _bounded(kept)


def ranges_around(places: Iterable[Place]) -> list[PlaceRange]:
    found: list[PlaceRange] = []
    for place in sorted(places):
        if found and place[0] - found[-1][1][0] <= MAX_GAP:
            found[-1] = (found[-1][0], place_after(place))
        else:
            found.append((place, place_after(place)))
    return found


def _bounded(ranges: list[PlaceRange]) -> FollowedRanges:
    longest = sorted(ranges, key=lambda each: each[0][0] - each[1][0])[:MAX_RANGES]
    return FollowedRanges(tuple(sorted(longest)))

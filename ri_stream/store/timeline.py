"""What an index remembers in order to tell the time. It is outside the digest.

`cutoff.py` has the rules that move it on.
"""

import dataclasses
import os
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ri_stream.store import keys
from ri_stream.store.periods import DAY
from ri_stream.store.transaction import Transaction

# "Now" is the time of the sample this far from the latest, so a few wrong times do not move it.
LATEST_SAMPLES = 10
# A producer's clock or time zone may be this far ahead. A later time says nothing about "now".
MAX_AHEAD = DAY
# A sample this old still arrived on time: it may have only a date, and come in a nightly batch.
MAX_DELAY = 2 * DAY


def clock() -> int:
    return time.time_ns() // 1_000_000


def uptime() -> int:
    """Milliseconds that no setting of the clock changes. All processes of a machine share them."""
    return time.monotonic_ns() // 1_000_000


class Sighting(NamedTuple):
    """One of the latest samples."""

    time: int
    tag: str  # equal only for the same sample
    was_on_time: bool = False

    @classmethod
    def of_arrival(cls, moment: int, name: str | None) -> "Sighting":
        """`name` is the sample's id, if it has one."""
        tag = os.urandom(8).hex() if name is None else tag_of(name)
        return cls(moment, tag, moment >= clock() - MAX_DELAY)


def tag_of(name: str) -> str:
    return keys.hashed(name).hex()


class LiveClock(NamedTuple):
    """The time of an index whose samples have arrived on time. It runs on when they stop."""

    since: int  # the time of the first such sample
    time: int
    # What the system said when `time` was set.
    clock: int
    uptime: int


@dataclass(frozen=True)
class Timeline:
    cutoff: int | None = None  # the start of the oldest period that is kept
    latest: tuple[Sighting, ...] = ()  # latest first
    # How far a document's own time has ever been ahead of its Kafka timestamp.
    lead: int = 0
    text_time: int | None = None  # the time by the samples, once there are enough to tell it
    live: LiveClock | None = None

    @classmethod
    def read(cls, txn: Transaction) -> "Timeline":
        stored = txn.get_json(keys.TIMELINE)
        if stored is None:
            return cls()
        if txn.format < 3:
            stored += [None, None]
        cutoff, latest, lead, text_time, live = stored
        sightings = tuple(Sighting(*each) for each in latest)
        return cls(cutoff, sightings, lead, text_time, live and LiveClock(*live))

    def write(self, txn: Transaction) -> None:
        stored = self.cutoff, self.latest, self.lead, self.text_time, self.live
        txn.put_json(keys.TIMELINE, stored)

    def now(self) -> int:
        """What ages such as 7d count back from."""
        if self.text_time is not None:
            return min(clock(), self.text_time)
        if self.latest:
            return min(clock(), self.latest[-1].time)
        return clock()

    @property
    def tombstone_cutoff(self) -> int | None:
        """A version with an older Kafka timestamp has expired, so no tombstone need outrank it."""
        if self.cutoff is None:
            return None
        return self.cutoff - self.lead

    def seeing(self, sightings: Iterable[Sighting], lead: int = 0) -> "Timeline":
        # A document that is sent many times is still one sample.
        by_tag = {each.tag: each for each in sorted([*self.latest, *sightings])}
        latest = sorted(by_tag.values(), reverse=True)[:LATEST_SAMPLES]
        return dataclasses.replace(self, latest=tuple(latest), lead=max(lead, self.lead))

    def without(self, tags: Collection[str]) -> "Timeline":
        latest = tuple(each for each in self.latest if each.tag not in tags)
        return dataclasses.replace(self, latest=latest)

    def cut_at(self, cutoff: int | None) -> "Timeline":
        """The cut-off never moves back."""
        return dataclasses.replace(self, cutoff=later(self.cutoff, cutoff))


def later(one: int | None, other: int | None) -> int | None:
    """The later of two times, either of which may be absent."""
    if one is None:
        return other
    if other is None:
        return one
    return max(one, other)

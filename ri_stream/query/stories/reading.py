"""Chooses the documents that are tested together, and those that they are compared with."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

from ri_stream.query.filters import Filter
from ri_stream.store import keys
from ri_stream.store.excerpts import Excerpt, Place, read_excerpts
from ri_stream.store.periods import DAY, HOUR
from ri_stream.store.state import State

FIRST_PLACE: Place = (keys.MIN_TIME, "")
LAST_PLACE: Place = (keys.MAX_TIME, "")


class ReadLimit(NamedTuple):
    documents: int
    token_bytes: int


CHUNK = ReadLimit(60_000, 8 << 20)
# What a new document is compared with. A segment's is sought among several times as much.
HISTORY = ReadLimit(20_000, 12 << 20)
SEGMENT_REACH = 3
# Where that history is too short to show what comes every day or week, some documents from the
# same hour of those days are added.
SEASONS = (7 * DAY, DAY)
SEASON_TIME = 6 * HOUR
SEASON = ReadLimit(3_000, 2 << 20)
# A chunk that begins or ends among documents with one time gets at most this much more of them.
TIE = ReadLimit(4_000, 2 << 20)


class StreamWindow(NamedTuple):
    """Consecutive documents that are to be tested, and what they are compared with."""

    seasonal: list[Excerpt]
    history: list[Excerpt]
    chunk: list[Excerpt]
    rest_of_tie: list[Excerpt]  # those after the chunk that have the time of its last


def place_after(place: Place) -> Place:
    time, name = place
    return time, name + "\0"


def read_window(state: State, start: Place, end: Place, segment: Filter | None) -> StreamWindow:
    """The first chunk from `start` to `end`. Its history suits one segment, or else many."""
    chunk = take(read_excerpts(state, start, end), CHUNK)
    if not chunk:
        return StreamWindow([], [], [], [])
    # A time that fills the chunk is tested a part at a time, each against the times before it.
    if len(chunk) > HISTORY.documents and chunk[0].time == chunk[HISTORY.documents].time:
        del chunk[HISTORY.documents // 2 :]
    last = chunk[-1]
    rest_of_tie = take(read_excerpts(state, place_after(last.place), (last.time + 1, "")), TIE)
    history = _history(state, chunk[0], segment)
    seasonal = _seasonal(state, history[0].place, chunk[0].time) if history else []
    return StreamWindow(seasonal, history, chunk, rest_of_tie)


def take(batches: Iterable[list[Excerpt]], limit: ReadLimit) -> list[Excerpt]:
    """The first documents, up to the limit. The last batch may pass that of bytes."""
    found: list[Excerpt] = []
    size = 0
    for batch in batches:
        found += batch
        size += sum([len(each.tokens) for each in batch])
        if len(found) >= limit.documents or size >= limit.token_bytes:
            break
    return found[: limit.documents]


def passing(excerpts: list[Excerpt], segment: Filter) -> list[Excerpt]:
    if not segment:
        return excerpts
    # Many documents have the same fields, which are then tested once.
    examples = {each.packed_fields: each for each in excerpts}
    passes = {packed: segment.accepts(each.fields) for packed, each in examples.items()}
    return [each for each in excerpts if passes[each.packed_fields]]


def _history(state: State, first: Excerpt, segment: Filter | None) -> list[Excerpt]:
    end = (first.time, "")
    parts = [take(read_excerpts(state, end, first.place, reverse=True), TIE)]
    matches = 0
    for _ in range(SEGMENT_REACH):
        part = take(read_excerpts(state, FIRST_PLACE, end, reverse=True), HISTORY)
        if not part:
            break
        parts.append(part)
        end = part[-1].place
        if segment is not None:
            matches += len(passing(part, segment))
        if matches > len(part) / 2:
            break
    return list(itertools.chain(*parts))[::-1]


def _seasonal(state: State, end: Place, time: int) -> list[Excerpt]:
    found: list[Excerpt] = []
    for age in SEASONS:
        until = min((time - age + SEASON_TIME, ""), end)
        found += take(read_excerpts(state, (time - age, ""), until), SEASON)
    return found

"""What the times of a commit's records show: which are late or expired, and which are latest."""

import dataclasses
import heapq
import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ri_stream.errors import StoreError
from ri_stream.native.arrays import I64
from ri_stream.store.model import Batch, Edit
from ri_stream.store.periods import period_start
from ri_stream.store.timeline import LATEST_SAMPLES, MAX_AHEAD, Sighting, Timeline, clock, tag_of

Dated = tuple[int, str]  # a document's time and its id


class Arrivals(NamedTuple):
    # Without the expired samples. An expired edit only deletes: it has a time, but no text.
    batches: Sequence[Batch]
    late: int = 0
    expired: int = 0


def admit(batches: Sequence[Batch], timeline: Timeline, period: str | None) -> Arrivals:
    if period is None:
        return Arrivals(batches)
    times = _times_of(batches)
    cutoff = timeline.cutoff
    kept = times if cutoff is None else times[times >= cutoff]
    expired = len(times) - len(kept)
    late = 0
    if timeline.latest:
        late = int(np.count_nonzero(kept < period_start(period, timeline.now())))
    if cutoff is not None and (expired or any(batch.retracted for batch in batches)):
        batches = [_without_expired(batch, cutoff) for batch in batches]
    return Arrivals(batches, late, expired)


def seen(
    timeline: Timeline, batches: Sequence[Batch], entered: Iterable[Dated], left: Iterable[Dated]
) -> Timeline:
    """The timeline with a commit's latest samples, and without those that it withdrew.

    `entered` are the documents' versions that have begun to count, and `left` have ceased to.
    """
    listed = {each.time: each.tag for each in timeline.latest}
    withdrawn = {tag_of(name) for moment, name in left if moment in listed}
    for batch in batches:
        withdrawn.update(listed[moment] for moment in batch.retracted_times if moment in listed)

    horizon = clock() + MAX_AHEAD
    times = [moment for batch in batches for moment in batch.times if moment <= horizon]
    dated = [each for each in entered if each[0] <= horizon]
    # In a stream the latest come last, and `nlargest` is quickest if it meets them first.
    latest_times = heapq.nlargest(LATEST_SAMPLES, reversed(times))
    latest_documents = heapq.nlargest(LATEST_SAMPLES, reversed(dated))
    sightings = [Sighting.of_arrival(moment, None) for moment in latest_times]
    sightings += [Sighting.of_arrival(moment, name) for moment, name in latest_documents]
    return timeline.without(withdrawn).seeing(sightings, _lead(batches))


def _times_of(batches: Sequence[Batch]) -> I64:
    of_samples = [moment for batch in batches for moment in batch.times]
    of_edits = [edit.time for batch in batches for edit in batch.edits if edit.text is not None]
    if None in of_edits or any(len(batch.times) != len(batch.texts) for batch in batches):
        raise StoreError("This index has periods, so every sample needs a time.")
    return np.array([*of_samples, *of_edits], np.int64)


def _lead(batches: Sequence[Batch]) -> int:
    """How far a document's own time is ahead of its Kafka timestamp, at most."""
    now = clock()
    leads = (
        min(edit.time, now) - edit.timestamp
        for batch in batches
        if batch.position and batch.position.partition is not None
        for edit in batch.edits
        if edit.time is not None
    )
    return max(leads, default=0)


def _without_expired(batch: Batch, cutoff: int) -> Batch:
    is_kept = [moment >= cutoff for moment in batch.times]
    is_retracted = [moment >= cutoff for moment in batch.retracted_times]
    return dataclasses.replace(
        batch,
        texts=list(itertools.compress(batch.texts, is_kept)),
        times=list(itertools.compress(batch.times, is_kept)),
        retracted=list(itertools.compress(batch.retracted, is_retracted)),
        retracted_times=list(itertools.compress(batch.retracted_times, is_retracted)),
        edits=[_unless_expired(edit, cutoff) for edit in batch.edits],
    )


def _unless_expired(edit: Edit, cutoff: int) -> Edit:
    if edit.time is not None and edit.time < cutoff:
        return edit._replace(text=None)
    return edit

"""Stores the records that the workers have made, and makes them count in one transaction."""

import dataclasses
import functools
import itertools
import mmap
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from ri_stream.parallel import work_ahead
from ri_stream.store import arrivals, change_log, deletions, metadata
from ri_stream.store.bulk.model import PartialSums
from ri_stream.store.bulk.sorted_files import ScratchFiles, SortedFile, decode_items
from ri_stream.store.bulk.winners import AppliedEdits
from ri_stream.store.bulk.write_back import early_write_back
from ri_stream.store.commit import Commit
from ri_stream.store.editing import warn_of_unapplied
from ri_stream.store.environment import Environment
from ri_stream.store.lsm import runs
from ri_stream.store.lsm.journal import JournalEntry
from ri_stream.store.lsm.runs import Run
from ri_stream.store.model import Batch, Size
from ri_stream.store.periods import period_start
from ri_stream.store.policy import Policy
from ri_stream.store.timeline import Timeline
from ri_stream.store.transaction import Transaction
from ri_stream.sums.settings import Settings

# So much is read at a time. Larger buffers would each cost their page faults.
PART_BYTES = 4 << 20
PARTS_AHEAD = 6
PARTS_A_TRANSACTION = 6  # of rows
# The sizes of values of which only two or three fit a page. Larger ones get pages of their own.
LARGE_IN_PAGE = range(mmap.PAGESIZE // 4, mmap.PAGESIZE // 2)

_RECORDS = msgspec.msgpack.Decoder(list[tuple[bytes, bytes | None]])


def store_rows(
    environment: Environment, scratch: ScratchFiles, files: Iterable[SortedFile]
) -> None:
    """They count once a transaction lists their runs."""

    def read(part: SortedFile) -> list[tuple[bytes, memoryview]]:
        return list(zip(part.last_keys, part.read(scratch), strict=True))

    parts = work_ahead(read, _in_parts(files), PARTS_AHEAD)
    while some := list(itertools.islice(parts, PARTS_A_TRANSACTION)):
        with early_write_back(environment), environment.write() as txn:
            for records in some:
                txn.put_sealed(records)


def _in_parts(files: Iterable[SortedFile]) -> Iterator[SortedFile]:
    for file in files:
        yield from file.parts(PART_BYTES)


@dataclass(frozen=True)
class BulkLoad:
    scratch: ScratchFiles
    batches: Sequence[Batch]  # Their edits have been applied, and some have been summed.
    sums: Sequence[PartialSums]
    applied: Sequence[AppliedEdits]  # in the order of their ids
    new_runs: Sequence[Run]  # with the rows of both
    on_stored: Callable[[int], None]  # is told of each so many bytes of records

    @property
    def record_files(self) -> list[SortedFile]:
        """In an order in which a page is seldom written to again after it has left the memory."""
        documents = [file for each in self.applied for file in each.documents]
        return documents + [file for each in self.applied for file in each.other_records]


class BulkCommit(Commit):
    """An ordinary commit of the batches, which also counts what the workers have done."""

    def __init__(
        self, settings: Settings, policy: Policy, timeline: Timeline, load: BulkLoad
    ) -> None:
        super().__init__(settings, policy, timeline, _without_edits(load))
        self._load = load
        self._count_summed_samples()
        for applied in load.applied:
            self._count_applied(applied)

    @property
    def edit_count(self) -> int:
        return sum(sum(each.edit_counts) for each in self._load.sums)

    def write(self, txn: Transaction) -> list[JournalEntry]:
        applied = self._load.applied
        runs.replace(txn, [], self._load.new_runs)
        self._store_records(txn)
        for each in applied:
            metadata.add_field_names(txn, each.field_names)
            if each.deletion_bounds != deletions.DeletionBounds():
                deletions.raise_bounds(txn, each.deletion_bounds)
        if self.settings.period:
            # This comes first, since a batch may retract one of the summed samples.
            self.timeline = self._with_sightings(self.timeline)
            self.timeline.write(txn)
        entries = super().write(txn)
        # How much of the log is kept depends on the new totals.
        for each in applied:
            change_log.append(txn, each.changed_ids)
        overridden = sum(each.overridden for each in applied)
        warn_of_unapplied(overridden, sum(each.outdated for each in applied))
        return entries

    def _count_summed_samples(self) -> None:
        sizes: dict[int | None, Size] = defaultdict(Size)
        for each in self._load.sums:
            self.changes.totals.tokens_dropped += each.tokens_dropped
            for period, size in each.sizes.items():
                sizes[period] = sizes[period].plus(size)
        for period, size in sizes.items():
            if period is not None and not self._is_kept(period):
                self.changes.totals.expired += size.samples
                continue
            self.changes.count_size(1, period, size)
            self.has_changed_contents = True
            if period is not None and self._has_ended(period):
                self.changes.totals.late += size.samples

    def _count_applied(self, applied: AppliedEdits) -> None:
        changes = self.changes
        changes.totals = changes.totals.plus(applied.totals)
        for period, size in applied.periods.items():
            changes.periods[period] = changes.periods[period].plus(size)
        self.rejects += applied.rejects
        self.has_changed_contents |= applied.has_changed_contents

    def _is_kept(self, time: int) -> bool:
        return self.timeline.cutoff is None or time >= self.timeline.cutoff

    def _has_ended(self, period: int) -> bool:
        if self.settings.period is None or not self.timeline.latest:
            return False
        return period < period_start(self.settings.period, self.timeline.now())

    def _with_sightings(self, timeline: Timeline) -> Timeline:
        load = self._load
        times = [time for each in load.sums for time in each.latest_times if self._is_kept(time)]
        entered = [dated for each in load.applied for dated in each.entered]
        left = [dated for each in load.applied for dated in each.left]
        lead = max((each.lead for each in load.applied), default=0)
        return arrivals.seen(timeline, [Batch(times=times)], entered, left).seeing([], lead)

    def _store_records(self, txn: Transaction) -> None:
        read = functools.partial(_read_records, self._load.scratch)
        parts = list(_in_parts(self._load.record_files))
        for part, records in zip(parts, work_ahead(read, parts, PARTS_AHEAD), strict=True):
            for key in records.deleted:
                txn.delete(key)
            for some in filter(None, [records.first, records.second]):
                txn.put_sealed(some)
            self._load.on_stored(part.size)


class _Records(NamedTuple):
    deleted: list[bytes]
    # To be stored in two passes.
    first: list[tuple[bytes, bytes]]
    second: list[tuple[bytes, bytes]]


def _read_records(scratch: ScratchFiles, part: SortedFile) -> _Records:
    """Sorted puts leave room for one more record in each of LMDB's pages.

    That wastes much of a page whose records are large, so every other large one is put afterwards.
    """
    records = _Records([], [], [])
    is_second = False
    for key, value in decode_items(part.read(scratch), _RECORDS):
        if value is None:
            records.deleted.append(key)
        elif len(value) in LARGE_IN_PAGE:
            some = records.second if is_second else records.first
            some.append((key, value))
            is_second = not is_second
        else:
            records.first.append((key, value))
    return records


def _without_edits(load: BulkLoad) -> list[Batch]:
    """An update that lacks its text is no longer a reject if a later batch deletes its document."""
    deleted_at: dict[str, int] = {}
    if any(batch.feed.unchanged_texts for batch in load.batches):
        for each in load.applied:
            deleted_at |= each.deleted_at
    batches = []
    for place, batch in enumerate(load.batches):
        if batch.edits or batch.feed.unchanged_texts:
            updates = batch.feed.unchanged_texts.items()
            due = {name: each for name, each in updates if deleted_at.get(name, place) <= place}
            feed = dataclasses.replace(batch.feed, unchanged_texts=due)
            batch = dataclasses.replace(batch, edits=[], feed=feed)
        batches.append(batch)
    return batches

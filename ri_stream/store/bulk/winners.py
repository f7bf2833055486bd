"""Applies a load's edits on the workers, each of which takes all the versions of a range of ids.

The ordinary editor decides. It sees a copy of what the index has of those ids, and what it writes
becomes records that the index's process stores as they are.
"""

import bisect
import heapq
import itertools
import operator
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import msgspec
import numpy as np

from ri_stream.store import arrivals, deletions, keys, metadata, truncations
from ri_stream.store.arrivals import Dated
from ri_stream.store.bulk.model import SummedBatch, SummedPieces, TokenisedEdit
from ri_stream.store.bulk.overlay import Overlay
from ri_stream.store.bulk.rows import write_runs
from ri_stream.store.bulk.sorted_files import (
    KeyRange,
    ScratchFiles,
    SortedFile,
    decode_items,
    write_blocks,
    write_items,
)
from ri_stream.store.changes import Changes, Counted
from ri_stream.store.checksum import sealed
from ri_stream.store.deletions import DeletionBounds
from ri_stream.store.editing import Editor, NewVersions
from ri_stream.store.lsm.summation import accumulate
from ri_stream.store.model import Batch, Position, Reject, Size, Totals
from ri_stream.store.periods import period_start
from ri_stream.store.state import State
from ri_stream.store.timeline import LATEST_SAMPLES, MAX_AHEAD, Timeline, clock
from ri_stream.store.transaction import Transaction
from ri_stream.store.truncations import Truncation
from ri_stream.sums.settings import Settings

# A worker holds a range's edits several times over.
RANGE_BYTES = 64 << 20


class PieceOrigin(NamedTuple):
    """What the index's process knows of a piece's edits, and the map did not."""

    place: int  # of its batch
    partition: Position | None  # None for a file
    written: int | None
    last_number: int
    last_written: int


class TaskOrigins(NamedTuple):
    files: list[str]  # the names of those with a task's edits
    pieces: list[PieceOrigin]


class StoredValue(NamedTuple):
    """A value in the index that bears on an id."""

    id: bytes
    key: bytes
    value: bytes


_EDITS = msgspec.msgpack.Decoder(list[TokenisedEdit])
_ORIGINS = msgspec.msgpack.Decoder(list[TaskOrigins])
_STORED_VALUES = msgspec.msgpack.Decoder(list[StoredValue])


@dataclass(frozen=True)
class AppliedEdits:
    """What a range's edits do to the index."""

    # Files of keys with their sealed values, or with None to delete them.
    documents: list[SortedFile]
    other_records: list[SortedFile]
    corrections: list[SortedFile]  # rows that leave only the winners in the sum
    totals: Totals
    periods: dict[int, Size]
    changed_ids: list[str]
    deleted_at: dict[str, int]  # the place of the last batch that deletes each id
    deletion_bounds: DeletionBounds
    field_names: set[str]
    rejects: list[Reject]
    overridden: int
    outdated: int
    has_changed_contents: bool
    # For the timeline.
    entered: list[Dated]
    left: list[Dated]
    lead: int


@dataclass(frozen=True)
class RangeEditor:
    """What every range of one load needs. It is good until the index's next commit."""

    settings: Settings
    keeps_text: bool
    scratch: ScratchFiles
    origins: SortedFile  # not sent with each task, since an archive may have a million files
    timeline: Timeline
    now: int
    deletion_bounds: DeletionBounds
    truncations: list[Truncation]
    partitions: list[Position]  # as they are after the load

    @classmethod
    def of(
        cls,
        state: State,
        scratch: ScratchFiles,
        batches: Sequence[Batch],
        tasks: Sequence[SummedPieces],
    ) -> Self:
        origins = msgspec.msgpack.encode([_origins_of(task, batches) for task in tasks])
        (file,) = write_blocks(scratch, b"", [(b"", origins)])
        partitions = list(filter(None, map(_partition_of, batches)))
        if partitions:
            stored = [each for each in state.positions().values() if each.partition is not None]
            partitions = list({each.stream: each for each in stored + partitions}.values())
        return cls(
            state.settings,
            state.keeps_text,
            scratch,
            file,
            state.timeline,
            clock(),
            DeletionBounds.read(state.txn),
            truncations.read(state.txn),
            partitions,
        )

    def apply(self, ids: KeyRange) -> AppliedEdits:
        """Runs on a worker."""
        by_piece, stored = self._read(ids)
        batches, places, edits = _in_order(by_piece)
        admitted = arrivals.admit(batches, self.timeline, self.settings.period)
        # The rows of an expired edit are in a period that has gone.
        admitted_edits = itertools.chain.from_iterable(batch.edits for batch in admitted.batches)
        summed = list(itertools.compress(edits, (edit.text is not None for edit in admitted_edits)))
        tokens = (each.tokens for each in summed)
        new = [NewVersions.of(batch, tokens, self.keeps_text) for batch in admitted.batches]

        txn = self._overlay(stored)
        editor = Editor(txn, self.settings, self.timeline.cutoff, self.now)
        editor.apply(new)
        changes = self._count(editor, summed, new)
        changes.totals.late = admitted.late
        changes.totals.expired = admitted.expired

        changes.contributions.sort(key=lambda dated: dated[0] or 0)
        documents, other_records = self._write_records(txn)
        listed_times = {each.time for each in self.timeline.latest}
        credible = (each for each in editor.entered if each[0] <= self.now + MAX_AHEAD)
        return AppliedEdits(
            documents=documents,
            other_records=other_records,
            corrections=write_runs(self.scratch, accumulate(self.settings, changes.contributions)),
            totals=changes.totals,
            periods=changes.periods,
            changed_ids=editor.changed_ids,
            deleted_at=_deleted_at(admitted.batches, places),
            deletion_bounds=DeletionBounds.read(txn),
            field_names={name for each in edits for name in each.edit.fields or ()},
            rejects=editor.rejects,
            overridden=editor.overridden,
            outdated=editor.outdated,
            has_changed_contents=editor.has_changed_contents,
            entered=heapq.nlargest(LATEST_SAMPLES, credible),
            left=[each for each in editor.left if each[0] in listed_times],
            lead=arrivals.seen(Timeline(), admitted.batches, [], []).lead,
        )

    def _read(
        self, ids: KeyRange
    ) -> tuple[list[tuple[PieceOrigin, list[TokenisedEdit]]], dict[bytes, bytes]]:
        """The range's edits of each piece, and its stored values."""
        tasks = decode_items(self.origins.read(self.scratch), _ORIGINS)
        pieces_of = {name: task.pieces for task in tasks for name in task.files}
        by_place: dict[int, tuple[PieceOrigin, list[TokenisedEdit]]] = {}
        stored: dict[bytes, bytes] = {}
        for file, blocks in ids.read(self.scratch):
            pieces = pieces_of.get(file.name)
            if pieces is None:
                stored |= {key: value for _, key, value in decode_items(blocks, _STORED_VALUES)}
                continue
            by_number = defaultdict(list)
            for each in _within(ids, decode_items(blocks, _EDITS)):
                by_number[each.piece].append(each)
            for number, some in by_number.items():
                origin = pieces[number]
                _, edits = by_place.setdefault(origin.place, (origin, []))
                edits += some
        return [by_place[place] for place in sorted(by_place)], stored

    def _overlay(self, stored: dict[bytes, bytes]) -> Overlay:
        txn = Overlay(stored)
        self.deletion_bounds.write(txn)
        truncations.record(txn, self.truncations)
        for position in self.partitions:
            metadata.put_stream(txn, position, held=[])
        txn.settle()
        return txn

    def _count(
        self, editor: Editor, summed: Sequence[TokenisedEdit], new: Sequence[NewVersions]
    ) -> Changes:
        """The rows hold all the summed versions, so one that wins changes only the totals."""
        changes = Changes(self.settings)
        changes.totals.documents_replaced = editor.replaced
        changes.totals.outdated = editor.outdated + editor.overridden
        if editor.are_all_new:
            _count_sizes(changes, summed)
            return changes

        versions = [each for _, some in new for each in some if each.tokens is not None]
        added = {id(version): (name, version) for name, version in editor.added}
        winners = []
        losers: list[Counted] = []
        for each, version in zip(summed, versions, strict=True):
            if added.pop(id(version), None):
                winners.append(each)
            else:
                losers.append((each.edit.id, version))
        _count_sizes(changes, winners)
        # What is left are stored versions, from another partition than the one that lost.
        changes.count_documents(1, list(added.values()))
        changes.count_documents(-1, editor.removed)
        changes.count_passing(editor.passing)

        # The totals have never had the losers.
        lost = Changes(self.settings)
        lost.count_documents(-1, losers)
        changes.contributions += lost.contributions
        return changes

    def _write_records(self, txn: Overlay) -> tuple[list[SortedFile], list[SortedFile]]:
        """The documents, and the other records. Other ranges have keys between the latter."""
        written = sorted(txn.written.keys() - {keys.DELETIONS})
        documents = []
        other_records = []
        for kind, group in itertools.groupby(written, lambda key: key[:1]):
            some = list(group)
            records = [(key, _sealed(key, txn.written.pop(key))) for key in some]
            sizes = [len(key) + len(value or b"") for key, value in records]
            files = write_items(self.scratch, some, records, sizes)
            if kind == keys.DOCUMENT:
                documents += files
            else:
                other_records += files
        return documents, other_records


def write_stored_values(
    txn: Transaction, scratch: ScratchFiles, packed_ids: Iterable[bytes]
) -> list[SortedFile]:
    """Copies what the index has of these ids to the scratch space, a file for each list."""
    bounds = DeletionBounds.read(txn)
    kinds = [is_local for is_local in (True, False) if bounds.newest(is_local) is not None]
    if not kinds and txn.last_key(keys.DOCUMENT) is None:
        return []
    files = []
    for packed in packed_ids:
        names = msgspec.msgpack.decode(packed, type=list[str])
        document_keys = [keys.DOCUMENT + name.encode() for name in names]
        found = [(key[1:], key, value) for key, value in txn.get_all(document_keys)]
        for is_local in kinds:
            name_of = {deletions.key_of(name, is_local): name for name in names}
            deleted = txn.get_all(list(name_of))
            found += [(name_of[key].encode(), key, value) for key, value in deleted]
        found.sort(key=operator.itemgetter(0))
        ids = [name for name, _, _ in found]
        sizes = [len(key) + len(value) for _, key, value in found]
        files += write_items(scratch, ids, found, sizes)
    return files


def _partition_of(batch: Batch) -> Position | None:
    """Only what names its log."""
    if batch.position is None or batch.position.partition is None:
        return None
    return replace(batch.position, offset=0, marks={})


def _origins_of(task: SummedPieces, batches: Sequence[Batch]) -> TaskOrigins:
    pieces = []
    for place, count in zip(task.places, task.sums.edit_counts, strict=True):
        batch = batches[place]
        last_written = batch.last_written if isinstance(batch, SummedBatch) else 0
        origin = PieceOrigin(place, _partition_of(batch), batch.written, count - 1, last_written)
        pieces.append(origin)
    return TaskOrigins([file.name for file in task.sums.edits], pieces)


def _within(ids: KeyRange, edits: list[TokenisedEdit]) -> list[TokenisedEdit]:
    def edits_up_to(key: bytes) -> int:
        return bisect.bisect_right(edits, key, key=lambda each: each.edit.id.encode())

    return edits[edits_up_to(ids.after) : edits_up_to(ids.last)]


def _in_order(
    by_piece: Iterable[tuple[PieceOrigin, list[TokenisedEdit]]],
) -> tuple[list[Batch], list[int], list[TokenisedEdit]]:
    """The edits in batches as they were read, the place of each batch, and all the edits."""
    batches = []
    places = []
    every = []
    for origin, edits in by_piece:
        edits.sort(key=operator.attrgetter("number"))
        last = edits[-1]
        if origin.last_written and last.number == origin.last_number:
            last.edit = last.edit._replace(timestamp=origin.last_written)
        for has_filtered, some in itertools.groupby(edits, operator.attrgetter("has_filtered")):
            batch = Batch(origin.partition, written=origin.written, filtered=int(has_filtered))
            batch.edits = [each.edit for each in some]
            batches.append(batch)
            places.append(origin.place)
        every += edits
    return batches, places, every


def _deleted_at(batches: Sequence[Batch], places: Sequence[int]) -> dict[str, int]:
    deleted_at: dict[str, int] = {}
    for batch, place in zip(batches, places, strict=True):
        deleted_at |= {edit.id: place for edit in batch.edits if edit.text is None}
    return deleted_at


def _count_sizes(changes: Changes, winners: Sequence[TokenisedEdit]) -> None:
    periods: list[int | None] = [None] * len(winners)
    if length := changes.settings.period:
        times = np.array([each.edit.time for each in winners], np.int64)
        periods = period_start(length, times).tolist()
    lengths = defaultdict(list)
    for period, each in zip(periods, winners, strict=True):
        lengths[period].append(each.length)
    for period, some in lengths.items():
        changes.count_size(1, period, Size(len(some), sum(some), len(some)))


def _sealed(key: bytes, value: bytes | None) -> bytes | None:
    return None if value is None else sealed(key, value)

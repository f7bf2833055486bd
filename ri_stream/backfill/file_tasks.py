"""Cuts files into pieces, groups those into tasks, and gives their results to the scanner."""

import contextlib
import dataclasses
import itertools
import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ri_stream.backfill.cluster import DaskCluster
from ri_stream.backfill.tasks import Mapper, MapTask, TaskQueue
from ri_stream.errors import RiStreamError
from ri_stream.sources.files.content import Content
from ri_stream.sources.files.finding import COMPRESSED
from ri_stream.sources.files.open_file import OpenFile
from ri_stream.sources.files.pieces import FilePiece, PieceOutcome, can_be_cut, earliest_cut
from ri_stream.sources.files.prefetching import Unread
from ri_stream.sources.files.reader import OnBad
from ri_stream.sources.options import ReadOptions
from ri_stream.sources.s3.client import is_url
from ri_stream.store.bulk.model import SummedBatch

# A task's content, in bytes. The largest is about one run's worth of prose.
MIN_TASK_BYTES = 1 << 20
MAX_TASK_BYTES = 224 << 20
# Of a file that no piece was planned for, this much is read sooner than a worker is waited for.
MAX_UNPLANNED_BYTES = 8 << 20
# Guesses at the work, in bytes of content: for a compressed byte, and for opening a file.
EXPANSION = 3
FILE_BYTES = 8 << 10
OBJECT_BYTES = 256 << 10


class PlannedPiece(NamedTuple):
    piece: FilePiece
    queue: TaskQueue[PieceOutcome]
    place: int  # of its task in the queue
    task: MapTask[PieceOutcome]
    number: int

    def outcome(self) -> PieceOutcome:
        self.queue.reach(self.place)
        return self.task.wait()[self.number]


class FileTasks:
    """A `PieceSupply`."""

    def __init__(self, cluster: DaskCluster, mapper: Mapper, on_bad: OnBad) -> None:
        self._cluster = cluster
        self._mapper = mapper
        self._on_bad = on_bad
        self._planned: dict[str, deque[PlannedPiece]] = {}  # by real path

    def expect(self, files: Iterable[Unread]) -> None:
        # The scanner reads an open record itself, so where the next begins is not known yet.
        self._plan([unread for unread in files if not unread.is_in_record])

    def whole(self, file: OpenFile, options: ReadOptions) -> PieceOutcome | None:
        planned = self._planned_for(file, options)
        if not planned or planned[0].piece.start or planned[0].piece.end is not None:
            return None
        outcome = planned[0].outcome()
        return None if outcome.problem or outcome.batch.held else outcome

    def take(
        self, file: OpenFile, options: ReadOptions, content: Content, offset: int
    ) -> tuple[PieceOutcome, SummedBatch] | None:
        planned = self._planned_for(file, options)
        while planned and _ends_by(planned[0].piece, offset):
            planned.popleft()
        first = planned.popleft() if planned else None
        if first is None or not _begins_at(first, offset):
            first = self._plan_anew(file, options, content, offset, first)
        if first is None:
            return None
        outcome = first.outcome()
        end, _, _ = outcome.end
        file.on_chunk(min(end, file.stamp.size) if content.is_plain else file.stamp.size)
        return outcome, first.task.take(first.number)

    def _planned_for(self, file: OpenFile, options: ReadOptions) -> deque[PlannedPiece]:
        planned = self._planned.get(file.found.real)
        if not planned:
            self._planned.pop(file.found.real, None)
            return deque()
        piece = planned[0].piece
        is_same_file = piece.found.stamp == file.stamp and piece.found.name == file.name
        return planned if is_same_file and piece.options == options else deque()

    def _plan_anew(
        self,
        file: OpenFile,
        options: ReadOptions,
        content: Content,
        offset: int,
        missed: PlannedPiece | None,
    ) -> PlannedPiece | None:
        """`missed` was planned for this offset, but begins elsewhere."""
        if missed and not missed.piece.begins_record:
            # It began inside a row. The pieces after it may still fit.
            piece = dataclasses.replace(missed.piece, start=offset, begins_record=True)
            return next(self._queued([[piece]]))
        if offset and not content.is_plain:
            return None  # The rest is usually short, and only reading the file can tell.
        if file.stamp.size - offset <= MAX_UNPLANNED_BYTES:
            return None
        self._planned.pop(file.found.real, None)
        self._plan([Unread(file.found._replace(stamp=file.stamp), options, offset)])
        return self._planned[file.found.real].popleft()

    def _plan(self, files: Sequence[Unread]) -> None:
        """Every slot gets equally many tasks, of about equal size."""
        total = sum(map(_work, files))
        slots = self._cluster.slots()
        count = slots * max(math.ceil(total / (slots * MAX_TASK_BYTES)), 1)
        size = max(math.ceil(total / count), MIN_TASK_BYTES)
        groups: dict[int, list[FilePiece]] = {}
        before = 0
        for unread in files:
            work = _work(unread)
            cuts = []
            if work > size and _is_cuttable(unread):
                earliest = earliest_cut(unread.options) - unread.start
                cuts = [cut for cut in range(size - before % size, work, size) if cut > earliest]
            for start, end in itertools.pairwise([0, *cuts, work]):
                piece = self._piece(unread, start, None if end == work else end)
                middle = before + (start + end) // 2
                groups.setdefault(middle // size, []).append(piece)
            before += work
        for planned in self._queued(list(groups.values())):
            self._planned.setdefault(planned.piece.found.real, deque()).append(planned)

    def _piece(self, unread: Unread, start: int, end: int | None) -> FilePiece:
        """The offsets count from what is unread."""
        return FilePiece(
            unread.found._replace(folder=None),
            unread.options,
            self._on_bad,
            start=unread.start + start,
            end=None if end is None else unread.start + end,
            begins_record=not start,
        )

    def _queued(self, groups: Sequence[Sequence[FilePiece]]) -> Iterator[PlannedPiece]:
        tasks = [MapTask(self._cluster, self._mapper, pieces) for pieces in groups]
        queue = TaskQueue(self._cluster, tasks)
        if len(tasks) == 1:
            tasks[0].submit(is_urgent=True)
        queue.reach(0)
        for place, pieces in enumerate(groups):
            for number, piece in enumerate(pieces):
                yield PlannedPiece(piece, queue, place, tasks[place], number)


def _work(unread: Unread) -> int:
    found = unread.found
    if COMPRESSED.search(found.name) or unread.options.format == "parquet":
        size = EXPANSION * found.stamp.size
    else:
        size = found.stamp.size - unread.start
    return max(size, OBJECT_BYTES if is_url(found.real) else FILE_BYTES)


def _is_cuttable(unread: Unread) -> bool:
    """A file that cannot be read is not, and fails in its turn."""
    if _work(unread) != unread.found.stamp.size - unread.start:
        return False
    with contextlib.suppress(RiStreamError, OSError), OpenFile(unread.found) as file:
        return can_be_cut(unread.options, Content(file, unread.options))
    return False


def _ends_by(piece: FilePiece, offset: int) -> bool:
    return piece.end is not None and piece.end <= offset


def _begins_at(planned: PlannedPiece, offset: int) -> bool:
    if planned.piece.begins_record:
        return planned.piece.start == offset
    return planned.outcome().start == offset

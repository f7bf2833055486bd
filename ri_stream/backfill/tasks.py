"""The map's tasks. Each reads some pieces of the source, and sums them together."""

import functools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Generic, Protocol, TypeVar

from ri_stream.backfill.cluster import DaskCluster, PendingResult
from ri_stream.backfill.scratch import Scratch
from ri_stream.sources.s3.client import MAX_REQUESTS
from ri_stream.store.bulk.model import PartialSums, SummedBatch
from ri_stream.store.bulk.summing import PieceSummer
from ri_stream.store.model import Batch
from ri_stream.sums.settings import Settings

# For each of the cluster's slots, so many tasks are submitted beyond the one that is waited for.
# They keep the workers busy while a round is joined.
TASKS_AHEAD = 8

Outcome_co = TypeVar("Outcome_co", covariant=True)


class SourcePiece(Protocol[Outcome_co]):
    """Its outcome has an `identity`, which is equal only where the same records were read."""

    def prefetched(self) -> "SourcePiece[Outcome_co]":
        """The same piece, whose download has begun."""

    def read(self, settings: Settings, add: Callable[[Batch], None]) -> Outcome_co: ...


@dataclass(frozen=True)
class MapResult(Generic[Outcome_co]):
    outcomes: Sequence[Outcome_co]
    sums: PartialSums


@dataclass(frozen=True)
class Mapper:
    """What every task of one backfill needs."""

    settings: Settings
    keeps_text: bool
    scratch: Scratch

    def map(self, pieces: Sequence[SourcePiece[Outcome_co]]) -> MapResult[Outcome_co]:
        """Runs on a worker."""
        summer = PieceSummer(self.settings, self.keeps_text, self.scratch)
        outcomes = []
        for piece in _prefetched(pieces):
            summer.begin_piece()
            outcomes.append(piece.read(self.settings, summer.add))
        return MapResult(outcomes, summer.finish())

    def map_edits(self, batches: Iterable[Batch]) -> PartialSums:
        """For batches that the index's process has read itself. Each is a piece."""
        summer = PieceSummer(self.settings, self.keeps_text, self.scratch)
        for batch in batches:
            summer.begin_piece()
            summer.add(Batch(edits=batch.edits, filtered=batch.filtered))
        return summer.finish()


def _prefetched(pieces: Sequence[SourcePiece[Outcome_co]]) -> Iterator[SourcePiece[Outcome_co]]:
    """A small object is mostly latency, so the next ones are asked for at once."""
    ahead: deque[SourcePiece[Outcome_co]] = deque()
    for piece in pieces:
        ahead.append(piece.prefetched())
        if len(ahead) == MAX_REQUESTS:
            yield ahead.popleft()
    while ahead:
        yield ahead.popleft()


class MapTask(Generic[Outcome_co]):
    def __init__(
        self, cluster: DaskCluster, mapper: Mapper, pieces: Sequence[SourcePiece[Outcome_co]]
    ) -> None:
        self.pieces = pieces
        # These are set once it has been waited for.
        self.sums = PartialSums()
        self.identities: list[object] = []
        self._cluster = cluster
        self._mapper = mapper
        self._pending: PendingResult[MapResult[Outcome_co]] | None = None
        self._outcomes: dict[int, Outcome_co] | None = None

    @property
    def is_submitted(self) -> bool:
        return self._pending is not None or self._outcomes is not None

    def submit(self, *, is_urgent: bool = False) -> None:
        if not self.is_submitted:
            work = functools.partial(self._mapper.map, self.pieces)
            self._pending = self._cluster.submit("read", work, is_urgent=is_urgent)

    def wait(self) -> dict[int, Outcome_co]:
        """The outcomes of the pieces that have not been taken, by their numbers."""
        if self._outcomes is None:
            self.submit(is_urgent=True)
            assert self._pending
            result = self._pending.wait()
            self._pending = None
            self._outcomes = dict(enumerate(result.outcomes))
            self.sums = result.sums
            self.identities = list(map(attrgetter("identity"), result.outcomes))
        return self._outcomes

    def cancel(self) -> None:
        self._pending = None
        self._outcomes = {}

    def take(self, number: int) -> "TaskBatch":
        """The batch that makes a piece count. Its outcome is forgotten, since it can be large."""
        del self.wait()[number]
        return TaskBatch(task=self, number=number)

    def of_only(self, numbers: Iterable[int]) -> "MapTask[Outcome_co]":
        return MapTask(self._cluster, self._mapper, [self.pieces[each] for each in numbers])


@dataclass(kw_only=True)
class TaskBatch(SummedBatch):
    task: MapTask[Any]
    number: int  # of its piece


class TaskQueue(Generic[Outcome_co]):
    """Tasks whose results are wanted in order. It keeps the cluster busy with the next ones."""

    def __init__(self, cluster: DaskCluster, tasks: Iterable[MapTask[Outcome_co]]) -> None:
        self._cluster = cluster
        self._waiting = deque(enumerate(tasks))
        self._reached = -1

    def reach(self, place: int) -> None:
        """The task at this place is about to be waited for."""
        if place <= self._reached or not self._waiting:
            return
        self._reached = place
        limit = place + TASKS_AHEAD * self._cluster.slots()
        while self._waiting and self._waiting[0][0] <= limit:
            _, task = self._waiting.popleft()
            task.submit()

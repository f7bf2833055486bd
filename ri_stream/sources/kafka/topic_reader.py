"""Decides what to ask of the cluster next, and feeds the answers to the partitions."""

import functools
import time
from collections.abc import Iterator

from ri_stream.sources.kafka import requests
from ri_stream.sources.kafka.config import ClientConfig
from ri_stream.sources.kafka.line import Line
from ri_stream.sources.kafka.partition import Partition, Rules
from ri_stream.sources.kafka.requests import Fetched, Survey
from ri_stream.sources.kafka.review import SURVEY_SECONDS, Review
from ri_stream.sources.protocol import BATCH_BYTES

# An idle index of documents notes that it is caught up this often, at most and at least.
HEARTBEAT_SECONDS = (1, 3600)


class TopicReader:
    """A fetch is under way while the one before it is decoded. A survey comes first, after any
    fault, and every few seconds.
    """

    def __init__(
        self,
        config: ClientConfig,
        topic: str,
        shard: tuple[int, int],
        partitions: dict[int, Partition],
        rules: Rules,
        follow: bool,
    ) -> None:
        self.line: Line[Survey | list[Fetched]] = Line(config, "kafka-fetch")
        self.partitions = partitions
        self.ends: dict[int, int] = {}  # as last heard, of the shard's partitions
        self.started = False  # a fetch has been answered
        self.finished = False
        self._topic, self._shard, self._ids, self._follow = topic, shard, rules.ids, follow
        self._review = Review(partitions, rules)
        self._survey: Survey | None = None  # None after a fault
        self._waiting: Survey | None = None  # not yet reviewed
        self._survey_due = 0.0
        self._offsets: dict[int, int] = {}  # where each partition's next fetch begins
        self._stops: dict[int, int] = {}  # the first ends that were heard
        self._goals: dict[int, tuple[int, float]] = {}  # an end not yet reached, and its time
        self._noted: dict[int, float] = {}
        self._decoding: Iterator[int] = iter(())

    def read(self, deadline: float) -> None:
        """Returns at the deadline, with `BATCH_BYTES` read, or sooner if a commit is called for."""
        size = 0
        while True:
            if survey := self._waiting:
                self._waiting = None
                self._adopt(survey)
            for cost in self._decoding:
                size += cost
                if size >= BATCH_BYTES or time.monotonic() >= deadline:
                    return
            if not self.line.busy:
                if self._has_reached_stops():
                    self.finished = True
                    return
                self._ask(gather=False)
            answer = self.line.answer(deadline)
            if isinstance(answer, Survey):
                self._waiting = answer
                if size:
                    return  # A review may move a position, so what was read goes first.
            elif answer is not None:
                self._take_in(answer)
            elif not self.line.busy:
                self._survey = None
            elif time.monotonic() >= deadline:
                return

    def _adopt(self, survey: Survey) -> None:
        if survey.problem and not self.partitions:
            self.line.failed(survey.problem)  # Where a first run begins is fixed in one step.
            return
        before = self._survey
        logs = {number: partition.marks.log_id for number, partition in self.partitions.items()}
        self._review.check(survey)
        offsets = {}
        for number, (start, end) in survey.spans.items():
            partition = self.partitions[number]
            if (
                before
                and number in before.spans
                and before.topic.leaders[number] == survey.topic.leaders[number]
                and logs[number] == partition.marks.log_id
            ):
                offsets[number] = max(self._offsets[number], start)
            else:
                offsets[number] = partition.rewind(start, survey.compacted)
            self._stops[number] = min(self._stops.get(number, end), end)
        self._survey, self._offsets = survey, offsets
        for number, (_, end) in survey.spans.items():
            self._heard(number, end, survey.time)
        self._survey_due = time.monotonic() + (1 if survey.problem else SURVEY_SECONDS)
        if survey.problem:
            self.line.failed(survey.problem, back_off=False)  # The other partitions go on.
        self._fetch(survey, gather=False)

    def _take_in(self, answer: list[Fetched]) -> None:
        assert self._survey
        self.started = True
        if not self._survey.problem:
            self.line.recovered()
        behind = False
        for fetched in answer:
            if fetched.batches:
                offset = max(self._offsets[fetched.partition], fetched.batches[-1].end)
                # To the back of the queue, so that each partition has its turn to be first.
                del self._offsets[fetched.partition]
                self._offsets[fetched.partition] = offset
            behind |= self._offsets[fetched.partition] < fetched.end
        if not self._has_reached_stops():
            self._ask(gather=not (behind and any(fetched.batches for fetched in answer)))
        self._decoding = self._decode(answer)

    def _decode(self, answer: list[Fetched]) -> Iterator[int]:
        for fetched in answer:
            yield from self.partitions[fetched.partition].read(fetched)
            self._heard(fetched.partition, fetched.end, fetched.time)

    def _ask(self, gather: bool) -> None:
        if self._survey and time.monotonic() < self._survey_due:
            self._fetch(self._survey, gather)
        else:
            self.line.start(functools.partial(requests.survey, name=self._topic, shard=self._shard))

    def _fetch(self, survey: Survey, gather: bool) -> None:
        offsets = {n: at for n, at in self._offsets.items() if self._follow or at < self._stops[n]}
        job = functools.partial(requests.fetch, topic=survey.topic, offsets=offsets, gather=gather)
        self.line.start(job)

    def _has_reached_stops(self) -> bool:
        if self._follow or not self._survey or self._survey.problem:
            return False
        return all(offset >= self._stops[number] for number, offset in self._offsets.items())

    def _heard(self, number: int, end: int, when: float) -> None:
        """A partition that has reached an end was caught up as of the time of that end."""
        assert self._survey
        partition, self.ends[number] = self.partitions[number], end
        marks = partition.marks
        goal, since = self._goals.setdefault(number, (end, when))
        if marks.read >= min(goal, end):
            marks.caught_up = when if marks.read >= end else since
            self._goals[number] = end, when
            often, seldom = HEARTBEAT_SECONDS
            period = min(max(self._survey.tombstone_seconds / 10, often), seldom)
            if self._ids and when - self._noted.get(number, 0) >= period:
                self._noted[number], partition.changed = when, True

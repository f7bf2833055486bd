"""Copies the index's offsets to a consumer group, for lag tools. Nothing reads them back."""

import functools
import logging
import time

from kafka.errors import UnknownMemberIdError
from kafka.protocol.consumer import OffsetCommitRequest
from kafka.protocol.metadata import FindCoordinatorRequest

from ri_stream.errors import SourceError
from ri_stream.sources.kafka.cluster import Cluster
from ri_stream.sources.kafka.config import ClientConfig
from ri_stream.sources.kafka.connection import check
from ri_stream.sources.kafka.line import Line

log = logging.getLogger(__name__)

EVERY_SECONDS = 2.0
REFRESH_SECONDS = 3600.0  # A broker forgets the offsets of a group that stays silent.
REFUSED_SECONDS = 60.0
CLOSING_SECONDS = 2.0


class Mirror:
    def __init__(self, config: ClientConfig, topic: str) -> None:
        self._group, self._topic = config.group, topic
        self._line: Line[dict[int, int]] = Line(config, "kafka-mirror")
        self._mirrored: dict[int, int] = {}
        self._asked = -REFRESH_SECONDS
        self._refusal = ""

    def offer(self, offsets: dict[int, int]) -> None:
        """Never waits."""
        self._collect(deadline=0)
        is_news = offsets != self._mirrored
        period = REFUSED_SECONDS if self._refusal else EVERY_SECONDS if is_news else REFRESH_SECONDS
        if offsets and time.monotonic() - self._asked >= period:
            self._send(offsets)

    def close(self, offsets: dict[int, int]) -> None:
        deadline = time.monotonic() + CLOSING_SECONDS
        while offsets and offsets != self._mirrored and not self._refusal:
            if time.monotonic() >= deadline:
                log.warning(
                    "The group %s lacks the last offsets: %s.", self._group, self._line.fault
                )
                break
            self._send(offsets)
            self._collect(deadline)
        self._line.close()

    def _send(self, offsets: dict[int, int]) -> None:
        if not self._line.busy:
            self._asked = time.monotonic()
            self._line.start(functools.partial(self._commit, offsets=offsets))

    def _collect(self, deadline: float) -> None:
        try:
            if self._line.busy and (mirrored := self._line.answer(deadline)):
                self._mirrored, self._refusal = mirrored, ""
                self._line.recovered()
        except SourceError as error:
            if str(error) != self._refusal:
                log.warning("%s Only Kafka's lag tools are affected.", error)
            self._refusal = str(error)

    def _commit(self, cluster: Cluster, offsets: dict[int, int]) -> dict[int, int]:
        doing = f"commit offsets to the group {self._group}"
        coordinator = cluster.ask(FindCoordinatorRequest(key=self._group), 3)
        check(coordinator.error_code, doing)
        entry = OffsetCommitRequest.OffsetCommitRequestTopic
        partitions = [
            entry.OffsetCommitRequestPartition(partition_index=number, committed_offset=offset)
            for number, offset in offsets.items()
        ]
        request = OffsetCommitRequest(
            group_id=self._group, topics=[entry(name=self._topic, partitions=partitions)]
        )
        answer = cluster.ask(request, 8, (coordinator.host, coordinator.port))
        for partition in answer.topics[0].partitions:
            if partition.error_code == UnknownMemberIdError.errno:
                raise SourceError(
                    f"Cannot {doing}: other consumers use it.", "Name another with -G."
                )
            check(partition.error_code, doing)
        return offsets

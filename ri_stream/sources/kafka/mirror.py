"""Copies the index's offsets to a consumer group, for lag tools. Reading never depends on them.

Another program would skip records if we moved its offsets, so we commit only to a group of ours.
"""

import functools
import logging
import time
from collections.abc import Mapping
from typing import Any

from kafka import OffsetAndMetadata, TopicPartition
from kafka.errors import NoError, UnknownMemberIdError

from ri_stream.errors import SourceError
from ri_stream.sources.kafka.cluster import BackgroundJobs
from ri_stream.sources.kafka.config import ClientConfig
from ri_stream.sources.kafka.properties import DEFAULT_GROUP
from ri_stream.store.ids import StreamId

log = logging.getLogger(__name__)

EVERY_SECONDS = 2.0
REFRESH_SECONDS = 3600.0  # A broker forgets the offsets of a group that stays silent.
REFUSED_SECONDS = 60.0
CLOSING_SECONDS = 2.0
# The metadata of each offset that we commit.
OUR_METADATA = "ri-stream"
NO_EPOCH = -1

Offsets = dict[StreamId, int]


class OffsetMirror:
    def __init__(self, config: ClientConfig, stored: Mapping[StreamId, int]) -> None:
        """`stored` has the index's offsets before anything more is read."""
        self._group = config.properties["group.id"]
        self._stored = dict(stored)
        self._jobs: BackgroundJobs[Offsets] = BackgroundJobs(config)
        self._mirrored: Offsets = {}
        self._sent_at = -REFRESH_SECONDS
        self._refusal = ""  # why the last commit was refused

    def update(self, offsets: Offsets) -> None:
        """Never waits."""
        self._collect(deadline=0)
        if self._refusal:
            interval = REFUSED_SECONDS
        elif offsets != self._mirrored:
            interval = EVERY_SECONDS
        else:
            interval = REFRESH_SECONDS
        if offsets and time.monotonic() - self._sent_at >= interval:
            self._send(offsets)

    def close(self, offsets: Offsets) -> None:
        deadline = time.monotonic() + CLOSING_SECONDS
        while offsets and offsets != self._mirrored and not self._refusal:
            if time.monotonic() >= deadline:
                problem = self._jobs.last_problem
                log.warning("The group %s lacks the last offsets: %s.", self._group, problem)
                break
            self._send(offsets)
            self._collect(deadline)
        self._jobs.cluster.close()

    def _send(self, offsets: Offsets) -> None:
        if not self._jobs.running:
            self._sent_at = time.monotonic()
            self._jobs.start(functools.partial(self._commit, offsets), self._jobs.backoff)

    def _collect(self, deadline: float) -> None:
        try:
            mirrored = self._jobs.result(deadline)
        except SourceError as error:
            if str(error) != self._refusal:
                log.warning("%s Only Kafka's lag tools are affected.", error)
            self._refusal = str(error)
            return
        if mirrored:
            self._mirrored = mirrored
            self._refusal = ""
            self._jobs.recovered()

    def _commit(self, offsets: Offsets) -> Offsets:
        """Runs in the background."""
        cluster = self._jobs.cluster
        action = f"commit offsets to the group {self._group}"
        in_use = SourceError(f"Cannot {action}: other consumers use it.", "Name another with -G.")
        wanted = {
            _topic_partition(stream): OffsetAndMetadata(offset, OUR_METADATA, NO_EPOCH)
            for stream, offset in offsets.items()
        }
        with cluster.explaining(action):
            if not self._is_ours(offsets):
                # The other program may come to these offsets, and that will prove nothing.
                self._stored.clear()
                raise in_use
            for error in cluster.admin.alter_group_offsets(self._group, wanted).values():
                # The broker itself refuses while the group has members.
                if error is UnknownMemberIdError:
                    raise in_use
                if error is not NoError:
                    raise error()
        for stream in offsets:
            self._stored.pop(stream, None)
        return offsets

    def _is_ours(self, offsets: Offsets) -> bool:
        """This is asked before each commit, since another program may start later than we did."""
        if self._group.startswith(DEFAULT_GROUP):
            return True
        admin = self._jobs.cluster.admin
        committed = admin.list_group_offsets(self._group)[self._group]
        for stream in offsets:
            found = committed.get(_topic_partition(stream))
            if found is None or found.metadata == OUR_METADATA:
                continue
            # Release 0.2.0 left no metadata, but it left the group at the index's own offsets.
            if found.metadata or found.offset != self._stored.get(stream):
                return False
        # A group has a protocol once a consumer has joined it, which we never do.
        description = admin.describe_groups([self._group])[self._group]
        return not description["protocol_type"]


def _topic_partition(stream: StreamId) -> Any:
    return TopicPartition(stream.topic, stream.partition)

"""The brokers of a cluster, and what they know of a topic. For one thread, whose calls block."""

import contextlib
import difflib
import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from kafka.errors import TopicAuthorizationFailedError, UnknownTopicOrPartitionError
from kafka.protocol.admin import DescribeConfigsRequest
from kafka.protocol.metadata import MetadataRequest

from ri_stream.errors import SourceError
from ri_stream.sources.kafka.config import Address, ClientConfig
from ri_stream.sources.kafka.connection import Connection, Unavailable, check

Result = TypeVar("Result")

TOPIC_RESOURCE = 2
# A broker hears of a new topic a moment after its creator does.
LOOKS_FOR_TOPIC = 5


class Leader(NamedTuple):
    address: Address
    epoch: int


@dataclass(frozen=True)
class Topic:
    name: str
    cluster_id: str
    id: uuid.UUID | None  # None before Kafka 2.8
    partitions: int
    leaders: dict[int, Leader]  # of the partitions that have one now

    def by_leader(self, partitions: Iterable[int]) -> dict[Address, list[int]]:
        groups: dict[Address, list[int]] = {}
        for partition in partitions:
            groups.setdefault(self.leaders[partition].address, []).append(partition)
        return groups


class NoSuchTopic(SourceError):
    def __init__(self, name: str, cluster_id: str, others: list[str]) -> None:
        close = difflib.get_close_matches(name, others, 1, 0.75)
        super().__init__(
            f"The topic {name} does not exist in the cluster {cluster_id}.",
            (f"Did you mean {close[0]}? " if close else "")
            + "Correct its name or the broker's address, or create it, as `ri-stream produce"
            " --create-topic N` does.",
        )


class Cluster:
    def __init__(self, config: ClientConfig) -> None:
        self.config = config
        self._connections: dict[Address, Connection] = {}
        self._contact: Address | None = None  # the broker that answers for the whole cluster
        self._members: list[Address] = []

    def ask(self, request: Any, version: int, address: Address | None = None) -> Any:
        return self._connection(address or self._any_broker()).ask(request, version)

    def ask_each(self, requests: Mapping[Address, Any], version: int) -> list[Any]:
        """The brokers work at the same time."""
        for address, request in requests.items():
            self._connection(address).send(request, version)
        return [self._connections[address].receive() for address in requests]

    def topic(self, name: str) -> Topic:
        wanted = [MetadataRequest.MetadataRequestTopic(name=name)]
        for look in range(LOOKS_FOR_TOPIC):
            time.sleep(look / 10)
            answer = self.ask(MetadataRequest(topics=wanted, allow_auto_topic_creation=False), 12)
            (found,) = answer.topics
            if found.error_code != UnknownTopicOrPartitionError.errno:
                break
        else:
            others = [other.name for other in self.ask(MetadataRequest(topics=None), 12).topics]
            raise NoSuchTopic(name, answer.cluster_id, others)
        check(found.error_code, f"describe the topic {name}")
        brokers = {broker.node_id: (broker.host, broker.port) for broker in answer.brokers}
        self._members = list(brokers.values())
        leaders = {
            partition.partition_index: Leader(brokers[partition.leader_id], partition.leader_epoch)
            for partition in found.partitions
            if partition.leader_id in brokers
        }
        return Topic(name, answer.cluster_id or "", found.topic_id, len(found.partitions), leaders)

    def topic_config(self, name: str, keys: list[str]) -> dict[str, str] | None:
        """None if this user may not see it."""
        resource = DescribeConfigsRequest.DescribeConfigsResource(
            resource_type=TOPIC_RESOURCE, resource_name=name, configuration_keys=keys
        )
        (result,) = self.ask(DescribeConfigsRequest(resources=[resource]), 4).results
        if result.error_code == TopicAuthorizationFailedError.errno:
            return None
        check(result.error_code, f"read the configuration of {name}")
        return {entry.name: entry.value for entry in result.configs}

    def patiently(self, job: Callable[[], Result], seconds: float) -> Result:
        """Tries again, on new connections, until a fault has lasted for `seconds`."""
        deadline, pause = time.monotonic() + seconds, 0.05
        while True:
            try:
                return job()
            except Unavailable:
                self.disconnect()
                if time.monotonic() >= deadline:
                    raise
            time.sleep(pause)
            pause = min(2 * pause, 1)

    def interrupt(self) -> None:
        """Any thread may call it."""
        for connection in list(self._connections.values()):
            connection.interrupt()

    def disconnect(self) -> None:
        """Called after any fault, since answers may still be on their way."""
        self._contact = None
        while self._connections:
            self._connections.popitem()[1].close()

    def _connection(self, address: Address) -> Connection:
        if address not in self._connections:
            with contextlib.ExitStack() as undo:
                connection = self._connections[address] = Connection(address, self.config)
                undo.callback(lambda: self._connections.pop(address).close())
                connection.open()
                undo.pop_all()
        return self._connections[address]

    def _any_broker(self) -> Address:
        if self._contact:
            return self._contact
        faults = []
        for address in dict.fromkeys([*self.config.brokers, *self._members]):
            try:
                self._connection(address)
            except Unavailable as fault:
                faults.append(fault)
            else:
                self._contact = address
                return address
        raise faults[0]


def gave_up(problem: object, seconds: float) -> SourceError:
    return SourceError(
        f"Gave up on Kafka after {seconds:g} s: {problem}.",
        "Check the address and the brokers, or wait longer with --broker-timeout.",
    )

"""Wrappers for the flaws of kafka-python's network layer, which all of its clients use.

This is private API, so pyproject.toml pins the minor version. Each method names its flaw.
"""

import base64
import functools
import random
import socket
import ssl
import time
import traceback
import uuid
from dataclasses import dataclass, field
from typing import Any

from kafka import errors
from kafka.future import Future
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.protocol.consumer import FetchRequest
from kafka.protocol.metadata import MetadataRequest

from ri_stream.errors import SourceError
from ri_stream.sources.kafka.errors import connection_error

FETCH_BY_ID_VERSION = 13
RECEIVE_BYTES = 120 << 10  # A larger buffer would be mapped anew for each call.
METADATA_BROKERS = 3  # how many brokers are asked about the cluster, at random
AVOID_SECONDS = 60  # how long a broker that failed is not asked

# The cluster's id, the topic's id, its name, and a partition.
PartitionKey = tuple[str, str, str, int]


@dataclass
class ClusterView:
    """What clients have learned about a cluster. It outlives them."""

    cluster_id: str = ""
    brokers: list[str] = field(default_factory=list)
    epochs: dict[PartitionKey, int] = field(default_factory=dict)  # the newest leader epochs
    topic_ids: dict[str, uuid.UUID] = field(default_factory=dict)  # to fetch by
    stale_brokers: dict[str, set[int]] = field(default_factory=dict)  # by topic
    failed_at: dict[int, float] = field(default_factory=dict)  # by broker
    connection_error: SourceError | None = None  # the latest
    fetch_error: SourceError | None = None  # of a connection that was used for fetching


class EventLoop(NetworkSelector):  # type: ignore[misc]
    def run(self, *arguments: Any) -> Any:
        """A timeout is in a cycle with its callers' frames, which hold all that they fetched."""
        try:
            return super().run(*arguments)
        except errors.KafkaTimeoutError as error:
            raise error.with_traceback(None) from None


class ConnectionManager(KafkaConnectionManager):  # type: ignore[misc]
    def __init__(self, net: Any, view: ClusterView, **options: Any) -> None:
        super().__init__(net, **options)
        self.cluster.config["allow_auto_create_topics"] = False  # The option is not passed on.
        self._view = view
        self._untried = {broker.node_id for broker in self.cluster.bootstrap_brokers()}
        self._fetched_from: set[int] = set()

    def get_connection(self, node_id: Any, *arguments: Any, **options: Any) -> Any:
        """Connection errors are only logged, and a TLS handshake has no time limit."""
        is_new = node_id not in self._conns
        if is_new and node_id is not None and not self.cluster.broker_metadata(node_id):
            # Metadata can name a leader that it no longer lists as a broker. The producer's loop
            # would fail at that for ever, each time before it gets to ask for newer metadata.
            self.cluster.request_update()
            raise errors.NodeNotReadyError(node_id)
        connection = super().get_connection(node_id, *arguments, **options)
        if is_new:
            broker = self.cluster.broker_metadata(node_id)
            timeout = errors.KafkaTimeoutError("Connection timed out")
            connection.close_future.add_errback(self._on_error, broker, connection)
            self._net.call_later(
                self.config["request_timeout_ms"] / 1000,
                lambda: connection.close(timeout) if connection.initializing else None,
            )
        return connection

    def _on_error(self, broker: Any, connection: Any, error: Exception) -> None:
        if self.closed:
            return
        node, mechanism = broker.node_id, self.config["sasl_mechanism"]
        explained = connection_error(error, address_of(broker), mechanism)
        self._view.connection_error = explained
        if node in self._fetched_from:
            self._view.fetch_error = explained
        if connection.init_future.failed() or isinstance(error, errors.RequestTimedOutError):
            self._view.failed_at[node] = time.monotonic()
        self._untried.discard(node)
        if not self._untried and not self.bootstrapped:
            self.close()  # It would retry even a wrong password, until its time is up.

    async def _build_transport(self, *arguments: Any, **options: Any) -> Any:
        """It never closes a socket that fails to connect, and the error's frames keep it alive."""
        try:
            transport = await super()._build_transport(*arguments, **options)
        except errors.KafkaError as error:
            for each in filter(None, (error, error.__context__)):
                traceback.clear_frames(each.__traceback__)
            raise
        transport._sock_recv = functools.partial(_receive, transport._sock)
        return transport

    def least_loaded_node(self) -> Any:
        """It would ask one broker for ever, even one that no longer hears from the controller."""
        since, failed_at = time.monotonic() - AVOID_SECONDS, self._view.failed_at
        nodes = sorted(broker.node_id for broker in self.cluster.brokers())
        healthy = [node for node in nodes if failed_at.get(node, since) <= since]
        return random.choice((healthy or nodes)[:METADATA_BROKERS] or [None])

    def send(self, request: Any, node_id: Any = None, **options: Any) -> Any:
        node_id = self.least_loaded_node() if node_id is None else node_id
        if isinstance(request, FetchRequest):
            return self._fetch(request, node_id)
        sent = super().send(request, node_id, **options)
        if not isinstance(request, MetadataRequest):
            return sent
        checked = Future()
        sent.add_callback(self._check_metadata, node_id, checked).add_errback(checked.failure)
        return checked

    def _check_metadata(self, node: Any, checked: Any, response: Any) -> None:
        """It accepts metadata with an older leader epoch than it has seen (KIP-320)."""
        view, cluster_id = self._view, response.cluster_id or ""
        epochs = {
            (cluster_id, id_text(topic.topic_id), topic.name, p.partition_index): p.leader_epoch
            for topic in response.topics
            for p in topic.partitions
        }
        nodes = sorted(broker.node_id for broker in response.brokers)[:METADATA_BROKERS]
        stale = {key[2] for key, epoch in epochs.items() if 0 <= epoch < view.epochs.get(key, 0)}
        behind = {name: view.stale_brokers.get(name, set()) | {node} for name in stale}
        for topic in response.topics:
            view.stale_brokers[topic.name] = behind.get(topic.name, set())
        # If the brokers all agree, the cluster has gone back in time, and the reader reports that.
        # A broker that has not heard from the controller yet knows no brokers and no topics.
        if not nodes or not all(each.issuperset(nodes) for each in behind.values()):
            view.failed_at[node] = time.monotonic()
            checked.failure(errors.StaleMetadata("a broker's metadata is out of date"))
            return
        view.epochs |= epochs
        view.cluster_id, view.brokers = cluster_id, list(map(address_of, response.brokers))
        checked.success(response)

    def _fetch(self, request: Any, node: int) -> Any:
        """It fetches by name, so a topic that was created again could answer for the old one."""
        self._fetched_from.add(node)
        ids = self._view.topic_ids
        newest = self.broker_version_data.api_version(FetchRequest)
        if newest < FETCH_BY_ID_VERSION or any(each.topic not in ids for each in request.topics):
            return super().send(request, node)
        request.API_VERSION = FETCH_BY_ID_VERSION
        for topic in request.topics:
            topic.topic_id = ids[topic.topic]
        names = {topic.topic_id: topic.topic for topic in request.topics}

        def restore_names(response: Any) -> None:
            for topic in response.responses:
                topic.topic = names[topic.topic_id]

        return super().send(request, node).add_callback(restore_names)


def _receive(connection: socket.socket) -> tuple[bytes, Exception | None]:
    """Its own reads 4 KiB at a time, and drops an answer if the broker closes right after it."""
    pieces = []
    try:
        while piece := connection.recv(RECEIVE_BYTES):
            pieces.append(piece)
        error = errors.KafkaConnectionError("socket disconnected")
    except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
        error = None
    except OSError as failure:
        error = errors.KafkaConnectionError(failure)
    return b"".join(pieces), None if pieces else error  # The next call meets the end again.


def address_of(broker: Any) -> str:
    return (
        f"[{broker.host}]:{broker.port}" if ":" in broker.host else f"{broker.host}:{broker.port}"
    )


def id_text(topic_id: uuid.UUID | None) -> str:
    """As Kafka's own tools write it."""
    return base64.urlsafe_b64encode(topic_id.bytes if topic_id else b"").decode().rstrip("=")

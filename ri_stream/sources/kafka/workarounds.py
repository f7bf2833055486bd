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
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kafka import errors
from kafka.future import Future
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.protocol.consumer import FetchRequest
from kafka.protocol.metadata import MetadataRequest

from ri_stream.errors import SourceError
from ri_stream.sources.kafka import kerberos
from ri_stream.sources.kafka.errors import RepeatedLoginFailed, connection_error

FETCH_BY_ID_VERSION = 13
RECEIVE_BYTES = 120 << 10  # A larger buffer would be mapped anew for each call.
METADATA_BROKERS = 3  # how many brokers are asked about the cluster, at random
AVOID_SECONDS = 60  # how long a broker that failed is not asked


class PartitionKey(NamedTuple):
    cluster_id: str
    topic_id: str
    topic: str
    partition: int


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
        """Drops a timeout's traceback, whose frames would keep all that was fetched in memory."""
        try:
            return super().run(*arguments)
        except errors.KafkaTimeoutError as error:
            raise error.with_traceback(None) from None


class ConnectionManager(KafkaConnectionManager):  # type: ignore[misc]
    def __init__(
        self, net: Any, view: ClusterView, identity: kerberos.KerberosIdentity, **options: Any
    ) -> None:
        super().__init__(net, **options)
        self.cluster.config["allow_auto_create_topics"] = False  # The option is not passed on.
        self._view = view
        self._kerberos_identity = identity
        self._untried = {broker.node_id for broker in self.cluster.bootstrap_brokers()}
        self._fetched_from: set[int] = set()
        self._has_logged_in = False
        self.first_topics: Sequence[str] = ()

    def bootstrap(self, *arguments: Any, **options: Any) -> None:
        """kafka-python backs off after this too, before it first asks for a topic's leaders."""
        super().bootstrap(*arguments, **options)
        self.cluster._last_refresh_ms = 0
        # A producer asks at once, and would back off again if that request lacked its topic.
        self.cluster._topics.update(self.first_topics)

    def get_connection(self, node_id: Any, *arguments: Any, **options: Any) -> Any:
        is_new = node_id not in self._conns
        if is_new and node_id is not None and not self.cluster.broker_metadata(node_id):
            # Metadata can name a leader that it no longer lists as a broker. The producer's loop
            # would fail at that for ever, each time before it gets to ask for newer metadata.
            self.cluster.request_update()
            raise errors.NodeNotReadyError(node_id)
        connection = super().get_connection(node_id, *arguments, **options)
        if is_new:
            self._watch(connection, self.cluster.broker_metadata(node_id))
        return connection

    def _watch(self, connection: Any, broker: Any) -> None:
        """kafka-python only logs a connection's errors, and lets a TLS handshake take for ever."""
        connection.close_future.add_errback(self._on_error, broker, connection)
        connection.config[kerberos.IDENTITY] = self._kerberos_identity
        connection._sasl_authenticate = functools.partial(
            self._log_in, connection._sasl_authenticate
        )

        def close_if_not_ready() -> None:
            if connection.initializing:
                connection.close(errors.KafkaTimeoutError("Connection timed out"))

        self._net.call_later(self.config["request_timeout_ms"] / 1000, close_if_not_ready)

    async def _log_in(
        self, log_in: Callable[..., Awaitable[None]], *arguments: Any, **options: Any
    ) -> None:
        """kafka-python fails every waiting request for good if a re-authentication is refused.

        That is routine on Amazon MSK, where renewed credentials have another principal. So only a
        client's first login is final. A later failure is that of a connection, and is retried
        with a new token. If the credentials have become wrong, the next new client finds out.
        """
        try:
            await log_in(*arguments, **options)
        except Exception as error:
            if not self._has_logged_in or isinstance(error, errors.RetriableError):
                raise
            token_provider = self.config["sasl_oauth_token_provider"]
            if token_provider is not None:
                token_provider.discard_token()
            raise RepeatedLoginFailed(str(error)) from None
        self._has_logged_in = True

    def _on_error(self, broker: Any, connection: Any, error: Exception) -> None:
        if self.closed:
            return
        node = broker.node_id
        explained = connection_error(error, address_of(broker), self.config["sasl_mechanism"])
        self._view.connection_error = explained
        if node in self._fetched_from:
            self._view.fetch_error = explained
        if connection.init_future.failed() or isinstance(error, errors.RequestTimedOutError):
            self._view.failed_at[node] = time.monotonic()
        self._untried.discard(node)
        if not self._untried and not self.bootstrapped:
            self.close()  # kafka-python would retry even a wrong password, until its time is up.

    async def _build_transport(self, *arguments: Any, **options: Any) -> Any:
        """kafka-python never closes a socket that fails to connect, and the error holds it."""
        try:
            transport = await super()._build_transport(*arguments, **options)
        except errors.KafkaError as error:
            traceback.clear_frames(error.__traceback__)
            if error.__context__ is not None:
                traceback.clear_frames(error.__context__.__traceback__)
            raise
        transport._sock_recv = functools.partial(_receive, transport._sock)
        return transport

    def least_loaded_node(self) -> Any:
        """kafka-python asks one broker for ever, even one that has lost touch with the others."""
        nodes = sorted(broker.node_id for broker in self.cluster.brokers())
        if not nodes:
            return None
        since = time.monotonic() - AVOID_SECONDS
        healthy = [node for node in nodes if self._view.failed_at.get(node, since) <= since]
        candidates = healthy or nodes
        return random.choice(candidates[:METADATA_BROKERS])

    def send(self, request: Any, node_id: Any = None, **options: Any) -> Any:
        if node_id is None:
            node_id = self.least_loaded_node()
        if isinstance(request, FetchRequest):
            return self._fetch(request, node_id)
        sent = super().send(request, node_id, **options)
        if not isinstance(request, MetadataRequest):
            return sent
        checked = Future()
        sent.add_callback(self._check_metadata, node_id, checked)
        sent.add_errback(checked.failure)
        return checked

    def _check_metadata(self, node: Any, checked: Any, response: Any) -> None:
        """kafka-python accepts metadata with an older leader epoch than it has seen (KIP-320)."""
        view = self._view
        epochs = _leader_epochs(response)
        stale_topics = set()
        for key, epoch in epochs.items():
            if 0 <= epoch < view.epochs.get(key, 0):
                stale_topics.add(key.topic)
        for topic in response.topics:
            if topic.name in stale_topics:
                view.stale_brokers.setdefault(topic.name, set()).add(node)
            else:
                view.stale_brokers[topic.name] = set()

        asked = sorted(broker.node_id for broker in response.brokers)[:METADATA_BROKERS]
        # A broker that has not heard from the controller yet knows no brokers and no topics.
        knows_nothing = not asked
        # If the brokers all agree, the cluster has gone back in time, and the reader reports that.
        all_agree = all(view.stale_brokers[name].issuperset(asked) for name in stale_topics)
        if knows_nothing or not all_agree:
            view.failed_at[node] = time.monotonic()
            checked.failure(errors.StaleMetadata("a broker's metadata is out of date"))
            return
        view.epochs |= epochs
        view.cluster_id = response.cluster_id or ""
        view.brokers = [address_of(broker) for broker in response.brokers]
        checked.success(response)

    def _fetch(self, request: Any, node: int) -> Any:
        """kafka-python fetches by name, so a recreated topic could answer for the old one."""
        self._fetched_from.add(node)
        ids = self._view.topic_ids
        newest_version = self.broker_version_data.api_version(FetchRequest)
        has_all_ids = all(each.topic in ids for each in request.topics)
        if newest_version < FETCH_BY_ID_VERSION or not has_all_ids:
            return super().send(request, node)

        request.API_VERSION = FETCH_BY_ID_VERSION
        names = {}
        for topic in request.topics:
            topic.topic_id = ids[topic.topic]
            names[topic.topic_id] = topic.topic

        def restore_names(response: Any) -> None:
            for topic in response.responses:
                topic.topic = names[topic.topic_id]

        return super().send(request, node).add_callback(restore_names)


def _leader_epochs(metadata: Any) -> dict[PartitionKey, int]:
    cluster_id = metadata.cluster_id or ""
    epochs = {}
    for topic in metadata.topics:
        topic_id = id_text(topic.topic_id)
        for partition in topic.partitions:
            key = PartitionKey(cluster_id, topic_id, topic.name, partition.partition_index)
            epochs[key] = partition.leader_epoch
    return epochs


def _receive(connection: socket.socket) -> tuple[bytes, Exception | None]:
    """kafka-python reads 4 KiB at a time, and drops an answer if the broker closes right after."""
    pieces = []
    error: Exception | None = None
    try:
        while piece := connection.recv(RECEIVE_BYTES):
            pieces.append(piece)
        error = errors.KafkaConnectionError("socket disconnected")
    except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
        pass
    except OSError as failure:
        error = errors.KafkaConnectionError(failure)
    if pieces:
        return b"".join(pieces), None  # The next call meets the error again.
    return b"", error


def address_of(broker: Any) -> str:
    is_ipv6 = ":" in broker.host
    host = f"[{broker.host}]" if is_ipv6 else broker.host
    return f"{host}:{broker.port}"


def id_text(topic_id: uuid.UUID | None) -> str:
    """A topic's id as Kafka's own tools write it."""
    if topic_id is None:
        return ""
    return base64.urlsafe_b64encode(topic_id.bytes).decode().rstrip("=")

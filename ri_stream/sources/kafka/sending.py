"""What `produce` does: samples become records in the format that a reader will be told."""

import contextlib
import json
import logging
from collections.abc import Callable, Iterator

import msgpack

from ri_stream.errors import RiStreamError, SourceError
from ri_stream.sources.kafka.cluster import Cluster, gave_up
from ri_stream.sources.kafka.config import ClientConfig
from ri_stream.sources.kafka.connection import Unavailable
from ri_stream.sources.kafka.producer import Producer, create_topic

log = logging.getLogger(__name__)


def encoder(format: str, text_field: str) -> Callable[[bytes], bytes]:
    if format == "json":
        to_json = json.JSONEncoder(ensure_ascii=False).encode
        return lambda text: to_json({text_field: text.decode()}).encode()
    if format == "msgpack":
        return lambda text: msgpack.packb({text_field: text.decode()})
    return lambda text: text


@contextlib.contextmanager
def sending(
    config: ClientConfig, topic: str, create: int | None, patience: float
) -> Iterator[Producer]:
    """Flushes at the end. An error says how much was delivered, since that would count twice."""
    cluster, producer = Cluster(config), None
    try:
        if create:
            is_new = cluster.patiently(lambda: create_topic(cluster, topic, create), patience)
        producer = Producer(cluster, topic, patience)
        if create and not is_new:
            log.info("%s already exists, with %d partitions.", topic, producer.partitions)
        producer.become_idempotent()
        yield producer
        producer.flush()
    except (Unavailable, RiStreamError) as fault:
        error = fault if isinstance(fault, RiStreamError) else gave_up(fault, patience)
        if producer and producer.delivered:
            raise SourceError(
                str(error),
                f"At least {producer.delivered:,} records were delivered. Unless they have ids,"
                " they count twice if they are sent again.",
            ) from None
        raise error from None
    finally:
        cluster.disconnect()

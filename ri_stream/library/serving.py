"""`run` and `serve`."""

import dataclasses
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from ri_stream.daemon.alerts.options import AlertOptions
from ri_stream.daemon.options import DaemonOptions
from ri_stream.daemon.plan import DaemonPlan
from ri_stream.delivery.delivery import Delivery
from ri_stream.delivery.location import parse_location
from ri_stream.errors import UsageError
from ri_stream.http.options import DEFAULT_ADDRESS, Address, HttpOptions
from ri_stream.index.base import PathLike
from ri_stream.index.index import Index
from ri_stream.snapshot.options import SnapshotOptions
from ri_stream.sources.kafka.options import Kafka
from ri_stream.sources.plan import SourceLike, SourcePlan
from ri_stream.times import parse_duration

# Seconds, or text such as "10m".
TimeSpan: TypeAlias = float | str
Names: TypeAlias = str | Sequence[str]

SNAPSHOT_OPTIONS = frozenset(option.name for option in dataclasses.fields(SnapshotOptions))


def run(
    index: Index | PathLike,
    *sources: SourceLike,
    merge_from: PathLike | None = None,
    stop: threading.Event | None = None,
    listen: str = str(DEFAULT_ADDRESS),
    token: str | None = None,
    allow_host: Names = (),
    snapshot_every: TimeSpan | None = None,
    snapshot_timeout: TimeSpan = DaemonOptions.snapshot_timeout,
    evaluations: Sequence[PathLike] = (),
    kafka: Kafka | None = None,
    publish_to: PathLike | None = None,
    publish_topic: str | None = None,
    publish_documents: str | None = None,
    keep_snapshots: int = Delivery.keep_snapshots,
    take_over: Names = (),
    alert_topic: str | None = None,
    alert_webhook: str | None = None,
    alert_by: Names = (),
    backup_every: TimeSpan = 0,
    backup_to: PathLike | None = None,
    **options: Any,
) -> None:
    """Runs the daemon of `ri-stream run`, which ingests, takes snapshots and serves HTTP.

    The arguments are named as the command's options are. A duration is a number of seconds, or
    text such as "10m". Other threads can go on using the index meanwhile.

    Args:
        index: An `Index`, or its path. A new path gets the default settings, and with alerts a
            period of a day. Give an `Index` for others. A merger takes those of its shards.
        sources: Paths, or one `Kafka`. With none, the daemon takes only writes.
        merge_from: In place of a source, follow the shards that have this `backup_to`.
        stop: The call returns once this event is set, with all that was read committed.
        token: The bearer token that every query must send.
        evaluations: The tests to score each snapshot on, as for `--eval`.
        kafka: The cluster of the topics to publish and alert to. By default it is the source's.
        options: Those of `Index.ingest` that say how to read, and those that say how to make a
            snapshot, as `min_count=2`.

    Raises:
        RiStreamError: An option is wrong, the index has another writer, or ingest cannot go on.

    >>> import threading
    >>> stop = threading.Event()
    >>> threading.Timer(0.5, stop.set).start()
    >>> ri_stream.run(index, listen="127.0.0.1:0", snapshot_every="1h", stop=stop)
    """
    snapshot = {name: value for name, value in options.items() if name in SNAPSHOT_OPTIONS}
    SnapshotOptions(**snapshot)  # A wrong value is refused now, and not at each snapshot.
    reading = {name: value for name, value in options.items() if name not in SNAPSHOT_OPTIONS}
    source = _source_plan(sources, reading)
    cluster = kafka or source.kafka
    location = None if publish_to is None else parse_location(publish_to)
    delivery = Delivery(None, location, keep_snapshots, _as_tuple(take_over))
    published = (publish_topic, publish_documents)
    daemon_options = DaemonOptions(
        snapshot=snapshot,
        snapshot_every=None if snapshot_every is None else _seconds(snapshot_every),
        snapshot_timeout=_seconds(snapshot_timeout),
        evaluations=tuple(Path(path).expanduser() for path in evaluations),
        backup_every=_seconds(backup_every),
        backup_to=None if backup_to is None else parse_location(backup_to),
        delivery=delivery.with_topics(publish_topic, publish_documents, cluster),
        alerts=AlertOptions.of(alert_topic, alert_webhook, _as_tuple(alert_by), cluster, published),
    )
    plan = DaemonPlan(
        index=index.path if isinstance(index, Index) else Path(index),
        source=source,
        merge_from=None if merge_from is None else parse_location(merge_from),
        options=daemon_options,
        http=HttpOptions(Address.parse(listen), token, _as_tuple(allow_host)),
    )
    plan.run(stop or threading.Event())


def serve(
    path: PathLike,
    *,
    stop: threading.Event | None = None,
    listen: str = str(DEFAULT_ADDRESS),
    token: str | None = None,
    allow_host: Names = (),
) -> None:
    """Serves the HTTP API and the page without ingesting, as `ri-stream serve` does.

    Args:
        path: A snapshot, an index, or the directory or "s3://BUCKET/PREFIX" that snapshots are
            published to.
        stop: The call returns once this event is set.
        listen: HOST:PORT. Beyond loopback, queries need a token.
        token: The bearer token that every query must send.
        allow_host: Other names by which clients may reach a server on loopback.

    Raises:
        RiStreamError: There is nothing to serve at the path, or the address is in use.

    >>> import threading
    >>> stop = threading.Event()
    >>> threading.Timer(0.5, stop.set).start()
    >>> ri_stream.serve(index.path, listen="127.0.0.1:0", stop=stop)
    """
    from ri_stream.http import server  # A daemon's own process needs no web server.

    http = HttpOptions(Address.parse(listen), token, _as_tuple(allow_host))
    server.serve(parse_location(path), http, stop or threading.Event())


def _source_plan(sources: Sequence[SourceLike], options: Mapping[str, Any]) -> SourcePlan:
    if sources:
        plan = SourcePlan.of(sources, options)
        plan.check_following()
        return plan
    unused = options.keys() - {"keep_field"}
    if unused:
        raise UsageError(
            f"There is no option {min(unused)} for a daemon without a source.",
            "Leave it out, or name a source.",
        )
    return SourcePlan(read=options, is_empty=True)


def _seconds(duration: TimeSpan) -> float:
    seconds = parse_duration(str(duration))
    if seconds is None:
        raise UsageError(f"{duration!r} is not a duration.", 'Give seconds, or text such as "10m".')
    return seconds


def _as_tuple(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)

import contextlib
import logging
from dataclasses import dataclass
from pathlib import Path

import click

from ri_stream.allocator import keep_freed_memory
from ri_stream.cli.options.core import PATH, command, json_option, option, option_group
from ri_stream.cli.options.delivery import PublishOptions, publish_options
from ri_stream.cli.options.kafka import KafkaOptions, kafka_connection_options
from ri_stream.cli.options.snapshot import snapshot_option_group
from ri_stream.cli.options.target import Target, target_options
from ri_stream.cli.output import print_json, print_table, progress_bar
from ri_stream.delivery.delivery import Delivery
from ri_stream.errors import SnapshotError, UsageError
from ri_stream.snapshot.builder.pipeline import EmptyIndex, take_snapshot
from ri_stream.snapshot.format.files import read_info
from ri_stream.snapshot.format.names import taken_at
from ri_stream.snapshot.request import SnapshotRequest
from ri_stream.snapshot.store import SnapshotStore
from ri_stream.store.store import Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    out: Path | None
    since: str | None
    until: str | None
    align_to: Path | None
    new_space: bool
    reset_options: bool


request_options = option_group(
    "request",
    Request,
    option("--out", type=PATH, metavar="PATH", help="A new directory, and not DIR/snapshots/NAME."),
    option("--since", metavar="T", help="With --out: only the text from this time or age on."),
    option("--until", metavar="T", help="With --out: only the text before this time or age."),
    option("--align-to", type=PATH, metavar="SNAP", help="Continue the space of this snapshot."),
    option("--new-space", is_flag=True, help="Start a new space. Stored vectors no longer fit."),
    option("--reset-options", is_flag=True, help="Use defaults in place of remembered options."),
)


@command("snapshot")
@target_options("INDEX")
@request_options
@snapshot_option_group
@publish_options
@kafka_connection_options
@option("--list", "listing", is_flag=True, help="List the index's snapshots, and take none.")
@option("--pin", metavar="NAME", help="Spare this snapshot from pruning, and take none.")
@option("--unpin", metavar="NAME", help="Let this snapshot be pruned, and take none.")
@json_option
def main(
    target: Target,
    request: Request,
    snapshot_options: dict[str, object],
    publish: PublishOptions,
    kafka: KafkaOptions,
    listing: bool,
    pin: str | None,
    unpin: str | None,
    as_json: bool,
) -> None:
    """Take a snapshot now, also beside a running daemon, and print its path.

    It continues the space of the snapshot before, with the options that the index remembers.
    A snapshot taken by hand is pinned: the daemon never prunes it.
    """
    if sum((request.out is not None, listing, pin is not None, unpin is not None)) > 1:
        raise UsageError("--out, --list, --pin and --unpin exclude each other.", "Give one.")
    directory, delivery = SnapshotStore(target.path), publish.connect(kafka)
    with Store(target.path) as index:
        if listing:
            return _list(directory, as_json)
        if pin is not None:
            path = directory.resolve(Path(pin).name)
            directory.pin(path.name)
        elif unpin is not None:
            path = directory.resolve(Path(unpin).name)
            directory.unpin(path.name)
        else:
            path = _take(index, request, snapshot_options, delivery)
    return print_json({"path": str(path)}) if as_json else click.echo(path)


def _take(index: Store, request: Request, given: dict[str, object], delivery: Delivery) -> Path:
    # A config file may name destinations for the daemon. They only get what the index serves.
    if request.out and (request.since or request.until or SnapshotStore(index.path).names()):
        if delivery:
            log.warning("The index does not serve this snapshot, so it is not published.")
        delivery = Delivery()
    keep_freed_memory()
    with progress_bar() as progress, delivery.predecessor(index.path) as published:
        try:
            path = take_snapshot(
                index,
                SnapshotRequest(options=given, published=published, **vars(request)),
                progress,
            )
        except EmptyIndex as empty:
            if empty.was_emptied:
                delivery.publish(index.path, None, progress)
            raise
        delivery.publish(index.path, path, progress)
    return path


def _list(directory: SnapshotStore, as_json: bool) -> None:
    found, served = [], directory.served()
    for name in directory.names():
        space = None
        with contextlib.suppress(SnapshotError):
            space = read_info(directory.path / name).space
        created, pinned = taken_at(name).isoformat(), directory.is_pinned(name)
        found.append(_Listed(name, created, pinned, space, name not in served))
    if as_json:
        print_json(found)
    else:
        print_table([each.row() for each in found])


@dataclass(frozen=True)
class _Listed:
    name: str
    created: str
    pinned: bool
    space: str | None
    withdrawn: bool

    def row(self) -> tuple[str, ...]:
        space = f"space {self.space}" if self.space else "damaged"
        return self.name, "pinned" * self.pinned, space, "withdrawn" * self.withdrawn

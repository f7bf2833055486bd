from typing import Any

import click

from ri_stream.allocator import keep_freed_memory
from ri_stream.cli.options.core import PATH, command, json_option, option, option_group
from ri_stream.cli.options.delivery import PublishOptions, publish_options
from ri_stream.cli.options.kafka import kafka_connection_options
from ri_stream.cli.options.snapshot import snapshot_option_group
from ri_stream.cli.options.target import Target, target_options
from ri_stream.cli.output import print_json, print_table, progress_bar
from ri_stream.errors import UsageError
from ri_stream.index.snapshots import Snapshots
from ri_stream.snapshot.store import KeptSnapshot, SnapshotStore
from ri_stream.sources.kafka.options import Kafka

request_options = option_group(
    "request",
    dict,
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
    request: dict[str, Any],
    snapshot_options: dict[str, Any],
    publish: PublishOptions,
    kafka: Kafka,
    listing: bool,
    pin: str | None,
    unpin: str | None,
    as_json: bool,
) -> None:
    """Take a snapshot now, also beside a running daemon, and print its path.

    It continues the space of the snapshot before, with the options that the index remembers.
    A snapshot taken by hand is pinned: the daemon never prunes it.
    """
    out = request["out"]
    actions = [out is not None, listing, pin is not None, unpin is not None]
    if actions.count(True) > 1:
        raise UsageError("--out, --list, --pin and --unpin exclude each other.", "Give one.")
    # The rest of `Index` would import every source.
    index = Snapshots.open(target.path)
    if listing:
        _print_list(index.snapshots(), as_json)
        return
    if pin is not None:
        name = index.pin(pin).name
    elif unpin is not None:
        name = index.unpin(unpin).name
    else:
        keep_freed_memory()
        with progress_bar() as progress:
            options = {**request, **vars(publish), **snapshot_options}
            name = index.snapshot(kafka=kafka, progress=progress, **options).name
    path = out or SnapshotStore(target.path).path / name
    if as_json:
        print_json({"path": str(path)})
    else:
        click.echo(path)


def _print_list(snapshots: list[KeptSnapshot], as_json: bool) -> None:
    if as_json:
        print_json(snapshots)
    else:
        print_table([_row(snapshot) for snapshot in snapshots])


def _row(snapshot: KeptSnapshot) -> tuple[str, ...]:
    pinned = "pinned" if snapshot.pinned else ""
    space = f"space {snapshot.space}" if snapshot.space else "damaged"
    withdrawn = "withdrawn" if snapshot.withdrawn else ""
    return snapshot.name, pinned, space, withdrawn

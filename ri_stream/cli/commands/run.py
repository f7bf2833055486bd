from pathlib import Path

from ri_stream.cli.options.alerts import AlertFlags, alert_options
from ri_stream.cli.options.core import PATH, Duration, command, option
from ri_stream.cli.options.delivery import LOCATION, PublishOptions, publish_options
from ri_stream.cli.options.http import http_group
from ri_stream.cli.options.settings import IndexOptions, index_options
from ri_stream.cli.options.snapshot import snapshot_option_group
from ri_stream.cli.options.source import Destination, index_and_optional_source_options
from ri_stream.cli.signals import stop_on_signals
from ri_stream.daemon.options import DEFAULT_SNAPSHOT_EVERY, DaemonOptions
from ri_stream.daemon.plan import DaemonPlan
from ri_stream.delivery.location import Location
from ri_stream.http.options import HttpOptions


@command("run")
@index_and_optional_source_options
@option(
    "--merge-from",
    type=LOCATION,
    metavar="URL",
    help="In place of a source, follow the shards that run with this --backup-to.",
)
@index_options
@option(
    "--snapshot-every",
    type=Duration(),
    help=f"How often to take a snapshot; 0 is never. By default {DEFAULT_SNAPSHOT_EVERY / 60:g}m, "
    "and never in a shard.",
)
@option(
    "--snapshot-timeout",
    type=Duration(),
    default=f"{DaemonOptions.snapshot_timeout / 3600:g}h",
    help="Kill a process that takes longer to make or publish a snapshot or a backup.",
)
@snapshot_option_group
@option(
    "--eval",
    "evaluations",
    type=PATH,
    multiple=True,
    metavar="FILE",
    help="Score each snapshot on this test set. May be repeated.",
)
@publish_options
@alert_options
@option("--backup-every", type=Duration(), default="0", help="How often to back up; 0 is never.")
@option(
    "--backup-to",
    type=LOCATION,
    metavar="URL",
    help="A directory, or s3://BUCKET/PREFIX. By default `backups` in the index.",
)
@http_group
def main(
    destination: Destination,
    merge_from: Location | None,
    index_options: IndexOptions,
    snapshot_every: float | None,
    snapshot_timeout: float,
    snapshot_options: dict[str, object],
    evaluations: tuple[Path, ...],
    publish: PublishOptions,
    alerts: AlertFlags,
    backup_every: float,
    backup_to: Location | None,
    http: HttpOptions,
) -> None:
    """Ingest until stopped, take snapshots, and serve HTTP.

    SOURCE is files, folders, or - for standard input. For Kafka, give -b and -t in its place.
    With or without a source, the daemon takes documents at POST /v1/documents.
    """
    stop = stop_on_signals()
    source = destination.source
    options = DaemonOptions(
        snapshot=snapshot_options,
        snapshot_every=snapshot_every,
        snapshot_timeout=snapshot_timeout,
        evaluations=evaluations,
        backup_every=backup_every,
        backup_to=backup_to,
        delivery=publish.connect(source.kafka),
        alerts=alerts.connect(source.kafka, publish.publish_topic, publish.publish_documents),
    )
    plan = DaemonPlan(
        index=destination.index,
        source=source,
        merge_from=merge_from,
        options=options,
        http=http,
        settings=index_options.settings,
        storage=index_options.storage,
    )
    plan.run(stop)

import logging
import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

from ri_stream.cli.options.core import PATH, Duration, command, index_option, option
from ri_stream.cli.options.delivery import LOCATION, PublishOptions, publish_options
from ri_stream.cli.options.http import http_group
from ri_stream.cli.options.settings import IndexOptions, index_options
from ri_stream.cli.options.snapshot import snapshot_option_group
from ri_stream.cli.options.source import SourcePlan, source_plan_options
from ri_stream.cli.signals import stop_on_signals
from ri_stream.daemon.daemon import Daemon
from ri_stream.daemon.jobs.snapshots import check_evaluations
from ri_stream.daemon.options import DEFAULT_SNAPSHOT_EVERY, DaemonOptions
from ri_stream.delivery.location import Location
from ri_stream.http.options import HttpOptions
from ri_stream.store.store import Store, is_index

log = logging.getLogger(__name__)


@command("run")
@index_option
@source_plan_options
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
@option("--backup-every", type=Duration(), default="0", help="How often to back up; 0 is never.")
@option(
    "--backup-to",
    type=LOCATION,
    metavar="URL",
    help="A directory, or s3://BUCKET/PREFIX. By default `backups` in the index.",
)
@http_group
def main(
    index: Path,
    source: SourcePlan,
    index_options: IndexOptions,
    snapshot_every: float | None,
    snapshot_timeout: float,
    snapshot_options: dict[str, object],
    evaluations: tuple[Path, ...],
    publish: PublishOptions,
    backup_every: float,
    backup_to: Location | None,
    http: HttpOptions,
) -> None:
    """Ingest until stopped, take snapshots, and serve HTTP.

    SOURCE is files, folders, or - for standard input. For Kafka, give -b and -t in its place.
    """
    stop = stop_on_signals()
    options = DaemonOptions(
        snapshot=snapshot_options,
        snapshot_every=snapshot_every,
        snapshot_timeout=snapshot_timeout,
        evaluations=evaluations,
        evaluation_kinds=check_evaluations(evaluations),
        backup_every=backup_every,
        backup_to=backup_to,
        delivery=publish.connect(source.kafka),
    )
    if not is_index(index):
        source.check_new_index(index_options.settings_for(None))
    log.info(
        "ri-stream %s on Python %s. Index: %s. Source: %s",
        *(version("ri-stream"), platform.python_version(), index.absolute(), source.describe()),
    )
    with index_options.open(index, daemon=True) as writer:
        daemon = Daemon(writer, source.shard(writer.store), options)
        _log_options(writer.store, daemon, options)
        daemon.run(lambda: source.open(writer.store, follow=True), http, stop)
    log.info("Stopped. All that was read is committed")


def _log_options(index: Store, daemon: Daemon, options: DaemonOptions) -> None:
    """Each is named here, so that a new option that holds a secret cannot reach the log."""
    with index.read() as state:
        retention = state.retention and f"{state.retention / 86_400_000:g}d"
    settings = index.settings.as_dict()
    if phrases := settings.get("phrases"):
        settings["phrases"] = len(phrases)
    log.info("Settings: %s", _pairs({**settings, "retention": retention}))
    delivery = options.delivery
    schedule = {
        "snapshot_every": f"{daemon.snapshots.every:g}s",
        "keep_snapshots": delivery.keep_snapshots,
        **daemon.snapshots.snapshot_options.as_dict(),
        "eval": ",".join(options.evaluation_kinds) or None,
        "publish_topic": delivery.topic and delivery.topic.name,
        "publish_to": delivery.location,
        "backup_every": f"{options.backup_every:g}s",
        "backup_to": options.backup_to,
    }
    log.info("Options: %s", _pairs(schedule))


def _pairs(values: Mapping[str, object]) -> str:
    pairs = ((name, value) for name, value in values.items() if value is not None)
    return " ".join(f"{name.replace('_', '-')}={value}" for name, value in pairs)

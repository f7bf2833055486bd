"""What the daemon does besides ingesting, and how often. Times are in seconds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ri_stream import evaluation
from ri_stream.daemon.alerts.options import AlertOptions
from ri_stream.delivery.delivery import Delivery
from ri_stream.delivery.location import Location
from ri_stream.errors import UsageError

DEFAULT_SNAPSHOT_EVERY = 600.0


@dataclass(frozen=True)
class DaemonOptions:
    # The snapshot options that were given. The index remembers the others.
    snapshot: Mapping[str, object] = field(default_factory=dict)
    snapshot_every: float | None = None  # 0 is never; None leaves it to `snapshot_interval`
    snapshot_timeout: float = 7200
    evaluations: tuple[Path, ...] = ()
    evaluation_kinds: Mapping[str, str] = field(init=False)  # by the test set's name
    backup_every: float = 0
    backup_to: Location | None = None
    delivery: Delivery = field(default_factory=Delivery)
    alerts: AlertOptions = field(default_factory=AlertOptions)

    def __post_init__(self) -> None:
        if self.backup_to and not self.backup_every:
            raise UsageError("--backup-to alone makes no backups.", "Add --backup-every.")
        if not self.snapshot_timeout:
            raise UsageError("--snapshot-timeout cannot be 0.", "Give a duration such as 2h.")
        self.snapshot_interval(shard=None)  # refuses the options that need snapshots
        object.__setattr__(self, "evaluation_kinds", _kinds_of(self.evaluations))

    def snapshot_interval(self, shard: str | None) -> float:
        """A shard holds only part of the corpus, so it takes no snapshots unless told to."""
        default = 0 if shard else DEFAULT_SNAPSHOT_EVERY
        every = default if self.snapshot_every is None else self.snapshot_every
        if not every and (self.evaluations or self.delivery):
            flag = "--eval" if self.evaluations else self.delivery.flags[0]
            raise UsageError(
                f"{flag} needs snapshots, and this daemon takes none.",
                "Leave it out, or give --snapshot-every.",
            )
        return every


def _kinds_of(paths: tuple[Path, ...]) -> dict[str, str]:
    """A bad test set is found now, and not after the first snapshot."""
    kinds = {test_set.name: str(test_set.kind) for test_set in map(evaluation.load, paths)}
    if len(kinds) < len(paths):
        raise UsageError(
            "Two --eval files have the same name, so their metrics would collide.", "Rename one."
        )
    return kinds

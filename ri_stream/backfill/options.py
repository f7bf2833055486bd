"""Where a backfill runs."""

import os
from dataclasses import dataclass

from ri_stream.errors import UsageError
from ri_stream.extras import require_extra
from ri_stream.sources.s3.paths import parse_path


@dataclass(frozen=True)
class WorkerOptions:
    workers: int | None = None  # how many to start on this machine
    scheduler: str | None = None  # the address of a cluster that is running
    scratch: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        if self.workers is not None and self.scheduler:
            raise UsageError(
                "--workers starts a cluster, and --scheduler names one that is running.",
                "Give only one of them.",
            )
        if self.workers is not None and (type(self.workers) is not int or self.workers < 1):
            raise UsageError(f"--workers cannot be {self.workers!r}.", "Give 1 or more.")
        if self.scheduler and not self.scratch:
            raise UsageError(
                "--scheduler needs a place that this process and every worker can write to.",
                "Give --scratch s3://BUCKET/PREFIX, or a shared directory.",
            )
        if self.scratch and not self.are_wanted:
            raise UsageError("--scratch is only for workers.", "Give --workers or --scheduler.")
        if self.scratch:
            parse_path(self.scratch)
        if self.are_wanted:
            require_extra("dask", "Ingest with workers")

    @property
    def are_wanted(self) -> bool:
        return bool(self.workers or self.scheduler)

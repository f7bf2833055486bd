"""What the command `run` and the library's `run` do, once their arguments are parsed."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ri_stream.daemon.daemon import run_daemon
from ri_stream.daemon.merging import run_merger
from ri_stream.daemon.options import DaemonOptions
from ri_stream.delivery.location import Location
from ri_stream.errors import UsageError
from ri_stream.http.options import HttpOptions
from ri_stream.index.index import Index
from ri_stream.index.opening import open_for_source
from ri_stream.sources.plan import SourcePlan
from ri_stream.store.policy import StorageOptions
from ri_stream.store.store import is_index


@dataclass(frozen=True)
class DaemonPlan:
    index: Path
    source: SourcePlan
    merge_from: Location | None
    options: DaemonOptions
    http: HttpOptions
    settings: Mapping[str, Any] = field(default_factory=dict)  # only those that were given
    storage: StorageOptions = field(default_factory=StorageOptions)

    def __post_init__(self) -> None:
        if self.merge_from is not None and not self.source.is_empty:
            raise UsageError(
                "A merger reads only its shards, so --merge-from cannot have a source.",
                "Leave one of them out.",
            )

    def run(self, stop: threading.Event) -> None:
        """Returns once `stop` is set, with all that was read committed."""
        path = self.index.expanduser().absolute()
        if self.merge_from is not None:
            run_merger(
                path, self.merge_from, self.settings, self.storage, self.options, self.http, stop
            )
            return
        settings = self.settings
        if self.options.alerts and not is_index(path):
            # Stories need times, so it gets days unless another period is given.
            settings = {"period": "day", **settings}
        index = open_for_source(Index, path, self.source, settings, self.storage)
        run_daemon(index, self.source, self.options, self.http, stop)

"""What a caller asks of a new snapshot."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ri_stream.errors import UsageError
from ri_stream.snapshot.options import SnapshotOptions


@dataclass(frozen=True, kw_only=True)
class SnapshotRequest:
    # The fields of `SnapshotOptions` that were given. The index remembers the others.
    options: Mapping[str, Any] = field(default_factory=dict)
    reset_options: bool = False
    out: Path | None = None
    since: object = None  # a time or an age, as is `until`
    until: object = None
    align_to: Path | None = None
    # A copy of the newest published snapshot, for an index that has none of its own.
    published: Path | None = None
    new_space: bool = False
    by_hand: bool = True  # and so pinned

    def __post_init__(self) -> None:
        known = {option.name for option in dataclasses.fields(SnapshotOptions)}
        unknown = self.options.keys() - known
        if unknown:
            raise UsageError(
                f"There is no snapshot option {min(unknown)}.", "See docs/snapshots.md."
            )
        if self.is_span and self.out is None:
            raise UsageError("A snapshot of a span is not served by the index.", "Give --out PATH.")
        if self.align_to is not None and self.new_space:
            raise UsageError("--align-to and --new-space exclude each other.", "Give one.")

    @property
    def is_span(self) -> bool:
        return self.since is not None or self.until is not None

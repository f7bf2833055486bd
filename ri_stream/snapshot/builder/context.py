"""What every step of one snapshot's build needs."""

from dataclasses import dataclass
from pathlib import Path

from ri_stream.progress import Progress
from ri_stream.snapshot.builder.predecessor import Predecessor
from ri_stream.snapshot.options import SnapshotOptions
from ri_stream.sums.settings import Settings


@dataclass(frozen=True)
class Build:
    settings: Settings
    options: SnapshotOptions
    predecessor: Predecessor | None
    folder: Path  # becomes the snapshot
    scratch: Path
    progress: Progress
    is_span: bool

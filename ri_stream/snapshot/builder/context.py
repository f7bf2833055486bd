"""What every step of one snapshot's build needs."""

from dataclasses import dataclass
from pathlib import Path

from ri_stream.progress import Progress
from ri_stream.snapshot.builder.predecessor import Predecessor
from ri_stream.snapshot.format.files import SnapshotFiles
from ri_stream.snapshot.options import SnapshotOptions
from ri_stream.sums.settings import Settings


@dataclass(frozen=True)
class Build:
    settings: Settings
    options: SnapshotOptions
    predecessor: Predecessor | None
    folder: Path  # becomes the snapshot
    scratch: Path  # for temporary files
    progress: Progress
    is_span: bool
    previous: SnapshotFiles | None = None  # the snapshot before, even if its space has ended
    align_to: Path | None = None  # the predecessor, if the user named it
    teacher_cache: Path | None = None  # a folder, unless this snapshot may not change it

    @property
    def is_catching_up(self) -> bool:
        """Whether this index is a recent copy, whose original may have gone further."""
        if self.predecessor is None or self.is_span:
            return False
        return self.predecessor.reference.space.catch_up > 0

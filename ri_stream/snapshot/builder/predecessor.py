"""What a new snapshot continues: a reference to fit to and, if there is one, a subspace."""

import contextlib
import dataclasses
import logging
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from ri_stream.durable import atomic_file
from ri_stream.errors import SnapshotError, UsageError
from ri_stream.native.arrays import F64
from ri_stream.snapshot.builder.reference import REFERENCE_FILE, Reference
from ri_stream.snapshot.format.files import SnapshotFiles, read_info
from ri_stream.snapshot.format.projection import Reduction
from ri_stream.snapshot.linalg.sparse import Quantized
from ri_stream.snapshot.lineage import Lineage, column_key, expected_options
from ri_stream.snapshot.store import SnapshotStore
from ri_stream.sums.settings import Settings

log = logging.getLogger(__name__)

# While snapshots are only taken with --out, the last one's subspace is kept here.
SUBSPACE_FILE = "snapshots/.subspace.npz"
SUBSPACE_ARRAYS = "subspace", "subspace_scales", "column_totals", "subspace_totals"
# A restored index is taken to be catching up with its original for this many snapshots. Catching
# up is quick, and a daemon takes a snapshot whenever its index has doubled.
CATCH_UP_SNAPSHOTS = 10


@dataclass(frozen=True)
class Subspace:
    basis: Quantized  # right singular vectors; a row for each column whose total is not zero
    column_totals: F64
    seen_totals: F64  # as they were at the last pass
    staleness: float  # the share of the sums that has changed since that pass
    is_capped: bool = True  # whether those are totals of capped cells

    @classmethod
    def of(cls, files: SnapshotFiles) -> Self:
        basis = Reduction.of(files).subspace
        totals = files.array("column_totals")
        if files.info.format == 1:
            return cls(basis, totals, totals, files.info.staleness, is_capped=False)
        return cls(basis, totals, files.array("subspace_totals"), files.info.staleness)


@dataclass(frozen=True)
class Predecessor:
    reference: Reference
    subspace: Subspace | None

    @classmethod
    def of(cls, files: SnapshotFiles, settings: Settings) -> Self:
        reference = Reference.of(files)
        subspace = None
        if files.info.rank and reference.space.columns == column_key(settings):
            subspace = Subspace.of(files)
        return cls(reference, subspace)


def require_continuable(lineage: Lineage, settings: Settings) -> None:
    """Refuses options or settings that cannot continue the space that --align-to names."""
    files = lineage.predecessor
    assert files is not None
    theirs = files.info.options
    their_settings = Settings(**files.info.settings)
    rank = lineage.options.rank_for(settings)
    their_rank = theirs.rank_for(their_settings)
    if rank != their_rank or lineage.options.document_rank != theirs.document_rank:
        raise UsageError(
            f"The space of {files.path} has rank {their_rank or 'unset'} and document rank"
            f" {theirs.document_rank}, and a snapshot of other ranks cannot continue it.",
            "Use those ranks, or give --new-space.",
        )
    if not rank and column_key(settings) != column_key(their_settings):
        raise UsageError(
            f"{files.path} has other index vectors, and without an SVD nothing can be rotated.",
            "Use an index with the same settings, or give --new-space.",
        )


class IndexSpace:
    """The space that an index keeps: in its snapshots, and in the reference that outlives them."""

    def __init__(self, index: Path, settings: Settings) -> None:
        self._index = index
        self._settings = settings
        self._snapshots = SnapshotStore(index)
        self._reference = None
        try:
            self._reference = Reference.read(index)
        except (ValueError, OSError) as error:
            log.warning("%s is damaged or unreadable (%s).", index / REFERENCE_FILE, error)
        has_snapshots = bool(self._snapshots.names())
        was_served = self._reference is not None and self._reference.space.is_served
        self.exists = has_snapshots or (index / REFERENCE_FILE).exists()
        self.is_served = has_snapshots or was_served

    @property
    def id(self) -> str | None:
        return self._reference.space.id if self._reference else None

    def predecessor(self, snapshot: SnapshotFiles | None) -> Predecessor | None:
        """Made from the snapshot that is continued or, without one, from the reference."""
        if snapshot is not None:
            return Predecessor.of(snapshot, self._settings)
        reference = self._reference
        if reference is None:
            if self.exists:
                log.warning("No valid snapshot or reference is left, so a new space starts.")
            return None
        subspace = self._kept_subspace(reference.space.id)
        if subspace is None:
            # Only the reference is here, as after a restore, a split or a merge.
            space = dataclasses.replace(reference.space, catch_up=CATCH_UP_SNAPSHOTS)
            reference = dataclasses.replace(reference, space=space)
        return Predecessor(reference, subspace)

    def update(self, files: SnapshotFiles, is_served: bool, mode: int) -> None:
        """Makes this snapshot the one that the next continues."""
        reference = Reference.of(files)
        space = dataclasses.replace(reference.space, is_served=is_served)
        reference = dataclasses.replace(reference, space=space)
        reference.write(self._index, mode)
        if is_served or not files.info.rank:
            (self._index / SUBSPACE_FILE).unlink(missing_ok=True)
        else:
            self._keep_subspace(files, mode)

    def withdraw_if_emptied(self, min_count: int, mode: int) -> bool:
        """Called when no word reaches `min_count`. If words once did, their text was deleted.

        Returns whether that is so. It is not if the caller only asked for a higher count.
        """
        options = expected_options(self._index, {})
        if min_count > options.min_count:
            return False
        newest = self._snapshots.newest()
        if newest:
            with contextlib.suppress(SnapshotError):
                if min_count > read_info(newest).options.min_count:
                    return False
            log.warning("The text of %s has been deleted, so no snapshot is served.", newest)
            self._snapshots.withdraw()
        if self._reference and self._reference.has_words:
            self._reference.without_words().write(self._index, mode)
        return True

    def _keep_subspace(self, files: SnapshotFiles, mode: int) -> None:
        arrays = [files.array(name) for name in SUBSPACE_ARRAYS]
        with atomic_file(self._index / SUBSPACE_FILE) as partial:
            partial.touch(mode & 0o666)
            with partial.open("wb") as file:
                np.savez(file, *arrays, staleness=files.info.staleness, space=files.info.space)

    def _kept_subspace(self, space: str) -> Subspace | None:
        # It only saves passes, so a snapshot can do without it.
        with (
            contextlib.suppress(OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile),
            np.load(self._index / SUBSPACE_FILE) as kept,
        ):
            if kept["space"] == space:
                return Subspace(
                    basis=Quantized(kept["arr_0"], kept["arr_1"]),
                    column_totals=kept["arr_2"],
                    seen_totals=kept["arr_3"],
                    staleness=float(kept["staleness"]),
                )
        return None

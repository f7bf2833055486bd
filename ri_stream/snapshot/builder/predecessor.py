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
from ri_stream.snapshot.builder.reference import REFERENCE_FILE, Reference, column_key
from ri_stream.snapshot.format.directory import SnapshotDirectory
from ri_stream.snapshot.format.files import SnapshotFiles, read_info
from ri_stream.snapshot.format.locate import open_snapshot
from ri_stream.snapshot.format.projection import Reduction
from ri_stream.snapshot.format.remembered import resolve_options
from ri_stream.snapshot.linalg.sparse import Quantized
from ri_stream.snapshot.options import SnapshotOptions
from ri_stream.sums.settings import Settings

log = logging.getLogger(__name__)

# While snapshots are only taken with --out, the last one's subspace is kept here.
SUBSPACE_FILE = "snapshots/.subspace.npz"
SUBSPACE_ARRAYS = "subspace", "subspace_scales", "column_totals", "subspace_totals"


@dataclass(frozen=True)
class Subspace:
    basis: Quantized  # right singular vectors; a row for each column whose total is not zero
    column_totals: F64
    seen_totals: F64  # as they were at the last pass
    staleness: float
    is_capped: bool = True  # whether those are totals of capped cells


@dataclass(frozen=True)
class Predecessor:
    reference: Reference
    subspace: Subspace | None
    has_all_terms: bool

    @classmethod
    def of(cls, files: SnapshotFiles, settings: Settings) -> Self:
        reference, info, subspace = Reference.of(files), files.info, None
        if info.rank and reference.space.columns == column_key(settings):
            totals, basis = files.array("column_totals"), Reduction.of(files).subspace
            seen = files.array("subspace_totals") if info.format > 1 else totals
            subspace = Subspace(basis, totals, seen, info.staleness, info.format > 1)
        return cls(reference, subspace, has_all_terms=True)

    @classmethod
    def chosen(cls, path: Path, settings: Settings, options: SnapshotOptions) -> Self:
        """The snapshot that --align-to names, if these options can continue its space."""
        files = open_snapshot(path)
        theirs, their_settings = files.info.options, Settings(**files.info.settings)
        ranks = options.rank_for(settings), theirs.rank_for(their_settings)
        if ranks[0] != ranks[1] or options.document_rank != theirs.document_rank:
            raise UsageError(
                f"The space of {path} has rank {ranks[1] or 'unset'} and document rank"
                f" {theirs.document_rank}, and a snapshot of other ranks cannot continue it.",
                "Use those ranks, or give --new-space.",
            )
        if not ranks[0] and column_key(settings) != column_key(their_settings):
            raise UsageError(
                f"{path} has other index vectors, and without an SVD nothing can be rotated.",
                "Use an index with the same settings, or give --new-space.",
            )
        return cls.of(files, settings)


class IndexSpace:
    """The space that an index keeps: in its snapshots, and in the reference that outlives them."""

    def __init__(self, index: Path, settings: Settings) -> None:
        self._index, self._settings = index, settings
        self._directory = SnapshotDirectory(index)
        self._reference = None
        try:
            self._reference = Reference.read(index)
        except (ValueError, OSError) as error:
            log.warning("%s is damaged or unreadable (%s).", index / REFERENCE_FILE, error)
        self.exists = (index / REFERENCE_FILE).exists() or bool(self._directory.names())
        self.is_served = bool(self._directory.names()) or bool(
            self._reference and self._reference.space.is_served
        )

    def predecessor(self, out: Path | None, published: Path | None) -> Predecessor | None:
        if own := self._newest_valid(self._directory):
            return own
        if published:
            return Predecessor.of(SnapshotFiles(published), self._settings)
        # An index that is merged anew each time can add its snapshot to those that are served.
        if receiving := SnapshotDirectory.receiving(out):
            served = self._newest_valid(receiving)
            if served and served.reference.space.columns == column_key(self._settings):
                return served
        if self._reference:
            return Predecessor(self._reference, self._kept_subspace(), has_all_terms=False)
        if self.exists:
            log.warning("No valid snapshot or reference is left, so a new space starts.")
        return None

    def update(self, files: SnapshotFiles, is_served: bool, mode: int) -> None:
        """Makes this snapshot the one that the next continues."""
        reference = Reference.of(files)
        space = dataclasses.replace(reference.space, is_served=is_served)
        dataclasses.replace(reference, space=space).write(self._index, mode)
        path = self._index / SUBSPACE_FILE
        if is_served or not files.info.rank:
            path.unlink(missing_ok=True)
            return
        with atomic_file(path) as partial:
            partial.touch(mode & 0o666)
            with partial.open("wb") as file:
                arrays = map(files.array, SUBSPACE_ARRAYS)
                np.savez(file, *arrays, staleness=files.info.staleness, space=space.id)

    def withdraw_if_emptied(self, min_count: int, mode: int) -> bool:
        """For when no word reaches `min_count`. If words once did, their text has been deleted."""
        if min_count > resolve_options(self._index, {}).min_count:
            return False
        if newest := self._directory.newest():
            with contextlib.suppress(SnapshotError):
                if min_count > read_info(newest).options.min_count:
                    return False
            log.warning("The text of %s has been deleted, so no snapshot is served.", newest)
            self._directory.withdraw()
        if self._reference and self._reference.words.names:
            self._reference.without_words().write(self._index, mode)
        return True

    def _newest_valid(self, directory: SnapshotDirectory) -> Predecessor | None:
        names = directory.names()
        for name in reversed(names):
            with contextlib.suppress(SnapshotError, OSError):
                files = SnapshotFiles(directory.path / name)
                # Behind a damaged snapshot there may be one of an earlier space.
                is_latest_space = (
                    not self._reference or self._reference.space.id == files.info.space
                )
                if name == names[-1] or is_latest_space:
                    return Predecessor.of(files, self._settings)
        return None

    def _kept_subspace(self) -> Subspace | None:
        # It only saves passes, so a snapshot can do without it.
        with (
            contextlib.suppress(OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile),
            np.load(self._index / SUBSPACE_FILE) as kept,
        ):
            if self._reference and kept["space"] == self._reference.space.id:
                basis = Quantized(kept["arr_0"], kept["arr_1"])
                return Subspace(basis, kept["arr_2"], kept["arr_3"], float(kept["staleness"]))
        return None

"""The snapshots that a server may answer from, and the few that it holds open.

Nothing is ever closed: a request keeps its snapshot alive, and the last reference unmaps it.
"""

import contextlib
import dataclasses
import logging
import threading
import time
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, TypeVar

from ri_stream.errors import SnapshotError
from ri_stream.http.errors import ApiError
from ri_stream.snapshot.format.files import MANIFEST, read_info
from ri_stream.snapshot.format.manifest import Manifest
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.store import SnapshotStore

log = logging.getLogger(__name__)

Result = TypeVar("Result")

MAX_OPEN = 3
MAX_RESULTS = 8
UNUSED_SECONDS = 60
RETRY_SECONDS = 10  # a snapshot that looks damaged may still be being copied


class OpenSnapshot:
    """A snapshot that has been verified, and no longer needs its folder."""

    def __init__(self, path: Path) -> None:
        self.real = Snapshot(path)
        self.real.verify()
        self.thresholded = self.real.view(thresholded=True)
        self._results: dict[Hashable, Any] = {}

    def cached(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """Keeps the last few slow results. The dict is replaced, so threads need no lock."""
        results = self._results
        result: Result = results[key] if key in results else compute()
        self._results = dict([*self._results.items(), (key, result)][-MAX_RESULTS:])
        return result


class SnapshotCache:
    """An index's snapshots, or one snapshot alone. Thread-safe."""

    def __init__(self, path: Path) -> None:
        self.is_single, path = (path / MANIFEST).exists(), path.resolve()
        self.directory = SnapshotStore(path.parent.parent if self.is_single else path)
        self._folder = path.parent if self.is_single else self.directory.path
        self._single = [path.name] if self.is_single else []
        self._open: dict[str, OpenSnapshot] = {}
        self._asked_at: dict[str, float] = {}  # those asked for by name, the latest last
        self._damaged: dict[str, tuple[float, str]] = {}  # when and why
        self._manifests: dict[str, Manifest] = {}
        self._newest = self._loading = ""
        self._lock, self._load_lock = threading.Lock(), threading.Lock()

    def refresh(self) -> list[str]:
        """The names, oldest first. Releases the snapshots that are pruned or no longer used."""
        with self._lock:
            names = self._single or self.directory.served()
            recently = time.monotonic() - UNUSED_SECONDS
            asked = [name for name, at in self._asked_at.items() if at > recently]
            self._asked_at = {name: self._asked_at[name] for name in asked[1 - MAX_OPEN :]}
            kept = {self._newest, *self._asked_at}.intersection(names)
            self._open = {name: each for name, each in self._open.items() if name in kept}
            self._damaged = {name: why for name, why in self._damaged.items() if name in names}
        return names

    def named(self, name: str) -> OpenSnapshot:
        # Only a listed name ever becomes a path.
        if name in self.refresh():
            with self._lock:
                self._asked_at.pop(name, None)
                self._asked_at[name] = time.monotonic()
            if opened := self._get(name, is_newest=False):
                return opened
        raise ApiError(404, f"No snapshot {name!r} is kept. /v1/snapshots lists those that are.")

    def newest(self) -> OpenSnapshot | None:
        """The newest valid one. If there are only damaged ones, the newest's error is raised."""
        damage = None
        for name in reversed(self.refresh()):
            # One request verifies a new snapshot, while the others go on with the one before.
            if name == self._loading and (before := self._open.get(self._newest)):
                return before
            try:
                return self._get(name, is_newest=True) or self.newest()
            except SnapshotError as error:
                damage = damage or str(error)
        if damage:
            raise SnapshotError(damage)
        return None

    def before(self, name: str) -> OpenSnapshot:
        """The last valid snapshot before this one."""
        names = self.refresh()
        for older in reversed(names[: names.index(name)] if name in names else []):
            with contextlib.suppress(ApiError, SnapshotError):
                return self.named(older)
        raise ApiError(404, f"No snapshot is kept from before {name}. Drift needs two.")

    def manifests(self) -> dict[str, Manifest]:
        """Of those that are not known to be damaged, oldest first."""
        found, known = {}, self._manifests
        for name in self.refresh():
            with contextlib.suppress(SnapshotError, OSError):  # it is pruned, or damaged
                # The positions can be many, so they are neither kept nor read at each poll.
                manifest = known.get(name) or read_info(self._folder / name)
                found[name] = dataclasses.replace(manifest, positions={})
        self._manifests = found
        return {name: manifest for name, manifest in found.items() if name not in self._damaged}

    def _get(self, name: str, is_newest: bool) -> OpenSnapshot | None:
        """None if it was pruned just now."""
        if opened := self._open.get(name):
            self._newest = name if is_newest else self._newest
            return opened
        self._raise_if_damaged(name)
        with self._load_lock:
            return self._open.get(name) or self._load(name, is_newest)

    def _raise_if_damaged(self, name: str) -> None:
        when, why = self._damaged.get(name, (0, ""))
        if why and time.monotonic() - when < RETRY_SECONDS:
            raise SnapshotError(why)

    def _load(self, name: str, is_newest: bool) -> OpenSnapshot | None:
        self._raise_if_damaged(name)
        self._loading = name
        try:
            opened = OpenSnapshot(self._folder / name)
            with self._lock:
                self._open[name] = opened
                self._newest = name if is_newest else self._newest
                self._damaged.pop(name, None)
        except (SnapshotError, OSError) as error:
            if name not in self.refresh():
                return None
            if name not in self._damaged and not self.is_single:
                log.error("Snapshot %s is not served. %s", name, error)
            with self._lock:
                self._damaged[name] = time.monotonic(), str(error)
            raise SnapshotError(str(error)) from None
        finally:
            self._loading = ""
        self.refresh()
        return opened

"""The snapshots that a server may answer from, and the views of the few that it holds open.

Nothing is ever closed: a request keeps its view alive, and the last reference unmaps the snapshot.
"""

import contextlib
import dataclasses
import logging
import re
import threading
import time
from pathlib import Path
from typing import NamedTuple

from ri_stream.errors import SnapshotError
from ri_stream.http.errors import ApiError
from ri_stream.query.view import View
from ri_stream.snapshot.format.files import read_info
from ri_stream.snapshot.format.manifest import Manifest
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.store import SnapshotStore, is_snapshot
from ri_stream.store.store import Store

log = logging.getLogger(__name__)

MAX_OPEN = 3
UNUSED_SECONDS = 60
RETRY_SECONDS = 10  # a snapshot that looks damaged may still be being copied


class Damage(NamedTuple):
    found_at: float
    message: str


def verified(path: Path) -> Snapshot:
    """Such a snapshot no longer needs its folder."""
    snapshot = Snapshot(path)
    snapshot.verify()
    return snapshot


class ViewCache:
    """For an index's snapshots, or for one snapshot alone. Thread-safe."""

    def __init__(self, path: Path, store: Store | None) -> None:
        path = path.resolve()
        self.is_single = is_snapshot(path)
        self.snapshots = SnapshotStore(path.parent.parent if self.is_single else path)
        self._store = store
        self._root = path.parent if self.is_single else path
        self._folder = path.parent if self.is_single else self.snapshots.path
        self._single = [path.name] if self.is_single else []
        self._open: dict[str, View] = {}
        self._asked_at: dict[str, float] = {}  # those asked for by name, the latest last
        self._damaged: dict[str, Damage] = {}
        self._manifests: dict[str, Manifest] = {}
        self._newest = ""
        self._loading = ""
        self._lock = threading.Lock()
        self._load_lock = threading.Lock()

    def without_path(self, message: str) -> str:
        """For a client, who need not learn where the server keeps its files."""
        return re.sub(rf"(?<!\S){re.escape(str(self._root))}(?![\w-])", "DIR", message)

    def refresh(self) -> list[str]:
        """The names, oldest first. Releases the snapshots that are pruned or no longer used."""
        with self._lock:
            names = self._single or self.snapshots.served()
            recently = time.monotonic() - UNUSED_SECONDS
            asked = [name for name, at in self._asked_at.items() if at > recently]
            latest = asked[1 - MAX_OPEN :]  # one place is the newest snapshot's
            self._asked_at = {name: self._asked_at[name] for name in latest}
            kept = {self._newest, *latest}.intersection(names)
            self._open = {name: view for name, view in self._open.items() if name in kept}
            self._damaged = {name: why for name, why in self._damaged.items() if name in names}
        return names

    def named(self, name: str) -> View:
        # Only a listed name ever becomes a path.
        if name in self.refresh():
            with self._lock:
                self._asked_at.pop(name, None)
                self._asked_at[name] = time.monotonic()
            view = self._get(name, is_newest=False)
            if view is not None:
                return view
        raise ApiError(404, f"No snapshot {name!r} is kept. /v1/snapshots lists those that are.")

    def newest(self) -> View | None:
        """The newest valid one. If there are only damaged ones, the newest's error is raised."""
        damage = None
        for name in reversed(self.refresh()):
            # One request verifies a new snapshot, while the others go on with the one before.
            before = self._open.get(self._newest)
            if name == self._loading and before is not None:
                return before
            try:
                return self._get(name, is_newest=True) or self.newest()
            except SnapshotError as error:
                damage = damage or str(error)
        if damage:
            raise SnapshotError(damage)
        return None

    def before(self, name: str) -> View:
        """The last valid snapshot before this one."""
        names = self.refresh()
        older_names = names[: names.index(name)] if name in names else []
        for older in reversed(older_names):
            with contextlib.suppress(ApiError, SnapshotError):
                return self.named(older)
        raise ApiError(404, f"No snapshot is kept from before {name}. Drift needs two.")

    def manifests(self) -> dict[str, Manifest]:
        """Of those that are not known to be damaged, oldest first."""
        known = self._manifests
        found = {}
        for name in self.refresh():
            with contextlib.suppress(SnapshotError, OSError):  # it is pruned, or damaged
                # The positions can be many, so they are neither kept nor read at each poll.
                manifest = known.get(name) or read_info(self._folder / name)
                found[name] = dataclasses.replace(manifest, positions={})
        self._manifests = found
        return {name: manifest for name, manifest in found.items() if name not in self._damaged}

    def _get(self, name: str, is_newest: bool) -> View | None:
        """None if it was pruned just now."""
        view = self._open.get(name)
        if view is not None:
            if is_newest:
                self._newest = name
            return view
        self._raise_if_damaged(name)
        with self._load_lock:
            return self._open.get(name) or self._load(name, is_newest)

    def _raise_if_damaged(self, name: str) -> None:
        damage = self._damaged.get(name)
        if damage and time.monotonic() - damage.found_at < RETRY_SECONDS:
            raise SnapshotError(damage.message)

    def _load(self, name: str, is_newest: bool) -> View | None:
        self._raise_if_damaged(name)
        self._loading = name
        try:
            view = View(verified(self._folder / name), self._store)
            with self._lock:
                self._open[name] = view
                self._damaged.pop(name, None)
                if is_newest:
                    self._newest = name
        except (SnapshotError, OSError) as error:
            if name not in self.refresh():
                return None
            if name not in self._damaged and not self.is_single:
                log.error("Snapshot %s is not served. %s", name, error)
            with self._lock:
                self._damaged[name] = Damage(time.monotonic(), str(error))
            raise SnapshotError(str(error)) from None
        finally:
            self._loading = ""
        self.refresh()
        return view

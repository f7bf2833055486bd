"""Metrics for those who build on the vectors. The daemon and `serve` both show them."""

import contextlib
import math
import platform
from collections.abc import Iterator
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily, InfoMetricFamily
from prometheus_client.registry import Collector

from ri_stream.errors import SnapshotError
from ri_stream.snapshot.format.files import read_info
from ri_stream.snapshot.format.manifest import Manifest
from ri_stream.snapshot.store import SnapshotStore


class SnapshotCollector(Collector):
    """Reads the manifests in `path`/snapshots at each scrape, whichever process wrote them."""

    def __init__(self, path: Path) -> None:
        self._snapshots = SnapshotStore(path)
        self._build = {"version": version("ri-stream"), "python": platform.python_version()}
        self._new_space_at = 0.0  # it outlasts the snapshot that began the space

    def collect(self) -> Iterator[Metric]:
        yield InfoMetricFamily("ri_stream_build", "The versions that are running.", self._build)
        words = 0
        created = 0.0
        cosine = None
        for manifest in self._manifests():
            words = manifest.words
            created = datetime.fromisoformat(manifest.created).timestamp()
            cosine = manifest.movement.median_cosine if manifest.movement else None
            if manifest.starts_new_space or manifest.starts_new_text_space:
                self._new_space_at = max(self._new_space_at, created)
        for name, meaning, value in (
            ("words", "Words in the newest snapshot.", words),
            ("newest_timestamp_seconds", "When the newest snapshot was taken; 0 if none.", created),
            (
                "movement_cosine",
                "The median cosine of a frequent word with itself in the snapshot before.",
                math.nan if cosine is None else cosine,
            ),
            (
                "new_space_timestamp_seconds",
                "When a snapshot last began a new space of words or of texts; 0 if none has.",
                self._new_space_at,
            ),
        ):
            yield GaugeMetricFamily(f"ri_stream_snapshot_{name}", meaning, value)

    def _manifests(self) -> Iterator[Manifest]:
        for name in self._snapshots.served():
            with contextlib.suppress(SnapshotError, OSError):  # damaged, or pruned just now
                yield read_info(self._snapshots.path / name)

"""A local copy of a bucket's snapshots, for `serve`, which maps its files into memory."""

import contextlib
import logging
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from ri_stream.delivery.location import Location
from ri_stream.delivery.snapshots import Directories, LocalDirectories, open_published
from ri_stream.errors import RiStreamError

log = logging.getLogger(__name__)

POLL_SECONDS = 5


@contextlib.contextmanager
def mirrored(location: Location) -> Iterator[Path]:
    """A directory whose `snapshots` follows the bucket during the block. A Path needs no copy.

    A bucket that cannot be listed at the start is an error. Later, what was copied stays in use.
    """
    if isinstance(location, Path):
        yield location
        return
    published = open_published(location)
    stop = threading.Event()
    if not published.names():
        log.info("There is no snapshot in %s yet. Waiting for the first", location)
    with tempfile.TemporaryDirectory(prefix="ri-stream-", ignore_cleanup_errors=True) as directory:
        mirror = Mirror(published, LocalDirectories(Path(directory) / "snapshots"))
        threading.Thread(target=mirror.follow, args=[stop], name="mirror", daemon=True).start()
        try:
            yield Path(directory)
        finally:
            stop.set()


class Mirror:
    def __init__(self, published: Directories, local: LocalDirectories) -> None:
        self._published = published
        self._local = local
        self._errors: set[str] = set()

    def follow(self, stop: threading.Event) -> None:
        while not stop.is_set():
            errors = set(self.update())
            if stop.is_set():
                return
            for error in errors - self._errors:
                log.error("%s The snapshots that were downloaded are still served.", error)
            if self._errors and not errors:
                log.info("The bucket is being followed again")
            self._errors = errors
            # A damaged snapshot would be downloaded in full at each try.
            stop.wait(6 * POLL_SECONDS if errors else POLL_SECONDS)

    def update(self) -> Iterator[str]:
        """Downloads the newest first, and yields the errors. One does not hold up the others."""
        try:
            names = self._published.names()
            for name in reversed(names):
                yield from self._download(name)
            self._remove_all_but(names)
        except (RiStreamError, OSError) as error:
            yield str(error)

    def _download(self, name: str) -> Iterator[str]:
        target = self._local.path / name
        if target.exists():
            return
        try:
            self._published.download(name, target)
        except (RiStreamError, OSError) as error:
            if name in self._published.names():  # else it was pruned meanwhile
                yield str(error)
        else:
            log.info("Downloaded snapshot %s", name)

    def _remove_all_but(self, names: list[str]) -> None:
        local = set(self._local.names())
        # An old snapshot is better than none, unless the bucket has withdrawn them all.
        if names and local.isdisjoint(names):
            return
        for name in local.difference(names):
            self._local.remove(name)

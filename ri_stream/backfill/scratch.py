"""The directory or the prefix in S3 through which the workers and the index's process hand sums."""

import contextlib
import os
import shutil
import socket
import uuid
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from ri_stream.errors import StoreError
from ri_stream.sources.s3 import client as s3
from ri_stream.sources.s3.objects import downloads
from ri_stream.sources.s3.paths import S3Path, parse_path
from ri_stream.store.bulk.sorted_files import ScratchSpan

# The files hold users' text. Workers may run as other users of the same group.
DIRECTORY_MODE = 0o770
# One connection to S3 is slow, so more than this is read over several.
PART_BYTES = 8 << 20


@dataclass(frozen=True)
class ScratchDirectory:
    path: Path

    def write(self, parts: Sequence[bytes]) -> str:
        name = uuid.uuid4().hex
        with self._explained(), (self.path / name).open("wb") as file:
            file.writelines(parts)
        return name

    def read(self, span: ScratchSpan) -> bytes:
        with self._explained(), (self.path / span.name).open("rb") as file:
            file.seek(span.start)
            return _whole(span, file.read(span.size))

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            (self.path / name).unlink(missing_ok=True)

    def begin(self) -> None:
        self.clear()
        self.path.mkdir(DIRECTORY_MODE, parents=True, exist_ok=True)

    def clear(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"Cannot use the scratch directory {self.path} on {socket.gethostname()}:"
                f" {error.strerror}.",
                "Every worker needs it at that path, with free space. Or give a --scratch in S3.",
            ) from None


@dataclass(frozen=True)
class ScratchPrefix:
    url: str

    def write(self, parts: Sequence[bytes]) -> str:
        name = uuid.uuid4().hex
        s3.upload(self.url + name, b"".join(parts))
        return name

    def read(self, span: ScratchSpan) -> bytes:
        end = span.start + span.size

        def download(start: int) -> bytes:
            return s3.download(self.url + span.name, start, min(PART_BYTES, end - start))

        try:
            parts = downloads().map(download, range(span.start, end, PART_BYTES))
            return _whole(span, b"".join(parts))
        except FileNotFoundError:
            raise StoreError(
                f"The scratch file {self.url}{span.name} is missing.",
                "Every worker must reach the same server, and nothing else may delete there.",
            ) from None

    def delete(self, names: Iterable[str]) -> None:
        with ThreadPoolExecutor(s3.MAX_REQUESTS) as pool:
            list(pool.map(s3.delete, [self.url + name for name in names]))

    def begin(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.delete(info.url.removeprefix(self.url) for info in s3.list_objects(self.url))


Scratch = ScratchDirectory | ScratchPrefix


def scratch_of(index: Path, identity: str, given: str | os.PathLike[str] | None) -> Scratch:
    """A folder that is the same at each run for one index, so a run clears what the last has left.

    Its name is hidden, so that it is never taken for a part of a source.
    """
    if given is None:
        return ScratchDirectory(index / ".scratch")
    # A restored backup may have the identity of its original.
    name = ".ri-stream-" + xxh3_64_hexdigest(identity.encode() + os.fsencode(index.resolve()))
    place = parse_path(given)
    if isinstance(place, S3Path):
        return ScratchPrefix(f"{place.prefix}{name}/")
    return ScratchDirectory(place.absolute() / name)


def _whole(span: ScratchSpan, data: bytes) -> bytes:
    if len(data) != span.size:
        raise span.damaged()
    return data

"""Directories in an S3 bucket that appear whole or not at all.

S3 has no rename. So a directory's files are uploaded first, and then a marker that lists them with
their checksums. Readers ignore a directory without its marker, and removal begins with the marker.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import msgspec
from crc32c import crc32c

from ri_stream.delivery.location import S3Address
from ri_stream.durable import atomic_directory, sync
from ri_stream.errors import DeliveryError
from ri_stream.snapshot.format.names import NAME, in_order
from ri_stream.sources.s3 import client as s3
from ri_stream.sources.s3.client import ObjectInfo
from ri_stream.store.environment import LOCK_FILE

MARKER = "_SUCCESS"
# No part may begin with a dot, so that a marker cannot name a file outside its directory.
RelativePath = Annotated[str, msgspec.Meta(pattern=r"^\w[\w.-]*(/\w[\w.-]*)*$")]


class Checksum(msgspec.Struct):
    size: int
    crc32c: int

    @classmethod
    def of(cls, path: Path) -> "Checksum":
        with path.open("rb") as file:
            return cls.of_chunks(iter(lambda: file.read(s3.CHUNK_BYTES), b""))

    @classmethod
    def of_chunks(cls, chunks: Iterable[bytes]) -> "Checksum":
        found = cls(size=0, crc32c=0)
        for chunk in chunks:
            found.size += len(chunk)
            found.crc32c = crc32c(chunk, found.crc32c)
        return found


class BucketStorage:
    """Single objects under one prefix, as `ObjectStorage` describes them."""

    def __init__(self, address: S3Address) -> None:
        self._address = address

    def objects(self, folder: str, prefix: str = "", after: str = "") -> list[ObjectInfo]:
        root = f"{self._address / folder}/"
        return sorted(s3.list_objects(root + prefix, after=root + after if after else ""))

    def read(self, folder: str, name: str) -> bytes:
        return b"".join(s3.chunks(self._url(folder, name)))

    def write(self, folder: str, name: str, content: bytes) -> None:
        s3.upload(self._url(folder, name), content)

    def remove(self, folder: str, name: str) -> None:
        s3.delete(self._url(folder, name))

    def _url(self, folder: str, name: str) -> str:
        return f"{self._address / folder}/{name}"


class BucketDirectories:
    """The numbered directories under one prefix. Objects with other names are never touched."""

    def __init__(self, address: S3Address) -> None:
        self.address = address

    def names(self) -> list[str]:
        """The complete ones, oldest first."""
        complete = [name for name, files in self._list().items() if MARKER in files]
        return sorted(complete, key=in_order)

    def read(self, name: str, file: str) -> bytes:
        """Raises FileNotFoundError if there is no such object."""
        return b"".join(s3.chunks(self._url(name, file)))

    def is_intact(self, name: str) -> bool:
        """Whether each file is still there, with its size. S3 itself guards the content."""
        sizes = self._list().get(name, {})
        if MARKER not in sizes:
            return False
        listed = self._read_marker(name)
        return bool(listed) and all(sizes.get(file) == each.size for file, each in listed.items())

    def upload(self, directory: Path, name: str) -> None:
        """It counts only once each file has been read back, since a server may alter content."""
        self.remove(name)  # what an interrupted upload left
        paths = [path for path in sorted(directory.rglob("*")) if _is_content(path)]
        listed = {str(path.relative_to(directory)): Checksum.of(path) for path in paths}
        for file, checksum in listed.items():
            s3.upload_file(directory / file, self._url(name, file))
            self._confirm(name, file, checksum)
        marker = msgspec.json.encode(listed)
        s3.upload(self._url(name, MARKER), marker)
        self._confirm(name, MARKER, Checksum.of_chunks([marker]))

    def download(self, name: str, target: Path) -> None:
        listed = self._read_marker(name)
        if not listed:
            raise self._damaged(name, MARKER)
        with atomic_directory(target) as directory:
            for file, checksum in listed.items():
                path = directory / file
                path.parent.mkdir(parents=True, exist_ok=True)
                try:
                    s3.download_file(self._url(name, file), path)
                except FileNotFoundError:
                    raise self._damaged(name, file) from None
                if Checksum.of(path) != checksum:
                    raise self._damaged(name, file)
                sync(path)

    def remove(self, name: str) -> None:
        files = self._list().get(name, {})
        for file in sorted(files, key=lambda file: file != MARKER):
            s3.delete(self._url(name, file))
        for upload in s3.unfinished_uploads(f"{self.address}/"):
            if self._split(upload.url)[0] == name:
                s3.abort(upload)

    def remove_incomplete(self) -> None:
        """Removes what killed processes left. A later one could still be on its way."""
        complete = self.names()
        if not complete:
            return
        begun = set(self._list())
        for upload in s3.unfinished_uploads(f"{self.address}/"):
            name, _ = self._split(upload.url)
            if name:
                begun.add(name)
        for name in begun.difference(complete):
            if in_order(name) < in_order(complete[-1]):
                self.remove(name)

    def _confirm(self, name: str, file: str, sent: Checksum) -> None:
        if Checksum.of_chunks(s3.chunks(self._url(name, file))) != sent:
            self.remove(name)
            raise DeliveryError(
                f"The server did not store {self._url(name, file)} as it was sent: its size or its"
                " checksum differs. The upload was removed.",
                "Check the server, and any proxy before it.",
            )

    def _url(self, name: str, file: str) -> str:
        return f"{self.address / name}/{file}"

    def _split(self, url: str) -> tuple[str, str]:
        """An object's directory and file. The directory is empty if it is none of ours."""
        name, _, file = url.removeprefix(f"{self.address}/").partition("/")
        if not file or not NAME.fullmatch(name):
            return "", file
        return name, file

    def _list(self) -> dict[str, dict[str, int]]:
        """Each directory's files, with their sizes."""
        found: dict[str, dict[str, int]] = {}
        for info in s3.list_objects(f"{self.address}/"):
            name, file = self._split(info.url)
            if name:
                found.setdefault(name, {})[file] = info.size
        return found

    def _read_marker(self, name: str) -> dict[str, Checksum]:
        """Empty if it is damaged."""
        try:
            return msgspec.json.decode(self.read(name, MARKER), type=dict[RelativePath, Checksum])
        except msgspec.DecodeError:
            return {}

    def _damaged(self, name: str, file: str) -> DeliveryError:
        return DeliveryError(
            f"{self._url(name, file)} is damaged.",
            f"Remove {self.address / name}. A daemon that wrote it uploads it again.",
        )


def _is_content(path: Path) -> bool:
    is_lock = path.name == LOCK_FILE or path.suffix == ".lock"
    return path.is_file() and not is_lock and not path.name.startswith(".")

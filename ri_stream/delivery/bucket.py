"""Directories in an S3 bucket that appear whole or not at all.

S3 has no rename. So a directory's files are uploaded first, and then a marker that lists them with
their checksums. Readers ignore a directory without its marker, and removal begins with the marker.
"""

import contextlib
import errno
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import msgspec
from boto3.exceptions import Boto3Error
from botocore.exceptions import BotoCoreError, ClientError
from crc32c import crc32c

from ri_stream.delivery.checksums import file_crc32c
from ri_stream.delivery.handover.storage import StoredObject
from ri_stream.delivery.location import S3Address
from ri_stream.durable import atomic_directory, sync
from ri_stream.errors import DeliveryError
from ri_stream.snapshot.format.names import NAME, in_order
from ri_stream.sources.s3.client import new_client

MARKER = "_SUCCESS"
CHUNK_BYTES = 1 << 20
# No part may begin with a dot, so that a marker cannot name a file outside its directory.
RelativePath = Annotated[str, msgspec.Meta(pattern=r"^\w[\w.-]*(/\w[\w.-]*)*$")]


class Checksum(msgspec.Struct):
    size: int
    crc32c: int

    @classmethod
    def of(cls, path: Path) -> "Checksum":
        return cls(path.stat().st_size, file_crc32c(path))


class _Bucket:
    def __init__(self, address: S3Address) -> None:
        self.address = address
        self._in_bucket = {"Bucket": address.bucket}
        with self._translating_errors():
            self._client = new_client()

    def _chunks(self, folder: str, file: str) -> Iterator[bytes]:
        key = self._key(folder, file)
        with self._translating_errors():
            try:
                answer = self._client.get_object(**self._in_bucket, Key=key)
            except self._client.exceptions.NoSuchKey:
                address = f"{self.address / folder}/{file}"
                raise FileNotFoundError(errno.ENOENT, "No such object", address) from None
            yield from answer["Body"].iter_chunks(CHUNK_BYTES)

    def _key(self, folder: str, file: str) -> str:
        return (self.address / folder).prefix + file

    @contextlib.contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (Boto3Error, BotoCoreError, ClientError, ValueError) as error:
            raise DeliveryError(
                f"Cannot use {self.address}: {str(error).removesuffix('.')}.",
                "Check the bucket, its permissions and the AWS_* variables.",
            ) from None


class BucketStorage(_Bucket):
    """Single objects under one prefix, as `ObjectStorage` describes them."""

    def objects(self, folder: str, prefix: str = "", after: str = "") -> list[StoredObject]:
        root = self._key(folder, "")
        query = {**self._in_bucket, "Prefix": root + prefix}
        if after:
            query["StartAfter"] = root + after
        found = []
        with self._translating_errors():
            for page in self._client.get_paginator("list_objects_v2").paginate(**query):
                for entry in page.get("Contents", ()):
                    name = entry["Key"].removeprefix(root)
                    modified = entry["LastModified"].timestamp()
                    found.append(StoredObject(name, entry["Size"], modified, entry["ETag"]))
        return sorted(found)

    def read(self, folder: str, name: str) -> bytes:
        return b"".join(self._chunks(folder, name))

    def write(self, folder: str, name: str, content: bytes) -> None:
        with self._translating_errors():
            self._client.put_object(**self._in_bucket, Key=self._key(folder, name), Body=content)

    def remove(self, folder: str, name: str) -> None:
        with self._translating_errors():
            self._client.delete_object(**self._in_bucket, Key=self._key(folder, name))


class BucketDirectories(_Bucket):
    """The numbered directories under one prefix. Objects with other names are never touched."""

    def names(self) -> list[str]:
        """The complete ones, oldest first."""
        complete = [name for name, files in self._list().items() if MARKER in files]
        return sorted(complete, key=in_order)

    def read(self, name: str, file: str) -> bytes:
        """Raises FileNotFoundError if there is no such object."""
        return b"".join(self._chunks(name, file))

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
            with self._translating_errors():
                key = self._key(name, file)
                self._client.upload_file(str(directory / file), self.address.bucket, key)
            self._confirm(name, file, checksum)
        marker = msgspec.json.encode(listed)
        with self._translating_errors():
            self._client.put_object(**self._in_bucket, Key=self._key(name, MARKER), Body=marker)
        self._confirm(name, MARKER, Checksum(len(marker), crc32c(marker)))

    def download(self, name: str, target: Path) -> None:
        listed = self._read_marker(name)
        if not listed:
            raise self._damaged(name, MARKER)
        with atomic_directory(target) as directory:
            for file, checksum in listed.items():
                path = directory / file
                path.parent.mkdir(parents=True, exist_ok=True)
                with self._translating_errors():
                    self._client.download_file(
                        self.address.bucket, self._key(name, file), str(path)
                    )
                if Checksum.of(path) != checksum:
                    raise self._damaged(name, file)
                sync(path)

    def remove(self, name: str) -> None:
        files = self._list().get(name, {})
        with self._translating_errors():
            for file in sorted(files, key=lambda file: file != MARKER):
                self._client.delete_object(**self._in_bucket, Key=self._key(name, file))
        for owner, upload in self._multipart_uploads():
            if owner == name:
                with self._translating_errors():
                    self._client.abort_multipart_upload(**self._in_bucket, **upload)

    def remove_incomplete(self) -> None:
        """Removes what killed processes left. A later one could still be on its way."""
        complete = self.names()
        begun = {*self._list(), *(name for name, _ in self._multipart_uploads())}
        for name in begun.difference(complete):
            if complete and in_order(name) < in_order(complete[-1]):
                self.remove(name)

    def _confirm(self, name: str, file: str, sent: Checksum) -> None:
        stored = Checksum(size=0, crc32c=0)
        for chunk in self._chunks(name, file):
            stored.size += len(chunk)
            stored.crc32c = crc32c(chunk, stored.crc32c)
        if stored != sent:
            self.remove(name)
            raise DeliveryError(
                f"The server did not store {self.address / name}/{file} as it was sent: its size or"
                " its checksum differs. The upload was removed.",
                "Check the server, and any proxy before it.",
            )

    def _split(self, key: str) -> tuple[str, str]:
        """An object's directory and file. The directory is empty if it is none of ours."""
        name, _, file = key.removeprefix(self.address.prefix).partition("/")
        if not file or not NAME.fullmatch(name):
            return "", file
        return name, file

    def _list(self) -> dict[str, dict[str, int]]:
        """Each directory's files, with their sizes."""
        found: dict[str, dict[str, int]] = {}
        with self._translating_errors():
            pages = self._client.get_paginator("list_objects_v2")
            for page in pages.paginate(**self._in_bucket, Prefix=self.address.prefix):
                for entry in page.get("Contents", ()):
                    name, file = self._split(entry["Key"])
                    if name:
                        found.setdefault(name, {})[file] = entry["Size"]
        return found

    def _multipart_uploads(self) -> Iterator[tuple[str, dict[str, str]]]:
        """Large files that were begun. They take up space, though no listing shows them."""
        # Listing them takes a permission of its own, which publishing can do without.
        with self._translating_errors(), contextlib.suppress(ClientError):
            page = self._client.list_multipart_uploads(
                **self._in_bucket, Prefix=self.address.prefix
            )
            for upload in page.get("Uploads", ()):
                name, _ = self._split(upload["Key"])
                if name:
                    yield name, {"Key": upload["Key"], "UploadId": upload["UploadId"]}

    def _read_marker(self, name: str) -> dict[str, Checksum]:
        """Empty if it is damaged."""
        try:
            return msgspec.json.decode(self.read(name, MARKER), type=dict[RelativePath, Checksum])
        except msgspec.DecodeError:
            return {}

    def _damaged(self, name: str, file: str) -> DeliveryError:
        return DeliveryError(
            f"{self.address / name}/{file} is damaged.",
            f"Remove {self.address / name}. A daemon that wrote it uploads it again.",
        )


def _is_content(path: Path) -> bool:
    is_lock = path.name == "lock.mdb" or path.suffix == ".lock"
    return path.is_file() and not is_lock and not path.name.startswith(".")

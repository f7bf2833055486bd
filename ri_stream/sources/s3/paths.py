"""An object or a prefix that a user has named."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

from ri_stream.errors import UsageError
from ri_stream.extras import require_extra
from ri_stream.sources.s3 import client

# A Path drops the second slash, so one is enough after a scheme that is known.
_URL = re.compile(r"(?:(s3[an]?):/|([a-z][a-z0-9+]+)://)/?(.*)", re.IGNORECASE | re.DOTALL)
_BUCKET = re.compile(r"[\w.-]+", re.ASCII)
_FORBIDDEN = ("403", "AccessDenied")


@dataclass(frozen=True)
class S3Path:
    """Has the few methods of `Path` that a source needs. A prefix counts as a folder."""

    url: str

    def __str__(self) -> str:
        return self.url

    @property
    def prefix(self) -> str:
        """What the URLs of the objects below it begin with."""
        return self.url.removesuffix("/") + "/"

    def is_dir(self) -> bool:
        """Raises FileNotFoundError if it is neither an object nor a prefix of any."""
        return self._is_folder

    def resolve(self) -> "S3Path":
        return S3Path(self.url.removesuffix("/"))

    @cached_property
    def _is_folder(self) -> bool:
        is_bucket = "/" not in self.url.removeprefix(client.SCHEME)
        must_be_folder = is_bucket or self.url.endswith("/")
        try:
            # Some tools mark a folder with an empty object of its name, so the listing comes first.
            has_objects = next(client.list_objects(self.prefix, page=1), None) is not None
        except client.BucketError as error:
            # One object can be read without the right to list its bucket.
            if must_be_folder or error.code not in _FORBIDDEN:
                raise
            has_objects = False
        if has_objects or must_be_folder:
            return True
        client.describe(self.url)
        return False


SourcePath: TypeAlias = Path | S3Path


def parse_path(name: str | os.PathLike[str] | S3Path) -> SourcePath:
    """
    >>> parse_path("s3a://archive/2024//a.txt"), parse_path("s3").name
    (S3Path(url='s3://archive/2024//a.txt'), 's3')
    """
    if isinstance(name, S3Path):
        return name
    url = _URL.fullmatch(os.fspath(name))
    if not url:
        return Path(name).expanduser()
    s3_scheme, other_scheme, rest = url.groups()
    bucket, _, _ = rest.partition("/")
    if other_scheme or not _BUCKET.fullmatch(bucket):
        # The address is not quoted, since it could hold a password.
        raise UsageError(
            f"The {s3_scheme or other_scheme}:// address is not of the form s3://BUCKET/PREFIX.",
            "Give the server in AWS_ENDPOINT_URL, and the keys in AWS_ACCESS_KEY_ID and"
            " AWS_SECRET_ACCESS_KEY.",
        )
    require_extra("s3", "S3")
    return S3Path(client.SCHEME + rest)

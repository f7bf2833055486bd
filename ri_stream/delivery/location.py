"""Where snapshots and backups can be kept: a directory, or a prefix in an S3 bucket."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from ri_stream.errors import UsageError
from ri_stream.extras import require_extra


@dataclass(frozen=True)
class S3Address:
    bucket: str
    prefix: str = ""  # empty, or it ends with a slash

    def __truediv__(self, name: str) -> "S3Address":
        return S3Address(self.bucket, f"{self.prefix}{name}/")

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.prefix}".removesuffix("/")


Location = Path | S3Address


def parse_location(text: str | os.PathLike[str] | Location) -> Location:
    if isinstance(text, S3Address):
        return text
    # One slash is enough, since a Path drops the second.
    url = re.fullmatch(r"([a-z][a-z0-9]+)://?(.*)", os.fspath(text), re.IGNORECASE | re.DOTALL)
    if not url:
        return Path(text).expanduser()
    bucket, _, prefix = url[2].partition("/")
    if url[1].lower() != "s3" or not re.fullmatch(r"[\w.-]+", bucket, re.ASCII):
        # The address is not quoted, since it could hold a password.
        raise UsageError(
            f"The {url[1]}:// address is not of the form s3://BUCKET/PREFIX.",
            "Give the server in AWS_ENDPOINT_URL, and the keys in AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY.",
        )
    require_extra("s3", "S3")
    parts = [part for part in prefix.split("/") if part]
    return S3Address(bucket, "".join(f"{part}/" for part in parts))

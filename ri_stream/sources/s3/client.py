"""Requests to S3. The server and the credentials come from boto3's usual configuration."""

import contextlib
import errno
import functools
import os
import threading
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from ri_stream.errors import DeliveryError, SourceError
from ri_stream.extras import require_extra

SCHEME = "s3://"
MAX_REQUESTS = 16  # at a time
# boto3 tries a request again, but not a download that breaks off.
DOWNLOAD_ATTEMPTS = 3
CHUNK_BYTES = 1 << 20

_EPOCH = datetime.fromtimestamp(0, UTC)
_creating = threading.Lock()


class BucketError(SourceError, DeliveryError):
    """A request that failed. `code` is S3's name for the cause, if the server answered."""

    code = ""


class ObjectInfo(NamedTuple):
    url: str
    size: int
    modified: int  # nanoseconds since 1970
    etag: str  # changes when the object is replaced

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def modified_seconds(self) -> float:
        return self.modified / 1e9


class UnfinishedUpload(NamedTuple):
    """A large file that was begun. Its parts take up space, though no listing shows them."""

    url: str
    id: str


def is_url(name: str) -> bool:
    return name.startswith(SCHEME)


def client() -> Any:
    """Threads share it. A change of the AWS_* variables gives a new one."""
    variables = tuple(item for item in os.environ.items() if item[0].startswith("AWS_"))
    with _creating:
        return _client_for(variables)


@functools.lru_cache(1)
def _client_for(variables: object) -> Any:
    require_extra("s3", "S3")
    import boto3
    from botocore.config import Config

    # Some servers store the framing of boto3's optional checksums as if it were content.
    config = Config(
        connect_timeout=10,
        retries={"mode": "standard"},
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
        max_pool_connections=2 * MAX_REQUESTS,
    )
    return boto3.session.Session().client("s3", config=config)


def describe(url: str) -> ObjectInfo:
    """Raises FileNotFoundError if there is no such object, as do the others."""
    with _explained(url):
        answer = client().head_object(**_place(url))
    modified = _nanoseconds(answer["LastModified"])
    return ObjectInfo(url, answer["ContentLength"], modified, answer["ETag"])


def list_objects(
    prefix: str, *, after: str = "", recursive: bool = True, page: int = 1000
) -> Iterator[ObjectInfo]:
    """Those whose URLs begin with the prefix, and sort after `after`, `page` of them a request."""
    bucket, key = _bucket_and_key(prefix)
    how = {} if recursive else {"Delimiter": "/"}
    if after:
        how["StartAfter"] = _place(after)["Key"]
    with _explained(prefix):
        paginator = client().get_paginator("list_objects_v2")
        pages = paginator.paginate(
            Bucket=bucket, Prefix=key, PaginationConfig={"PageSize": page}, **how
        )
        for answer in pages:
            for entry in answer.get("Contents", ()):
                url = _url(bucket, entry["Key"])
                modified = _nanoseconds(entry["LastModified"])
                yield ObjectInfo(url, entry["Size"], modified, entry["ETag"])


def download(url: str, start: int, size: int, etag: str = "") -> bytes:
    """With an ETag, it refuses an object that has been replaced since."""
    from botocore.exceptions import BotoCoreError

    request = {**_place(url), "Range": f"bytes={start}-{start + size - 1}"}
    if etag:
        request["IfMatch"] = etag
    with _explained(url):
        for _ in range(DOWNLOAD_ATTEMPTS - 1):
            body = client().get_object(**request)["Body"]
            with contextlib.suppress(BotoCoreError):
                return bytes(body.read())
        return bytes(client().get_object(**request)["Body"].read())


def chunks(url: str) -> Iterator[bytes]:
    """A whole object, in one request."""
    with _explained(url):
        body = client().get_object(**_place(url))["Body"]
        yield from body.iter_chunks(CHUNK_BYTES)


def download_file(url: str, path: Path) -> None:
    with _explained(url):
        client().download_file(**_place(url), Filename=str(path))


def upload_file(path: Path, url: str) -> None:
    """A large file goes in parts, so a killed process may leave an `UnfinishedUpload`."""
    with _explained(url):
        client().upload_file(**_place(url), Filename=str(path))


def unfinished_uploads(prefix: str) -> list[UnfinishedUpload]:
    """Empty if the server refuses, since listing them takes a permission of its own."""
    bucket, key = _bucket_and_key(prefix)
    with _explained(prefix):
        try:
            answer = client().list_multipart_uploads(Bucket=bucket, Prefix=key)
        except client().exceptions.ClientError:
            return []
    entries = answer.get("Uploads", ())
    return [UnfinishedUpload(_url(bucket, entry["Key"]), entry["UploadId"]) for entry in entries]


def abort(upload: UnfinishedUpload) -> None:
    with _explained(upload.url):
        client().abort_multipart_upload(**_place(upload.url), UploadId=upload.id)


def upload(url: str, content: bytes) -> None:
    """In one request, so that a killed process leaves no hidden parts behind."""
    with _explained(url):
        client().put_object(**_place(url), Body=content)


def delete(url: str) -> None:
    with _explained(url):
        client().delete_object(**_place(url))


def _url(bucket: str, key: str) -> str:
    return f"{SCHEME}{bucket}/{key}"


def _bucket_and_key(url: str) -> tuple[str, str]:
    bucket, _, key = url.removeprefix(SCHEME).partition("/")
    return bucket, key


def _place(url: str) -> dict[str, str]:
    bucket, key = _bucket_and_key(url)
    return {"Bucket": bucket, "Key": key}


def _nanoseconds(time: datetime) -> int:
    return 1000 * ((time - _EPOCH) // timedelta(microseconds=1))


@contextlib.contextmanager
def _explained(url: str) -> Iterator[None]:
    """boto3's errors in the block become a BucketError, or a FileNotFoundError."""
    require_extra("s3", "S3")
    from boto3.exceptions import Boto3Error
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except ClientError as error:
        code = error.response.get("Error", {}).get("Code", "")
        if code in ("404", "NoSuchKey"):
            raise FileNotFoundError(errno.ENOENT, "No such object", url) from None
        raise _failure(url, error, code) from None
    except (Boto3Error, BotoCoreError, ValueError) as error:
        raise _failure(url, error, "") from None


def _failure(url: str, error: Exception, code: str) -> BucketError:
    if code in ("412", "PreconditionFailed"):
        failure = BucketError(f"{url} was replaced while it was read.", "Run the command again.")
    elif code == "InvalidObjectState":
        failure = BucketError(f"{url} is in an archive's storage class.", "Restore it first.")
    else:
        failure = BucketError(
            f"Cannot use {url}: {str(error).removesuffix('.')}.",
            "Check the bucket, its permissions and the AWS_* variables.",
        )
    failure.code = code
    return failure

"""Fetches schemas from a Schema Registry, by its REST API."""

import base64
import http.client
import ssl
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Collection
from typing import TypeVar

import msgspec

from ri_stream.errors import SourceError, UsageError
from ri_stream.sources.options import ReadOptions
from ri_stream.sources.records.rejects import MAX_RECORD_BYTES, BadRecord, RegistryUnavailable
from ri_stream.sources.tls import trusting

TIMEOUT_SECONDS = 5
# A replica of the registry can lag behind the producer that registered a schema.
NOT_FOUND_SECONDS = 10
SCHEMA_NOT_FOUND = 40403
MAX_REFERENCES = 1000
# How registries refuse a question that is not essential: one about a subject that is not there or
# not this user's, or one with a parameter that they do not know.
DECLINED = (400, 403, 404, 405, 422, 501)

Answer = TypeVar("Answer")


class SchemaReference(msgspec.Struct, frozen=True):
    name: str
    subject: str
    version: int


class Schema(msgspec.Struct, frozen=True, rename={"type": "schemaType"}):
    schema: str
    type: str = "AVRO"
    references: tuple[SchemaReference, ...] | None = None
    subject: str | None = None


class _Failure(msgspec.Struct):
    error_code: int


class SchemaRegistry:
    """Each context of a registry counts its own ids. A `subject` says which context is meant."""

    def __init__(self, options: ReadOptions) -> None:
        address = urllib.parse.urlsplit(options.schema_registry or "")
        host = address.netloc.rpartition("@")[2]
        # The user and password go into a header, so that no message can hold them.
        self.url = f"{address.scheme}://{host}{address.path}"
        self._authorization = None
        if address.username is not None:
            login = urllib.parse.unquote_to_bytes(f"{address.username}:{address.password or ''}")
            self._authorization = f"Basic {base64.b64encode(login).decode()}"
        self._tls = _tls_context(options)
        self._missing_since: dict[str, float] = {}

    def schema(self, number: int, subject: str) -> Schema:
        """Raises BadRecord once the registry has lacked it for a while."""
        path = f"schemas/ids/{number}"
        return self._ask(path, Schema, subject=subject) or self._require(path)

    def serialized_schema(self, number: int, subject: str) -> Schema | None:
        """A Protobuf schema as a compiled descriptor, if the registry offers that."""
        path = f"schemas/ids/{number}"
        in_context = self._ask(path, Schema, subject=subject, format="serialized")
        return in_context or self._ask(path, Schema, format="serialized")

    def has_schema(self, number: int, subject: str) -> bool:
        path = f"schemas/ids/{number}"
        return bool(self._ask(path, Schema, subject=subject) or self._ask(path, Schema))

    def has_subject(self, subject: str) -> bool:
        return bool(self._ask(f"subjects/{_quoted(subject)}/versions/latest", Schema))

    def subjects_of(self, number: int, subject: str) -> list[str]:
        path = f"schemas/ids/{number}/subjects"
        in_context = self._ask(path, list[str], subject=subject, deleted="true")
        return in_context or self._ask(path, list[str], deleted="true") or []

    def references(self, schema: Schema, serialized: bool) -> dict[str, str]:
        """The text of all that it refers to, by name, each after those that it needs."""
        texts: dict[str, str] = {}
        seen: set[str] = set()
        # Old records still need their schemas after a subject has been deleted.
        query = {"deleted": "true"}
        if serialized:
            query["format"] = "serialized"

        def visit(referrer: Schema) -> None:
            for reference in referrer.references or ():
                if reference.name in seen or len(seen) >= MAX_REFERENCES:
                    continue
                seen.add(reference.name)
                subject = _in_context_of(referrer, reference.subject)
                path = f"subjects/{_quoted(subject)}/versions/{reference.version}"
                referred = self._require(path, **query)
                visit(referred)
                texts[reference.name] = referred.schema

        visit(schema)
        return texts

    def _ask(self, path: str, kind: type[Answer], **query: str) -> Answer | None:
        """None if the registry declines."""
        return self._get(path, kind, query, DECLINED)

    def _require(self, path: str, **query: str) -> Schema:
        schema = self._get(path, Schema, query, declined=())
        assert schema is not None
        return schema

    def _get(
        self, path: str, kind: type[Answer], query: dict[str, str], declined: Collection[int]
    ) -> Answer | None:
        url = f"{self.url.rstrip('/')}/{path}"
        if query:
            url += f"?{urllib.parse.urlencode(query)}"
        request = urllib.request.Request(url)
        if self._authorization:
            request.add_unredirected_header("Authorization", self._authorization)
        try:
            answer = urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS, context=self._tls)
            with answer:
                return msgspec.json.decode(answer.read(MAX_RECORD_BYTES), type=kind)
        except urllib.error.HTTPError as error:
            with error:
                if error.code in declined:
                    return None
                raise self._refusal(path, error) from None
        except msgspec.DecodeError:
            raise self._unavailable("its answer is not a schema") from None
        except (OSError, http.client.HTTPException) as error:
            raise self._connection_error(error) from None

    def _refusal(self, path: str, error: urllib.error.HTTPError) -> Exception:
        if error.code in (401, 403):
            return SourceError(
                f"The Schema Registry at {self.url} refuses access (HTTP {error.code}).",
                "Give a user that may read schemas, as https://USER:PASSWORD@HOST.",
            )
        if _error_code(error) == SCHEMA_NOT_FOUND and path.startswith("schemas"):
            since = self._missing_since.setdefault(path, time.monotonic())
            if time.monotonic() - since >= NOT_FOUND_SECONDS:
                return BadRecord("schema", f"the registry has no schema {path.rpartition('/')[2]}")
        return self._unavailable(f"HTTP {error.code} for /{path}")

    def _connection_error(self, error: Exception) -> SourceError:
        cause = getattr(error, "reason", None) or error
        if isinstance(cause, ssl.SSLCertVerificationError):
            return SourceError(
                f"The certificate of the Schema Registry at {self.url} is not trusted:"
                f" {cause.verify_message}.",
                "Check the host name, or set the CA certificate with --schema-registry-ca.",
            )
        return self._unavailable(str(cause))

    def _unavailable(self, cause: str) -> RegistryUnavailable:
        return RegistryUnavailable(
            f"The Schema Registry at {self.url} is unavailable ({cause}).",
            "Check --schema-registry, and that the registry is running.",
        )


def _tls_context(options: ReadOptions) -> ssl.SSLContext:
    try:
        context = trusting(options.schema_registry_ca)
        if options.schema_registry_cert:
            context.load_cert_chain(options.schema_registry_cert, password="")
    except OSError as error:
        raise UsageError(
            f"Cannot load the Schema Registry's certificates: {error}.",
            "Give PEM files. --schema-registry-cert needs the unencrypted key in it too.",
        ) from None
    return context


def _error_code(error: urllib.error.HTTPError) -> int | None:
    """None for an answer from a proxy, or from another program."""
    try:
        return msgspec.json.decode(error.read(MAX_RECORD_BYTES), type=_Failure).error_code
    except (msgspec.DecodeError, OSError, http.client.HTTPException):
        return None


def _in_context_of(referrer: Schema, subject: str) -> str:
    """A subject in a context is written :.CONTEXT:NAME. A reference may leave the context out."""
    own = referrer.subject or ""
    if own.startswith(":.") and not subject.startswith(":."):
        context = own.split(":")[1]
        return f":{context}:{subject}"
    return subject


def _quoted(subject: str) -> str:
    return urllib.parse.quote(subject, safe="")

"""Fetches schemas from a Schema Registry, by its REST API."""

import base64
import http.client
import ssl
import time
import urllib.error
import urllib.parse
import urllib.request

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


class SchemaReference(msgspec.Struct, frozen=True):
    name: str
    subject: str
    version: int


class Schema(msgspec.Struct, frozen=True, rename={"type": "schemaType"}):
    schema: str
    type: str = "AVRO"
    references: tuple[SchemaReference, ...] | None = None


class _Failure(msgspec.Struct):
    error_code: int


class SchemaRegistry:
    def __init__(self, options: ReadOptions) -> None:
        address = urllib.parse.urlsplit(options.schema_registry or "")
        # The user and password go into a header, so that no message can hold them.
        self.url = f"{address.scheme}://{address.netloc.rpartition('@')[2]}{address.path}"
        self._authorization = None
        if address.username is not None:
            login = urllib.parse.unquote_to_bytes(f"{address.username}:{address.password or ''}")
            self._authorization = f"Basic {base64.b64encode(login).decode()}"
        try:
            self._tls = trusting(options.schema_registry_ca)
            if options.schema_registry_cert:
                self._tls.load_cert_chain(options.schema_registry_cert, password="")
        except OSError as error:
            raise UsageError(
                f"Cannot load the Schema Registry's certificates: {error}.",
                "Give PEM files. --schema-registry-cert needs the unencrypted key in it too.",
            ) from None
        self._missing_since: dict[str, float] = {}

    def schema(self, number: int) -> Schema:
        return self._get(f"schemas/ids/{number}")

    def references(self, schema: Schema) -> dict[str, Schema]:
        """All that it refers to, by name, each after those that it needs."""
        found: dict[str, Schema] = {}
        seen: set[str] = set()

        def visit(of: Schema) -> None:
            for reference in of.references or ():
                if reference.name not in seen and len(seen) < MAX_REFERENCES:
                    seen.add(reference.name)
                    subject = urllib.parse.quote(reference.subject, safe="")
                    visit(other := self._get(f"subjects/{subject}/versions/{reference.version}"))
                    found[reference.name] = other

        visit(schema)
        return found

    def _get(self, path: str) -> Schema:
        # Old records still need their schemas after a subject has been deleted.
        query = "?deleted=true" if path.startswith("subjects") else ""
        request = urllib.request.Request(f"{self.url.rstrip('/')}/{path}{query}")
        if self._authorization:
            request.add_unredirected_header("Authorization", self._authorization)
        try:
            with urllib.request.urlopen(
                request, None, TIMEOUT_SECONDS, context=self._tls
            ) as answer:
                return msgspec.json.decode(answer.read(MAX_RECORD_BYTES), type=Schema)
        except urllib.error.HTTPError as error:
            with error:
                raise self._refusal(path, error) from None
        except msgspec.DecodeError:
            raise self._unavailable("its answer is not a schema") from None
        except (OSError, http.client.HTTPException) as error:
            cause = getattr(error, "reason", None) or error
            if isinstance(cause, ssl.SSLCertVerificationError):
                raise SourceError(
                    f"The certificate of the Schema Registry at {self.url} is not trusted:"
                    f" {cause.verify_message}.",
                    "Check the host name, or set the CA certificate with --schema-registry-ca.",
                ) from None
            raise self._unavailable(str(cause)) from None

    def _refusal(self, path: str, error: urllib.error.HTTPError) -> Exception:
        if error.code in (401, 403):
            return SourceError(
                f"The Schema Registry at {self.url} refuses access (HTTP {error.code}).",
                "Give a user that may read schemas, as https://USER:PASSWORD@HOST.",
            )
        try:
            code = msgspec.json.decode(error.read(MAX_RECORD_BYTES), type=_Failure).error_code
        except (msgspec.DecodeError, OSError, http.client.HTTPException):
            code = None  # from a proxy, or from another program
        if code == SCHEMA_NOT_FOUND and path.startswith("schemas"):
            since = self._missing_since.setdefault(path, time.monotonic())
            if time.monotonic() - since >= NOT_FOUND_SECONDS:
                return BadRecord("schema", f"the registry has no schema {path.rpartition('/')[2]}")
        return self._unavailable(f"HTTP {error.code} for /{path}")

    def _unavailable(self, cause: str) -> RegistryUnavailable:
        return RegistryUnavailable(
            f"The Schema Registry at {self.url} is unavailable ({cause}).",
            "Check --schema-registry, and that the registry is running.",
        )

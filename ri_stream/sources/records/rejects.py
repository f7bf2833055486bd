"""The limits on a record, and why one can be rejected."""

from ri_stream.errors import SourceError

MAX_RECORD_BYTES = 16 << 20
MAX_ID_BYTES = 256
MAX_DEPTH = 32
# A map or array takes a byte or two to write and up to 200 to hold.
MAX_CONTAINERS = 1 << 19

REASONS: tuple[str, ...] = (
    # The bytes are not in the source's format.
    "encoding",
    "json",
    "msgpack",
    "csv",
    "mail",
    "avro",
    "protobuf",
    "schema",
    "json_as_text",
    # The fields do not give a sample.
    "missing_field",
    "not_text",
    "bad_id",
    "bad_time",
    "too_large",
    "too_deep",
    # A change event cannot be applied.
    "truncate",
    "unavailable_value",
    "unmatched_delete",
)


class BadRecord(Exception):
    """`detail` is a clause about the record ("it is not JSON"), and never quotes from it."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail


class UnreadableSchema(BadRecord):
    """The fault is in a schema, so every record of that schema would be rejected."""

    def __init__(self, detail: str) -> None:
        super().__init__("schema", detail)


class RegistryUnavailable(SourceError):
    """The record may well be good. Wait, and decode it again."""


def too_large() -> BadRecord:
    return BadRecord("too_large", f"it is larger than {MAX_RECORD_BYTES >> 20} MiB")


def too_deep() -> BadRecord:
    return BadRecord("too_deep", f"it is nested more than {MAX_DEPTH} levels deep")


def check_containers(count: int) -> None:
    if count > MAX_CONTAINERS:
        raise BadRecord("too_large", f"it holds more than {MAX_CONTAINERS:,} maps and arrays")

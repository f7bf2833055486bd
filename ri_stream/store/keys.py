"""Every key of an index. docs/storage.md describes the values."""

import hashlib

FORMAT_VERSION = 3
MAX_BYTES = 511

# Records of which an index has one.
FORMAT = b"m:header"  # plain JSON, so that every release can tell a format that it cannot read
HEADER = b"m:index"
CHANGE_LOG = b"m:changes"
DELETIONS = b"m:deletions"
FEED_TABLES = b"m:tables"
FIELD_NAMES = b"m:fields"
FOLLOWED = b"m:followed"
HELD = b"m:held"
MIGRATION = b"m:migration"
OUTBOX_STATE = b"m:outbox"
POLICY = b"m:policy"
REVISION = b"m:revision"
RUNS = b"m:runs"
TIMELINE = b"m:timeline"
TOTALS = b"m:totals"

# The first byte of each other kind of key.
CHANGE = b"c"  # + number
DOCUMENT = b"d"  # + id
DOCUMENT_TIME = b"e"  # + time + id
FILE_STATE = b"f"  # + the file source's own key
TOMBSTONE = b"g"  # + timestamp + id
DELETION = b"h"  # + the kind of source + hashed id
JOURNAL = b"j"  # + the period, if there are periods + number
TOPIC = b"k"  # + hashed source
LEDGER = b"l"  # + hashed origin
OPTIONS = b"o"  # + hashed source
POSITION = b"p"  # + hashed stream
ROWS = b"r"  # + the run's number + the block's last word
PERIOD = b"t"  # + the period
TRUNCATION = b"u"  # + hashed origin and table
OUTBOX = b"w"  # + number
REJECT = b"x"  # + number

NUMBER_BYTES = 8
MIN_TIME = -(1 << 63)
MAX_TIME = (1 << 63) - 1
_TIME_BIAS = 1 << 63  # so that times before 1970 sort first

_RECORDS = (
    CHANGE_LOG,
    DELETIONS,
    FEED_TABLES,
    FIELD_NAMES,
    FOLLOWED,
    HELD,
    MIGRATION,
    OUTBOX_STATE,
    POLICY,
    REVISION,
    RUNS,
    TIMELINE,
    TOTALS,
)
_DESCRIPTIONS = {
    CHANGE: "an entry of the change log",
    DOCUMENT: "a document",
    DOCUMENT_TIME: "a document's time",
    FILE_STATE: "a file's fingerprint",
    TOMBSTONE: "a tombstone's expiry time",
    DELETION: "a deletion",
    JOURNAL: "a journal entry",
    TOPIC: "a topic's record",
    LEDGER: "a ledger entry",
    OPTIONS: "a source's options",
    POSITION: "a source's position",
    ROWS: "a block of rows",
    PERIOD: "a period's totals",
    TRUNCATION: "a table's truncation",
    OUTBOX: "a commit in the outbox",
    REJECT: "a reject",
}


def number(value: int) -> bytes:
    return value.to_bytes(NUMBER_BYTES, "big")


def number_of(encoded: bytes) -> int:
    """The number that these bytes begin with."""
    return int.from_bytes(encoded[:NUMBER_BYTES], "big")


def time(value: int | None) -> bytes:
    """No time is no bytes, which sort before every time."""
    if value is None:
        return b""
    return number(value + _TIME_BIAS)


def time_limit(value: int | None) -> bytes | None:
    """The end of a range of times, which is open for None."""
    if value is None:
        return None
    return time(value)


def time_of(encoded: bytes) -> int:
    """The time that these bytes begin with."""
    return number_of(encoded) - _TIME_BIAS


def hashed(name: str) -> bytes:
    """Stands for a name that could be longer than a key, or that must not be kept."""
    return hashlib.sha256(name.encode(errors="surrogateescape")).digest()[:16]


def describe(key: bytes) -> str:
    """What a key holds, for a message. It never quotes a word or an id."""
    if key in (FORMAT, HEADER):
        return "the header"
    if key in _RECORDS:
        return f"the record {key.decode()}"
    return _DESCRIPTIONS.get(key[:1], "a record")

"""Names a file that is not what its format says, by its first bytes."""

import re
from typing import NamedTuple

from ri_stream.errors import InputError
from ri_stream.patterns import lazy_pattern

HEAD_BYTES = 4096
COMPRESSIONS = {
    "gz": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9]1AY&SY",
    "xz": rb"\xfd7zXZ\0",
    "zst": rb"\x28\xb5\x2f\xfd",
}
EXPORT = "Export its text as plain text, JSON Lines, CSV or Parquet."


class Truncated(InputError):
    """A file that ends too early, perhaps because it is still being written."""

    def __init__(self, name: str, where: str) -> None:
        super().__init__(f"{name} ends in the middle of {where}.", "Get a complete copy.")


class FileSignature(NamedTuple):
    pattern: bytes  # for the beginning of the file
    kind: str
    remedy: str = EXPORT


class FileSignatures:
    """Several signatures, which are tried in one match. Their patterns may have no groups."""

    def __init__(self, *signatures: FileSignature) -> None:
        self._signatures = signatures
        alternatives = b"|".join(b"(%b)" % signature.pattern for signature in signatures)
        self._pattern = lazy_pattern(alternatives, re.DOTALL)

    def first_in(self, head: bytes) -> FileSignature | None:
        match = self._pattern.match(head, 0, HEAD_BYTES)
        return self._signatures[match.lastindex - 1] if match and match.lastindex else None


_UNPACK = "Unpack it, and give the folder."
_BINARY_FORMATS = FileSignatures(
    FileSignature(
        rb"PAR1\x15", "a Parquet file", "Use --format parquet, on the uncompressed file."
    ),
    FileSignature(rb".{257}ustar(?:\x0000|  \0)", "a tar archive", _UNPACK),
    FileSignature(
        rb"PK\x03\x04.*?(?:\[Content_Types\]|mimetype|xl/|word/|docProps/)", "an office document"
    ),
    FileSignature(rb"\xd0\xcf\x11\xe0", "an office document"),
    FileSignature(rb"PK(?:\x03\x04|\x05\x06)", "a zip archive", _UNPACK),
    FileSignature(rb"7z\xbc\xaf", "a 7z archive", _UNPACK),
    FileSignature(rb"Rar!\x1a", "a RAR archive", _UNPACK),
    FileSignature(rb"\x04\x22\x4d\x18", "compressed with LZ4", "Decompress it first."),
    FileSignature(b"|".join(COMPRESSIONS.values()), "compressed twice", "Decompress it once."),
    FileSignature(rb"%PDF-\d", "a PDF document"),
    FileSignature(rb"SQLite format 3\0", "an SQLite database"),
    FileSignature(rb"ARROW1\0|\xff{4}.{2}\0\0", "an Arrow file"),
    FileSignature(rb"Obj\x01", "an Avro container file"),
    FileSignature(rb"ORC[\0-\x08\n\x11].{0,64}\0", "an ORC file"),
    FileSignature(rb"!BDN.{4}SM", "an Outlook mailbox", "Export it as mbox."),
    FileSignature(rb"PGDMP[\0-\x08]", "a PostgreSQL dump"),
    FileSignature(rb"\x89HDF", "an HDF5 file"),
    FileSignature(rb"\x80[\x04\x05]\x95", "a Python pickle"),
    FileSignature(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a", "an image", "Give a file of text."),
    FileSignature(rb"\xba\x16\x4f\x2f", "a fastText model", "Give a file of text."),
)
# The control characters that text does not use.
_CONTROLS = frozenset(range(1, 0x20)) - frozenset(b"\a\b\t\n\v\f\r\x1b")


def refuse_binary(name: str, head: bytes, encoding: str | None) -> None:
    signature = _BINARY_FORMATS.first_in(head)
    if signature:
        cause = f"{name} is {signature.kind}, which cannot be read as text."
        raise InputError(cause, signature.remedy)
    head = head[:HEAD_BYTES]
    if encoding or 0 not in head:
        return
    if len(_CONTROLS.intersection(head)) > len(_CONTROLS) // 2:
        raise InputError(f"{name} is binary data, not text.", f"Check --format. {EXPORT}")

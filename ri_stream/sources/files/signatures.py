"""Names a binary file by its first bytes, and one that is cut short."""

import re

from ri_stream.errors import InputError
from ri_stream.sources.files.finding import COMPRESSED

HEAD_BYTES = 4096

_COMPRESSIONS = {
    "gz": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9]1AY&SY",
    "xz": rb"\xfd7zXZ\0",
    "zst": rb"\x28\xb5\x2f\xfd",
}
_UNPACK = "Unpack it, and give the folder."
_EXPORT = "Export its text as plain text, JSON Lines, CSV or Parquet."
_FORMATS = (
    (rb"PAR1\x15", "a Parquet file", "Use --format parquet, on the uncompressed file."),
    (rb".{257}ustar(?:\x0000|  \0)", "a tar archive", _UNPACK),
    (
        rb"PK\x03\x04.*?(?:\[Content_Types\]|mimetype|xl/|word/|docProps/)",
        "an office document",
        _EXPORT,
    ),
    (rb"\xd0\xcf\x11\xe0", "an office document", _EXPORT),
    (rb"PK(?:\x03\x04|\x05\x06)", "a zip archive", _UNPACK),
    (rb"7z\xbc\xaf", "a 7z archive", _UNPACK),
    (rb"Rar!\x1a", "a RAR archive", _UNPACK),
    (rb"\x04\x22\x4d\x18", "compressed with LZ4", "Decompress it first."),
    (b"|".join(_COMPRESSIONS.values()), "compressed twice", "Decompress it once."),
    (rb"%PDF-\d", "a PDF document", _EXPORT),
    (rb"SQLite format 3\0", "an SQLite database", _EXPORT),
    (rb"ARROW1\0|\xff{4}.{2}\0\0", "an Arrow file", _EXPORT),
    (rb"Obj\x01", "an Avro container file", _EXPORT),
    (rb"\x89HDF", "an HDF5 file", _EXPORT),
    (rb"\x80[\x04\x05]\x95", "a Python pickle", _EXPORT),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a", "an image", "Give a file of text."),
    (rb"\xba\x16\x4f\x2f", "a fastText model", "Give a file of text."),
)
_ANY_COMPRESSION = re.compile(
    b"|".join(b"(?P<%b>%b)" % (name.encode(), magic) for name, magic in _COMPRESSIONS.items())
)
_ANY_FORMAT = re.compile(b"|".join(b"(%b)" % magic for magic, _, _ in _FORMATS), re.DOTALL)
_CONTROLS = frozenset(range(1, 0x20)) - frozenset(b"\a\b\t\n\v\f\r\x1b")


class Truncated(InputError):
    """A file that ends too early, perhaps because it is still being written."""

    def __init__(self, name: str, where: str) -> None:
        super().__init__(f"{name} ends in the middle of {where}.", "Get a complete copy.")


def compression_of(name: str, head: bytes) -> str | None:
    if suffix := COMPRESSED.search(name):
        return suffix[1].lower()
    match = _ANY_COMPRESSION.match(head)
    return match.lastgroup if match else None


def refuse_binary(name: str, head: bytes, encoding: str | None) -> None:
    head = head[:HEAD_BYTES]
    if (match := _ANY_FORMAT.match(head)) and match.lastindex:
        _, kind, remedy = _FORMATS[match.lastindex - 1]
        raise InputError(f"{name} is {kind}, which cannot be read as text.", remedy)
    if not encoding and 0 in head and len(_CONTROLS.intersection(head)) > len(_CONTROLS) // 2:
        raise InputError(f"{name} is binary data, not text.", f"Check --format. {_EXPORT}")

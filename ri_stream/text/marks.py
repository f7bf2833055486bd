"""The byte order marks that name a file's encoding."""

import codecs

# UTF-32's mark begins with UTF-16's, so it comes first.
MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


def mark_of(head: bytes) -> bytes:
    """The mark that a file begins with. Empty if it has none."""
    return next((mark for mark in MARKS if head.startswith(mark)), b"")

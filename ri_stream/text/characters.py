"""The kind of each character, from Unicode 14.0, so that it is the same on every Python."""

import functools
import json
from pathlib import Path
from typing import Any


@functools.cache
def unicode_data(name: str = "unicode") -> dict[str, Any]:
    """One of the tables that scripts/unicode_table.py wrote."""
    path = Path(__file__).with_name(f"{name}.json")
    data: dict[str, Any] = json.loads(path.read_bytes())
    return data


@functools.cache
def kind_table() -> str:
    """The kind of every code point, as a table for `str.translate`."""
    runs = unicode_data()["kinds"]
    pairs = zip(runs["values"], runs["lengths"], strict=True)
    return "".join(kind * length for kind, length in pairs)


def kinds_of(text: str) -> str:
    """A letter for each character, so that a regular expression can match kinds.

    L is a letter, M a combining mark and D a digit. A is a Han or Hiragana character, which is a
    word alone. Q is the apostrophe, S a space or control character, I an invisible character,
    U an unassigned one, and O any other.
    """
    return text.translate(kind_table())


def characters_between(first: str, last: str) -> str:
    """Both ends are included."""
    return "".join(chr(point) for point in range(ord(first), ord(last) + 1))

"""Normalises, in Python, only the few words that the scanner's table cannot."""

import functools

import numpy as np

from ri_stream.native.arrays import I32, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import get, load64, put
from ri_stream.text.characters import normalise
from ri_stream.text.numbering import SLACK
from ri_stream.text.scan_table import (
    END_OF_TEXT,
    STABILITY_SHIFT,
    UNSETTLED,
    look_up,
    suspect_bytes,
)

BLANK = ord(" ")
HIGH_BITS = 0x8080808080808080 - 2**64


def settle(text: bytes, table: I32) -> bytes:
    """Normalises the stretches between spaces that the table cannot do a character at a time."""
    spans = np.empty(len(text), np.int32)
    size = _find_unsettled(np.frombuffer(text, np.uint8), table, suspect_bytes(), spans)
    if not size:
        return text
    settled = functools.cache(lambda span: normalise(span.decode()).encode())
    pieces: list[bytes | memoryview] = []
    done, view = 0, memoryview(text)
    edges = iter(spans[:size].tolist())
    for start, end in zip(edges, edges, strict=True):
        pieces += (view[done:start], settled(text[start:end]))
        done = end
    return b"".join([*pieces, view[done:]])


@kernel
def _find_unsettled(text: U8, table: I32, suspects: U8, spans: I32) -> int:
    at = found = previous = 0
    while at < len(text) - SLACK:
        if not load64(text, at) & HIGH_BITS or not _any_of_eight(text, at, suspects):
            at += 8
            previous = 0
            continue
        while not get(suspects, get(text, at)):
            at += 1
            previous = 0
        entry, size = look_up(text, at, table)
        stability = entry >> STABILITY_SHIFT
        if stability + previous < UNSETTLED:
            at += size
            previous = stability
            continue
        start = at
        while start and not _is_edge(get(text, start - 1)):
            start -= 1
        while not _is_edge(get(text, at)):
            at += 1
        put(spans, found, start)
        put(spans, found + 1, at)
        found += 2
        previous = 0
    return found


@inline
def _any_of_eight(text: U8, at: int, suspects: U8) -> int:
    found = 0
    for step in range(8):
        found |= get(suspects, get(text, at + step))
    return found


@inline
def _is_edge(byte: int) -> bool:
    return byte <= BLANK or byte == END_OF_TEXT

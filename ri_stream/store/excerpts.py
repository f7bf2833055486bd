"""Reads the tokens of many documents in the order of their times, several times as fast as `State`.

It works a batch at a time, so that the loops run in C, and it decodes no title or text.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import TypeAlias

import msgspec
import numpy as np

from ri_stream.store import keys
from ri_stream.store.model import Document, Fields
from ri_stream.store.state import State

# A time and an id, which is how documents are ordered.
Place: TypeAlias = tuple[int, str]

MAX_TOKEN_BYTES = 2_500
# With more, the views of a batch would set off the garbage collector.
BATCH_DOCUMENTS = 100
_ID_START = len(keys.DOCUMENT_TIME) + keys.NUMBER_BYTES
_NIL = msgspec.Raw(msgspec.msgpack.encode(None))
_SIGN_BIT = np.uint64(1 << 63)


class Excerpt(msgspec.Struct, gc=False):
    time: int
    id: str
    tokens: bytes  # the first of them, unless the whole document was asked for
    packed_fields: bytes  # in msgpack, since most readers never look at them

    @classmethod
    def of(cls, document: Document, whole: bool = False) -> "Excerpt":
        fields = msgspec.msgpack.encode(document.fields)
        tokens = document.tokens if whole else _first(document.tokens)
        return cls(document.time or 0, document.id, tokens, fields)

    @property
    def fields(self) -> Fields | None:
        return _decode_fields(self.packed_fields)

    @property
    def place(self) -> Place:
        return self.time, self.id


class _StoredVersion(msgspec.Struct, array_like=True, gc=False):
    """The members of `Version`, in its order."""

    timestamp: int
    partition: int
    origin: msgspec.Raw
    offset: int
    tokens: bytes | None = None
    time: int | None = None
    title: msgspec.Raw = _NIL
    link: msgspec.Raw = _NIL
    text: msgspec.Raw = _NIL
    fields: msgspec.Raw = _NIL


_decode = msgspec.msgpack.Decoder(list[_StoredVersion]).decode
_decode_fields: Callable[[bytes], Fields | None] = msgspec.msgpack.Decoder().decode


def read_excerpts(
    state: State, start: Place, end: Place, reverse: bool = False, whole: bool = False
) -> Iterator[list[Excerpt]]:
    """Batches of the whole index's documents from `start` on and before `end`."""
    if state.cutoff is not None:
        start = max(start, (state.cutoff, ""))
    if state.txn.format < keys.FORMAT_VERSION or state.txn.unmigrated is not None:
        return _read_one_by_one(state, start, end, reverse, whole)
    batches = state.txn.key_batches(_key(start), _key(end), BATCH_DOCUMENTS, reverse)
    return (_read_batch(state, batch, whole) for batch in batches)


def _read_batch(state: State, listed: list[bytes], whole: bool) -> list[Excerpt]:
    biased = np.frombuffer(b"".join([key[1:_ID_START] for key in listed]), ">u8")
    times = (biased ^ _SIGN_BIT).astype(np.int64).tolist()
    names = [key[_ID_START:] for key in listed]
    values = state.txn.get_batch([keys.DOCUMENT + name for name in names])
    found = []
    for time, name, versions in zip(times, names, map(_decode, values), strict=True):
        if len(versions) > 1:
            document = state.document(name.decode())
            # It may also be listed under the time of a version that does not count.
            if document and document.time == time:
                found.append(Excerpt.of(document, whole))
            continue
        version = versions[0]
        if version.tokens is None or version.time != time:
            raise state.txn.damaged("a document is listed under a time that it does not have")
        tokens = version.tokens if whole else _first(version.tokens)
        found.append(Excerpt(time, name.decode(), tokens, bytes(version.fields)))
    return found


def _read_one_by_one(
    state: State, start: Place, end: Place, reverse: bool, whole: bool
) -> Iterator[list[Excerpt]]:
    """For an index of an older format."""
    listed = state.ids_by_time(end if reverse else start, reverse)
    for time, name in itertools.takewhile(lambda place: start <= place < end, listed):
        document = state.document(name)
        if document and document.time == time:
            yield [Excerpt.of(document, whole)]


def _key(place: Place) -> bytes:
    time, name = place
    return keys.DOCUMENT_TIME + keys.time(time) + name.encode()


def _first(tokens: bytes) -> bytes:
    if len(tokens) <= MAX_TOKEN_BYTES:
        return tokens
    return tokens[: tokens.rfind(b" ", 0, MAX_TOKEN_BYTES)]

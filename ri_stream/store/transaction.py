"""Ordered keys and values. Everything that is read is verified, and so is every absence."""

import itertools
import json
import operator
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import lmdb

from ri_stream.store import checksum, keys
from ri_stream.store.checksum import CRC_BYTES, DamagedIndex, trailer

# A migration gives these their checksums a part at a time. All other values get them at once.
LARGE_VALUES = keys.DOCUMENT, keys.JOURNAL, keys.ROWS


class Transaction:
    """Values are views into the map, and are good only until the transaction writes or ends."""

    def __init__(self, handle: "lmdb.Transaction[memoryview]", path: Path) -> None:
        self._handle, self.path, self._is_changing_format = handle, path, False
        # Damage can hide a key, so format 1 must show itself.
        marker = handle.get(keys.FORMAT, checksum.FORMAT_VALUE)
        self.is_format_1 = marker != checksum.FORMAT_VALUE and handle.get(keys.HEADER) is None
        # The first of the large values that is still in format 1.
        self.unmigrated: bytes | None = b"" if self.is_format_1 else None
        if not self.is_format_1 and (key := self.get(keys.MIGRATION, trust_absence=True)):
            self.unmigrated = bytes(key)

    def damaged(self, cause: str) -> DamagedIndex:
        return checksum.damaged(self.path, cause)

    def is_foreign(self) -> bool:
        """Whether this is no index. Damage to one key leaves the other end's intact."""
        cursor = self._handle.cursor()
        return not self.is_format_1 and not any(
            move() and checksum.is_key_intact(bytes(cursor.key()), cursor.value())
            for move in (cursor.first, cursor.last)
        )

    def get(self, key: bytes, *, trust_absence: bool = False) -> memoryview | None:
        if (value := self._handle.get(key)) is not None:
            return self._payload(key, value)
        if not trust_absence:
            self._seek(key)
        return None

    def get_all(self, wanted: list[bytes]) -> Iterator[tuple[bytes, memoryview]]:
        """Those that are there. Their absence is trusted."""
        for view, value in self._handle.cursor().getmulti(wanted):
            yield bytes(view), self._payload(bytes(view), value)

    def get_json(self, key: bytes, default: Any = None) -> Any:
        value = self.get(key)
        return default if value is None else self._parse(key, value)

    def items(
        self, prefix: bytes, start: bytes = b"", before: bytes | None = None
    ) -> Iterator[tuple[bytes, memoryview]]:
        """What follows the prefix in each key, and the value, in order."""
        cursor = self._seek(prefix + start)
        for view, value in cursor or ():
            key = bytes(view)
            rest = key[len(prefix) :]
            if not key.startswith(prefix) or (before is not None and rest >= before):
                self._verify_key(key, value)
                return
            yield rest, self._payload(key, value)

    def json_items(
        self, prefix: bytes, start: bytes = b"", before: bytes | None = None
    ) -> Iterator[tuple[bytes, Any]]:
        found = self.items(prefix, start, before)
        return ((rest, self._parse(prefix, value)) for rest, value in found)

    def json_values(self, prefix: bytes) -> Iterator[Any]:
        return (value for _, value in self.json_items(prefix))

    def last_key(self, prefix: bytes) -> bytes | None:
        """What follows a one-byte prefix in its last key."""
        key = self._key_before(bytes([prefix[0] + 1]))
        return key[1:] if key and key.startswith(prefix) else None

    def put(self, key: bytes, value: bytes) -> None:
        self._verify_place(key)
        self._handle.put(key, value + trailer(key, value))

    def put_json(self, key: bytes, value: Any) -> None:
        self.put(key, json.dumps(value, separators=(",", ":")).encode())

    def put_all(self, items: Iterable[tuple[bytes, bytes]]) -> None:
        pairs = list(items)
        # If any key of a kind would land beside another kind's, so would its least or its greatest.
        for _, group in itertools.groupby((key for key, _ in pairs), operator.itemgetter(0)):
            alike = list(group)
            self._verify_place(min(alike))
            self._verify_place(max(alike))
        self._handle.cursor().putmulti((key, value + trailer(key, value)) for key, value in pairs)

    def put_format(self) -> None:
        """From here on, what this transaction reads must have checksums."""
        self._handle.put(keys.FORMAT, checksum.FORMAT_VALUE)
        self.is_format_1, self.unmigrated, self._is_changing_format = False, None, True

    def delete(self, key: bytes) -> None:
        self._handle.delete(key)

    def delete_range(self, prefix: bytes, before: bytes | None = None) -> None:
        """Deletes the keys with this prefix, or only those whose rest sorts before `before`."""
        for rest in [rest for rest, _ in self.items(prefix, before=before)]:
            self.delete(prefix + rest)

    def _verify_place(self, key: bytes) -> None:
        """A new key beside a damaged one would hide it from the searches that should meet it."""
        if not self._is_changing_format and self._handle.get(key) is None:
            self._seek(key)

    def _seek(self, key: bytes) -> "lmdb.Cursor[memoryview] | None":
        """A damaged key can lead a search astray, but then the search ends next to it."""
        self._key_before(key)
        cursor = self._handle.cursor()
        if not cursor.set_range(key):
            return None
        self._verify_key(found := bytes(cursor.key()), cursor.value())
        if found < key:
            raise self.damaged("its keys are out of order")
        return cursor

    def _key_before(self, key: bytes) -> bytes | None:
        cursor = self._handle.cursor()
        if not (cursor.prev() if cursor.set_range(key) else cursor.last()):
            return None
        self._verify_key(found := bytes(cursor.key()), cursor.value())
        if found >= key:
            raise self.damaged("its keys are out of order")
        return found

    def _verify_key(self, key: bytes, value: memoryview) -> None:
        if not checksum.is_key_intact(key, value) and not self._lacks_trailer(key):
            raise self.damaged(f"the key of {keys.describe(key)} fails its checksum")

    def _payload(self, key: bytes, value: memoryview) -> memoryview:
        payload: memoryview | None = value
        if self.unmigrated is None or not self._lacks_trailer(key):
            payload = checksum.payload_of(key, value)
        elif key.startswith(keys.JOURNAL):
            payload = value[:-CRC_BYTES] if checksum.has_crc(value) else None
        if payload is None:
            raise self.damaged(f"{keys.describe(key)} fails its checksum")
        return payload

    def _lacks_trailer(self, key: bytes) -> bool:
        return self.is_format_1 or (
            self.unmigrated is not None and key >= self.unmigrated and key.startswith(LARGE_VALUES)
        )

    def _parse(self, key: bytes, value: memoryview) -> Any:
        try:
            return json.loads(bytes(value))
        except ValueError:
            raise self.damaged(f"{keys.describe(key)} is not JSON") from None

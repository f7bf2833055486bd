"""Ordered keys and values. Everything that is read is verified, and so is every absence."""

import itertools
import json
import operator
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import lmdb

from ri_stream.store import checksum, keys
from ri_stream.store.checksum import CRC_BYTES, DamagedIndex, trailer

# The migration from format 1 gives these their checksums a part at a time. All other values get
# them at once.
LARGE_VALUES = keys.DOCUMENT, keys.JOURNAL, keys.ROWS


class Transaction:
    """Values are views into the map, and are good only until the transaction writes or ends."""

    def __init__(self, handle: "lmdb.Transaction[memoryview]", path: Path) -> None:
        self.path = path
        self._handle = handle
        self._is_changing_format = False
        self.format = self._find_format()
        # The first of the large values that has no checksums yet.
        self.unmigrated: bytes | None = None
        if self.is_format_1:
            self.unmigrated = b""
        elif key := self.get(keys.MIGRATION, trust_absence=True):
            self.unmigrated = bytes(key)

    @property
    def is_format_1(self) -> bool:
        return self.format == 1

    def damaged(self, cause: str) -> DamagedIndex:
        return checksum.damaged(self.path, cause)

    def is_foreign(self) -> bool:
        """Whether this is no index. Damage to one key leaves the other end's intact."""
        if self.is_format_1:
            return False
        cursor = self._handle.cursor()
        for move_to_end in cursor.first, cursor.last:
            if move_to_end() and checksum.is_key_intact(bytes(cursor.key()), cursor.value()):
                return False
        return True

    # Reading.

    def get(self, key: bytes, *, trust_absence: bool = False) -> memoryview | None:
        value = self._handle.get(key)
        if value is not None:
            return self._payload(key, value)
        if not trust_absence:
            self._seek(key)
        return None

    def get_all(self, wanted: list[bytes]) -> Iterator[tuple[bytes, memoryview]]:
        """Those that are there. The absence of the others is trusted."""
        for view, value in self._handle.cursor().getmulti(wanted):
            key = bytes(view)
            yield key, self._payload(key, value)

    def get_batch(self, wanted: list[bytes]) -> list[memoryview]:
        """The values of documents or other plain records, all of which must be there."""
        values = [value for _, value in self._handle.cursor().getmulti(wanted)]
        if len(values) < len(wanted):
            raise self.damaged(f"{keys.describe(wanted[0])} is missing")
        payloads = checksum.payloads_of(wanted, values)
        if payloads is None:
            raise self.damaged(f"{keys.describe(wanted[0])} fails its checksum")
        return payloads

    def get_json(self, key: bytes, default: Any = None) -> Any:
        value = self.get(key)
        if value is None:
            return default
        return self._parse(key, value)

    def items(
        self, prefix: bytes, start: bytes = b"", before: bytes | None = None
    ) -> Iterator[tuple[bytes, memoryview]]:
        """What follows the prefix in each key, and the value, in order."""
        cursor = self._seek(prefix + start)
        if cursor is None:
            return
        for view, value in cursor:
            key = bytes(view)
            rest = key[len(prefix) :]
            if not key.startswith(prefix) or (before is not None and rest >= before):
                # It may be out of the range only because it is damaged.
                self._verify_key(key, value)
                return
            yield rest, self._payload(key, value)

    def keys_backwards(self, prefix: bytes, before: bytes) -> Iterator[bytes]:
        """What follows the prefix in each key that sorts before `prefix + before`, last first."""
        key = self._key_before(prefix + before)
        if key is None:
            return
        cursor = self._handle.cursor()
        cursor.set_key(key)
        for view, value in cursor.iterprev():
            key = bytes(view)
            self._verify_key(key, value)
            if not key.startswith(prefix):
                return
            yield key[len(prefix) :]

    def key_batches(
        self, start: bytes, end: bytes, size: int, reverse: bool = False
    ) -> Iterator[list[bytes]]:
        """The keys from `start` on and before `end`. The caller must verify them."""
        if reverse:
            last = self._key_before(end)
            cursor = None if last is None else self._seek(last)
        else:
            cursor = self._seek(start)
        if cursor is None:
            return
        walk = cursor.iterprev if reverse else cursor.iternext
        found = map(bytes, walk(keys=True, values=False))
        while batch := list(itertools.islice(found, size)):
            inside = [key for key in batch if start <= key < end]
            yield inside
            if len(inside) < len(batch):
                # It may be out of the range only because it is damaged.
                self.get(batch[len(inside)])
                return

    def json_items(
        self, prefix: bytes, start: bytes = b"", before: bytes | None = None
    ) -> Iterator[tuple[bytes, Any]]:
        for rest, value in self.items(prefix, start, before):
            yield rest, self._parse(prefix, value)

    def json_values(self, prefix: bytes) -> Iterator[Any]:
        return (value for _, value in self.json_items(prefix))

    def last_key(self, prefix: bytes) -> bytes | None:
        """What follows a one-byte prefix in its last key."""
        next_prefix = bytes([prefix[0] + 1])
        key = self._key_before(next_prefix)
        if key is None or not key.startswith(prefix):
            return None
        return key[1:]

    # Writing.

    def put(self, key: bytes, value: bytes) -> None:
        self._verify_place(key)
        self._handle.put(key, value + trailer(key, value))

    def put_json(self, key: bytes, value: Any) -> None:
        self.put(key, json.dumps(value, separators=(",", ":")).encode())

    def put_all(self, items: Iterable[tuple[bytes, bytes]]) -> None:
        for _, group in itertools.groupby(list(items), lambda pair: pair[0][0]):
            names, payloads = zip(*group, strict=True)
            # If any key would land beside another kind's, so would the least or the greatest.
            self._verify_place(min(names))
            self._verify_place(max(names))
            values = map(operator.add, payloads, checksum.trailers(names, payloads))
            self._handle.cursor().putmulti(zip(names, values, strict=True))

    def put_sealed(self, records: Sequence[tuple[bytes, bytes | memoryview]]) -> None:
        """Sorted records of one kind, whose values already end in their checksums."""
        for key, _ in records[0], records[-1]:
            self._verify_place(key)
        self._handle.cursor().putmulti(records)

    def put_format(self, version: int) -> None:
        """From here on, what this transaction reads must have checksums."""
        self._handle.put(keys.FORMAT, checksum.format_marker(version))
        self.format = version
        self.unmigrated = None
        self._is_changing_format = True

    def delete(self, key: bytes) -> None:
        self._handle.delete(key)

    def delete_range(self, prefix: bytes, before: bytes | None = None) -> None:
        """Deletes the keys with this prefix, or only those whose rest sorts before `before`."""
        doomed = [prefix + rest for rest, _ in self.items(prefix, before=before)]
        for key in doomed:
            self.delete(key)

    # Verifying.

    def _find_format(self) -> int:
        """An index in doubt counts as the present format, whose checksums then name the damage."""
        marker = self._handle.get(keys.FORMAT)
        if marker is None:
            return keys.FORMAT_VERSION
        if version := checksum.FORMATS.get(bytes(marker)):
            return version
        # Format 1 has its whole header in place of the marker.
        if self._handle.get(keys.HEADER) is None:
            return 1
        return keys.FORMAT_VERSION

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
        found = bytes(cursor.key())
        self._verify_key(found, cursor.value())
        if found < key:
            raise self.damaged("its keys are out of order")
        return cursor

    def _key_before(self, key: bytes) -> bytes | None:
        cursor = self._handle.cursor()
        has_later_key = cursor.set_range(key)
        has_earlier_key = cursor.prev() if has_later_key else cursor.last()
        if not has_earlier_key:
            return None
        found = bytes(cursor.key())
        self._verify_key(found, cursor.value())
        if found >= key:
            raise self.damaged("its keys are out of order")
        return found

    def _verify_key(self, key: bytes, value: memoryview) -> None:
        if not checksum.is_key_intact(key, value) and not self._lacks_trailer(key):
            raise self.damaged(f"the key of {keys.describe(key)} fails its checksum")

    def _payload(self, key: bytes, value: memoryview) -> memoryview:
        if self.unmigrated is None or not self._lacks_trailer(key):
            payload = checksum.payload_of(key, value)
        elif key.startswith(keys.JOURNAL):
            # In format 1, a journal entry ends in a CRC of its own.
            payload = value[:-CRC_BYTES] if checksum.has_crc(value) else None
        else:
            payload = value
        if payload is None:
            raise self.damaged(f"{keys.describe(key)} fails its checksum")
        return payload

    def _lacks_trailer(self, key: bytes) -> bool:
        if self.is_format_1:
            return True
        if self.unmigrated is None:
            return False
        return key >= self.unmigrated and key.startswith(LARGE_VALUES)

    def _parse(self, key: bytes, value: memoryview) -> Any:
        try:
            return json.loads(bytes(value))
        except ValueError:
            raise self.damaged(f"{keys.describe(key)} is not JSON") from None

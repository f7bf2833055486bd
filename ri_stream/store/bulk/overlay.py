"""A transaction for a worker, which cannot open the index."""

from collections.abc import Iterable, Iterator

from ri_stream.store.transaction import Transaction


class Overlay(Transaction):
    """Reads a copy of the few values that matter, and notes what is written."""

    def __init__(self, values: dict[bytes, bytes]) -> None:
        self._values = values
        self.written: dict[bytes, bytes | None] = {}  # None for a key that was deleted

    def settle(self) -> None:
        """What has been written so far is taken to be in the index already."""
        self._values |= {key: value for key, value in self.written.items() if value is not None}
        self.written = {}

    def get(self, key: bytes, *, trust_absence: bool = False) -> memoryview | None:
        value = self.written.get(key, self._values.get(key))
        return None if value is None else memoryview(value)

    def get_all(self, wanted: list[bytes]) -> Iterator[tuple[bytes, memoryview]]:
        for key in wanted:
            value = self.get(key)
            if value is not None:
                yield key, value

    def items(
        self, prefix: bytes, start: bytes = b"", before: bytes | None = None
    ) -> Iterator[tuple[bytes, memoryview]]:
        alike = sorted({key for key in [*self._values, *self.written] if key.startswith(prefix)})
        for key, value in self.get_all(alike):
            rest = key[len(prefix) :]
            if rest >= start and (before is None or rest < before):
                yield rest, value

    def put(self, key: bytes, value: bytes) -> None:
        self.written[key] = value

    def put_all(self, items: Iterable[tuple[bytes, bytes]]) -> None:
        self.written.update(items)

    def delete(self, key: bytes) -> None:
        self.written[key] = None

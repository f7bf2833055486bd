"""A list of strings in two files: their UTF-8 end to end, and where each ends."""

import bisect
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from ri_stream.native.arrays import I64, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import get, put
from ri_stream.snapshot.format.files import SnapshotFiles


def write_strings(folder: Path, name: str, strings: Iterable[str]) -> int:
    """Returns how many there were."""
    with (folder / f"{name}.bin").open("wb") as text, (folder / f"{name}.ends").open("wb") as ends:
        end = 0
        count = 0
        for string in strings:
            end += text.write(string.encode())
            ends.write(end.to_bytes(8, "little"))
            count += 1
        return count


class Strings:
    """Read in place, so that millions of ids cost no memory."""

    def __init__(self, files: SnapshotFiles, name: str) -> None:
        self._text = files.content(f"{name}.bin")
        self._ends = np.frombuffer(files.content(f"{name}.ends"), "<i8")

    def __len__(self) -> int:
        return len(self._ends)

    def __getitem__(self, at: int) -> str:
        start = self._ends[at - 1] if at else 0
        return str(self._text[start : self._ends[at]], "utf-8")

    def __iter__(self) -> Iterator[str]:
        start = 0
        for end in map(int, self._ends):
            yield str(self._text[start:end], "utf-8")
            start = end

    def find(self, string: str) -> int | None:
        """Where a string is, in a list that was written in sorted order."""
        at = bisect.bisect_left(self, string)  # UTF-8 sorts as code points do
        if at < len(self) and self[at] == string:
            return at
        return None

    def find_all(self, strings: Sequence[str]) -> I64:
        """`find` for many, with -1 for one that is absent."""
        encoded = [string.encode() for string in strings]
        ends = np.cumsum([0, *map(len, encoded)])
        places = np.empty(len(strings), np.int64)
        text = np.frombuffer(self._text, np.uint8)
        _find_all(text, self._ends, np.frombuffer(b"".join(encoded), np.uint8), ends, places)
        return places


@kernel
def _find_all(text: U8, ends: I64, wanted: U8, edges: I64, places: I64) -> None:
    """A binary search for each string of `wanted`, which lies between two of the `edges`."""
    for number in range(len(places)):
        string = wanted[get(edges, number) : get(edges, number + 1)]
        put(places, number, -1)
        low = 0
        high = len(ends)
        while low < high:
            middle = (low + high) >> 1
            start = get(ends, middle - 1) if middle else 0
            order = _compare(text[start : get(ends, middle)], string)
            if order == 0:
                put(places, number, middle)
                break
            if order < 0:
                low = middle + 1
            else:
                high = middle


@inline
def _compare(one: U8, other: U8) -> int:
    """Negative if `one` sorts first, and zero if they are equal."""
    for at in range(min(len(one), len(other))):
        if get(one, at) != get(other, at):
            return get(one, at) - get(other, at)
    return len(one) - len(other)

"""A list of strings in two files: their UTF-8 end to end, and where each ends."""

import bisect
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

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

"""What the steps of a bulk load hand to each other."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import msgspec

from ri_stream.errors import StoreError
from ri_stream.store.model import Batch, Edit, Size

# Orders the rows of all runs: the period or else 0, the table, and the word.
RowKey = tuple[int, int, bytes]


class ScratchSpan(NamedTuple):
    """Some bytes of a file in the scratch space."""

    name: str
    start: int
    size: int

    def through(self, last: "ScratchSpan") -> "ScratchSpan":
        return self._replace(size=last.start + last.size - self.start)

    def within(self, whole: "ScratchSpan", data: bytes) -> memoryview:
        """Its part of the data that was read for a larger span."""
        start = self.start - whole.start
        return memoryview(data)[start : start + self.size]

    def damaged(self) -> StoreError:
        return StoreError(
            f"The scratch file {self.name} is damaged.",
            "Nothing of it was counted. Check the scratch space, and run the command again.",
        )


class ScratchFiles(Protocol):
    """Files that the writer and all workers can reach."""

    def write(self, data: bytes) -> str:
        """Returns a name that no other call returns, so a task that runs twice does no harm."""

    def read(self, span: ScratchSpan) -> bytes: ...


class StoredBlock(NamedTuple):
    last: RowKey
    span: ScratchSpan


# The blocks of some runs, in the order of their keys, and next to each other in one file.
RunFile = Sequence[StoredBlock]


class TokenisedEdits(msgspec.Struct, array_like=True):
    """A batch's edits, with the tokens of each that has a text, and their number."""

    edits: list[Edit]
    tokens: list[bytes]
    lengths: list[int]
    filtered: int


@dataclass
class PartialSums:
    """Of some pieces of a source. The rows hold every version of a document as if it had won."""

    runs: list[RunFile] = field(default_factory=list)
    edits: list[list[ScratchSpan]] = field(default_factory=list)  # for each piece, in order
    # The next two are of the samples without ids.
    sizes: dict[int | None, Size] = field(default_factory=dict)  # by period
    latest_times: list[int] = field(default_factory=list)
    tokens_dropped: int = 0


@dataclass
class SummedBatch(Batch):
    """A batch whose samples and edits are not here, but in a worker's `PartialSums`."""

    summed_edits: Sequence[ScratchSpan] = ()
    last_written: int = 0  # the timestamp of the last edit, if it is not the batch's `written`

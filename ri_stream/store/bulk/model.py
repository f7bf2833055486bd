"""What the map hands to the later steps of a bulk load."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from ri_stream.store.bulk.sorted_files import SortedFile
from ri_stream.store.model import Batch, Edit, Size


class TokenisedEdit(msgspec.Struct, array_like=True, gc=False):
    piece: int  # its number in the task
    number: int  # among that piece's edits
    edit: Edit
    tokens: bytes  # as they are stored
    length: int  # their number
    has_filtered: bool  # Its batch has left records out.


@dataclass
class PartialSums:
    """Of some pieces of a source. The rows hold every version of a document as if it had won."""

    rows: list[SortedFile] = field(default_factory=list)
    edits: list[SortedFile] = field(default_factory=list)  # by id
    ids: list[bytes] = field(default_factory=list)  # of each of those files, as a list in msgpack
    edit_counts: list[int] = field(default_factory=list)  # of each piece
    # The next two are of the samples without ids.
    sizes: dict[int | None, Size] = field(default_factory=dict)  # by period
    latest_times: list[int] = field(default_factory=list)
    tokens_dropped: int = 0


@dataclass
class SummedBatch(Batch):
    """A batch whose samples and edits are not here, but in a worker's `PartialSums`."""

    last_written: int = 0  # the timestamp of the last edit, if it is not the batch's `written`


class SummedPieces(NamedTuple):
    sums: PartialSums
    places: Sequence[int]  # of each piece's batch, among those of the load

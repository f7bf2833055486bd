"""Runs in the scratch space. Their blocks are packed as the index stores them."""

from collections.abc import Iterable, Iterator

from ri_stream.store.bulk.model import RunFile, ScratchFiles, ScratchSpan, StoredBlock
from ri_stream.store.lsm.blocks import BadChecksum, PackedBlock, pack
from ri_stream.store.lsm.runs import NewRun
from ri_stream.sums.rows import Block, rebatch


def write_runs(scratch: ScratchFiles, new: Iterable[NewRun]) -> RunFile:
    """The runs must come in the order of their periods and tables."""
    keys = []
    values = []
    for run in new:
        for block in rebatch(run.blocks):
            _, _, last_word = block.utf8[:-1].tobytes().rpartition(b"\n")
            keys.append((run.period or 0, int(run.table), last_word))
            values.append(pack(block))
    if not values:
        return []
    name = scratch.write(b"".join(values))
    stored = []
    start = 0
    for key, value in zip(keys, values, strict=True):
        stored.append(StoredBlock(key, ScratchSpan(name, start, len(value))))
        start += len(value)
    return stored


def span_of(file: RunFile) -> ScratchSpan:
    return file[0].span.through(file[-1].span)


def bytes_of(files: Iterable[RunFile]) -> int:
    return sum(span_of(file).size for file in files if file)


def read_packed(scratch: ScratchFiles, file: RunFile) -> Iterator[tuple[StoredBlock, memoryview]]:
    """Reads the blocks now, in one request."""
    whole = span_of(file)
    data = scratch.read(whole)
    return ((stored, stored.span.within(whole, data)) for stored in file)


def unpacked(stored: StoredBlock, value: memoryview) -> Block:
    try:
        return PackedBlock(value).whole()
    except BadChecksum:
        raise stored.span.damaged() from None

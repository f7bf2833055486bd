"""An external sort that groups values by their hashed keys, in bounded memory."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np

from ri_stream.native.arrays import I64
from ri_stream.snapshot.linalg.dense import mapped

PARTITION_PAIRS = 1 << 20


class Groups(NamedTuple):
    """Key g has the values at starts[g]:starts[g + 1], in the order in which they came."""

    keys: I64
    starts: I64
    values: I64


def group_by_key(blocks: Iterable[tuple[I64, I64]], pairs: int, scratch: Path) -> Iterator[Groups]:
    """Takes blocks of (keys, values), about `pairs` in all, and gives them in the order of keys.

    The keys are hashes, so equal ranges of them hold about equal shares. A value that follows
    itself under one key is given once.
    """
    partitions = pairs // PARTITION_PAIRS + 1
    bounds = np.array([2**64 * at // partitions - 2**63 for at in range(partitions)], np.int64)
    cuts, written = [], 0
    with TemporaryFile(dir=scratch) as file:
        for keys, values in blocks:
            parts = np.searchsorted(bounds, keys, "right").astype(np.uint16)
            order = np.argsort(parts, kind="stable")
            file.write(np.column_stack([keys[order], values[order]]).data)
            cuts.append(written + np.cumsum(np.bincount(parts, minlength=partitions + 1)))
            written += len(keys)
        runs = mapped(file, np.int64).reshape(-1, 2)
    for at in range(partitions):
        keys, values = np.concatenate([runs[:0], *(runs[cut[at] : cut[at + 1]] for cut in cuts)]).T
        order = _stable_order(keys)
        keys, values = keys[order], values[order]
        is_first = np.diff(keys, prepend=~keys[:1]) != 0
        kept = is_first | (np.diff(values, prepend=0) != 0)
        yield Groups(keys[is_first], np.flatnonzero(np.append(is_first[kept], True)), values[kept])


def _stable_order(keys: I64) -> I64:
    """NumPy vectorises only its unstable sorts, and two of them take a third of the time."""
    order = np.argsort(keys)
    groups = np.cumsum(np.diff(keys[order], prepend=0) != 0)
    stable: I64 = np.sort(groups << 32 | order) & 0xFFFFFFFF
    return stable

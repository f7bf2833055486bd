"""An external sort that groups values by their hashed keys, in bounded memory."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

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
    spooled, cuts = _spool_by_partition(blocks, partitions, scratch)
    for at in range(partitions):
        pieces = [spooled[cut[at] : cut[at + 1]] for cut in cuts]
        keys, values = np.concatenate([spooled[:0], *pieces]).T
        yield _grouped(keys, values)


def _spool_by_partition(
    blocks: Iterable[tuple[I64, I64]], partitions: int, scratch: Path
) -> tuple[I64, list[I64]]:
    """A file with a row for each pair, and for each block where its partitions start and end."""
    lowest_keys = [2**64 * at // partitions - 2**63 for at in range(partitions)]
    bounds = np.array(lowest_keys, np.int64)
    cuts = []
    written = 0
    with TemporaryFile(dir=scratch) as file:
        for keys, values in blocks:
            # They are numbered from 1, so that the running total of their sizes starts at 0.
            numbers = np.searchsorted(bounds, keys, "right").astype(np.uint16)
            order = np.argsort(numbers, kind="stable")
            file.write(np.column_stack([keys[order], values[order]]).data)
            sizes = np.bincount(numbers, minlength=partitions + 1)
            cuts.append(written + np.cumsum(sizes))
            written += len(keys)
        return mapped(file, np.int64).reshape(-1, 2), cuts


def _grouped(keys: I64, values: I64) -> Groups:
    order = _stable_order(keys)
    keys = keys[order]
    values = values[order]
    is_new_key = _differs_from_previous(keys)
    is_kept = is_new_key | _differs_from_previous(values)
    starts = np.flatnonzero(is_new_key[is_kept])
    values = values[is_kept]
    return Groups(keys[is_new_key], np.append(starts, len(values)), values)


def _differs_from_previous(numbers: I64) -> NDArray[np.bool_]:
    differs = np.ones(len(numbers), bool)
    differs[1:] = numbers[1:] != numbers[:-1]
    return differs


def _stable_order(keys: I64) -> I64:
    """NumPy vectorises only its unstable sorts, and two of them take a third of the time."""
    order = np.argsort(keys)
    ranks = np.cumsum(_differs_from_previous(keys[order]))
    # The second sort is by the key's rank in the high bits, and then by the place in the low ones.
    ranks_and_places = np.sort((ranks << 32) | order)
    stable: I64 = ranks_and_places & 0xFFFFFFFF
    return stable

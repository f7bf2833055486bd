"""The two kernels behind the SVD: a sparse matrix, or its transpose, times a dense one.

Both walk the columns in bands, so that the dense rows of one band stay in the cache while every
sparse row visits them. `cursors` begins as each row's start, and remembers where it has got to.
"""

from ri_stream.native.arrays import F32, I32, I64
from ri_stream.native.kernel import float_kernel, inline
from ri_stream.native.ops import get, put


@inline
def _band_end(columns: I32, at: int, end: int, limit: int) -> int:
    while at < end and get(columns, at) < limit:
        at += 1
    return at


@float_kernel
def gather(
    starts: I64,
    columns: I32,
    values: F32,
    cursors: I64,
    dense: F32,
    out: F32,
    rank: int,
    width: int,
    band: int,
) -> None:
    """out[row] += value * dense[column], for each cell."""
    for step in range((width + band - 1) // band):
        for row in range(len(cursors)):
            at = get(cursors, row)
            end = _band_end(columns, at, get(starts, row + 1), (step + 1) * band)
            put(cursors, row, end)
            total = out[row * rank :]
            while at + 4 <= end:
                a, b = dense[get(columns, at) * rank :], dense[get(columns, at + 1) * rank :]
                c = dense[get(columns, at + 2) * rank :]
                d = dense[get(columns, at + 3) * rank :]
                p, q, r, s = values[at], values[at + 1], values[at + 2], values[at + 3]
                for k in range(rank):
                    total[k] += p * a[k] + q * b[k] + r * c[k] + s * d[k]
                at += 4
            while at < end:
                a, p = dense[get(columns, at) * rank :], values[at]
                for k in range(rank):
                    total[k] += p * a[k]
                at += 1


@float_kernel
def scatter(
    starts: I64,
    columns: I32,
    values: F32,
    cursors: I64,
    dense: F32,
    out: F32,
    rank: int,
    first: int,
    last: int,
    band: int,
) -> None:
    """out[column] += value * dense[row], for each cell in the columns from `first` up to `last`."""
    for row in range(len(cursors)):
        put(cursors, row, _band_end(columns, get(cursors, row), get(starts, row + 1), first))
    for step in range((last - first + band - 1) // band):
        limit = min(first + (step + 1) * band, last)
        for row in range(len(cursors)):
            start = get(cursors, row)
            end = _band_end(columns, start, get(starts, row + 1), limit)
            put(cursors, row, end)
            source = dense[row * rank :]
            for at in range(start, end):
                total, value = out[get(columns, at) * rank :], values[at]
                for k in range(rank):
                    total[k] += value * source[k]

"""The two kernels behind the SVD: a sparse matrix times a dense one, and a transpose."""

from ri_stream.native.arrays import F32, I32, I64
from ri_stream.native.kernel import float_kernel, kernel
from ri_stream.native.ops import get, put


@float_kernel
def add_product(
    starts: I64, columns: I32, values: F32, cursors: I64, dense: F32, out: F32, rank: int, band: int
) -> None:
    """out[row] += value * dense[column], for each cell.

    It walks the columns in bands, so that one band of `dense` stays in the cache while every row
    visits it. `cursors` begins as each row's start, and remembers how far the row has got.
    """
    for step in range((len(dense) // rank + band - 1) // band):
        for row in range(len(cursors)):
            at = end = get(cursors, row)
            while end < get(starts, row + 1) and get(columns, end) < (step + 1) * band:
                end += 1
            put(cursors, row, end)
            total = out[row * rank :]
            while at + 4 <= end:
                a, b = dense[get(columns, at) * rank :], dense[get(columns, at + 1) * rank :]
                c, d = dense[get(columns, at + 2) * rank :], dense[get(columns, at + 3) * rank :]
                p, q, r, s = values[at], values[at + 1], values[at + 2], values[at + 3]
                for k in range(rank):
                    total[k] += p * a[k] + q * b[k] + r * c[k] + s * d[k]
                at += 4
            while at < end:
                a, p = dense[get(columns, at) * rank :], values[at]
                for k in range(rank):
                    total[k] += p * a[k]
                at += 1


@kernel
def transpose(starts: I64, columns: I32, values: F32, edges: I64, rows: I32, moved: F32) -> None:
    """A counting sort by column. `edges` begins as zeros, two more than there are columns."""
    for at in range(get(starts, 0), get(starts, len(starts) - 1)):
        edges[get(columns, at) + 2] += 1
    for column in range(2, len(edges)):
        edges[column] += edges[column - 1]
    for row in range(len(starts) - 1):
        for at in range(get(starts, row), get(starts, row + 1)):
            to = get(edges, get(columns, at) + 1)
            put(edges, get(columns, at) + 1, to + 1)
            put(rows, to, row)
            moved[to] = values[at]

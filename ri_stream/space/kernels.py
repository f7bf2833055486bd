"""The inner loops of accumulation."""

from ri_stream.native.arrays import I32, I64, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import get, prefetch, put, trailing_zeros
from ri_stream.space.codec import write_cell

LOOK_AHEAD = 12


@kernel
def renumber(ids: I32, numbers: I32, out: I32, tally: I64) -> None:
    for at in range(len(ids)):
        word = get(numbers, get(ids, at))
        put(out, at, word)
        put(tally, word, get(tally, word) + 1)


@kernel
def group_by_word(ids: I32, window: int, cursors: I32, places: I32) -> None:
    """A counting sort."""
    sample = 0
    for at in range(1, len(ids)):
        word = get(ids, at)
        cursor = get(cursors, word)
        put(places, cursor, at if window else sample)
        put(cursors, word, cursor + 1)
        sample += word == 0


@kernel
def sum_rows(
    ids: I32, places: I32, bounds: I64, added: I64,
    columns: I32, nonzeros: int, signed: int, weights: I64, tables: I64,
    row: I64, touched: I64, regions: I64, edges: I32, cells: U8, enough: int,
) -> int:  # fmt: skip
    """Sums and packs one row after another, until `enough` bytes. Returns how many it did."""
    dense = row, touched, regions
    word = 0
    while word < len(added) and get(edges, word) < enough:
        first, end = get(bounds, word), get(bounds, word + 1)
        span = first, first + get(added, word), end
        # For a frequent word, finding its cells afterwards is cheaper than noting each touch.
        is_rare = (end - first) * nonzeros * max(1, 2 * len(weights)) < len(row) // 4
        # The presets' numbers are spelt out, so that the compiler unrolls a loop for each.
        if nonzeros == 1:
            _sum_row(ids, places, span, (columns, 1, 0), weights, tables, dense, is_rare)
        elif nonzeros == 8 and signed:
            _sum_row(ids, places, span, (columns, 8, 4), weights, tables, dense, is_rare)
        else:
            vectors = columns, nonzeros, nonzeros // 2 * signed
            _sum_row(ids, places, span, vectors, weights, tables, dense, is_rare)
        if not is_rare:
            _find_cells(row, touched, regions)
        put(edges, word + 1, _pack_and_clear(row, touched, regions, cells, get(edges, word)))
        word += 1
    return word


@inline
def _sum_row(
    ids: I32, places: I32, span: tuple[int, int, int], vectors: tuple[I32, int, int],
    weights: I64, tables: I64, dense: tuple[I64, I64, I64], note: bool,
) -> None:  # fmt: skip
    first, first_removed, end = span
    for at in range(first, end):
        sign = 1 if at < first_removed else -1
        place, later = get(places, at), get(places, at + LOOK_AHEAD)
        if len(weights) == 0:
            prefetch(vectors[0], later * vectors[1])
            _add_index_vector(vectors, place, sign, dense, note)
            continue
        prefetch(ids, later - len(weights))
        prefetch(ids, later + len(weights))
        for side in range(2):
            for step in range(len(weights)):
                neighbour = get(ids, place + (step + 1) * (2 * side - 1))
                if neighbour == 0:
                    break
                context = get(tables, 2 * step + side) + neighbour
                _add_index_vector(vectors, context, sign * get(weights, step), dense, note)


@inline
def _add_index_vector(
    vectors: tuple[I32, int, int],
    context: int,
    weight: int,
    dense: tuple[I64, I64, I64],
    note: bool,
) -> None:
    columns, nonzeros, negatives = vectors
    row, touched, regions = dense
    for at in range(nonzeros):
        column = get(columns, context * nonzeros + at)
        put(row, column, get(row, column) + (weight if at < nonzeros - negatives else -weight))
        if note:
            _set_bit(touched, column)
            _set_bit(regions, column >> 6)


@inline
def _set_bit(bits: I64, at: int) -> None:
    put(bits, at >> 6, get(bits, at >> 6) | 1 << (at & 63))


@inline
def _find_cells(row: I64, touched: I64, regions: I64) -> None:
    for group in range(len(touched)):
        bits = 0
        for bit in range(64):
            bits |= (1 if get(row, 64 * group + bit) else 0) << bit
        put(touched, group, bits)
        _set_bit(regions, group)


@inline
def _pack_and_clear(row: I64, touched: I64, regions: I64, cells: U8, at: int) -> int:
    """`touched` has a bit for each column, and `regions` a bit for each 64 of them."""
    previous = -1
    for region in range(len(regions)):
        groups = get(regions, region)
        put(regions, region, 0)
        while groups:
            group = 64 * region + trailing_zeros(groups)
            groups &= groups - 1
            bits = get(touched, group)
            put(touched, group, 0)
            while bits:
                column = 64 * group + trailing_zeros(bits)
                bits &= bits - 1
                value = get(row, column)
                if value:
                    put(row, column, 0)
                    at = write_cell(cells, at, previous, column, value)
                    previous = column
    return at

"""The inner loops of accumulation."""

from ri_stream.native.arrays import I32, I64, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import get, prefetch, put
from ri_stream.space.dense_row import SPARE, Dense, find_cells, note_cell, pack_and_clear

LOOK_AHEAD = 16
OCCURRENCES_AT_ONCE = SPARE // 64  # each has up to 64 contexts
WEIGHT_BITS = 6

Vectors = tuple[I32, int, int]  # every context's columns; how many each has; how many are -1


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
    row: I64, touched: I64, regions: I64, spare: I32, edges: I32, cells: U8, enough: int,
) -> int:  # fmt: skip
    """Sums and packs one row after another, until `enough` bytes. Returns how many it did."""
    dense, window = (row, touched, regions), (weights, tables)
    word = 0
    while word < len(added) and get(edges, word) < enough:
        first, end = get(bounds, word), get(bounds, word + 1)
        span = first, first + get(added, word), end
        # For a frequent word, finding its cells afterwards is cheaper than noting each touch.
        is_rare = (end - first) * nonzeros * max(1, 2 * len(weights)) < len(row) // 8
        # The presets' numbers are spelt out, so that the compiler unrolls a loop for each.
        if nonzeros == 1:
            _sum_row(ids, places, span, window, (columns, 1, 0), spare, dense, is_rare)
        elif nonzeros == 8 and signed:
            _sum_row(ids, places, span, window, (columns, 8, 4), spare, dense, is_rare)
        else:
            vectors = columns, nonzeros, nonzeros // 2 * signed
            _sum_row(ids, places, span, window, vectors, spare, dense, is_rare)
        if not is_rare:
            find_cells(row, touched, regions)
        put(edges, word + 1, pack_and_clear(row, touched, regions, spare, cells, get(edges, word)))
        word += 1
    return word


@inline
def _sum_row(
    ids: I32, places: I32, span: tuple[int, int, int], window: tuple[I64, I64],
    vectors: Vectors, spare: I32, dense: Dense, note: bool,
) -> None:  # fmt: skip
    """Contexts are listed before they are added, so that their cache misses overlap."""
    at, first_removed, end = span
    while at < end:
        sign, stop = (1, first_removed) if at < first_removed else (-1, end)
        stop = min(stop, at + OCCURRENCES_AT_ONCE)
        size = _list_contexts(ids, places, at, stop, window, vectors, spare)
        if note:
            _add_index_vectors(spare, size, sign, vectors, dense, True)
        else:
            _add_index_vectors(spare, size, sign, vectors, dense, False)
        at = stop


@inline
def _list_contexts(
    ids: I32, places: I32, first: int, end: int, window: tuple[I64, I64], vectors: Vectors, out: I32
) -> int:
    """Each context's number, with its weight in the low bits."""
    (weights, tables), (columns, nonzeros, _) = window, vectors
    size = 0
    for at in range(first, end):
        place, later = get(places, at), get(places, at + LOOK_AHEAD)
        if len(weights) == 0:
            prefetch(columns, later * nonzeros)
            put(out, size, place << WEIGHT_BITS | 1)
            size += 1
            continue
        prefetch(ids, later - len(weights))
        prefetch(ids, later + len(weights))
        for side in range(2):
            for step in range(len(weights)):
                neighbour = get(ids, place + (step + 1) * (2 * side - 1))
                if neighbour == 0:
                    break
                context = get(tables, 2 * step + side) + neighbour
                prefetch(columns, context * nonzeros)
                put(out, size, context << WEIGHT_BITS | get(weights, step))
                size += 1
    return size


@inline
def _add_index_vectors(
    contexts: I32, size: int, sign: int, vectors: Vectors, dense: Dense, note: bool
) -> None:
    (columns, nonzeros, negatives), (row, touched, regions) = vectors, dense
    for number in range(size):
        context = get(contexts, number) >> WEIGHT_BITS
        weight = sign * (get(contexts, number) & (1 << WEIGHT_BITS) - 1)
        for at in range(nonzeros):
            column = get(columns, context * nonzeros + at)
            put(row, column, get(row, column) + (weight if at < nonzeros - negatives else -weight))
            if note:
                note_cell(touched, regions, column)

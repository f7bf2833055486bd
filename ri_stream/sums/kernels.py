"""The inner loops of accumulation."""

from typing import NamedTuple

from ri_stream.native.arrays import I32, I64, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import get, prefetch, put
from ri_stream.sums.dense_row import SCRATCH, DenseRow, mark_nonzeros, mark_touched, pack_and_clear

PREFETCH_DISTANCE = 32
OCCURRENCES_AT_ONCE = SCRATCH // 64  # each has up to 64 contexts
WEIGHT_BITS = 6


class Occurrences(NamedTuple):
    """Some words' occurrences in a batch."""

    ids: I32  # the batch's tokens
    positions: I32  # where in them each word occurs, word after word
    bounds: I64  # a word's positions lie between two of these
    added: I64  # how many of them, the first, are added; the rest are removed
    extents: I32  # each one's tokens after its first: 0, unless it is a phrase


class Window(NamedTuple):
    weights: I64  # for each distance; none if samples are the contexts
    offsets: I64  # for each distance, where the index vectors for the left and right side begin


class IndexVectors(NamedTuple):
    columns: I32  # of every context
    nonzeros: int
    negatives: int  # how many of the non-zeros are -1


class PackedRows(NamedTuple):
    edges: I32
    cells: U8
    max_bytes: int


@kernel
def renumber(ids: I32, new_ids: I32, out: I32, counts: I64) -> None:
    for at in range(len(ids)):
        word = get(new_ids, get(ids, at))
        put(out, at, word)
        put(counts, word, get(counts, word) + 1)


@kernel
def count_once_per_field(ids: I32, first_removed: int, last_seen: I64, counts: I64) -> None:
    field = 0
    for at in range(len(ids)):
        word = get(ids, at)
        field += word == 0
        if get(last_seen, word) != field:
            put(last_seen, word, field)
            put(counts, word, get(counts, word) + (1 if at < first_removed else -1))


@kernel
def group_by_word(ids: I32, window: int, cursors: I32, positions: I32) -> None:
    """A counting sort."""
    sample = 0
    for at in range(1, len(ids)):
        word = get(ids, at)
        cursor = get(cursors, word)
        prefetch(positions, get(cursors, get(ids, min(at + PREFETCH_DISTANCE, len(ids) - 1))))
        put(positions, cursor, at if window else sample)
        put(cursors, word, cursor + 1)
        sample += word == 0


@kernel
def sum_rows(
    found: Occurrences, window: Window, vectors: IndexVectors, row: DenseRow, out: PackedRows
) -> int:
    """Sums and packs one row after another, until `out` is full. Returns how many it did."""
    columns, nonzeros, negatives = vectors
    word = 0
    while word < len(found.added) and get(out.edges, word) < out.max_bytes:
        occurrences = get(found.bounds, word + 1) - get(found.bounds, word)
        # For a frequent word, finding its cells afterwards is cheaper than tracking each touch.
        is_rare = occurrences * nonzeros * max(1, 2 * len(window.weights)) < len(row.values) // 20
        # The presets' numbers are constants here, so that the compiler unrolls a loop for each.
        if nonzeros == 1 and len(window.weights) == 5:
            five = Window(window.weights[:5], window.offsets)
            _sum_row(found, word, five, IndexVectors(columns, 1, 0), row, is_rare)
        elif nonzeros == 1:
            _sum_row(found, word, window, IndexVectors(columns, 1, 0), row, is_rare)
        elif nonzeros == 8 and negatives == 4:
            _sum_row(found, word, window, IndexVectors(columns, 8, 4), row, is_rare)
        else:
            _sum_row(found, word, window, vectors, row, is_rare)
        if not is_rare:
            mark_nonzeros(row)
        put(out.edges, word + 1, pack_and_clear(row, out.cells, get(out.edges, word)))
        word += 1
    return word


@inline
def _sum_row(
    found: Occurrences, word: int, window: Window, vectors: IndexVectors, row: DenseRow, track: bool
) -> None:
    """Contexts are listed before they are added, so that their cache misses overlap."""
    at, end = get(found.bounds, word), get(found.bounds, word + 1)
    first_removed = at + get(found.added, word)
    while at < end:
        sign, stop = (1, first_removed) if at < first_removed else (-1, end)
        stop = min(stop, at + OCCURRENCES_AT_ONCE)
        size = _list_contexts(found, word, (at, stop), window, vectors, row.scratch)
        if track:
            _add_index_vectors(size, sign, vectors, row, True)
        else:
            _add_index_vectors(size, sign, vectors, row, False)
        at = stop


@inline
def _list_contexts(
    found: Occurrences,
    word: int,
    span: tuple[int, int],
    window: Window,
    vectors: IndexVectors,
    out: I32,
) -> int:
    """Each context's number, with its weight in the low bits."""
    (weights, offsets), (columns, nonzeros, _) = window, vectors
    ids, positions, extent = found.ids, found.positions, get(found.extents, word)
    size = 0
    for at in range(span[0], span[1]):
        position, later = get(positions, at), get(positions, at + PREFETCH_DISTANCE)
        if len(weights) == 0:
            prefetch(columns, later * nonzeros)
            put(out, size, position << WEIGHT_BITS | 1)
            size += 1
            continue
        prefetch(ids, later - len(weights))
        prefetch(ids, later + len(weights))
        for side in range(2):
            for step in range(len(weights)):
                neighbour = get(ids, position + side * extent + (step + 1) * (2 * side - 1))
                if neighbour == 0:
                    break
                context = get(offsets, 2 * step + side) + neighbour
                prefetch(columns, context * nonzeros)
                put(out, size, context << WEIGHT_BITS | get(weights, step))
                size += 1
    return size


@inline
def _add_index_vectors(
    size: int, sign: int, vectors: IndexVectors, row: DenseRow, track: bool
) -> None:
    """Adds the contexts that are listed in the row's scratch."""
    (columns, nonzeros, negatives), (values, _, _, contexts) = vectors, row
    for number in range(size):
        context = get(contexts, number) >> WEIGHT_BITS
        weight = sign * (get(contexts, number) & (1 << WEIGHT_BITS) - 1)
        for at in range(nonzeros):
            column = get(columns, context * nonzeros + at)
            change = weight if at < nonzeros - negatives else -weight
            put(values, column, get(values, column) + change)
            if track:
                mark_touched(row, column)

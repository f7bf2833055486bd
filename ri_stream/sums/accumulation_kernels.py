"""The inner loops of accumulation."""

from typing import NamedTuple

from ri_stream.native.arrays import I32, I64, U8
from ri_stream.native.kernel import inline, kernel
from ri_stream.native.ops import get, prefetch, put
from ri_stream.sums.dense_row import SCRATCH, DenseRow, mark_nonzeros, mark_touched, pack_and_clear

# How many occurrences ahead memory is asked for.
PREFETCH_DISTANCE = 32
# An occurrence has up to 64 contexts, which are listed in a row's scratch.
OCCURRENCES_AT_ONCE = SCRATCH // 64
# A listed context has its weight in the low bits, and its number above them.
WEIGHT_BITS = 6
WEIGHT_MASK = (1 << WEIGHT_BITS) - 1
# A word is rare if its updates are fewer than a row's columns by this factor.
RARITY = 20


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
    negatives: int  # how many of the non-zeros, the last, are -1


class PackedRows(NamedTuple):
    edges: I32  # where each row's cells begin, and where the last ends
    cells: U8
    max_bytes: int


@kernel
def renumber_and_count(ids: I32, new_ids: I32, out: I32, counts: I64) -> None:
    for at in range(len(ids)):
        word = get(new_ids, get(ids, at))
        put(out, at, word)
        put(counts, word, get(counts, word) + 1)


@kernel
def count_once_per_field(ids: I32, first_removed: int, last_field: I64, counts: I64) -> None:
    """`last_field` is scratch: the number of the last field in which each word was seen."""
    field = 0
    for at in range(len(ids)):
        word = get(ids, at)
        if word == 0:
            field += 1
        if get(last_field, word) != field:
            put(last_field, word, field)
            sign = 1 if at < first_removed else -1
            put(counts, word, get(counts, word) + sign)


@kernel
def sort_positions_by_word(ids: I32, window: int, cursors: I32, positions: I32) -> None:
    """A counting sort. `cursors` has where each word's next position goes.

    Without a window, it lists the number of each occurrence's sample instead.
    """
    sample = 0
    for at in range(1, len(ids)):
        word = get(ids, at)
        cursor = get(cursors, word)
        later_word = get(ids, min(at + PREFETCH_DISTANCE, len(ids) - 1))
        prefetch(positions, get(cursors, later_word))
        put(positions, cursor, at if window else sample)
        put(cursors, word, cursor + 1)
        if word == 0:
            sample += 1


@kernel
def sum_rows(
    found: Occurrences, window: Window, vectors: IndexVectors, row: DenseRow, out: PackedRows
) -> int:
    """Sums and packs one row after another, until `out` is full. Returns how many it did."""
    columns, nonzeros, negatives = vectors
    updates_per_occurrence = nonzeros * max(1, 2 * len(window.weights))
    word = 0
    while word < len(found.added) and get(out.edges, word) < out.max_bytes:
        occurrences = get(found.bounds, word + 1) - get(found.bounds, word)
        # A rare word notes each cell that it touches. For a frequent one, it is cheaper to look
        # through the whole row afterwards.
        is_rare = occurrences * updates_per_occurrence < len(row.values) // RARITY

        # The branches do the same. In the first three the presets' numbers are constants, so that
        # the compiler unrolls the loops over them.
        if nonzeros == 1 and len(window.weights) == 5:
            window_of_five = Window(window.weights[:5], window.offsets)
            _sum_row(found, word, window_of_five, IndexVectors(columns, 1, 0), row, is_rare)
        elif nonzeros == 1:
            _sum_row(found, word, window, IndexVectors(columns, 1, 0), row, is_rare)
        elif nonzeros == 8 and negatives == 4:
            _sum_row(found, word, window, IndexVectors(columns, 8, 4), row, is_rare)
        else:
            _sum_row(found, word, window, vectors, row, is_rare)

        if not is_rare:
            mark_nonzeros(row)
        end = pack_and_clear(row, out.cells, get(out.edges, word))
        word += 1
        put(out.edges, word, end)
    return word


@inline
def _sum_row(
    found: Occurrences, word: int, window: Window, vectors: IndexVectors, row: DenseRow, marks: bool
) -> None:
    """Contexts are listed before they are added, so that their cache misses overlap."""
    at = get(found.bounds, word)
    end = get(found.bounds, word + 1)
    first_removed = at + get(found.added, word)
    while at < end:
        if at < first_removed:
            sign = 1
            stop = min(at + OCCURRENCES_AT_ONCE, first_removed)
        else:
            sign = -1
            stop = min(at + OCCURRENCES_AT_ONCE, end)
        size = _list_contexts(found, word, (at, stop), window, vectors, row.scratch)
        # With a constant, each copy of the inner loop is compiled without the test.
        if marks:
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
    """Lists the contexts of the occurrences in `span`, with their weights. Returns how many."""
    weights, offsets = window
    columns, nonzeros, _ = vectors
    ids = found.ids
    extent = get(found.extents, word)
    size = 0
    for at in range(span[0], span[1]):
        position = get(found.positions, at)
        later_position = get(found.positions, at + PREFETCH_DISTANCE)
        if len(weights) == 0:
            # The position is a sample, which is the only context, with a weight of 1.
            prefetch(columns, later_position * nonzeros)
            put(out, size, (position << WEIGHT_BITS) | 1)
            size += 1
            continue

        prefetch(ids, later_position - len(weights))
        prefetch(ids, later_position + len(weights))
        for side in range(2):
            # Walk left from the first token, and then right from the last.
            edge = position if side == 0 else position + extent
            direction = -1 if side == 0 else 1
            for step in range(len(weights)):
                neighbour = get(ids, edge + direction * (step + 1))
                if neighbour == 0:
                    break
                context = get(offsets, 2 * step + side) + neighbour
                prefetch(columns, context * nonzeros)
                put(out, size, (context << WEIGHT_BITS) | get(weights, step))
                size += 1
    return size


@inline
def _add_index_vectors(
    size: int, sign: int, vectors: IndexVectors, row: DenseRow, marks: bool
) -> None:
    """Adds the contexts that are listed in the row's scratch."""
    columns, nonzeros, negatives = vectors
    for number in range(size):
        listed = get(row.scratch, number)
        context = listed >> WEIGHT_BITS
        weight = sign * (listed & WEIGHT_MASK)
        for at in range(nonzeros):
            column = get(columns, context * nonzeros + at)
            change = weight if at < nonzeros - negatives else -weight
            put(row.values, column, get(row.values, column) + change)
            if marks:
                mark_touched(row, column)

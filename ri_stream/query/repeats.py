"""Finds the words that rose only because one text was repeated.

The index keeps no texts, but its rows show it: each repetition adds to the same few cells, and the
words of the text rise by the same amount and are each other's contexts.
"""

from collections.abc import Sequence

import numpy as np

from ri_stream.native.arrays import I32, I64
from ri_stream.sums.rows import Rows
from ri_stream.sums.settings import Settings
from ri_stream.sums.vectors import EITHER, LEFT, RIGHT, index_vectors

MIN_REPEATS = 12
# Fewer words that always come together are a phrase.
MIN_WORDS = 4
# A word can stand this often in the repeated text.
MAX_MULTIPLE = 3
TOLERANCE = 0.15
# The share of a rise that must lie in cells that every repetition adds to.
MIN_CONCENTRATION = 0.75


def repeated_texts(rows: Rows, rises: Sequence[float], settings: Settings) -> list[list[str]]:
    """Groups of the rows' words. `rises` says by how much each word's count passed expectation."""
    heavy = {
        at: set(columns.tolist())
        for at, rise in enumerate(rises)
        if len(columns := _repeated_columns(rows, at, rise))
    }
    sides = [index_vectors(settings, rows.words, side)[0] for side in (EITHER, LEFT, RIGHT)]
    own = [set(columns) for columns in np.stack(sides, axis=1)[:, :, 0].tolist()]

    def together(one: int, other: int) -> bool:
        # Where the contexts are samples, the words of one text have the same cells.
        is_context = heavy[one] & own[other] if settings.window else heavy[one] & heavy[other]
        return bool(is_context) and is_multiple(rises[one], rises[other])

    groups, left = [], list(heavy)
    while left:
        group = [left.pop(0)]
        for member in group:
            joining = [other for other in left if together(member, other)]
            left = [other for other in left if other not in joining]
            group += joining
        if len(group) >= MIN_WORDS:
            groups.append([rows.words[at] for at in group])
    return groups


def is_multiple(one: float, other: float) -> bool:
    """Whether two rises could come from the same number of repetitions."""
    ratio = max(one, other) / max(min(one, other), 1)
    return round(ratio) <= MAX_MULTIPLE and abs(ratio - round(ratio)) <= TOLERANCE * ratio


def _repeated_columns(rows: Rows, at: int, rise: float) -> I32:
    """The cells that a repeated text would have added to. None if they do not explain the rise."""
    cells = slice(rows.starts[at], rows.starts[at + 1])
    sizes: I64 = np.abs(rows.values[cells])
    is_heavy = sizes >= rise / MAX_MULTIPLE * (1 - TOLERANCE)
    needed = MIN_CONCENTRATION * sizes.sum() * rise / rows.counts[at]
    return rows.columns[cells][is_heavy & (rise >= MIN_REPEATS and sizes[is_heavy].sum() >= needed)]

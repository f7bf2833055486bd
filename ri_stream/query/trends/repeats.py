"""Finds the words that rose only because one text was repeated.

The rows show this even where no text is kept. Each repetition adds to the same few cells, and the
words of the text rise by the same amount and are each other's contexts.
"""

from collections.abc import Sequence

import numpy as np

from ri_stream.native.arrays import I64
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
    repeated_columns: dict[int, set[int]] = {}
    for at, rise in enumerate(rises):
        columns = _repeated_columns(rows, at, rise)
        if columns:
            repeated_columns[at] = columns
    context_columns = _context_columns(rows.words, settings)

    def are_of_one_text(one: int, other: int) -> bool:
        if settings.window:
            shared = repeated_columns[one] & context_columns[other]
        else:
            # Where the contexts are samples, the words of one text have the same cells.
            shared = repeated_columns[one] & repeated_columns[other]
        return bool(shared) and is_multiple(rises[one], rises[other])

    groups = []
    ungrouped = list(repeated_columns)
    while ungrouped:
        group = [ungrouped.pop(0)]
        for member in group:  # The loop also reaches the words that join meanwhile.
            joining = [other for other in ungrouped if are_of_one_text(member, other)]
            ungrouped = [other for other in ungrouped if other not in joining]
            group += joining
        if len(group) >= MIN_WORDS:
            groups.append([rows.words[at] for at in group])
    return groups


def is_multiple(one: float, other: float) -> bool:
    """Whether two rises could come from the same number of repetitions."""
    ratio = max(one, other) / max(min(one, other), 1)
    return round(ratio) <= MAX_MULTIPLE and abs(ratio - round(ratio)) <= TOLERANCE * ratio


def _repeated_columns(rows: Rows, at: int, rise: float) -> set[int]:
    """The columns that a repeated text would have added to, if they explain the word's rise."""
    if rise < MIN_REPEATS:
        return set()
    cells = slice(rows.starts[at], rows.starts[at + 1])
    sizes: I64 = np.abs(rows.values[cells])
    is_heavy = sizes >= rise / MAX_MULTIPLE * (1 - TOLERANCE)
    needed = MIN_CONCENTRATION * sizes.sum() * rise / rows.counts[at]
    if sizes[is_heavy].sum() < needed:
        return set()
    return set(rows.columns[cells][is_heavy].tolist())


def _context_columns(words: list[str], settings: Settings) -> list[set[int]]:
    """For each word, the first column of its index vector on each side of another word."""
    first_columns = []
    for side in (EITHER, LEFT, RIGHT):
        columns, _ = index_vectors(settings, words, side)
        first_columns.append(columns[:, 0].tolist())
    return [set(of_word) for of_word in zip(*first_columns, strict=True)]

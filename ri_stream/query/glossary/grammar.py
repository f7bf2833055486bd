"""What stands directly beside a term. Terms that can replace each other agree in that."""

from collections.abc import Sequence

import numpy as np

from ri_stream.native.arrays import F32
from ri_stream.snapshot import contexts
from ri_stream.snapshot.linalg.dense import normalize
from ri_stream.snapshot.reader import Snapshot
from ri_stream.sums.vectors import LEFT, RIGHT

GRAMMAR_WORDS = 40


def grammar_vector(snapshot: Snapshot, words: Sequence[str]) -> F32 | None:
    """How often each of the most frequent words precedes the term, and follows it, at length 1.

    It is None for a rare term, and under settings that do not tell left from right.
    """
    if not snapshot.files.has(f"{contexts.FILE}.npy"):
        return None
    table = snapshot.array(contexts.FILE)
    first = snapshot.key_to_index.get(words[0], len(table))
    last = snapshot.key_to_index.get(words[-1], len(table))
    if max(first, last) >= len(table):
        return None
    before = table[first, :GRAMMAR_WORDS, contexts.SIDES.index(LEFT)]
    after = table[last, :GRAMMAR_WORDS, contexts.SIDES.index(RIGHT)]
    vector = np.concatenate([before, after], dtype=np.float32)
    return normalize(vector) if vector.any() else None

"""How much a word weighs in a text, from its count and the number of the index's tokens."""

import numpy as np

from ri_stream.native.arrays import F32, I64

# A vector that was learnt from this many occurrences of a word is trusted by half.
HALF_TRUST_COUNT = 5
# A word with this share of all tokens counts half in a composed vector.
HALF_WEIGHT_SHARE = 1e-3


def rarity(counts: I64, tokens: int) -> F32:
    """What one occurrence of a word tells, in nats.

    It falls slowly with the count, since a collection's subjects are among its frequent words.
    """
    return np.log1p(tokens / np.maximum(counts, 1)).astype(np.float32)


def trust(counts: I64) -> F32:
    return (counts / (counts + HALF_TRUST_COUNT)).astype(np.float32)


def word_weights(counts: I64, tokens: int) -> F32:
    """The weight in a text of a vector that was learnt from a word's contexts."""
    return rarity(counts, tokens) * trust(counts)


def composing_weights(counts: I64, tokens: int) -> F32:
    """The weight in `Snapshot.compose`."""
    return (1 / (counts / tokens + HALF_WEIGHT_SHARE)).astype(np.float32)

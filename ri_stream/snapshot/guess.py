"""Vectors for unknown words, from the known words that are spelt like them."""

from collections.abc import Sequence

import numpy as np

from ri_stream.native.arrays import F32
from ri_stream.snapshot.linalg.dense import normalize
from ri_stream.snapshot.spelling import MAX_QUERY_LENGTH, Spellings

GRAM_LENGTHS = (4, 5, 6)  # of character n-grams; a word's edges count as characters
TYPO_WEIGHT = 2.0
MAX_ROWS = 2_000  # read for one word, which bounds the cost of a request


def guess(words: Sequence[str], spellings: Spellings, vectors: F32) -> F32:
    """For each word, the sum of its n-grams' mean vectors, plus the word it may be a typo of.

    A row is zero if there is neither.
    """
    words = [word if len(word) <= MAX_QUERY_LENGTH else "" for word in words]
    guesses = np.zeros((len(words), vectors.shape[1]), np.float32)
    corrections = spellings.corrections(words)
    for row, word, meant in zip(guesses, words, corrections, strict=True):
        sharing, sizes = spellings.sharing_grams(word, GRAM_LENGTHS, MAX_ROWS)
        weights = np.repeat(1 / sizes, sizes).astype(np.float32)
        row += normalize(weights @ vectors[sharing])
        if meant is not None:
            row += TYPO_WEIGHT * vectors[meant]
    return guesses

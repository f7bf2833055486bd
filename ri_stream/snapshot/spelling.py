"""Finds words by their spelling."""

import functools
from collections.abc import Sequence

import numpy as np

from ri_stream.native.arrays import I64

EDGE = "\n"  # marks a word's two ends; no token holds it
MAX_QUERY_LENGTH = 64
MAX_GRAM_LENGTH = 6
CHARACTER_BITS = 10  # of each code point, so that an n-gram fits one integer
MIN_SUGGESTION_SIMILARITY = 0.6
MIN_TYPO_SIMILARITY = 0.8
# A typo is looked for among this many of the most frequent words.
MAX_TYPO_WORDS = 200_000
TYPOS_AT_ONCE = 64


class Spellings:
    def __init__(self, words: Sequence[str]) -> None:
        self.words = words

    def sharing_grams(self, word: str, lengths: Sequence[int], limit: int) -> tuple[I64, I64]:
        """The words that hold each n-gram of `word`, one n-gram after another, and how many do.

        Frequent n-grams are sampled evenly, so that about `limit` words are returned at most.
        """
        _, owners = self._gram_index
        starts, sizes = self._gram_ranges(word, lengths)
        taken = np.minimum(sizes, limit // max(1, len(sizes)))
        # For each word that is taken: its n-gram, and its number among those taken for that.
        gram = np.repeat(np.arange(len(taken)), taken)
        taken_before = np.cumsum(taken) - taken
        number = np.arange(len(gram)) - taken_before[gram]
        places = starts[gram] + number * sizes[gram] // taken[gram]
        return owners[places], taken

    def _gram_ranges(self, word: str, lengths: Sequence[int]) -> tuple[I64, I64]:
        """Where each n-gram of a word starts in the index, and its size there, if it is there."""
        keys, _ = self._gram_index
        own_keys = _gram_keys(EDGE + word + EDGE)
        bounds = []
        for length in lengths:
            # A shorter n-gram is a prefix of keys, and so a range of them.
            unused_bits = CHARACTER_BITS * (MAX_GRAM_LENGTH - length)
            count = max(0, len(own_keys) - length + 1)
            prefixes = own_keys[:count] >> unused_bits
            lowest = prefixes << unused_bits
            beyond = (prefixes + 1) << unused_bits
            bounds.append(np.searchsorted(keys, [lowest, beyond]))
        starts, ends = np.concatenate(bounds, axis=1)
        sizes = ends - starts
        is_found = sizes > 0
        return starts[is_found], sizes[is_found]

    @functools.cached_property
    def _gram_index(self) -> tuple[I64, I64]:
        """Every n-gram in sorted order, and the word in which it starts."""
        text = EDGE + EDGE.join(self.words) + EDGE
        keys = _gram_keys(text)[:-1]
        sizes = np.fromiter(map(len, self.words), np.int64) + len(EDGE)
        owners = np.repeat(np.arange(len(self.words)), sizes)
        order = np.argsort(keys)
        return keys[order], owners[order]

    def close_to(self, word: str, n: int) -> list[str]:
        """The words with the smallest edit distance. Of equally close ones the earlier wins."""
        from rapidfuzz import distance, process

        if not 0 < len(word) <= MAX_QUERY_LENGTH:
            return []
        found = process.extract(
            word,
            self.words,
            scorer=distance.OSA.normalized_similarity,
            limit=n,
            score_cutoff=MIN_SUGGESTION_SIMILARITY,
        )
        return [spelling for spelling, _, _ in found]

    def corrections(self, words: Sequence[str]) -> list[int | None]:
        """For each word, the index of the known word of which it may be a typo."""
        from rapidfuzz import distance, process

        known = self.words[:MAX_TYPO_WORDS]
        found: list[int | None] = []
        for start in range(0, len(words), TYPOS_AT_ONCE):
            similarities = process.cdist(
                words[start : start + TYPOS_AT_ONCE],
                known,
                scorer=distance.OSA.normalized_similarity,
                score_cutoff=MIN_TYPO_SIMILARITY - 1e-6,
            )
            for row in similarities:
                found.append(int(row.argmax()) if row.any() else None)
        return found


def _gram_keys(text: str) -> I64:
    """For each position, the characters from there on as one integer. Prefixes sort together."""
    code_points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.int32)
    padded = np.pad(code_points % (1 << CHARACTER_BITS), (0, MAX_GRAM_LENGTH))
    keys = np.zeros(len(text), np.int64)
    for offset in range(MAX_GRAM_LENGTH):
        keys = (keys << CHARACTER_BITS) | padded[offset : offset + len(text)]
    return keys

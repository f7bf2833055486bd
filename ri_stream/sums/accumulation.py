"""Random Indexing itself: each time a word occurs, its contexts' index vectors go into its row.

The occurrences are first sorted by word. Then one dense row, which stays in the processor's
cache, serves every word in turn.
"""

import itertools
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from ri_stream.native.arrays import I32, I64
from ri_stream.parallel import ordered_map
from ri_stream.sums import kernels
from ri_stream.sums.contribution import Contribution
from ri_stream.sums.dense_row import DenseRow, cell_buffer
from ri_stream.sums.phrase_matching import PhraseList
from ri_stream.sums.rows import BLOCK_BYTES, Block
from ri_stream.sums.settings import Settings
from ri_stream.sums.vectors import EITHER, LEFT, RIGHT, SAMPLE, columns_of, hash_words
from ri_stream.text.merging import merge_vocabularies
from ri_stream.text.vocabulary import PADDING

OCCURRENCES_PER_TASK = 100_000


class Accumulation:
    """The sum of some contributions, as a run of rows."""

    def __init__(self, settings: Settings, contributions: Sequence[Contribution]) -> None:
        self.settings = settings
        ordered = sorted(contributions, key=lambda each: -each.sign)
        vocabularies = [each.tokens.vocabulary for each in ordered]
        phrases = PhraseList.of(settings.phrases)
        self.vocabulary, new_ids = merge_vocabularies([*vocabularies, phrases.vocabulary])
        phrase_ids = new_ids.pop()
        self.contexts = np.concatenate([each.contexts for each in ordered])
        # A 0 stands before the first sample too, so that every window meets one.
        self.ids = np.zeros(1 + sum(len(each.tokens.ids) for each in ordered), np.int32)
        added, removed = np.zeros((2, len(self.vocabulary) + 1), np.int64)
        at = self._first_removed = 1
        for each, mapping in zip(ordered, new_ids, strict=True):
            counts = added if each.sign > 0 else removed
            kernels.renumber(each.tokens.ids, mapping, self.ids[at:], counts)
            at += len(each.tokens.ids)
            self._first_removed = at if each.sign > 0 else self._first_removed
        # The keys of the phrases sort first, so they have the ids from 1.
        listed = slice(1, len(settings.phrases) + 1)
        self._extents = np.zeros(len(added), np.int32)
        self._extents[listed] = phrases.lengths - 1
        which, self._phrase_positions = phrases.find(self.ids, phrase_ids, len(added))
        for counts, chosen in (added, np.less), (removed, np.greater_equal):
            matches = which[chosen(self._phrase_positions, self._first_removed)]
            counts[listed] = np.bincount(matches, minlength=len(settings.phrases))
        self.counts: I64 = added - removed
        self.added = added
        # A word's occurrences lie between two of these, the added ones first.
        self.bounds = np.concatenate([[0], np.cumsum(added + removed)])

    def blocks(self) -> Iterator[Block]:
        return itertools.chain.from_iterable(ordered_map(list, self.parts()))

    def parts(self) -> list[Iterator[Block]]:
        """The same blocks, as stretches that different threads can sum."""
        positions, columns = self._positions(), self._columns
        count = self.bounds[-1] // OCCURRENCES_PER_TASK + 1
        steps = np.linspace(self.bounds[1], self.bounds[-1], count, endpoint=False, dtype=int)
        cuts = sorted({*np.searchsorted(self.bounds, steps).tolist(), len(self.counts)})
        return [self._sum(positions, columns, *span) for span in itertools.pairwise(cuts)]

    def counts_only(self) -> Block:
        return self._block_of(self.counts)

    def sample_counts(self) -> Block:
        """Like `counts_only`, but a word counts once in each field, and phrases not at all."""
        counts, last_seen = np.zeros((2, len(self.counts)), np.int64)
        kernels.count_once_per_field(self.ids, self._first_removed, last_seen, counts)
        return self._block_of(counts)

    def _block_of(self, counts: I64) -> Block:
        utf8 = self.vocabulary.utf8[1 : self.vocabulary.starts[-1]]
        return Block.of_counts(utf8, counts[1:]).without_empty_rows()

    def rows(self, words: Sequence[bytes]) -> Iterator[Block]:
        """The rows of some words, which are sorted. Those that do not occur are left out."""
        ids = [found for word in words if (found := self.vocabulary.find(word))]
        if ids:
            positions = self._positions()
            for word in ids:
                yield from self._sum(positions, self._columns, word, word + 1)

    def _positions(self) -> I32:
        """Where each word occurs: the position, or the sample if samples are the contexts."""
        positions = np.zeros(self.bounds[-1] + 1 + kernels.PREFETCH_DISTANCE, np.int32)
        kernels.group_by_word(
            self.ids, self.settings.window, self.bounds.astype(np.int32), positions
        )
        positions[self.bounds[1] :][: len(self._phrase_positions)] = self._phrase_positions
        return positions

    @cached_property
    def _columns(self) -> I32:
        """The index vectors: of each sample, or of each word on each side."""
        settings = self.settings
        if not settings.window:
            return columns_of(settings, self.contexts, SAMPLE)
        hashes = hash_words(self.vocabulary)
        columns = np.empty((3, len(hashes), settings.nonzeros), np.int32)
        for side in set(self._sides.ravel().tolist()):
            columns[side] = columns_of(settings, hashes, side)
        return columns

    @cached_property
    def _sides(self) -> I64:
        """For each distance in the window, the side of the neighbour before and after."""
        is_directed = np.arange(self.settings.window) < self.settings.directed
        return np.where(is_directed[:, None], (LEFT, RIGHT), EITHER)

    def _sum(self, positions: I32, columns: I32, word: int, end: int) -> Iterator[Block]:
        settings, starts = self.settings, self.vocabulary.starts
        window = kernels.Window(
            np.array(settings.weights, np.int64), self._sides * len(self.counts)
        )
        negatives = settings.nonzeros // 2 if settings.signed else 0
        vectors = kernels.IndexVectors(columns, settings.nonzeros, negatives)
        row = DenseRow.zeros(settings.dimensions)
        cells = cell_buffer(BLOCK_BYTES, settings.dimensions)
        while word < end:
            edges = np.zeros(end - word + 1, np.int32)
            found = kernels.Occurrences(
                self.ids,
                positions,
                self.bounds[word : end + 1],
                self.added[word:end],
                self._extents[word:end],
            )
            size = kernels.sum_rows(
                found, window, vectors, row, kernels.PackedRows(edges, cells, BLOCK_BYTES)
            )
            yield Block(
                self.vocabulary.utf8[starts[word] : starts[word + size]],
                self.counts[word : word + size],
                edges[: size + 1],
                cells[: edges[size] + PADDING].copy(),
            ).without_empty_rows()
            word += size

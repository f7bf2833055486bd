"""Each time a word occurs, its contexts' index vectors are added to its row.

The occurrences are first sorted by word. Then one dense row, which stays in the processor's
cache, serves every word in turn.
"""

import itertools
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ri_stream.native.arrays import I32, I64
from ri_stream.parallel import ordered_map
from ri_stream.sums import accumulation_kernels as kernels
from ri_stream.sums.contribution import Contribution
from ri_stream.sums.dense_row import DenseRow, cell_buffer
from ri_stream.sums.phrase_matching import PhraseList
from ri_stream.sums.rows import BLOCK_BYTES, Block
from ri_stream.sums.settings import Settings
from ri_stream.sums.vectors import EITHER, LEFT, RIGHT, SAMPLE, columns_of, hash_words
from ri_stream.text.lookup import WantedWords
from ri_stream.text.merging import merge_vocabularies
from ri_stream.text.vocabulary import PADDING, Vocabulary

OCCURRENCES_PER_TASK = 100_000


class _WordsToSum(NamedTuple):
    """Each member is indexed by the ids of the vocabulary."""

    vocabulary: Vocabulary
    counts: I64
    occurrences: kernels.Occurrences


class Accumulation:
    """The sum of some contributions, as a run of rows.

    Its arrays are indexed by ids in one sorted vocabulary. Id 0 ends a field. The keys of the
    listed phrases sort first, so they have the ids from 1, and the words follow.
    """

    def __init__(self, settings: Settings, contributions: Sequence[Contribution]) -> None:
        self.settings = settings
        added_first = sorted(contributions, key=lambda each: -each.sign)
        phrases = PhraseList.of(settings.phrases)
        vocabularies = [each.tokens.vocabulary for each in added_first]
        self.vocabulary, new_ids = merge_vocabularies([*vocabularies, phrases.vocabulary])
        new_phrase_ids = new_ids.pop()
        self._sample_hashes = np.concatenate([each.contexts for each in added_first])

        # How often each id occurs in the samples that are added, and in those that are removed.
        self._added = np.zeros(len(self.vocabulary) + 1, np.int64)
        self._removed = np.zeros(len(self.vocabulary) + 1, np.int64)
        self._join_tokens(added_first, new_ids)
        self._find_phrases(phrases, new_phrase_ids)
        self.counts: I64 = self._added - self._removed
        # Once occurrences are sorted by word, a word's lie between two of these.
        self._bounds = np.concatenate([[0], np.cumsum(self._added + self._removed)])

    def blocks(self) -> Iterator[Block]:
        return itertools.chain.from_iterable(ordered_map(list, self.parts()))

    def parts(self) -> list[Iterator[Block]]:
        """The same blocks, as stretches of words that different threads can sum."""
        positions = self._positions_by_word()
        found = kernels.Occurrences(self._ids, positions, self._bounds, self._added, self._extents)
        words = _WordsToSum(self.vocabulary, self.counts, found)
        first = self._bounds[1]
        end = self._bounds[-1]
        tasks = end // OCCURRENCES_PER_TASK + 1
        even_starts = np.linspace(first, end, tasks, endpoint=False, dtype=int)
        first_words = np.searchsorted(self._bounds, even_starts).tolist()
        cuts = sorted({*first_words, len(self.counts)})
        return [
            self._sum(words, self._columns, first_word, end_word)
            for first_word, end_word in itertools.pairwise(cuts)
        ]

    def rows(self, wanted: WantedWords) -> Iterator[Block]:
        """The rows of some words. Those that do not occur are left out."""
        _, found_ids = wanted.in_vocabulary(self.vocabulary)
        if not len(found_ids):
            return iter(())
        all_positions = self._positions_by_word()
        spans = [all_positions[self._bounds[id] : self._bounds[id + 1]] for id in found_ids]
        padding = np.zeros(kernels.PREFETCH_DISTANCE, np.int32)
        # In a vocabulary of their own, the empty word comes first, and has no occurrences.
        vocabulary = self.vocabulary.take(found_ids - 1)
        ids = np.append(0, found_ids)
        found = kernels.Occurrences(
            self._ids,
            positions=np.concatenate([*spans, padding]),
            bounds=np.cumsum([0, 0, *map(len, spans)]),
            added=self._added[ids],
            extents=self._extents[ids],
        )
        chosen = _WordsToSum(vocabulary, self.counts[ids], found)
        return self._sum(chosen, self._columns, 1, len(ids))

    def counts_only(self) -> Block:
        return self._block_of(self.counts)

    def sample_counts(self) -> Block:
        """Like `counts_only`, but a word counts once in each field, and phrases not at all."""
        counts = np.zeros(len(self.counts), np.int64)
        last_field = np.zeros(len(self.counts), np.int64)
        kernels.count_once_per_field(self._ids, self._first_removed, last_field, counts)
        return self._block_of(counts)

    def _block_of(self, counts: I64) -> Block:
        utf8 = self.vocabulary.utf8[1 : self.vocabulary.starts[-1]]
        return Block.of_counts(utf8, counts[1:]).without_empty_rows()

    def _join_tokens(self, added_first: list[Contribution], new_ids: list[I32]) -> None:
        """Puts all tokens into one array, with their new ids, and counts them."""
        size = sum(len(each.tokens.ids) for each in added_first)
        # A 0 stands before the first sample too, so that every window meets one.
        self._ids = np.zeros(1 + size, np.int32)
        at = 1
        self._first_removed = at
        for contribution, mapping in zip(added_first, new_ids, strict=True):
            is_added = contribution.sign > 0
            counts = self._added if is_added else self._removed
            kernels.renumber_and_count(contribution.tokens.ids, mapping, self._ids[at:], counts)
            at += len(contribution.tokens.ids)
            if is_added:
                self._first_removed = at

    def _find_phrases(self, phrases: PhraseList, new_ids: I32) -> None:
        """Counts the listed phrases, as if each were a word at the position of its first."""
        count = len(self.settings.phrases)
        phrase_ids = slice(1, count + 1)
        self._extents = np.zeros(len(self._added), np.int32)
        self._extents[phrase_ids] = phrases.lengths - 1
        found, self._phrase_positions = phrases.find(self._ids, new_ids, len(self._added))
        is_added = self._phrase_positions < self._first_removed
        self._added[phrase_ids] = np.bincount(found[is_added], minlength=count)
        self._removed[phrase_ids] = np.bincount(found[~is_added], minlength=count)

    def _positions_by_word(self) -> I32:
        """Where each word occurs: the position, or the sample if samples are the contexts."""
        positions = np.zeros(self._bounds[-1] + 1 + kernels.PREFETCH_DISTANCE, np.int32)
        cursors = self._bounds.astype(np.int32)
        kernels.sort_positions_by_word(self._ids, self.settings.window, cursors, positions)
        first = self._bounds[1]
        positions[first : first + len(self._phrase_positions)] = self._phrase_positions
        return positions

    @cached_property
    def _columns(self) -> I32:
        """The index vectors: of each sample, or of each word on each side."""
        settings = self.settings
        if not settings.window:
            return columns_of(settings, self._sample_hashes, SAMPLE)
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

    def _sum(self, words: _WordsToSum, columns: I32, word: int, end: int) -> Iterator[Block]:
        """The rows of the ids from `word` up to `end`."""
        settings = self.settings
        window = kernels.Window(
            weights=np.array(settings.weights, np.int64), offsets=self._sides * len(self.counts)
        )
        negatives = settings.nonzeros // 2 if settings.signed else 0
        vectors = kernels.IndexVectors(columns, settings.nonzeros, negatives)
        row = DenseRow.zeros(settings.dimensions)
        cells = cell_buffer(BLOCK_BYTES, settings.dimensions)
        starts = words.vocabulary.starts
        found = words.occurrences
        while word < end:
            occurrences = found._replace(
                bounds=found.bounds[word : end + 1],
                added=found.added[word:end],
                extents=found.extents[word:end],
            )
            edges = np.zeros(end - word + 1, np.int32)
            out = kernels.PackedRows(edges, cells, BLOCK_BYTES)
            rows = kernels.sum_rows(occurrences, window, vectors, row, out)
            block = Block(
                utf8=words.vocabulary.utf8[starts[word] : starts[word + rows]],
                counts=words.counts[word : word + rows],
                edges=edges[: rows + 1],
                cells=cells[: edges[rows] + PADDING].copy(),
            )
            yield block.without_empty_rows()
            word += rows

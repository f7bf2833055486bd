"""Finds the collocations of two to four words in the rows of single words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ri_stream.native.arrays import I64
from ri_stream.snapshot.builder.phrase_chains import longer_phrases
from ri_stream.snapshot.builder.phrase_statistics import Statistics
from ri_stream.sums.cells import Cells
from ri_stream.sums.settings import Settings

MIN_PAIR_SCORE = 0.45
# A phrase is a fragment if a longer one accounts for this share of its occurrences.
FRAGMENT_SHARE = 0.9
MAX_FOUND = 50_000


@dataclass(frozen=True)
class Collocation:
    words: tuple[int, ...]
    count: int
    score: float


def find_collocations(
    settings: Settings, words: Sequence[str], counts: I64, cells: Cells
) -> list[Collocation]:
    """The most frequent first."""
    statistics = Statistics(settings, words, counts, cells)
    pairs = statistics.pairs
    pairs = pairs[~statistics.is_function[pairs.words].any(axis=1)]
    pairs = pairs[statistics.score(pairs) > MIN_PAIR_SCORE]
    found = [
        Collocation(tuple(phrase), int(count), score)
        for group in (pairs, *longer_phrases(statistics))
        for phrase, count, score in zip(
            group.words.tolist(),
            group.counts.tolist(),
            statistics.score(group).tolist(),
            strict=True,
        )
    ]
    return sorted(without_fragments(found), key=lambda each: (-each.count, each.words))[:MAX_FOUND]


def without_fragments(found: Sequence[Collocation]) -> list[Collocation]:
    """Leaves out `war ii` beside `world war ii`, and the pieces of a sentence that is repeated."""
    longer: dict[tuple[int, ...], int] = {}
    # Two phrases of four words that overlap in three are parts of one of five.
    heads: dict[tuple[int, ...], Collocation] = {
        each.words[:3]: each for each in found if len(each.words) == 4
    }
    for phrase in found:
        count = phrase.count
        for part in _parts(phrase.words):
            longer[part] = max(longer.get(part, 0), count)
        if following := heads.get(phrase.words[1:]):
            for part in phrase.words, following.words:
                longer[part] = max(longer.get(part, 0), min(count, following.count))
    return [each for each in found if longer.get(each.words, 0) < FRAGMENT_SHARE * each.count]


def _parts(words: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    for size in range(2, len(words)):
        for start in range(len(words) - size + 1):
            yield words[start : start + size]

"""Finds the collocations of two to four words in the rows of single words."""

from collections import defaultdict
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
    words: tuple[int, ...]  # their indexes in the vocabulary
    count: int
    score: float


def find_collocations(
    settings: Settings, words: Sequence[str], counts: I64, cells: Cells
) -> list[Collocation]:
    """The most frequent first."""
    statistics = Statistics(settings, words, counts, cells)
    pairs = statistics.pairs
    has_function_word = statistics.is_function[pairs.words].any(axis=1)
    pairs = pairs[~has_function_word]
    pairs = pairs[statistics.score(pairs) > MIN_PAIR_SCORE]
    found = []
    for group in (pairs, *longer_phrases(statistics)):
        scores = statistics.score(group).tolist()
        rows = zip(group.words.tolist(), group.counts.tolist(), scores, strict=True)
        for phrase, count, score in rows:
            found.append(Collocation(tuple(phrase), int(count), score))
    whole = without_fragments(found)
    whole.sort(key=lambda phrase: (-phrase.count, phrase.words))
    return whole[:MAX_FOUND]


def without_fragments(found: Sequence[Collocation]) -> list[Collocation]:
    """Leaves out `war ii` beside `world war ii`, and the pieces of a sentence that is repeated."""
    # For a sequence of words, the highest count of a longer phrase that holds it.
    in_longer: dict[tuple[int, ...], int] = defaultdict(int)
    by_first_three: dict[tuple[int, ...], Collocation] = {
        phrase.words[:3]: phrase for phrase in found if len(phrase.words) == 4
    }
    for phrase in found:
        for part in _parts(phrase.words):
            in_longer[part] = max(in_longer[part], phrase.count)
        # Two phrases of four words that overlap in three are parts of one of five.
        following = by_first_three.get(phrase.words[1:])
        if following:
            together = min(phrase.count, following.count)
            for part in (phrase.words, following.words):
                in_longer[part] = max(in_longer[part], together)
    return [phrase for phrase in found if in_longer[phrase.words] < FRAGMENT_SHARE * phrase.count]


def _parts(words: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    """The shorter sequences of two words or more in a phrase."""
    for size in range(2, len(words)):
        for start in range(len(words) - size + 1):
            yield words[start : start + size]

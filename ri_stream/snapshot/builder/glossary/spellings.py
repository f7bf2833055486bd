"""Finds other spellings of a word: regular variants, misspellings, and words written apart."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import OSA

from ri_stream.glossary.pairs import TermPair
from ri_stream.snapshot.builder.glossary import variants
from ri_stream.snapshot.builder.glossary.edits import NearWords
from ri_stream.snapshot.builder.glossary.limits import TO_STAY, EarlierPairs
from ri_stream.snapshot.builder.glossary.usage import TermUsage

MIN_VARIANT_LENGTH = 4
MIN_ACCENTED_LENGTH = 5
MIN_MISSPELT_LENGTH = 7  # a typo may be a letter shorter
# An edit that so many pairs have before the same ending is an inflection.
MIN_INFLECTED_PAIRS = 3
MIN_PROPOSED_RATIO = 3
# A function word joins others by accident, as in "in formal", unless it has this much more lift.
FUNCTION_WORD_LIFT = 2

_DOUBLED = re.compile(r"([^aeiou])\1")


class Candidate(NamedTuple):
    """Two terms whose forms are alike. Their contexts have yet to confirm it."""

    terms: tuple[str, str]
    counts: tuple[int, int]
    reason: str
    min_likeness: float
    is_safe: bool = True  # otherwise it is only proposed
    one_way: bool = False


def find_spellings(usage: TermUsage, earlier: EarlierPairs) -> list[TermPair]:
    """Where two pairs have the same terms, the first has the better evidence."""
    words = list(usage.numbers)
    near = NearWords(words)
    candidates = [
        *_variants(words, usage, earlier),
        *_misspellings(words, near, usage, earlier),
        *_written_apart(words, near, usage, earlier),
    ]
    judged = [_judged_word_first(each) for each in candidates]
    likeness = usage.likeness(
        [usage.numbers[word] for word, _ in judged], [usage.known_words(term) for _, term in judged]
    )
    return [
        TermPair(
            each.terms,
            "spelling",
            "accepted" if each.is_safe else "proposed",
            each.reason,
            each.counts,
            each.one_way,
        )
        for each, value in zip(candidates, likeness.tolist(), strict=True)
        if value >= each.min_likeness
    ]


def _judged_word_first(candidate: Candidate) -> tuple[str, str]:
    """The rarer word is judged by the other, which has shown more of its contexts."""
    first, second = candidate.terms
    if " " in first or candidate.counts[1] < candidate.counts[0]:
        return second, first
    return first, second


def _variants(words: list[str], usage: TermUsage, earlier: EarlierPairs) -> Iterator[Candidate]:
    not_ascii = [
        word
        for word in itertools.filterfalse(str.isascii, words)
        if len(word) >= MIN_VARIANT_LENGTH
    ]
    regular = list(variants.plain_letters(not_ascii))
    if usage.has_english:
        regular += variants.american_spellings(words)
    accented = [
        (word, plain)
        for word, plain in variants.without_accents(not_ascii)
        if len(word) >= MIN_ACCENTED_LENGTH
    ]
    for terms in regular:
        if terms[1] in usage.numbers:
            counts = usage.count(terms[0]), usage.count(terms[1])
            yield Candidate(terms, counts, "variant", earlier.limits(*terms).variant_likeness)
    for terms in accented:
        if terms[1] in usage.numbers:
            counts = usage.count(terms[0]), usage.count(terms[1])
            # In other languages an accent often tells two words or two inflections apart.
            likeness = earlier.limits(*terms).accent_likeness
            yield Candidate(terms, counts, "accent", likeness, is_safe=usage.is_english)


def _misspellings(
    words: list[str], near: NearWords, usage: TermUsage, earlier: EarlierPairs
) -> Iterator[Candidate]:
    """A letter is missing, added or swapped with the next, or one vowel stands for another."""
    endings = {}
    for number, place, edited in near.edits().tolist():
        word = words[number]
        other = words[edited]
        endings[word, other] = word[place:], other[place:]
    pairs_by_ending = Counter(endings.values())

    for terms, ending in endings.items():
        wrong, right = sorted(terms, key=usage.count)
        counts = usage.count(wrong), usage.count(right)
        if counts[1] < MIN_PROPOSED_RATIO * counts[0]:
            continue
        if OSA.distance(wrong, right) != 1 or not (wrong + right).isalpha():
            continue
        limits = earlier.limits(wrong, right)
        # Other languages inflect by doubling a letter.
        if usage.is_english and _is_typo(wrong, right):
            ratio = limits.typo_ratio
            likeness = limits.typo_likeness
        elif min(map(len, terms)) < MIN_MISSPELT_LENGTH:
            continue
        elif pairs_by_ending[ending] < MIN_INFLECTED_PAIRS:
            ratio = limits.misspelling_ratio
            likeness = limits.misspelling_likeness
        else:
            continue
        is_safe = counts[1] >= ratio * counts[0]
        yield Candidate((wrong, right), counts, "misspelling", likeness, is_safe, one_way=True)


def _is_typo(one: str, other: str) -> bool:
    """Whether words that are one edit apart differ by a swap, or by a doubled consonant."""
    if len(one) == len(other):
        return sorted(one) == sorted(other)
    return _DOUBLED.sub(r"\1", one) == _DOUBLED.sub(r"\1", other)


def _written_apart(
    words: list[str], near: NearWords, usage: TermUsage, earlier: EarlierPairs
) -> Iterator[Candidate]:
    """As "e-mail", whose tokens are "e" and "mail", beside "email"."""
    triples = usage.frequent[near.splits()]
    apart_counts = usage.phrase_counts(triples[:, 1:])
    by_chance = usage.counts[triples[:, 1:]].prod(axis=1, dtype=float) / usage.tokens
    lifts = apart_counts / by_chance
    is_possible = (apart_counts >= TO_STAY.apart_count) & (lifts >= TO_STAY.apart_lift)

    for at in np.flatnonzero(is_possible).tolist():
        joined, first, second = (usage.words[number] for number in triples[at].tolist())
        if joined != first + second or not _can_join(first, second, usage):
            continue
        apart = f"{first} {second}"
        limits = earlier.limits(apart, joined)
        min_lift = limits.apart_lift
        if first in usage.function_words or second in usage.function_words:
            min_lift *= FUNCTION_WORD_LIFT
        if apart_counts[at] >= limits.apart_count and lifts[at] >= min_lift:
            counts = int(apart_counts[at]), usage.count(joined)
            yield Candidate((apart, joined), counts, "written apart", limits.joined_likeness)


def _can_join(first: str, second: str, usage: TermUsage) -> bool:
    """Not where a part could be an ending, an article, or a part of a longer number."""
    if not first[-1].isalpha():
        return False
    # English has "up regulated" and "built in". Elsewhere the joined word is mostly another one.
    if not usage.is_english and not usage.function_words.isdisjoint((first, second)):
        return False
    if first in usage.function_words:
        return len(first) >= 2 and len(second) >= 5 and second not in usage.function_words
    if second in usage.function_words:
        return len(first) >= 4 and len(second) >= 2
    if second.isdigit():
        return True
    return len(second) >= 3 and len(first + second) >= 5

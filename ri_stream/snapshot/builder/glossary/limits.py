"""What the evidence for a pair must reach.

A pair that the snapshot before accepted has lower limits than a new one, so that a pair near a
limit does not come and go. Its evidence is still taken from the present text alone.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from ri_stream.glossary.pairs import TermPair, pair_key


@dataclass(frozen=True)
class EvidenceLimits:
    # The likeness of contexts, which must be the higher the less the form proves.
    variant_likeness: float
    joined_likeness: float
    defined_likeness: float
    accent_likeness: float
    initials_likeness: float
    lower_case_likeness: float
    typo_likeness: float
    misspelling_likeness: float
    # How many times as frequent the right word is. A typo swaps two letters, or has one of a
    # double letter. That makes another word less often than any other misspelling does.
    typo_ratio: float
    misspelling_ratio: float
    # How often two words are written apart, and how many times as often as by chance.
    apart_count: int
    apart_lift: float
    # The uses of a short form that one document with its definition accounts for.
    uses_per_definition: float
    # The share of a short form's definitions that give another meaning.
    other_meanings: float
    # The share of a short form's uses that are not in capitals.
    not_in_capitals: float


TO_ENTER = EvidenceLimits(
    variant_likeness=0.45,
    joined_likeness=0.5,
    defined_likeness=0.6,
    accent_likeness=0.7,
    initials_likeness=0.7,
    lower_case_likeness=0.8,
    typo_likeness=0.8,
    misspelling_likeness=0.9,
    typo_ratio=4,
    misspelling_ratio=15,
    apart_count=3,
    apart_lift=20,
    uses_per_definition=8,
    other_meanings=0.1,
    not_in_capitals=0.15,
)
TO_STAY = EvidenceLimits(
    variant_likeness=0.3,
    joined_likeness=0.3,
    defined_likeness=0.45,
    accent_likeness=0.5,
    initials_likeness=0.55,
    lower_case_likeness=0.65,
    typo_likeness=0.6,
    misspelling_likeness=0.7,
    typo_ratio=3,
    misspelling_ratio=8,
    apart_count=2,
    apart_lift=10,
    uses_per_definition=16,
    other_meanings=0.34,
    not_in_capitals=0.3,
)


class EarlierPairs:
    """Those that the snapshot before accepted by itself."""

    def __init__(self, pairs: Iterable[TermPair]) -> None:
        self.pairs = [pair for pair in pairs if pair.status == "accepted"]
        self._keys = {pair_key(pair.terms) for pair in self.pairs}

    def limits(self, first: str, second: str) -> EvidenceLimits:
        return TO_STAY if pair_key((first, second)) in self._keys else TO_ENTER

"""A pair of terms. A term is its tokens, with spaces between them."""

from typing import Literal, TypeAlias

import msgspec

EntryKind: TypeAlias = Literal["acronym", "spelling", "synonym"]
EntryStatus: TypeAlias = Literal["accepted", "proposed", "rejected"]
KINDS: tuple[EntryKind, ...] = ("acronym", "spelling", "synonym")
STATUSES: tuple[EntryStatus, ...] = ("accepted", "proposed", "rejected")

PairKey: TypeAlias = tuple[str, str]


class TermPair(msgspec.Struct, frozen=True):
    """A pair that was found in the text, or that a person decided on."""

    terms: tuple[str, str]
    kind: EntryKind
    status: EntryStatus
    reason: str  # one of those that docs/glossary.md lists
    counts: tuple[int, int] = (0, 0)
    one_way: bool = False  # the first term stands for the second, but not the reverse


def pair_key(terms: tuple[str, str]) -> PairKey:
    """The same for both orders of the terms."""
    return min(terms), max(terms)

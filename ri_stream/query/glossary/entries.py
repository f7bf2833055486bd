"""The entries of a glossary: what was found, as people's decisions have changed it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from ri_stream.glossary.decisions import Decision
from ri_stream.glossary.pairs import STATUSES, EntryKind, EntryStatus, PairKey, TermPair, pair_key
from ri_stream.snapshot.reader import Snapshot

DECIDED = "decided"
# About how often a proposal with this reason is worth accepting. Other reasons count in full.
PROSPECTS = {
    "ordinary word": 0.15,
    "ambiguous": 0.3,
    "two letters": 0.5,
    "used otherwise": 0.6,
    "near": 0.6,
}


@dataclass(frozen=True)
class GlossaryEntry:
    terms: list[str]  # two, each as its tokens with spaces between them
    kind: EntryKind
    status: EntryStatus
    reason: str  # why it has that status
    one_way: bool  # the first term stands for the second, but not the reverse
    counts: list[int]  # how often each term was seen. For a phrase it is an upper bound
    examples: list[str]


def decided_pairs(
    found: Iterable[TermPair], decisions: Iterable[Decision], snapshot: Snapshot | None
) -> list[TermPair]:
    """Each pair once. Where `found` has a pair twice, the first counts."""
    pairs: dict[PairKey, TermPair] = {}
    for pair in found:
        pairs.setdefault(pair_key(pair.terms), pair)
    for decision in decisions:
        if decision.status != "proposed":
            key = pair_key(decision.terms)
            pairs[key] = _decided(pairs.get(key) or _added(decision, snapshot), decision)
    return list(pairs.values())


def most_useful_first(pairs: Iterable[TermPair]) -> list[TermPair]:
    """Within each status. A search gains the more, the more often the rarer term is used."""

    def order(pair: TermPair) -> tuple[object, ...]:
        worth = PROSPECTS.get(pair.reason, 1.0) * math.log1p(min(pair.counts))
        return STATUSES.index(pair.status), -worth, pair.terms

    return sorted(pairs, key=order)


def as_entry(pair: TermPair, examples: list[str]) -> GlossaryEntry:
    terms = list(pair.terms)
    counts = list(pair.counts)
    return GlossaryEntry(terms, pair.kind, pair.status, pair.reason, pair.one_way, counts, examples)


def _added(decision: Decision, snapshot: Snapshot | None) -> TermPair:
    counts = [snapshot.count_of(term.split(" ")) if snapshot else 0 for term in decision.terms]
    return TermPair(decision.terms, "synonym", "proposed", DECIDED, (counts[0], counts[1]))


def _decided(pair: TermPair, decision: Decision) -> TermPair:
    if decision.one_way and decision.terms != pair.terms:
        pair = msgspec.structs.replace(pair, terms=decision.terms, counts=pair.counts[::-1])
    return msgspec.structs.replace(
        pair, status=decision.status, reason=DECIDED, one_way=decision.one_way
    )

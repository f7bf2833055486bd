"""Finds the accepted equivalents of the terms in a query."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ri_stream.glossary.pairs import TermPair


class Equivalent(NamedTuple):
    """`tokens` can stand for those of the query from `start` up to `end`."""

    start: int
    end: int
    tokens: tuple[str, ...]


class EquivalentTable:
    def __init__(self, accepted: Iterable[TermPair]) -> None:
        self._of_term: dict[tuple[str, ...], list[tuple[str, ...]]] = {}
        self._longest: dict[str, int] = {}  # of the terms that begin with a token
        for pair in accepted:
            first, second = (tuple(term.split(" ")) for term in pair.terms)
            self._add(first, second)
            if not pair.one_way:
                self._add(second, first)

    def find(self, tokens: Sequence[str]) -> list[Equivalent]:
        """From left to right, and the longest term first, as Lucene's synonym filter matches."""
        found: list[Equivalent] = []
        start = 0
        while start < len(tokens):
            end = min(start + self._longest.get(tokens[start], 0), len(tokens))
            while end > start and tuple(tokens[start:end]) not in self._of_term:
                end -= 1
            for other in self._of_term.get(tuple(tokens[start:end]), []):
                found.append(Equivalent(start, end, other))
            start = max(end, start + 1)
        return found

    def _add(self, term: tuple[str, ...], other: tuple[str, ...]) -> None:
        self._of_term.setdefault(term, []).append(other)
        self._longest[term[0]] = max(self._longest.get(term[0], 0), len(term))

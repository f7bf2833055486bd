"""Accepted pairs in the synonym format of Solr, which Elasticsearch and OpenSearch read too."""

import re
from collections.abc import Iterable

from ri_stream.glossary.pairs import TermPair
from ri_stream.text.tokens import join_phrase

HEADER = "# The accepted entries of an ri-stream glossary."


def solr_synonyms(pairs: Iterable[TermPair]) -> bytes:
    """The lines are sorted, so that two exports differ only where their entries do."""
    lines = sorted(_rule(pair) for pair in pairs)
    return "".join(f"{line}\n" for line in [HEADER, *lines]).encode()


def _rule(pair: TermPair) -> str:
    first, second = map(_escaped, pair.terms)
    return f"{first} => {second}" if pair.one_way else f"{first}, {second}"


def _escaped(term: str) -> str:
    return re.sub(r"[\\,=#]", r"\\\g<0>", join_phrase(term.split(" ")))

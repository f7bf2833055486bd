"""From a query as it was typed to a vector and keywords."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Self, TypeAlias

from ri_stream.glossary.equivalents import Equivalent
from ri_stream.native.arrays import F32
from ri_stream.query.search.bm25 import Alternatives, KeywordQuery
from ri_stream.query.search.collection import DocumentCollection
from ri_stream.store.state import State
from ri_stream.text.tokens import join_items

FindEquivalents: TypeAlias = Callable[[Sequence[str]], list[Equivalent]]

# Each term with equivalents costs a pass over all the scores.
MAX_ALTERNATIVES = 8


@dataclass(frozen=True)
class ParsedQuery:
    vector: F32 | None  # None if no word of it has one
    keywords: KeywordQuery = field(default_factory=KeywordQuery)
    known: list[str] = field(default_factory=list)  # the words that documents have
    unknown: list[str] = field(default_factory=list)

    @classmethod
    def of_vector(cls, vector: F32) -> Self:
        return cls(vector if vector.any() else None)


def parse_query(
    collection: DocumentCollection, state: State | None, text: str, glossary: FindEquivalents
) -> ParsedQuery:
    analyzer = collection.analyzer

    def is_whole_word(word: str) -> bool:
        return collection.holders(analyzer.stems([word])[0]) > 0

    tokens = collection.tokenizer.query_words(text, is_whole_word)
    alternatives = _alternatives(collection, tokens, glossary(tokens))
    replaceable = {key for each in alternatives for key in each.typed}
    weights: dict[str, float] = {}
    known = []
    unknown = []
    words = list(dict.fromkeys(tokens))
    for word, keys in zip(words, analyzer.keys(words), strict=True):
        held = [key for key in keys if collection.holders(key)]
        # A word with several keys weighs as much as any other.
        weights.update(dict.fromkeys(held, 1 / len(keys)))
        if held or keys[0] in replaceable:
            known.append(word)
        else:
            unknown.append(word)
    vector = _vector_of(collection, state, tokens)
    return ParsedQuery(vector, KeywordQuery(weights, alternatives), known, unknown)


def _alternatives(
    collection: DocumentCollection, tokens: list[str], equivalents: list[Equivalent]
) -> list[Alternatives]:
    """Only the equivalents whose words documents have."""
    stems = collection.analyzer.stems
    found: dict[tuple[str, ...], list[list[str]]] = defaultdict(list)
    for start, end, words in equivalents:
        keys = stems(words)
        if all(map(collection.holders, keys)):
            found[tuple(stems(tokens[start:end]))].append(keys)
    alternatives = [Alternatives(list(typed), lists) for typed, lists in found.items()]
    return alternatives[:MAX_ALTERNATIVES]


def _vector_of(
    collection: DocumentCollection, state: State | None, tokens: list[str]
) -> F32 | None:
    if collection.encoder is None:
        return None
    vector: F32 = collection.encoder.encode_stored([join_items(tokens)], state)[0]
    return vector if vector.any() else None

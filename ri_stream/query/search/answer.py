"""From a request to a page of hits."""

import itertools
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ri_stream.errors import UsageError
from ri_stream.native.arrays import F32
from ri_stream.query.documents import Hit, NotSearchable, existing_rows, hit_of, hit_without_snippet
from ri_stream.query.filters import Filter
from ri_stream.query.search.collection import DocumentCollection
from ri_stream.query.search.parsing import FindEquivalents, ParsedQuery, parse_query
from ri_stream.query.search.ranking import RankedRows, by_blend, by_cosine
from ri_stream.query.search.segment import Mask
from ri_stream.query.spans import Time, parse_bounds
from ri_stream.store.model import Document
from ri_stream.store.state import State
from ri_stream.text.tokens import stored_words
from ri_stream.times import format_time

Ranking = Literal["blend", "cosine"]
# Words in more than this share of many documents are not marked, unless the query has no others.
MAX_MARKED_SHARE = 0.3
MIN_UNMARKED_DOCUMENTS = 10
MAX_NAMED_WORDS = 10  # in a message


@dataclass(frozen=True)
class SearchResult:
    hits: list[Hit]
    words: list[str]  # those of the query that were used
    unknown: list[str]  # those that no document has
    candidates: int  # how many documents the span and the filter left to compare
    more: bool  # whether there is a further page
    since: str | None = None  # the span as it was understood, in ISO 8601
    until: str | None = None


@dataclass(frozen=True)
class SearchRequest:
    text: str | None = None
    like: str | None = None
    n: int = 10
    offset: int = 0
    by: Ranking = "blend"
    since: Time = None
    until: Time = None
    filter: Filter = field(default_factory=Filter)
    snippets: bool = True

    def __post_init__(self) -> None:
        if (self.text is None) == (self.like is None):
            raise UsageError("A search takes either a text or --like ID.", "Give one of them.")
        if self.by not in ("blend", "cosine"):
            raise UsageError(f"There is no ranking {self.by!r}.", "Use blend or cosine.")
        if self.offset < 0:
            raise UsageError("The offset cannot be negative.", "The first page has the offset 0.")


def find_documents(
    collection: DocumentCollection,
    state: State | None,
    request: SearchRequest,
    glossary: FindEquivalents,
) -> SearchResult:
    """With the index's state, hits have titles and snippets, and none has been deleted."""
    since, until = _bounds(collection, state, request)
    allowed = _allowed(collection, request.filter, since, until)
    candidates = int(np.count_nonzero(allowed))
    if request.like is not None:
        row = _row_of(collection, state, request.like)
        allowed[row] = False
        query = ParsedQuery.of_vector(collection.vectors(np.array([row]))[0])
    else:
        query = parse_query(collection, state, request.text or "", glossary)
        _require_known(query, request.by)
    ranked = rank(collection, query, allowed, request.by)
    end = request.offset + max(request.n, 0)
    existing = existing_rows(ranked, collection.id_of, state)
    # One more than the page holds shows whether there is a further page.
    found = list(itertools.islice(existing, request.offset, end + 1))
    page = found[: end - request.offset]
    marked = _worth_marking(collection, query.keywords.keys()) if request.snippets else None
    hits = [_hit(collection, row, document, query.vector, marked) for row, document in page]
    return SearchResult(
        hits,
        query.known,
        query.unknown,
        candidates,
        more=len(found) > len(page),
        since=None if since is None else format_time(since),
        until=None if until is None else format_time(until),
    )


def rank(
    collection: DocumentCollection, query: ParsedQuery, allowed: Mask, by: Ranking = "blend"
) -> RankedRows:
    if query.vector is not None and (by == "cosine" or not query.keywords.keys()):
        return by_cosine(collection, query.vector, allowed)
    return by_blend(collection, query.vector, query.keywords, allowed)


def _require_known(query: ParsedQuery, by: Ranking) -> None:
    if query.vector is not None or (query.keywords.keys() and by == "blend"):
        return
    words = query.known + query.unknown
    listed = f": {', '.join(words[:MAX_NAMED_WORDS])}" if words else ""
    raise NotSearchable(
        f"No word of the query is among the documents' terms{listed}.", "Try other or more words."
    )


def _row_of(collection: DocumentCollection, state: State | None, id: str) -> int:
    row = collection.row_of(id)
    if row is None or (state is not None and state.document(id) is None):
        raise NotSearchable(
            f"There is no document {id[:256]!r} to compare with.",
            "Check the id. A snapshot that is named, or lies outside its index, lacks newer ones.",
        )
    return row


def _bounds(
    collection: DocumentCollection, state: State | None, request: SearchRequest
) -> tuple[int | None, int | None]:
    if request.since is None and request.until is None:
        return None, None
    if collection.latest_time is None:
        raise UsageError(
            "These documents have no times, so a span cannot narrow the search.",
            "Make the index with --period.",
        )
    now = collection.latest_time if state is None else state.now
    return parse_bounds(request.since, request.until, now)


def _allowed(
    collection: DocumentCollection, filter: Filter, since: int | None, until: int | None
) -> Mask:
    allowed = collection.is_current.copy()
    if filter:
        allowed &= collection.matching(filter)
    if since is not None or until is not None:
        allowed &= collection.within(since, until)
    return allowed


def _worth_marking(collection: DocumentCollection, keys: Collection[str]) -> set[str]:
    limit = max(MAX_MARKED_SHARE * len(collection), MIN_UNMARKED_DOCUMENTS)
    telling = {key for key in keys if collection.holders(key) <= limit}
    return telling or set(keys)


def _hit(
    collection: DocumentCollection,
    row: int,
    document: Document | None,
    vector: F32 | None,
    marked_keys: set[str] | None,
) -> Hit:
    """Without keys to mark, it has no snippet."""
    cosine = 0.0
    if vector is not None:
        cosine = float(np.clip(collection.vectors(np.array([row]))[0] @ vector, -1, 1))
    if document is None:
        return Hit(collection.id_of(row), cosine)
    if marked_keys is None:
        return hit_without_snippet(document, cosine)
    words = list(set(stored_words(document.tokens))) if marked_keys else []
    keys = collection.analyzer.keys(words)
    marked = {word for word, own in zip(words, keys, strict=True) if marked_keys.intersection(own)}
    return hit_of(document, cosine, marked, collection.tokenizer)

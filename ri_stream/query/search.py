"""Finds documents by a text, or by another document."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ri_stream.errors import UsageError
from ri_stream.native.arrays import F32
from ri_stream.query.documents import Documents, Hit, NotSearchable
from ri_stream.snapshot.reader import Snapshot
from ri_stream.store.state import State
from ri_stream.times import parse_bound

Ranking = Literal["blend", "cosine"]
# Words in more than this share of many documents are not marked, unless the query has no others.
MAX_MARKED_SHARE = 0.3


@dataclass(frozen=True)
class SearchResult:
    hits: list[Hit]
    words: list[str]  # those of the query that were used
    unknown: list[str]  # those that no document has


def find_documents(
    snapshot: Snapshot,
    state: State | None,
    text: str | None,
    like: str | None,
    n: int,
    by: Ranking,
    span: tuple[str | None, str | None],
) -> SearchResult:
    """With the index's state, hits have titles and snippets, and none has been deleted."""
    if (text is None) == (like is None):
        raise UsageError("A search takes either a text or --like ID.", "Give one of them.")
    if by not in ("blend", "cosine"):
        raise UsageError(f"There is no ranking {by!r}.", "Use blend or cosine.")
    documents = Documents(snapshot)
    known: list[str] = []
    unknown: list[str] = []
    if like is not None:
        at = documents.ids.find(like)
        if at is None or (state is not None and state.document(like) is None):
            raise NotSearchable(
                f"The snapshot {snapshot.name} has no document {like[:256]!r}.",
                "Check the id, or take a new snapshot if the document is newer.",
            )
        vector = documents.vectors[at]
        scores = _cosines(documents, vector)
        scores[at] = -np.inf
    else:
        text, is_blend = text or "", by == "blend"
        for word in dict.fromkeys(documents.tokenizer.words(text)):
            is_term = word in documents.terms
            is_known = is_term or (is_blend and word in documents.keywords)
            (known if is_known else unknown).append(word)
        if not known:
            listed = f": {', '.join(unknown[:10])}" if unknown else ""
            raise NotSearchable(
                f"No word of the query is among the documents' terms{listed}.",
                "Try other or more words.",
            )
        found = documents.vector_of(text)
        vector = np.zeros(documents.vectors.shape[1], np.float32) if found is None else found
        blended = documents.scores(text) if is_blend else None
        scores = _cosines(documents, vector) if blended is None else blended
    if span != (None, None):
        _narrow(scores, documents, *span, state)
    page, marked = slice(0, max(n, 0)), _worth_marking(documents, known)
    return SearchResult(documents.hits(scores, vector, page, marked, state), known, unknown)


def _cosines(documents: Documents, vector: F32) -> F32:
    if not vector.any():
        return np.full(len(documents.ids), -np.inf, np.float32)
    return documents.vectors @ vector


def _narrow(
    scores: F32, documents: Documents, since: str | None, until: str | None, state: State | None
) -> None:
    if not len(documents.times):
        raise UsageError(
            "These documents have no times, so a span cannot narrow the search.",
            "Make the index with --period.",
        )
    now = int(documents.times.max()) if state is None else state.now
    if since is not None:
        scores[documents.times < parse_bound(since, now)] = -np.inf
    if until is not None:
        scores[documents.times >= parse_bound(until, now)] = -np.inf


def _worth_marking(documents: Documents, words: list[str]) -> set[str]:
    limit = max(MAX_MARKED_SHARE * len(documents.ids), 10)
    return {word for word in words if len(documents.keywords.find(word)[0]) <= limit} or set(words)

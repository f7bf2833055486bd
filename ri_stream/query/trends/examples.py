"""Finds, for each trending term, a document of the span that uses it."""

import itertools
from collections.abc import Iterator, Sequence

from ri_stream.query.documents import Hit, hit_of
from ri_stream.query.trends.counts import Counts, PeriodCounts, Words
from ri_stream.snapshot.format.strings import Strings
from ri_stream.snapshot.reader import Snapshot
from ri_stream.store.excerpts import BATCH_DOCUMENTS, Excerpt, read_excerpts
from ri_stream.store.state import State
from ri_stream.text.tokens import Tokenizer

# A term's example is the best of the first so many documents that have it.
CANDIDATES = 20
# Once each term has a document, the search for better ones ends with this many read.
ENOUGH_DOCUMENTS = 5_000
# A phrase's count is an estimate, so there may be no document to find.
MAX_DOCUMENTS = 1_000_000


class _ExampleSearch:
    def __init__(self, terms: Sequence[Words]) -> None:
        self._patterns = {term: f" {' '.join(term)} ".encode() for term in terms}
        # For each term, the documents that have it, each with its prominence there.
        self.found: dict[Words, list[tuple[float, str]]] = {term: [] for term in terms}
        self._documents = 0

    def wanted(self) -> list[Words]:
        if self._documents >= MAX_DOCUMENTS:
            return []
        enough = CANDIDATES if self._documents < ENOUGH_DOCUMENTS else 1
        return [term for term, found in self.found.items() if len(found) < enough]

    def read(self, batch: list[Excerpt]) -> None:
        texts = [b" %b " % each.tokens for each in batch]
        joined = b"\n".join(texts)
        for term in self.wanted():
            pattern = self._patterns[term]
            if pattern not in joined:
                continue
            for excerpt, text in zip(batch, texts, strict=True):
                if pattern in text:
                    self.found[term].append((_prominence(pattern, text), excerpt.id))
        self._documents += len(batch)


def find_trend_examples(counts: Counts, terms: Sequence[Words]) -> list[Hit | None]:
    """A term has none if its text is in no document."""
    state = counts.state
    if not state.totals.documents:
        return [None] * len(terms)
    search = _ExampleSearch(terms)
    if isinstance(counts, PeriodCounts):
        batches = _of_periods(state, search)
    else:
        batches = _since_snapshot(state, counts.baseline_snapshot)
    for batch in batches:
        search.read(batch)
        if not search.wanted():
            break
    return [_best(state, term, search.found[term]) for term in terms]


def _prominence(pattern: bytes, text: bytes) -> float:
    """A document is about a term that it uses often and early."""
    return text.count(pattern) / (text.index(pattern) + 100)


def _best(state: State, term: Words, found: list[tuple[float, str]]) -> Hit | None:
    if not found:
        return None
    _, name = max(found)
    document = state.document(name)
    assert document is not None
    return hit_of(document, 0.0, set(term), Tokenizer.of(state.settings))


def _of_periods(state: State, search: _ExampleSearch) -> Iterator[list[Excerpt]]:
    """The latest first, without the periods that have none of the wanted terms."""
    for period in reversed(state.periods()):
        own = state.period(period.start)
        if any(own.counts_of(term).all() for term in search.wanted()):
            start = (period.start, "")
            end = (period.end, "")
            yield from read_excerpts(state, start, end, reverse=True, whole=True)


def _since_snapshot(state: State, snapshot: Snapshot) -> Iterator[list[Excerpt]]:
    names = _newer_ids(state, snapshot)
    while batch := list(itertools.islice(names, BATCH_DOCUMENTS)):
        yield [Excerpt.of(each, whole=True) for each in state.documents_of(batch).values()]


def _newer_ids(state: State, snapshot: Snapshot) -> Iterator[str]:
    point = snapshot.info.change_point
    changes = state.changes_since(point, MAX_DOCUMENTS) if point else None
    if changes is not None:
        return iter(changes.ids)
    # The log of changes does not reach back so far.
    known = set(Strings(snapshot.files, "document_ids")) if snapshot.info.documents else set()
    return (name for name in state.stored_ids() if name not in known)

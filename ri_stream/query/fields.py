"""The values that kept fields often have, so that a person can choose a filter from a list."""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from ri_stream.store.model import Document
from ri_stream.store.state import State

# No table lists the values, so a sample of the documents is read.
SAMPLE_DOCUMENTS = 2_000
SAMPLE_BYTES = 4 << 20


@dataclass(frozen=True)
class FieldValue:
    field: str
    value: str
    share: float  # of the sampled documents


def common_values(state: State, n: int) -> list[FieldValue]:
    """The most frequent first."""
    if not state.kept_field_names():
        return []
    counts: Counter[tuple[str, str]] = Counter()
    documents = 0
    size = 0
    for document in itertools.islice(_latest_first(state), SAMPLE_DOCUMENTS):
        for field, values in (document.fields or {}).items():
            counts.update((field, value) for value in values)
        documents += 1
        size += len(document.tokens)
        if size > SAMPLE_BYTES:
            break
    return [
        FieldValue(field, value, round(count / documents, 4))
        for (field, value), count in counts.most_common(n)
    ]


def _latest_first(state: State) -> Iterator[Document]:
    """Without periods, documents are listed only by their ids."""
    if state.settings.period is None:
        yield from state.all_documents()
        return
    for time, id in state.ids_by_time(reverse=True):
        document = state.document(id)
        if document is not None and document.time == time:
            yield document

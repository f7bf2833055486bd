"""A snapshot's documents, and their titles, links and text, which only the index has."""

import re
from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from ri_stream.errors import InputError
from ri_stream.native.arrays import F32, I64
from ri_stream.query.snippets import readable, snippet
from ri_stream.snapshot.format.keywords import Keywords
from ri_stream.snapshot.format.strings import Strings
from ri_stream.snapshot.linalg.dense import normalize, top_k
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.texts.document_terms import document_terms
from ri_stream.store.model import Document
from ri_stream.store.state import State
from ri_stream.text.tokens import Tokenizer, encode_text
from ri_stream.times import format_time

# In a query of one word, the keyword score weighs this much more than in a long one.
SHORT_QUERY_WEIGHT = 3.0
FEEDBACK_DOCUMENTS = 5
RERANKED = 5000
MAX_TEXT_BYTES = 1 << 20

_WEB_LINK = re.compile(r"https?://[^\s/\x00-\x1f][^\x00-\x1f]*", re.IGNORECASE | re.ASCII)


class NotSearchable(InputError):
    """A snapshot without documents, an unknown id, or a text with no word of any document."""


@dataclass(frozen=True)
class Hit:
    """All but the id and the score are None without the index."""

    id: str
    score: float  # the cosine
    title: str | None = None
    link: str | None = None  # only http or https
    time: str | None = None
    snippet: str | None = None  # plain text
    marks: list[tuple[int, int]] = field(default_factory=list)  # [start, end) in code points


@dataclass(frozen=True)
class DocumentText:
    id: str
    title: str | None
    link: str | None
    time: str | None
    text: str  # without markup; its tokens if the index keeps no text
    truncated: bool


class Documents:
    """A snapshot's document vectors, of length 1, and the encoder that leads into their space."""

    def __init__(self, snapshot: Snapshot) -> None:
        files = snapshot.files
        if not files.info.documents:
            raise NotSearchable(
                f"The snapshot {snapshot.name} has no documents.",
                "Ingest with --id-field or --id-from-key, and take a new snapshot.",
            )
        self.ids = Strings(files, "document_ids")
        self.vectors: F32 = snapshot.array("document_vectors")
        self.terms = document_terms(snapshot)
        self.encoder = self.terms.encoder
        self.keywords = Keywords(files, len(self.ids))
        times = files.content("document_times.bin") if files.has("document_times.bin") else b""
        self.times: I64 = np.frombuffer(times, "<i8")  # empty without periods
        self.tokenizer = snapshot.tokenizer

    def vector_of(self, text: str) -> F32 | None:
        """What the text's vector would be as a document. None if no word of it has a row."""
        vector: F32 = self.encoder.encode([encode_text(text)])[0]
        return vector if vector.any() else None

    def scores(self, text: str) -> F32 | None:
        """What the default ranking sorts by. None if no document has a word of the text.

        It is the sum of the cosine, the keyword score, and the cosine with the best few
        documents by those two (pseudo-relevance feedback).
        """
        words = dict.fromkeys(self.tokenizer.words(text))
        known = [word for word in words if word in self.keywords]
        scores = self.keywords.scores(known)
        if (vector := self.vector_of(text)) is None:
            return np.where(scores > 0, scores, -np.inf) if known else None
        if not known:  # as in a snapshot of format 1, which has no keywords
            return self.vectors @ vector
        scores *= 1 + SHORT_QUERY_WEIGHT / len(known)
        scores += self.vectors @ vector
        best = top_k(scores, RERANKED)
        first = self.vectors[best[:FEEDBACK_DOCUMENTS]]
        feedback = normalize(np.arange(1, len(first) + 1) ** -0.5 @ first)
        # The + 1 keeps these ahead of those that are not reranked.
        scores[best] += self.vectors[best] @ feedback + 1
        return scores

    def hits(
        self, scores: F32, vector: F32, page: slice, words: Set[str], state: State | None
    ) -> list[Hit]:
        """A page of the documents by score, without those that the index has deleted since.

        A score of minus infinity leaves a document out. `words` are marked in the snippets.
        """
        hits = []
        for at, document in islice(self._ranked(scores, page.stop, state), page.start, page.stop):
            cosine = float(np.clip(self.vectors[at] @ vector, -1, 1))
            if document is None:
                hits.append(Hit(self.ids[at], cosine))
            else:
                hits.append(hit_of(document, cosine, words, self.tokenizer))
        return hits

    def _ranked(
        self, scores: F32, expected: int, state: State | None
    ) -> Iterator[tuple[int, Document | None]]:
        if state is not None and not state.totals.documents:
            return
        done, available = 0, int(np.count_nonzero(scores > -np.inf))
        while done < available:
            best = top_k(scores, min(max(4 * done, 2 * expected, 1), available))[done:]
            done += len(best)
            for at in best.tolist():
                if state is None:
                    yield at, None
                elif document := state.document(self.ids[at]):
                    yield at, document


def hit_of(document: Document, score: float, words: Set[str], tokenizer: Tokenizer) -> Hit:
    """`words` are marked in the snippet."""
    text, marks = snippet(document, words, tokenizer)
    return Hit(document.id, score, *_details(document), text, marks)


def read_document(state: State, id: str) -> DocumentText:
    document = state.document(id)
    if document is None:
        raise NotSearchable(f"The index has no document {id[:256]!r}.", "It may have been deleted.")
    content = document.tokens if document.text is None else document.text
    if truncated := len(content) > MAX_TEXT_BYTES:
        content = content[:MAX_TEXT_BYTES].decode(errors="ignore").encode()
        document = document._replace(tokens=content, text=document.text and content)
    text, _ = readable(document, Tokenizer.of(state.settings))
    return DocumentText(id, *_details(document), text, truncated)


def _details(document: Document) -> tuple[str | None, str | None, str | None]:
    link = (document.link or "").strip()
    time = None if document.time is None else format_time(document.time)
    return document.title, link if _WEB_LINK.fullmatch(link) else None, time

"""A snapshot's documents, and their titles, links and text, which only the index has."""

import re
from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from ri_stream.errors import InputError
from ri_stream.native.arrays import F32, I64
from ri_stream.query.filters import Filter
from ri_stream.query.search.segment import Mask, Segment
from ri_stream.query.snippets import readable, snippet
from ri_stream.snapshot.format.documents import COARSE_PREFIX, NO_TIME
from ri_stream.snapshot.format.files import SnapshotFiles
from ri_stream.snapshot.format.keywords import Keywords
from ri_stream.snapshot.format.strings import Strings
from ri_stream.snapshot.linalg.dense import top_k
from ri_stream.snapshot.linalg.prefilter import Prefilter
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.texts.analyzer import Analyzer
from ri_stream.snapshot.texts.document_terms import document_terms
from ri_stream.store.model import Document
from ri_stream.store.state import State
from ri_stream.text.markup import with_entities_decoded
from ri_stream.text.tokens import Tokenizer
from ri_stream.times import format_time

MAX_TEXT_BYTES = 1 << 20

_WEB_LINK = re.compile(r"https?://[^\s/\x00-\x1f][^\x00-\x1f]*", re.IGNORECASE | re.ASCII)
_HTML_LINE_END = re.compile(rb"(?:<br ?/?>|</(?:p|div|li|tr|h[1-6])>)(?!\r?\n)", re.IGNORECASE)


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
                "Ingest with --id-field, --id-from-key or --id-from-text, and take a new snapshot.",
            )
        self.ids = Strings(files, "document_ids")
        self.vectors: F32 = snapshot.array("document_vectors")
        self.terms = document_terms(snapshot)
        self.encoder = self.terms.encoder
        self.tokenizer = snapshot.tokenizer
        # Before format 3, the keywords were not stemmed.
        is_stemmed = files.info.texts is not None
        self.analyzer = Analyzer.of(snapshot.settings) if is_stemmed else Analyzer(is_verbatim=True)
        self.segment = Segment(
            self.ids,
            self.vectors,
            Keywords.read(files),
            _times(files, len(self.ids)),
            Prefilter.read(files, COARSE_PREFIX),
        )

    def rows_with(self, word: str) -> NDArray[np.uint32]:
        """The documents that have a word in any of its forms, in ascending order."""
        rows, _ = self.segment.keywords.find(self.analyzer.stems([word])[0])
        return rows

    def matching(self, filter: Filter) -> Mask:
        """Which documents had the kept fields that a filter asks for, at the snapshot's time."""
        return self.segment.matching(filter)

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
        done = 0
        available = int(np.count_nonzero(scores > -np.inf))
        while done < available:
            best = top_k(scores, min(max(4 * done, 2 * expected, 1), available))[done:]
            done += len(best)
            for at in best.tolist():
                if state is None:
                    yield at, None
                    continue
                document = state.document(self.ids[at])
                if document is not None:
                    yield at, document


def _times(files: SnapshotFiles, count: int) -> I64:
    """Earlier formats store times only for an index with periods."""
    content = files.content("document_times.bin") if files.has("document_times.bin") else b""
    times = np.frombuffer(content, "<i8")
    return times if len(times) == count else np.full(count, NO_TIME)


def hit_of(document: Document, score: float, words: Set[str], tokenizer: Tokenizer) -> Hit:
    """`words` are marked in the snippet."""
    text, marks = snippet(document, words, tokenizer)
    return Hit(document.id, score, *_details(document), text, marks)


def read_document(state: State, id: str) -> DocumentText:
    document = state.document(id)
    if document is None:
        raise NotSearchable(f"The index has no document {id[:256]!r}.", "It may have been deleted.")
    content = document.tokens if document.text is None else document.text
    truncated = len(content) > MAX_TEXT_BYTES
    if truncated:
        content = content[:MAX_TEXT_BYTES].decode(errors="ignore").encode()
        document = document._replace(tokens=content, text=document.text and content)
    tokenizer = Tokenizer.of(state.settings)
    if document.text is not None and tokenizer.kind == "standard":  # which removes the tags
        document = document._replace(text=_HTML_LINE_END.sub(rb"\g<0>\n", document.text))
    text, _ = readable(document, tokenizer)
    return DocumentText(id, *_details(document), text, truncated)


def _details(document: Document) -> tuple[str | None, str | None, str | None]:
    link = (document.link or "").strip()
    time = None if document.time is None else format_time(document.time)
    title = document.title and with_entities_decoded(document.title)
    return title, link if _WEB_LINK.fullmatch(link) else None, time

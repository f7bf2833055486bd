"""A snapshot's documents, and their titles, links and text, which only the index has."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator, Set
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
from ri_stream.snapshot.linalg.prefilter import Prefilter
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.texts.analyzer import Analyzer
from ri_stream.snapshot.texts.document_terms import DocumentWords, document_terms
from ri_stream.snapshot.texts.encoder import TextEncoder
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
    """A snapshot's documents. Each of its files is verified on first use, so none is read early."""

    def __init__(self, snapshot: Snapshot) -> None:
        if not snapshot.info.documents:
            raise NotSearchable(
                f"The snapshot {snapshot.name} has no documents.",
                "Ingest with --id-field, --id-from-key or --id-from-text, and take a new snapshot.",
            )
        self._snapshot = snapshot
        self.ids = Strings(snapshot.files, "document_ids")
        # Before format 3, the keywords were not stemmed.
        is_stemmed = snapshot.info.texts is not None
        self.analyzer = Analyzer.of(snapshot.settings) if is_stemmed else Analyzer(is_verbatim=True)

    @property
    def vectors(self) -> F32:
        """Of length 1."""
        return self._snapshot.array("document_vectors")

    @functools.cached_property
    def terms(self) -> DocumentWords:
        return document_terms(self._snapshot)

    @property
    def encoder(self) -> TextEncoder:
        """It leads into the documents' space."""
        return self.terms.encoder

    @functools.cached_property
    def segment(self) -> Segment:
        files = self._snapshot.files
        times = _times(files, len(self.ids))
        coarse = Prefilter.read(files, COARSE_PREFIX)
        return Segment(self.ids, self.vectors, self._keywords, times, coarse)

    @functools.cached_property
    def _keywords(self) -> Keywords:
        return Keywords.read(self._snapshot.files)

    def rows_with(self, word: str) -> NDArray[np.uint32]:
        """The documents that have a word in any of its forms, in ascending order."""
        rows, _ = self._keywords.find(self.analyzer.stems([word])[0])
        return rows

    def matching(self, filter: Filter) -> Mask:
        """Which documents had the kept fields that a filter asks for, at the snapshot's time."""
        return self.segment.matching(filter) if filter else np.ones(len(self.ids), bool)

    def hits(
        self, ranked: Iterable[int], vector: F32, page: slice, words: Set[str], state: State | None
    ) -> list[Hit]:
        """A page of these rows, with their cosines with a vector. `words` are marked."""
        hits = []
        found = existing_rows(ranked, self.ids.__getitem__, state)
        for row, document in islice(found, page.start, page.stop):
            cosine = float(np.clip(self.vectors[row] @ vector, -1, 1))
            if document is None:
                hits.append(Hit(self.ids[row], cosine))
            else:
                hits.append(hit_of(document, cosine, words, self._snapshot.tokenizer))
        return hits


def existing_rows(
    rows: Iterable[int], id_of: Callable[[int], str], state: State | None
) -> Iterator[tuple[int, Document | None]]:
    """Each row with its document, unless the index has deleted it. Without the index, with None."""
    if state is not None and not state.totals.documents:
        return
    for row in rows:
        document = None if state is None else state.document(id_of(row))
        if state is None or document is not None:
            yield row, document


def _times(files: SnapshotFiles, count: int) -> I64:
    """Earlier formats store times only for an index with periods."""
    content = files.content("document_times.bin") if files.has("document_times.bin") else b""
    times = np.frombuffer(content, "<i8")
    return times if len(times) == count else np.full(count, NO_TIME)


def hit_of(document: Document, score: float, words: Set[str], tokenizer: Tokenizer) -> Hit:
    """`words` are marked in the snippet."""
    text, marks = snippet(document, words, tokenizer)
    return Hit(document.id, score, *_details(document), text, marks)


def hit_without_snippet(document: Document, score: float) -> Hit:
    return Hit(document.id, score, *_details(document))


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
    """Its title, link and time, as they are shown."""
    link = (document.link or "").strip()
    time = None if document.time is None else format_time(document.time)
    title = document.title and with_entities_decoded(document.title)
    web_link = link if _WEB_LINK.fullmatch(link) else None
    return title, web_link, time

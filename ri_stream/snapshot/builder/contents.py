"""Reads one state of an index, and writes the words, phrases and documents of its snapshot."""

import logging
import uuid
from concurrent.futures import Future, ThreadPoolExecutor

from threadpoolctl import threadpool_limits

from ri_stream.errors import SnapshotError, UsageError
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.builder.lsi import write_documents
from ri_stream.snapshot.builder.lsi_spool import spool_documents
from ri_stream.snapshot.builder.phrases import write_phrases
from ri_stream.snapshot.builder.spool import Sums, spool_sums
from ri_stream.snapshot.builder.words import WordsInfo, write_word_vectors
from ri_stream.snapshot.contexts import write_contexts
from ri_stream.snapshot.format.manifest import DocumentsInfo, Manifest, Movement, SpanInfo
from ri_stream.snapshot.format.projection import Projection
from ri_stream.snapshot.lineage import column_key
from ri_stream.store.model import Totals
from ri_stream.store.state import State
from ri_stream.store.store import Store
from ri_stream.sums.rows import Rows
from ri_stream.times import format_time, parse_bound

log = logging.getLogger(__name__)


class EmptyIndex(SnapshotError):
    """An index in which no word has reached the minimum count."""

    def __init__(self, what: str, totals: Totals, min_count: int) -> None:
        self.min_count = (
            min_count if totals.tokens else 1
        )  # the lowest that is known to give no word
        self.has_lost_text = totals.samples < totals.samples_added
        self.was_emptied = False  # by deletions, so that nothing should be served any more
        if totals.tokens:
            cause = f"{what} has no word that was seen {min_count} times."
            super().__init__(cause, "Ingest more text, or lower --min-count.")
        else:
            super().__init__(f"{what} is empty.", "Ingest some text first.")


def write_contents(index: Store, build: Build, since: object, until: object) -> Manifest:
    settings, options = build.settings, build.options
    with index.read() as whole:
        state, span = _span_of(whole, since, until)
        sums = spool_sums(state.rows(options.min_count), settings, build.scratch, build.progress)
        totals, revision, offsets = state.totals, whole.revision, whole.offsets()
        if not sums.words:
            what = f"{'This span of the' if span else 'The'} index {index.path}"
            raise EmptyIndex(what, totals, options.min_count)
        listed = list(state.phrase_rows())
        spooled = spool_documents(state, build)
    # BLAS rounds differently on each number of threads, so we spread blocks over cores ourselves.
    with threadpool_limits(1, "blas"):
        words, phrases = _write_words_and_phrases(sums, listed, build)
        documents, document_cosine = None, None
        if spooled:
            documents, document_cosine = write_documents(spooled, words.passes, build)
    space, movement = uuid.uuid4().hex[:16], None
    if build.predecessor:
        previous = build.predecessor.reference.space.id
        movement = Movement(previous, words.shared, words.median_cosine, document_cosine)
        if cause := _why_space_ends(build, words, documents):
            log.warning("This snapshot starts a new space, %s, because %s.", space, cause)
        else:
            space = previous
    return Manifest(
        index=index.uuid,
        revision=revision,
        settings=settings.as_dict(),
        options=options,
        positions=offsets,
        samples=totals.samples,
        tokens=totals.tokens,
        span=span,
        space=space,
        movement=movement,
        words=len(sums.words),
        phrases=phrases,
        rank=options.rank_for(settings),
        dimensions=words.projection.dimensions,
        thresholded_dimensions=words.thresholded_dimensions,
        density=words.density,
        documents=documents,
        staleness=round(words.staleness, 6),
    )


def _write_words_and_phrases(sums: Sums, listed: list[Rows], build: Build) -> tuple[WordsInfo, int]:
    """Phrases are found on another core, and wait for the words' projection only to be placed."""
    projection: Future[Projection] = Future()

    def write_others() -> int:
        write_contexts(
            sums.words, sums.counts, sums.order, sums.matrix.cells, build.settings, build.folder
        )
        return write_phrases(
            sums,
            listed,
            build.settings,
            lambda *rows: projection.result().place(*rows),
            build.folder,
        )

    with ThreadPoolExecutor(1) as pool:
        phrases = pool.submit(write_others)
        try:
            words = write_word_vectors(sums, build)
            projection.set_result(words.projection)
        finally:
            projection.cancel()
        return words, phrases.result()


def _span_of(state: State, since: object, until: object) -> tuple[State, SpanInfo | None]:
    if since is None and until is None:
        return state, None
    first, end = (None if at is None else parse_bound(at, state.now) for at in (since, until))
    if first is not None and end is not None and first >= end:
        raise UsageError("--since is not before --until.", "Correct one of them.")
    span = state.span(first, end)
    return span, SpanInfo(
        *(None if at is None else format_time(at) for at in (span.since, span.until))
    )


def _why_space_ends(build: Build, words: WordsInfo, documents: DocumentsInfo | None) -> str | None:
    assert build.predecessor
    before, rank = build.predecessor.reference.space, build.options.rank_for(build.settings)
    if rank != before.rank:
        return f"the rank was {before.rank or 'unset'} and is now {rank or 'unset'}"
    if documents and before.document_rank not in (0, documents.rank):
        return f"the document rank was {before.document_rank} and is now {documents.rank}"
    if not rank and before.columns != column_key(build.settings):
        return "the index vectors differ"
    if rank and not words.shared:
        return "it has none of the frequent words of the one before"
    return None

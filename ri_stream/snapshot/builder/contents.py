"""Reads one state of an index, and writes the words, phrases and documents of its snapshot."""

import functools
import logging
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from ri_stream.durable import sync
from ri_stream.errors import SnapshotError, UsageError
from ri_stream.parallel import cores
from ri_stream.snapshot.builder.alignment import OUTGROWN
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.builder.glossary.mentions import Mentions, count_mentions
from ri_stream.snapshot.builder.glossary.step import write_glossary
from ri_stream.snapshot.builder.phrases import PhraseEntry, write_phrase_vectors, write_phrases
from ri_stream.snapshot.builder.reference import Space
from ri_stream.snapshot.builder.reuse import reusable_snapshot
from ri_stream.snapshot.builder.spool import Sums, spool_sums
from ri_stream.snapshot.builder.texts.cache import TeacherCache
from ri_stream.snapshot.builder.texts.space import without_table
from ri_stream.snapshot.builder.texts.spool import spool_documents
from ri_stream.snapshot.builder.words import WordsInfo, rare_anchor_words, write_word_vectors
from ri_stream.snapshot.contexts import write_contexts
from ri_stream.snapshot.format.manifest import Manifest, Movement, SpanInfo
from ri_stream.snapshot.lineage import column_key
from ri_stream.store.model import Totals
from ri_stream.store.state import State
from ri_stream.store.store import Store
from ri_stream.store.timeline import clock
from ri_stream.sums.rows import Rows
from ri_stream.teacher.extra import TeacherError
from ri_stream.times import format_time, parse_bound

if TYPE_CHECKING:
    from ri_stream.teacher.model import Teacher

log = logging.getLogger(__name__)

LARGE_FILE_BYTES = 1 << 20


class EmptyIndex(SnapshotError):
    """An index in which no word has reached the minimum count."""

    def __init__(self, what: str, totals: Totals, min_count: int) -> None:
        self.has_lost_text = totals.samples < totals.samples_added
        self.was_emptied = False  # by deletions, so that nothing should be served any more
        # The lowest minimum count that is known to give no word.
        self.min_count = min_count if totals.tokens else 1
        if totals.tokens:
            cause = f"{what} has no word that was seen {min_count} times."
            super().__init__(cause, "Ingest more text, or lower --min-count.")
        else:
            super().__init__(f"{what} is empty.", "Ingest some text first.")


def write_contents(store: Store, build: Build, since: object, until: object) -> Manifest:
    """Fills `build.folder`, and returns a manifest that still lacks the files' checksums."""
    settings = build.settings
    options = build.options
    # Everything is copied to scratch files first, so that the read transaction is short.
    with store.read() as whole:
        state, span = _span_of(whole, since, until)
        sums = spool_sums(state.rows(options.min_count), settings, build.scratch, build.progress)
        totals = state.totals
        text_until = _end_of_text(state)
        documents = spool_documents(state, build)
        # This comes before anything that can fail, so a deleted document never stays cached.
        TeacherCache(build.teacher_cache).keep_only(documents.hashes)
        if not sums.words:
            what = "This span of the index" if span else "The index"
            raise EmptyIndex(f"{what} {store.path}", totals, options.min_count)
        revision = whole.revision
        change_point = whole.change_point
        offsets = whole.offsets()
        rare_words = rare_anchor_words(state, sums, build)
        listed_phrases = list(state.phrase_rows())
        mentions = count_mentions(state, build.previous, build.folder)

    samples_lost = totals.samples_added - totals.samples
    reusable = reusable_snapshot(build, store.uuid, samples_lost)
    teacher = _open_teacher(build, documents.count)
    # BLAS rounds differently on each number of threads, so we spread blocks over cores ourselves.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(2) as pool:
        from_counts = functools.partial(
            _write_from_counts, sums, listed_phrases, mentions, store.path, build
        )
        counting = pool.submit(from_counts) if cores() > 1 else None
        words = write_word_vectors(sums, rare_words, reusable, build)
        # The largest files go to the disk while the other work goes on.
        syncing = pool.submit(_sync_large_files, build.folder)
        phrases = counting.result() if counting else from_counts()
        write_phrase_vectors(phrases, sums, words, build)
        syncing.result()
        space, catch_up = _space_of(build, words, documents.count > 0)
        if documents.count:
            # Imported late, since an index without documents needs none of its many modules.
            from ri_stream.snapshot.builder.texts.write import write_texts

            written = write_texts(documents, sums, totals.tokens, rare_words, teacher, space, build)
        else:
            written = without_table(space, words.projection.dimensions, build)

    movement = None
    if build.predecessor:
        before = build.predecessor.reference.space
        movement = Movement(
            previous_space=before.id,
            words=words.shared,
            median_cosine=words.median_cosine,
            document_cosine=written.median_cosine,
            previous_text_space=before.text_space or before.id,
        )
    return Manifest(
        index=store.uuid,
        revision=revision,
        change_point=change_point,
        settings=settings.as_dict(),
        options=options,
        positions=offsets,
        samples=totals.samples,
        tokens=totals.tokens,
        samples_lost=samples_lost,
        span=span,
        text_until=text_until,
        space=space,
        movement=movement,
        catch_up=catch_up,
        words=len(sums.words),
        phrases=len(phrases),
        rank=options.rank_for(settings),
        dimensions=words.projection.dimensions,
        thresholded_dimensions=words.thresholded_dimensions,
        density=words.density,
        documents=written.documents,
        texts=written.texts,
        staleness=round(words.staleness, 6),
    )


def _open_teacher(build: Build, documents: int) -> "Teacher | None":
    """Fails early, before the snapshot has cost anything."""
    if build.options.teacher is None:
        return None
    if not documents:
        raise TeacherError(
            "A teacher learns from documents, and this index has none.",
            "Ingest the text with --id-field, --id-from-key or --id-from-text",
        )
    build.progress("Opening the teacher", 0, None)
    from ri_stream.teacher.model import Teacher

    return Teacher(build.options.teacher)


def _write_from_counts(
    sums: Sums, listed: list[Rows], mentions: Mentions, index: Path, build: Build
) -> list[PhraseEntry]:
    """Writes what needs no vector, and so can be made beside them. Returns the phrases."""
    settings = build.settings
    write_contexts(sums.words, sums.counts, sums.order, sums.matrix.cells, settings, build.folder)
    phrases = write_phrases(sums, listed, settings, build.folder)
    write_glossary(sums, mentions, index, build)
    return phrases


def _sync_large_files(folder: Path) -> None:
    for path in folder.iterdir():
        if path.stat().st_size >= LARGE_FILE_BYTES:
            sync(path)


def _span_of(state: State, since: object, until: object) -> tuple[State, SpanInfo | None]:
    if since is None and until is None:
        return state, None
    first = None if since is None else parse_bound(since, state.now)
    end = None if until is None else parse_bound(until, state.now)
    if first is not None and end is not None and first >= end:
        raise UsageError("--since is not before --until.", "Correct one of them.")
    span = state.span(first, end)
    info = SpanInfo(
        since=None if span.since is None else format_time(span.since),
        until=None if span.until is None else format_time(span.until),
    )
    return span, info


def _end_of_text(state: State) -> str | None:
    """A record that is dated in the future does not move it."""
    now = clock()
    ends = [period.end for period in state.periods() if period.start <= now]
    return format_time(ends[-1]) if ends else None


def _space_of(build: Build, words: WordsInfo, has_documents: bool) -> tuple[str, int]:
    """The id of the snapshot's space, and the manifest's `catch_up`."""
    new_id = uuid.uuid4().hex[:16]
    if build.predecessor is None:
        return new_id, 0
    before = build.predecessor.reference.space
    cause = _why_space_ends(before, build, words, has_documents)
    if cause is None:
        return before.id, max(before.catch_up - 1, 0)
    if build.align_to is not None:
        raise SnapshotError(
            f"The snapshot cannot be aligned to {build.align_to}, because {cause}.",
            "Name a snapshot of similar text, or give --new-space.",
        )
    if cause == OUTGROWN:
        new_id = before.successor_id
    log.warning("This snapshot starts a new space, %s, because %s.", new_id, cause)
    return new_id, 0


def _why_space_ends(
    before: Space, build: Build, words: WordsInfo, has_documents: bool
) -> str | None:
    rank = build.options.rank_for(build.settings)
    if rank != before.rank:
        return f"the rank was {before.rank or 'unset'} and is now {rank or 'unset'}"
    document_rank = build.options.document_rank
    if has_documents and before.document_rank not in (0, document_rank):
        return f"the document rank was {before.document_rank} and is now {document_rank}"
    if not rank and before.columns != column_key(build.settings):
        return "the index vectors differ"
    return words.why_incomparable

"""Writes a snapshot's table of terms and its documents, and keeps them in one text space."""

from collections.abc import Collection

import numpy as np

from ri_stream.snapshot.builder.alignment import (
    NamedVectors,
    TableReference,
    VectorTable,
    align,
    median_cosine,
)
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.builder.reference import TEXT_ANCHORS, write_anchors
from ri_stream.snapshot.builder.spool import Sums
from ri_stream.snapshot.builder.texts.fit import TableRows, fit_rows
from ri_stream.snapshot.builder.texts.keywords import write_inverted_index
from ri_stream.snapshot.builder.texts.placement import fit_placement
from ri_stream.snapshot.builder.texts.space import (
    WrittenTexts,
    new_space_id,
    space_before,
    why_space_ends,
)
from ri_stream.snapshot.builder.texts.spool import SpooledDocuments
from ri_stream.snapshot.builder.texts.update import update_rows
from ri_stream.snapshot.builder.texts.vocabulary import TableWords, choose_words
from ri_stream.snapshot.format.documents import COARSE_PREFIX, MIN_COARSE_DOCUMENTS
from ri_stream.snapshot.format.files import write_array
from ri_stream.snapshot.format.manifest import DocumentsInfo, TextsInfo
from ri_stream.snapshot.linalg.prefilter import Prefilter
from ri_stream.snapshot.texts.encoder import TextEncoder
from ri_stream.snapshot.texts.summing import EncoderRows
from ri_stream.snapshot.texts.table import TextTable
from ri_stream.teacher.model import Teacher
from ri_stream.text.tokens import STORED

# Fewer documents than this are fitted anew at every change, which costs next to nothing.
MIN_DOCUMENTS_TO_UPDATE = 1_000
# A first table continues the space of the word vectors if its frequent words stay this near.
MIN_COSINE_WITH_WORDS = 0.9
GUIDING_WORDS = 2_500
DOCUMENTS_AT_ONCE = 1 << 13


def write_texts(
    spooled: SpooledDocuments,
    sums: Sums,
    tokens: int,
    rare_words: set[str],
    teacher: Teacher | None,
    word_space: str,
    build: Build,
) -> WrittenTexts:
    """`tokens` is how many the index has, and `word_space` is the id of this snapshot's.

    `rare_words` are too rare for a vector now, but keep their anchors.
    """
    build.progress("Counting the documents' words", 0, None)
    words = choose_words(spooled, sums, tokens, build)
    write_inverted_index(spooled, words, build)

    dimensions = build.options.document_rank
    fingerprint = teacher.fingerprint if teacher else None
    before = space_before(word_space, build)
    cause = why_space_ends(before, dimensions, fingerprint)
    reference = TableReference.empty() if cause else _reference(build)
    updated = None if cause else _updated_rows(spooled, words, build)
    if updated is not None:
        rows, staleness = updated
        anchors = _surviving(reference.anchors, rows, rare_words)
    else:
        staleness = 0.0
        rows = fit_rows(spooled, words, teacher, build)
        rows, anchors, why_incomparable = _aligned(rows, words, rare_words, reference, build)
        cause = cause or why_incomparable
    earlier, shared = _as_vector_table(rows).shared_with(reference.latest)
    cosine = median_cosine(shared, earlier.vectors)
    is_first_table = before is not None and not before.document_rank
    if not cause and is_first_table and (cosine or 0) < MIN_COSINE_WITH_WORDS:
        cause = "the index has its first documents"

    table = TextTable(
        terms=rows.terms,
        rows=rows.rows,
        placement=fit_placement(rows, words),
        counts=words.counts,
        document_counts=rows.document_counts,
        fitted_counts=rows.fitted_counts,
    )
    table.save(build.folder)
    write_anchors(build.folder, TEXT_ANCHORS, anchors)
    _write_document_vectors(spooled, table, build)

    if before is not None and not cause:
        space = before.text_space
    else:
        space = new_space_id(word_space, before, f"{dimensions} {fingerprint}", cause)
    texts = TextsInfo(space, dimensions, fingerprint, words.min_count, round(staleness, 6))
    documents = DocumentsInfo(
        spooled.count,
        int(np.count_nonzero(rows.document_counts)),
        dimensions,
        words.document_tokens,
    )
    return WrittenTexts(texts, documents, cosine)


def _reference(build: Build) -> TableReference:
    assert build.predecessor is not None
    reference = build.predecessor.reference
    table = reference.terms if reference.space.document_rank else reference.words
    if build.is_span:
        # A span is compared with the present snapshot, and no later one continues it.
        return TableReference(NamedVectors.empty(), table.latest)
    return table


def _updated_rows(
    spooled: SpooledDocuments, words: TableWords, build: Build
) -> tuple[TableRows, float] | None:
    previous = build.previous
    if previous is None or previous.info.texts is None or previous.info.documents is None:
        return None
    is_made_alike = (
        previous.info.options == build.options
        and previous.info.settings == build.settings.as_dict()
    )
    if not is_made_alike or spooled.count < MIN_DOCUMENTS_TO_UPDATE:
        return None
    return update_rows(TextTable.of(previous), previous.info.texts.staleness, spooled, words, build)


def _surviving(anchors: NamedVectors, rows: TableRows, rare_words: set[str]) -> NamedVectors:
    is_term = rows.terms.numbers(anchors.names) >= 0
    is_rare = np.array([name in rare_words for name in anchors.names], bool)
    return anchors.take(np.flatnonzero(is_term | is_rare))


def _aligned(
    rows: TableRows,
    words: TableWords,
    rare_words: set[str],
    reference: TableReference,
    build: Build,
) -> tuple[TableRows, NamedVectors, str | None]:
    """The rows in the coordinates of the space, the next anchors, and why the space ends."""
    dimensions = rows.rows.width
    is_new = not reference.latest.names and not reference.anchors.names
    if is_new and words.all_vectors.shape[1] == dimensions:
        # A new space may lie any way. This way, a text is near the vectors of its words.
        frequent = np.flatnonzero(words.vector_indexes >= 0)[:GUIDING_WORDS]
        names = [words.words[at] for at in frequent.tolist()]
        guide = TableReference(NamedVectors.empty(), NamedVectors(names, words.vectors(frequent)))
        rows = rows.rotated(align(_as_vector_table(rows), guide, dimensions).rotation)
    alignment = align(
        _as_vector_table(rows, rare_words), reference, dimensions, build.is_catching_up
    )
    if alignment.is_fitted:
        rows = rows.rotated(alignment.rotation)
    return rows, alignment.anchors, None if is_new else alignment.why_incomparable


def _as_vector_table(rows: TableRows, rare_words: Collection[str] = ()) -> VectorTable:
    words = rows.terms.words
    return VectorTable(words, np.arange(len(words)), rows.rows.rows, rare_words)


def _write_document_vectors(spooled: SpooledDocuments, table: TextTable, build: Build) -> None:
    encoder = TextEncoder(STORED, table.terms, EncoderRows.of_table(table))
    build.progress("Making document vectors", 0, None)
    blocks = (
        lines[first : first + DOCUMENTS_AT_ONCE]
        for lines in spooled.lines()
        for first in range(0, len(lines), DOCUMENTS_AT_ONCE)
    )
    vectors = map(encoder.encode_stored, blocks)
    shape = spooled.count, encoder.dimensions
    path = build.folder / "document_vectors.npy"
    write_array(path, shape, np.float32, vectors)
    if spooled.count >= MIN_COARSE_DOCUMENTS:
        Prefilter.of(np.load(path, mmap_mode="r")).save(build.folder, COARSE_PREFIX)

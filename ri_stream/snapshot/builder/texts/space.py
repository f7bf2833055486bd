"""Decides whether a snapshot's text vectors continue the space of the one before, and names it."""

import hashlib
import logging
import uuid
from dataclasses import dataclass

from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.builder.reference import Space
from ri_stream.snapshot.format.manifest import DocumentsInfo, TextsInfo

log = logging.getLogger(__name__)

ID_DIGITS = 16
NEW_METHOD = "this release makes them in a new way"


@dataclass(frozen=True)
class WrittenTexts:
    texts: TextsInfo
    documents: DocumentsInfo | None = None
    median_cosine: float | None = None  # of the frequent words' rows with their earlier ones


def without_table(word_space: str, dimensions: int, build: Build) -> WrittenTexts:
    """An index without documents uses its word vectors as the table, which costs nothing."""
    before = space_before(word_space, build)
    if before is not None and before.text_space and not before.document_rank:
        space = before.text_space
    else:
        space = new_space_id(
            word_space, before, f"{dimensions} None", "there are no documents any more"
        )
    return WrittenTexts(TextsInfo(space, dimensions, min_count=build.options.min_count))


def space_before(word_space: str, build: Build) -> Space | None:
    """None if the words start a new space, since the texts then do too."""
    if build.predecessor is None or build.predecessor.reference.space.id != word_space:
        return None
    return build.predecessor.reference.space


def why_space_ends(before: Space | None, dimensions: int, teacher: str | None) -> str | None:
    if before is None:
        return "the words have a new space"
    if not before.text_space:
        return NEW_METHOD
    if before.teacher != teacher:
        return "the teacher has changed"
    earlier_dimensions = before.document_rank or before.dimensions
    if earlier_dimensions != dimensions:
        return f"they had {earlier_dimensions} dimensions and now have {dimensions}"
    return None


def new_space_id(word_space: str, before: Space | None, kind: str, cause: str | None) -> str:
    if before is None:
        # Indexes that start the same new space of words, as nightly merges do, share this one too.
        return hashlib.sha256(f"{word_space} {kind}".encode()).hexdigest()[:ID_DIGITS]
    space = uuid.uuid4().hex[:ID_DIGITS]
    if not before.text_space:
        cause = NEW_METHOD
    log.warning("Text vectors start a new space, %s, because %s.", space, cause)
    return space

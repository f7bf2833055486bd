"""What a snapshot's manifest.json says. docs/storage.md describes the format."""

from dataclasses import dataclass, field
from typing import Any

from ri_stream.snapshot.options import SnapshotOptions

FORMAT = 3


@dataclass(frozen=True)
class FileInfo:
    bytes: int
    crc32c: int


@dataclass(frozen=True)
class DocumentsInfo:
    """How many documents there are, how many words of theirs count, and their vectors' width."""

    count: int
    terms: int
    rank: int
    tokens: int = 0  # of all of them. Earlier formats do not say


@dataclass(frozen=True)
class TextsInfo:
    """The space of the vectors of texts and documents."""

    space: str  # its id
    dimensions: int
    teacher: str | None = None  # a hash of the model's weights and configuration
    min_count: int = 1  # a word that has no row was seen fewer times than this
    staleness: float = 0.0  # the share of the text that has changed since the table was fitted


@dataclass(frozen=True)
class SpanInfo:
    """ISO 8601 times. None is an open end."""

    since: str | None
    until: str | None


@dataclass(frozen=True)
class Movement:
    """How far the vectors are from those of the snapshot before, compared as they are stored."""

    previous_space: str
    words: int = 0  # the frequent words that both have, and that were compared
    median_cosine: float | None = None
    document_cosine: float | None = None  # the same for the rows that make up text vectors
    previous_text_space: str | None = None  # None before format 3


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """A field that an earlier format lacks has a default."""

    format: int = FORMAT
    created: str = ""  # in ISO 8601
    by_hand: bool = True
    index: str  # its UUID
    revision: str  # of the index's state that was read
    change_point: str = ""  # that state's place in the log of changes to documents
    settings: dict[str, Any]  # the keywords of `Settings`
    options: SnapshotOptions
    positions: dict[str, int]  # how far each stream had been read
    samples: int
    tokens: int
    samples_lost: int = 0  # all that the index has ever replaced, deleted or let expire
    span: SpanInfo | None = None
    text_until: str | None = None  # the end of its latest period, in ISO 8601
    space: str  # its id
    movement: Movement | None = None  # None if no snapshot came before
    # How many more snapshots count as the catching up of an index that was restored or merged.
    catch_up: int = 0
    words: int
    phrases: int = 0
    rank: int | None  # None without an SVD
    dimensions: int
    thresholded_dimensions: int
    density: float  # the share of a thresholded vector that is not zero
    documents: DocumentsInfo | None
    texts: TextsInfo | None = None
    # The share of the text that has changed since the SVD's subspace was last refined.
    staleness: float = 0.0
    files: dict[str, FileInfo] = field(default_factory=dict)

    @property
    def starts_new_space(self) -> bool:
        """Whether vectors that were stored from the snapshot before can no longer be used."""
        return self.movement is not None and self.movement.previous_space != self.space

    @property
    def starts_new_text_space(self) -> bool:
        """The same for the vectors of texts and documents."""
        if self.texts is None or self.movement is None:
            return self.starts_new_space
        return self.movement.previous_text_space != self.texts.space

"""A piece of a file is read by another process, and then takes the place of many steps here.

That process knows nothing of the index. So a piece is only a guess at what must be read, and counts
only if it begins just where this process, which knows the copies and the edits, wants to go on.
"""

import itertools
import logging
from array import array
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Protocol

from ri_stream.errors import InputError, SourceError, UsageError
from ri_stream.sources.files.content import Content, ContentTraits
from ri_stream.sources.files.edits import version_hashes
from ri_stream.sources.files.finding import FoundFile, Stamp
from ri_stream.sources.files.formats import table_header
from ri_stream.sources.files.layouts import Ending
from ri_stream.sources.files.open_file import OpenFile
from ri_stream.sources.files.prefetching import Unread, open_ahead
from ri_stream.sources.files.reader import (
    TAIL_BYTES,
    FileReader,
    OnBad,
    Progress,
    Step,
    StepSummary,
)
from ri_stream.sources.options import ReadOptions
from ri_stream.sources.protocol import add_notes
from ri_stream.sources.s3.client import BucketError, is_url
from ri_stream.store.bulk.model import SummedBatch
from ri_stream.store.model import Batch, Reject
from ri_stream.sums.settings import Settings

log = logging.getLogger(__name__)


@dataclass
class PieceOutcome:
    """Lines and records are counted from the piece's start."""

    start: int | None = None  # None if it was not found
    traits: ContentTraits | None = None
    end: tuple[int, int, int] = (0, 0, 0)  # the offset, the lines and the records
    closed: tuple[int, int, int] = (0, 0, 0)
    digest: str = ""
    tail: bytes = b""
    hashes: "array[int]" = field(default_factory=lambda: array("Q"))
    summary: StepSummary = field(default_factory=StepSummary)
    batch: Batch = field(default_factory=Batch)  # only its rejects and its counters
    is_waiting: bool = False
    reaches_end: bool = False  # of the file
    problem: str = ""  # why it ends early, so that the index's own process must go on
    lacks_access: bool = False  # The problem is the worker's, and not the file's.

    @property
    def identity(self) -> object:
        """Equal only if the same content was summed."""
        return self.start, self.end, self.digest

    def step_after(self, before: Progress, batch: SummedBatch) -> Step:
        def moved(reject: Reject) -> Reject:
            return reject._replace(offset=before.lines + reject.offset)

        batch.rejects = list(map(moved, self.batch.rejects))
        batch.held = list(map(moved, self.batch.held))
        batch.filtered = self.batch.filtered
        batch.feed.tables = self.batch.feed.tables
        for id, update in self.batch.feed.unchanged_texts.items():
            batch.feed.unchanged_texts[id] = update._replace(reject=moved(update.reject))
        batch.skipped_tombstones = self.batch.skipped_tombstones
        end = before.after_piece(*self.end, self.digest, self.tail)
        offset, lines, records = self.closed
        closed = Progress(offset, before.lines + lines, before.records + records)
        return Step(batch, self.hashes, end, closed, self.is_waiting, self.summary)


@dataclass(frozen=True)
class FilePiece:
    """Its offsets are in the content. Each stands for the first line that begins there or later."""

    found: FoundFile
    options: ReadOptions
    on_bad: OnBad
    start: int = 0
    end: int | None = None  # None for the file's end
    begins_record: bool = True  # The start is exact.
    opened: OpenFile | None = None

    def prefetched(self) -> "FilePiece":
        if not is_url(self.found.real):
            return self
        return replace(self, opened=open_ahead(self.found))

    def read(self, settings: Settings, add: Callable[[Batch], None]) -> PieceOutcome:
        """Gives the samples and the edits to `add`."""
        outcome = PieceOutcome()
        if self.begins_record:
            _begin(outcome, self.start)
        steps = self._steps(settings, outcome)
        versions = bytearray()
        while step := self._next(steps, outcome):
            if any(edit.is_truncation for edit in step.batch.edits):
                outcome.problem = "A truncate event deletes stored documents."
                break
            add(step.batch)
            versions += version_hashes(step.batch.edits)
            _note(outcome, step)
        steps.close()
        outcome.summary = outcome.summary._replace(versions=bytes(versions))
        return outcome

    def _next(self, steps: Iterator[Step], outcome: PieceOutcome) -> Step | None:
        try:
            return next(steps, None)
        except (InputError, UsageError) as error:
            # The index's process meets it again, and knows its line.
            outcome.problem = str(error)
        except (BucketError, OSError) as error:
            outcome.problem = f"{str(error).removesuffix('.')}."
            has_gone = isinstance(error, FileNotFoundError) and is_url(self.found.real)
            outcome.lacks_access = not has_gone
        return None

    def _steps(self, settings: Settings, outcome: PieceOutcome) -> Generator[Step, None, None]:
        with self.opened or OpenFile(self.found) as file:
            if not _still_holds(file.stamp, self.found.stamp):
                outcome.problem = "The worker finds another file at its path."
                return
            file.stamp = self.found.stamp
            content = Content(file, self.options)
            outcome.traits = content.traits
            start = self.start if self.begins_record else _line_start(content, self.start, self.end)
            if start is None:
                return
            _begin(outcome, start)
            end = None if self.end is None else _line_start(content, self.end)
            outcome.reaches_end = end is None

            # A row may go on beyond a line, and is then left to the next piece.
            ending = Ending.FINAL if end is None else Ending.GROWING
            reader = FileReader(
                file.name, file.source, self.options, settings, content.unit, self.on_bad, ending
            )
            tail = b"".join(content.between(max(start - TAIL_BYTES, 0), start))
            chunks = content.chunks(start) if end is None else content.between(start, end)
            yield from reader.read(chunks, Progress(start, tail=tail), content.head)


class PieceSupply(Protocol):
    """Has pieces read ahead of the scanner."""

    def expect(self, files: Iterable[Unread]) -> None:
        """The scanner will come to these, in this order."""

    def whole(self, file: OpenFile, options: ReadOptions) -> PieceOutcome | None:
        """If one piece has all of the file, which then need not be read to be recognised."""

    def take(
        self, file: OpenFile, options: ReadOptions, content: Content, offset: int
    ) -> tuple[PieceOutcome, SummedBatch] | None:
        """A piece that begins at the offset, or None if the rest is better read here."""


def steps_of_pieces(
    name: str,
    take: Callable[[int], tuple[PieceOutcome, SummedBatch] | None],
    read_here: Callable[[Progress], Iterator[Step]],
    before: Progress,
    is_in_record: bool,
) -> Iterator[Step]:
    """The steps from a point on. `is_in_record` says that an open record was counted there."""
    if is_in_record:
        # That record must be compared with its text.
        for step in read_here(before):
            yield step
            if before.offset < step.closed.offset == step.end.offset and not step.batch.held:
                before = step.end
                break
        else:
            return
    while taken := take(before.offset):
        outcome, batch = taken
        step = outcome.step_after(before, batch)
        yield step
        before = step.end
        if outcome.lacks_access:
            raise SourceError(
                f"A worker cannot read {name}. {outcome.problem}",
                "Every worker needs the files at the same paths, or its own access to the bucket.",
            )
        if outcome.problem:
            steps = read_here(before)
            # A bad record raises here, and needs no other message.
            yield from itertools.islice(steps, 2)
            log.info("The rest of %s is read without workers. %s", name, outcome.problem)
            yield from steps
            return
        if outcome.reaches_end:
            return
    yield from read_here(before)


def can_be_cut(options: ReadOptions, content: Content) -> bool:
    """Whether a record is likely to begin at any line."""
    if not content.is_plain:
        return False
    if options.format == "text":
        return options.sample_per == "line"
    return options.format in ("json", "csv", "tsv")


def earliest_cut(options: ReadOptions) -> int:
    """A table's header and its quoting are judged by its beginning, which must stay whole."""
    return table_header.HEAD_BYTES if options.format in ("csv", "tsv") else 0


def _begin(outcome: PieceOutcome, start: int) -> None:
    outcome.start = start
    outcome.end = outcome.closed = (start, 0, 0)


def _note(outcome: PieceOutcome, step: Step) -> None:
    batch = step.batch
    outcome.end = step.end.offset, step.end.lines, step.end.records
    outcome.closed = step.closed.offset, step.closed.lines, step.closed.records
    outcome.digest = step.end.digest()
    outcome.tail = step.end.tail
    outcome.hashes += step.hashes
    outcome.summary = outcome.summary.with_batch(batch)
    outcome.is_waiting = step.is_waiting and outcome.reaches_end
    add_notes(outcome.batch, batch)


def _still_holds(now: Stamp, listed: Stamp) -> bool:
    """Another machine may see another inode, so that matters only if the file has grown."""
    if now.size == listed.size and now.modified == listed.modified:
        return True
    return now.inode == listed.inode and now.size > listed.size


def _line_start(content: Content, offset: int, limit: int | None = None) -> int | None:
    """The first from the offset on, and before the limit."""
    at = offset - 1
    chunks = content.chunks(at) if limit is None else content.between(at, limit - 1)
    for chunk in chunks:
        found = chunk.find(b"\n")
        if found >= 0:
            return at + found + 1
        at += len(chunk)
    return None

"""One look at one file: the passes over its content that check, count or replay it."""

import bisect
import contextlib
import dataclasses
import functools
import hashlib
import logging
from array import array
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ri_stream.sources.files.catalog import FileCatalog, FileCheckpoint
from ri_stream.sources.files.content import SAMPLED_BYTES, Content
from ri_stream.sources.files.edits import Difference, sample_phrases, version_hashes
from ri_stream.sources.files.layouts import Ending, split_blocks
from ri_stream.sources.files.open_file import OpenFile
from ri_stream.sources.files.pieces import PieceSupply, steps_of_pieces
from ri_stream.sources.files.reader import FileReader, OnBad, Progress, Step, StepSummary
from ri_stream.sources.files.tree import FileTree, Hashes, Match
from ri_stream.sources.options import FREE_TO_CHANGE, ReadOptions
from ri_stream.sources.records import BadRecord
from ri_stream.store.bulk.model import SummedBatch
from ri_stream.store.model import Batch, Edit, FeedNotes, Reject
from ri_stream.store.timeline import clock, later

log = logging.getLogger(__name__)

# A folder's many files share a few sets of options.
_stored_form = functools.lru_cache(16)(ReadOptions.as_dict)


def was_read_with(checkpoint: FileCheckpoint, options: ReadOptions) -> bool:
    stored = _stored_form(options)
    # Earlier releases stored the same options in other shapes.
    return (
        checkpoint.options == stored
        or ReadOptions.from_dict(checkpoint.options).as_dict() == stored
    )


class Start(NamedTuple):
    """A checkpoint that a file was seen to begin with."""

    checkpoint: FileCheckpoint
    closed: Progress  # before its open record
    open_record: bytes = b""


class Visit:
    def __init__(
        self,
        file: OpenFile,
        options: ReadOptions,
        catalog: FileCatalog,
        on_bad: OnBad = "stop",
        pieces: PieceSupply | None = None,
    ) -> None:
        # Only the index knows which of a table's ids are from format 1.
        self._pieces = None if catalog.had_format_1 and options.format in ("csv", "tsv") else pieces
        whole = self._pieces.whole(file, options) if self._pieces else None
        self.file = file
        self.options = options
        self.stored_options = _stored_form(options)
        self.catalog = catalog
        self.tree = FileTree(catalog)
        self.content = Content(file, options, whole.traits if whole else None)
        self._reader = FileReader(
            name=file.name,
            stream=file.source,
            options=options,
            settings=catalog.store.settings,
            unit=self.content.unit,
            on_bad=on_bad,
            ending=file.ending if self.content.can_grow else Ending.FINAL,
            keeps_id=catalog.keeps_id,
        )
        if whole:
            self.hashes = Hashes(lambda: iter([whole.hashes]))
        else:
            self.hashes = Hashes(functools.partial(_hash_blocks, self.content, self._reader))
        self.match = Match()  # set by `locate`
        self.closed = Progress()  # how far it has been counted, without an open record

    def has_options_of(self, checkpoint: FileCheckpoint) -> bool:
        return was_read_with(checkpoint, self.options)

    # Checking.

    def verify(self, checkpoint: FileCheckpoint) -> Start | None:
        """Whether all that was read up to the checkpoint is this file's beginning."""
        if checkpoint.sha256:
            return next(self.verify_format_1([checkpoint]), None)
        closed = Progress(0, checkpoint.lines, checkpoint.records)
        open_record = b""
        for chunk in self.content.prefix(checkpoint.offset):
            cut = checkpoint.offset - checkpoint.open_bytes - closed.offset
            closed = _after(closed, chunk[:cut], checkpoint.cuts)
            open_record += chunk[cut:]
        if _after(closed, open_record, checkpoint.cuts).digest() != checkpoint.hash:
            return None
        return Start(checkpoint, closed, open_record)

    def verify_format_1(self, checkpoints: Sequence[FileCheckpoint]) -> Iterator[Start]:
        """The same in one pass for several, which are sorted by offset."""
        sha256 = hashlib.sha256()
        chunks = self.content.chunks()
        rest = memoryview(b"")  # of the last chunk
        offset = 0
        for checkpoint in checkpoints:
            while offset < checkpoint.offset:
                if not rest:
                    rest = memoryview(next(chunks, b""))
                if not rest:
                    return
                part = rest[: checkpoint.offset - offset]
                sha256.update(part)
                rest = rest[len(part) :]
                offset += len(part)
            if sha256.hexdigest() == checkpoint.sha256:
                yield Start(checkpoint, Progress())

    def locate(self, start: Start | None) -> Start | None:
        """Finds the file in the tree. All before its start is put there, if it is missing."""
        if start is None:
            self.match = self.tree.match(self.hashes)
            return None
        old = start.checkpoint
        if not old.open_bytes and self.has_options_of(old):
            branch = self.tree.branch_of(old)
            if branch and branch.length == old.records:  # no other file was read beyond it
                self.match = Match(branch, branch.length)
                return start
        self.match = self.tree.match(self.hashes)
        is_missing = bool(old.sha256) or self.match.records < old.records
        if is_missing or (old.open_bytes and not self._reads_as(old)):
            start = self.verify(self._adopt(old))
            self.match = self.tree.match(self.hashes)
        return start

    # Counting.

    def count(self, start: Start, is_first_read: bool = False) -> Iterator[Batch]:
        """Counts what follows the start."""
        checkpoint, before, open_record = start
        self.file.checkpoint = checkpoint
        self.closed = before
        held: list[Reject] = []
        for step in self._steps(start):
            batch = step.batch
            held = batch.held
            self.file.is_waiting = step.is_waiting
            has_moved = step.end.offset != before.offset
            if open_record and step.closed.offset == before.offset:
                # It has read the open record again, which may be as it was.
                has_moved = has_moved and step.end.offset != checkpoint.offset
            if not has_moved:
                if held:
                    yield self._stage(Batch(start=checkpoint.offset, held=held), checkpoint)
                continue

            cut_ids = self._take_out_open_record(start, batch) if open_record else []
            if cut_ids:
                yield from self._repair_cut_ids(checkpoint, cut_ids)
                return
            batch.start = min(checkpoint.offset, step.end.offset)
            versions = version_hashes(batch.edits) if batch.edits else step.summary.versions
            if versions:
                checkpoint = self.catalog.add_versions(checkpoint, versions)
                checkpoint = self._date(step, checkpoint, is_first_read)
            self.match = self.tree.extend(self.match, before.records, step.hashes)
            checkpoint = self._advance(checkpoint, step)
            before = step.end
            open_record = b""
            self.file.has_grown = True
            yield self._stage(batch, checkpoint)

        if checkpoint is start.checkpoint or not checkpoint.is_complete:
            yield from self._note_end(checkpoint, held)

    def _steps(self, start: Start) -> Iterator[Step]:
        def read_here(before: Progress) -> Iterator[Step]:
            return self._reader.read(self.content.chunks(before.offset), before, self.content.head)

        if not self._pieces:
            return read_here(start.closed)
        take = functools.partial(self._pieces.take, self.file, self.options, self.content)
        is_in_record = bool(start.open_record)
        return steps_of_pieces(self.file.name, take, read_here, start.closed, is_in_record)

    def apply_edit(self, old: FileCheckpoint) -> Iterator[Batch]:
        """Applies the records that differ from what the file held, and no others."""
        whole, versions = _joined(self._reader.read(self.content.chunks()))
        difference = Difference(self.catalog.versions(old), versions)
        written = self._no_earlier_than(old, self.file.written())
        # Until the last batch, the checkpoint fits no content, so a restart compares again.
        checkpoint = replace(old, hash="", sha256="", is_complete=False, written=written)
        for step in self._read_again(self.content.prefix(whole.end.offset)):
            if changed := difference.changed(step.batch.edits):
                checkpoint = self.catalog.add_versions(checkpoint, version_hashes(changed))
                feed = FeedNotes(step.batch.feed.tables)
                batch = Batch(start=old.offset, edits=changed, written=written, feed=feed)
                yield self._stage(batch, checkpoint)
        checkpoint = self.catalog.add_versions(checkpoint, difference.removed)
        self.tree.abandon(old)
        checkpoint = self._register(replace(checkpoint, log_id=old.next_log_id()), whole)
        self.file.has_grown = True
        self.file.is_waiting = whole.is_waiting
        yield self._stage(whole.batch, checkpoint)

    def _note_end(self, checkpoint: FileCheckpoint, held: list[Reject]) -> Iterator[Batch]:
        """Stores the file's stamp, so that it is not read again until that changes."""
        file = self.file
        done = replace(
            checkpoint,
            stamp=file.stamp,
            is_complete=not (held or file.is_waiting or file.is_racy),
            options=self.stored_options,
        )
        if done != self.catalog.checkpoint(file.source):
            yield self._stage(Batch(start=done.offset, held=held), done)

    def _date(self, step: Step, checkpoint: FileCheckpoint, is_first_read: bool) -> FileCheckpoint:
        """Says when a step's edits were written."""
        batch = step.batch
        last = self._no_earlier_than(checkpoint, self.file.written())
        if checkpoint.written and not checkpoint.is_complete and self.file.has_time_of(checkpoint):
            batch.written = checkpoint.written  # the same reading goes on, also after a restart
        elif is_first_read:
            batch.written = min(last, _milliseconds(self.file.begun()))
        else:
            batch.written = last
        if batch.written < last and step.end.offset == self.file.stamp.size:
            if isinstance(batch, SummedBatch):
                batch.last_written = last
            else:
                batch.edits[-1] = batch.edits[-1]._replace(timestamp=last)
            return replace(checkpoint, written=last)
        return replace(checkpoint, written=batch.written)

    def _no_earlier_than(self, checkpoint: FileCheckpoint, nanoseconds: int) -> int:
        """A file's later records are never older than its earlier ones, nor from the future."""
        return min(max(checkpoint.written, _milliseconds(nanoseconds)), clock())

    def _advance(self, old: FileCheckpoint, step: Step) -> FileCheckpoint:
        """The checkpoint after a step, whose records are in the tree."""
        file = self.file
        end = step.end
        branch = self.match.branch
        summary = step.summary.with_batch(step.batch)
        counted = _kind_counted(old, summary)
        phrases = old.phrases
        if counted == "plain" and (old.offset < SAMPLED_BYTES or not phrases):
            phrases = sample_phrases(self.content.traits.beginning[: end.offset])
        open_bytes = end.offset - step.closed.offset
        is_at_end = self.content.is_plain and end.offset == file.stamp.size
        self.closed = step.closed
        new = replace(
            old,
            offset=end.offset,
            hash=end.digest(),
            cuts=tuple(cut for cut in end.cuts if cut < end.offset),
            open_bytes=open_bytes,
            open_token=self.catalog.new_open_token() if open_bytes else "",
            lines=step.closed.lines,
            records=step.closed.records,
            branch=branch.id.hex() if branch else "",
            counted=counted,
            filtered=old.filtered or step.batch.filtered > 0,
            latest=later(old.latest, summary.latest),
            options=self.stored_options,
            encoding=self.content.encoding,
            phrases=phrases,
            stamp=file.stamp,
            is_complete=is_at_end and not file.is_racy,
            is_copy=False,
            is_gone=False,
        )
        if branch and end.records == branch.length:
            # An equally long file keeps its place as the branch's end.
            other = branch.end
            is_taken = other.counted and other.records == branch.length and other.hash != old.hash
            if not is_taken:
                self.tree.put(replace(branch, end=new, holder=file.source if file.has_path else ""))
        return new

    def _stage(self, batch: Batch, checkpoint: FileCheckpoint) -> Batch:
        self.file.checkpoint = checkpoint
        if not self.file.has_path:
            return self.catalog.stage(batch)
        # Options are remembered with the first sample, and a folder's stand for its files'.
        folder = self.file.found.folder
        if checkpoint.counted and not folder:
            batch.options[checkpoint.source] = checkpoint.options
        elif checkpoint.counted and folder and not folder.is_stored:
            batch.options[folder.source] = folder.options
            folder.is_stored = True
        return self.catalog.stage(batch, checkpoint)

    # A last record that had no end when it was counted.

    def _take_out_open_record(self, start: Start, batch: Batch) -> list[str]:
        """Retracts its sample, or drops it from the batch if it has stayed the same.

        Returns the ids that it gave only because it was cut short.
        """
        old = Batch()
        for step in self._read_again(iter([start.open_record]), start.closed):
            old.texts += step.batch.texts
            old.times += step.batch.times
            old.edits += step.batch.edits
            batch.filtered = max(0, batch.filtered - step.batch.filtered)
        ids = {edit.id for edit in batch.edits}
        same = 0
        if old.times == batch.times[: len(old.times)]:
            same = _common_length(old.texts, batch.texts)
        del batch.texts[:same]
        del batch.times[:same]
        del batch.edits[: _common_length(old.edits, batch.edits)]

        # Copies of a file share its open record, and only the first may take it out.
        if not self.catalog.take_open_token(start.checkpoint):
            return []
        self.match = self.match.without_open_record(start.checkpoint)
        batch.retracted = old.texts[same:]
        batch.retracted_times = old.times[same:]
        return [edit.id for edit in old.edits if edit.id not in ids]

    def _repair_cut_ids(self, checkpoint: FileCheckpoint, ids: list[str]) -> Iterator[Batch]:
        log.warning(
            "%s was last read in the middle of an id, so the document %s is deleted. If another"
            " file has a document of that id, send it again.",
            self.file.name,
            ids[0],
        )
        checkpoint = replace(checkpoint, hash="", is_complete=False)
        deletions = [Edit(id, None) for id in ids]
        # They are dated as the record that they take back, so that they beat no later version.
        batch = Batch(start=checkpoint.offset, edits=deletions, written=checkpoint.written)
        yield self._stage(batch, checkpoint)
        yield from self.apply_edit(checkpoint)

    # Content that was counted before.

    def _adopt(self, old: FileCheckpoint) -> FileCheckpoint:
        """Puts content into the tree that was counted in format 1, or with other options."""
        whole, versions = _joined(self._read_again(self.content.prefix(old.offset)))
        checkpoint = old
        if old.sha256:
            checkpoint = self.catalog.add_versions(replace(old, sha256=""), versions)
            self.catalog.note_adopted(old)
        if not self._reads_as(old):
            whole.closed = whole.end  # its last record cannot be taken out again
        return replace(self._register(checkpoint, whole), is_complete=False)

    def _reads_as(self, checkpoint: FileCheckpoint) -> bool:
        """Whether a record gives the sample that it gave when the checkpoint was made."""
        before = ReadOptions.from_dict(checkpoint.options)
        free = {name: getattr(before, name) for name in FREE_TO_CHANGE}
        return dataclasses.replace(self.options, **free).as_dict() == before.as_dict()

    def _read_again(self, chunks: Iterator[bytes], start: Progress | None = None) -> Iterator[Step]:
        reader = replace(self._reader, on_bad="skip", ending=Ending.FINAL)
        return reader.read(chunks, start, self.content.head)

    def _register(self, checkpoint: FileCheckpoint, whole: Step) -> FileCheckpoint:
        """Puts all of a step's records into the tree, as the file's content from its beginning."""
        match = self.tree.match(Hashes(lambda: iter([whole.hashes])))
        self.match = self.tree.extend(match, 0, whole.hashes)
        return self._advance(checkpoint, whole)


def _milliseconds(nanoseconds: int) -> int:
    """Never 0, which stands for no time."""
    return max(nanoseconds // 1_000_000, 1)


def _kind_counted(old: FileCheckpoint, summary: StepSummary) -> Literal["", "plain", "ids"]:
    if summary.has_texts:
        return "plain"
    if old.counted:
        return old.counted
    return "ids" if summary.has_ids else ""


def _after(before: Progress, data: bytes, cuts: Sequence[int]) -> Progress:
    """Hashes the data in the pieces that it was hashed in when it was read."""
    first = bisect.bisect_left(cuts, before.offset)
    end = bisect.bisect_left(cuts, before.offset + len(data))
    for cut in cuts[first:end]:
        size = cut - before.offset
        before = before.after(data[:size]).cut()
        data = data[size:]
    return before.after(data)


def _hash_blocks(content: Content, reader: FileReader) -> Iterator["array[int]"]:
    # A record whose end cannot be found is for `count` to report, with its line.
    with contextlib.suppress(BadRecord):
        for block in split_blocks(content.chunks(), reader.layout(), reader.ending):
            yield block.hashes()


def _joined(steps: Iterator[Step]) -> tuple[Step, bytes]:
    """One step over all the records, with only their rejects, and the versions that they give."""
    hashes = array("Q")
    versions = bytearray()
    rejects: list[Reject] = []
    last = Step(Batch(), hashes, Progress(), Progress())
    for step in steps:
        hashes += step.hashes
        versions += version_hashes(step.batch.edits)
        rejects += step.batch.rejects
        last = step
    batch = Batch(rejects=rejects, held=last.batch.held)
    return replace(last, batch=batch, hashes=hashes), bytes(versions)


def _common_length(one: Sequence[object], other: Sequence[object]) -> int:
    """How many items they begin with alike."""
    count = 0
    for own, others in zip(one, other, strict=False):
        if own != others:
            break
        count += 1
    return count

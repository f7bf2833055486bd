"""One look at one file: the passes over its content that check, count or replay it."""

import contextlib
import dataclasses
import functools
import hashlib
import itertools
import logging
from array import array
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ri_stream.sources.files.catalog import FileCatalog, FileCheckpoint
from ri_stream.sources.files.content import Content
from ri_stream.sources.files.edits import SAMPLED_BYTES, Difference, sample_phrases, version_hashes
from ri_stream.sources.files.layouts import Ending, RecordBlock, split_blocks
from ri_stream.sources.files.open_file import OpenFile
from ri_stream.sources.files.reader import FileReader, OnBad, Progress, Step
from ri_stream.sources.files.tree import FileTree, Hashes, Match
from ri_stream.sources.options import FREE_TO_CHANGE, ReadOptions
from ri_stream.sources.records import BadRecord
from ri_stream.store.model import Batch, Edit, Reject
from ri_stream.store.timeline import later

log = logging.getLogger(__name__)


# A folder's many files share a few.
stored_form = functools.lru_cache(16)(ReadOptions.as_dict)


class Start(NamedTuple):
    """A checkpoint that a file was seen to begin with."""

    checkpoint: FileCheckpoint
    closed: Progress  # before its open record
    open_record: bytes = b""


class Visit:
    def __init__(
        self, file: OpenFile, options: ReadOptions, catalog: FileCatalog, on_bad: OnBad = "stop"
    ) -> None:
        self.file, self.options, self.stored_options = file, options, stored_form(options)
        self.catalog, self.tree, self.content = catalog, FileTree(catalog), Content(file, options)
        ending = file.ending if self.content.can_grow else Ending.FINAL
        how = self.content.unit, on_bad, ending, catalog.keeps_id
        self._reader = FileReader(file.name, file.source, options, catalog.index.settings, *how)
        self.hashes = Hashes(functools.partial(_hash_blocks, self.content, self._reader))
        self.match = Match()  # set by `locate`
        self.closed = Progress()  # how far it has been counted, without an open record

    def verify(self, checkpoint: FileCheckpoint) -> Start | None:
        """Whether all that was read up to the checkpoint is this file's beginning."""
        if checkpoint.sha256:
            return next(self.verify_format_1([checkpoint]), None)
        closed, open_record = Progress(0, checkpoint.lines, checkpoint.records), b""
        for chunk in self.content.prefix(checkpoint.offset):
            cut = checkpoint.offset - checkpoint.open_bytes - closed.offset
            closed, open_record = closed.after(chunk[:cut]), open_record + chunk[cut:]
        is_same = closed.after(open_record).hash.hexdigest() == checkpoint.hash
        return Start(checkpoint, closed, open_record) if is_same else None

    def verify_format_1(self, checkpoints: Sequence[FileCheckpoint]) -> Iterator[Start]:
        """The same in one pass for several, which are sorted by offset."""
        sha256, chunks, rest, offset = hashlib.sha256(), self.content.chunks(), memoryview(b""), 0
        for each in checkpoints:
            while size := each.offset - offset:
                if not (rest := rest or memoryview(next(chunks, b""))):
                    return
                sha256.update(part := rest[:size])
                rest, offset = rest[size:], offset + len(part)
            if sha256.hexdigest() == each.sha256:
                yield Start(each, Progress())

    def locate(self, start: Start | None) -> Start | None:
        """Finds the file in the tree. All before its start is put there, if it is missing."""
        old = start and start.checkpoint
        if old and old.options == self.stored_options and not old.open_bytes:
            branch = self.tree.branch_of(old)
            if branch and branch.length == old.records:  # no other file was read beyond it
                self.match = Match(branch, branch.length)
                return start
        self.match = self.tree.match(self.hashes)
        if not old:
            return None
        is_missing = old.sha256 or self.match.records < old.records
        if is_missing or (old.open_bytes and not self._reads_as(old)):
            start = self.verify(self._adopt(old))
            self.match = self.tree.match(self.hashes)
        return start

    def count(self, start: Start) -> Iterator[Batch]:
        """Counts what follows the start."""
        checkpoint, before, open_record = start
        self.file.checkpoint, self.closed, held = checkpoint, before, list[Reject]()
        chunks = self.content.chunks(before.offset)
        for step in self._reader.read(chunks, before, self.content.head):
            batch, held, self.file.is_waiting = step.batch, step.batch.held, step.is_waiting
            is_open_again = open_record and step.closed.offset == before.offset
            if step.end.offset in (before.offset, checkpoint.offset if is_open_again else -1):
                if held:
                    yield self._stage(Batch(start=checkpoint.offset, held=held), checkpoint)
                continue
            if open_record and (cut_ids := self._take_out_open_record(start, batch)):
                yield from self._repair_cut_ids(checkpoint, cut_ids)
                return
            batch.start = min(checkpoint.offset, step.end.offset)
            if batch.edits:
                checkpoint = self.catalog.add_versions(checkpoint, version_hashes(batch.edits))
            self.match = self.tree.extend(self.match, before.records, step.hashes)
            checkpoint = self._advance(checkpoint, step)
            before, open_record, self.file.has_grown = step.end, b"", True
            yield self._stage(batch, checkpoint)
        if checkpoint is start.checkpoint or not checkpoint.is_complete:
            done = replace(
                checkpoint,
                stamp=self.file.stamp,
                is_complete=not (held or self.file.is_waiting or self.file.is_racy),
                options=self.stored_options,
            )
            if done != self.catalog.checkpoint(self.file.source):
                yield self._stage(Batch(start=done.offset, held=held), done)

    def apply_edit(self, old: FileCheckpoint) -> Iterator[Batch]:
        """Applies the records that differ from what the file held, and no others."""
        whole, versions = _joined(self._reader.read(self.content.chunks()))
        difference = Difference(self.catalog.versions(old), versions)
        # Until the last batch, the checkpoint fits no content, so a restart compares again.
        checkpoint = replace(old, hash="", sha256="", is_complete=False)
        for step in self._read_again(self.content.prefix(whole.end.offset)):
            if changed := difference.changed(step.batch.edits):
                checkpoint = self.catalog.add_versions(checkpoint, version_hashes(changed))
                yield self._stage(Batch(start=old.offset, edits=changed), checkpoint)
        checkpoint = self.catalog.add_versions(checkpoint, difference.removed)
        checkpoint = self._register(replace(checkpoint, log_id=old.next_log_id()), whole)
        self.file.has_grown, self.file.is_waiting = True, whole.is_waiting
        yield self._stage(whole.batch, checkpoint)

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
        match = self.tree.match(Hashes(lambda: iter([whole.hashes])))
        self.match = self.tree.extend(match, 0, whole.hashes)
        return self._advance(checkpoint, whole)

    def _advance(self, old: FileCheckpoint, step: Step) -> FileCheckpoint:
        """The checkpoint after a step, whose records are in the tree."""
        batch, end, file, branch = step.batch, step.end, self.file, self.match.branch
        has_documents = len(batch.edits) > batch.filtered or any(edit.text for edit in batch.edits)
        counted = "plain" if batch.texts else old.counted or ("ids" if has_documents else "")
        phrases, self.closed = old.phrases, step.closed
        if counted == "plain" and (old.offset < SAMPLED_BYTES or not phrases):
            phrases = sample_phrases(self.content.head[: min(end.offset, SAMPLED_BYTES)])
        new = replace(
            old,
            offset=end.offset,
            hash=end.hash.hexdigest(),
            open_bytes=end.offset - step.closed.offset,
            open_token=self.catalog.new_open_token() if end.offset > step.closed.offset else "",
            lines=step.closed.lines,
            records=step.closed.records,
            branch=branch.id.hex() if branch else "",
            counted=counted,
            filtered=old.filtered or batch.filtered > 0,
            latest=later(old.latest, max(batch.times, default=None)),
            options=self.stored_options,
            encoding=self.content.encoding,
            phrases=phrases,
            stamp=file.stamp,
            is_complete=self.content.is_plain
            and end.offset == file.stamp.size
            and not file.is_racy,
            is_copy=False,
        )
        if branch and end.records == branch.length:
            # An equally long file keeps its place as the branch's end.
            other = branch.end
            if not (other.counted and other.records == branch.length and other.hash != old.hash):
                self.tree.put(replace(branch, end=new, holder=file.source if file.has_path else ""))
        return new

    def _stage(self, batch: Batch, checkpoint: FileCheckpoint) -> Batch:
        self.file.checkpoint, folder = checkpoint, self.file.found.folder
        if not self.file.has_path:
            return self.catalog.stage(batch)
        # Options are remembered with the first sample, and a folder's stand for its files'.
        if checkpoint.counted and not folder:
            batch.options[checkpoint.source] = checkpoint.options
        elif checkpoint.counted and folder and not folder.is_stored:
            batch.options[folder.source], folder.is_stored = folder.options, True
        return self.catalog.stage(batch, checkpoint)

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
        same = _common(old.texts, batch.texts) if old.times == batch.times[: len(old.times)] else 0
        ids = {edit.id for edit in batch.edits}
        del batch.texts[:same], batch.times[:same], batch.edits[: _common(old.edits, batch.edits)]
        # Copies of a file share its open record, and only the first may take it out.
        if not self.catalog.take_open_token(start.checkpoint):
            return []
        self.match = self.match.without_open_record(start.checkpoint)
        batch.retracted, batch.retracted_times = old.texts[same:], old.times[same:]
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
        yield self._stage(Batch(start=checkpoint.offset, edits=deletions), checkpoint)
        yield from self.apply_edit(checkpoint)


def _hash_blocks(content: Content, reader: FileReader) -> Iterator["array[int]"]:
    # A record whose end cannot be found is for `count` to report, with its line.
    with contextlib.suppress(BadRecord):
        yield from map(
            RecordBlock.hashes, split_blocks(content.chunks(), reader.layout(), reader.ending)
        )


def _joined(steps: Iterator[Step]) -> tuple[Step, bytes]:
    """One step over all the records, with only their rejects, and the versions that they give."""
    hashes, versions, rejects = array("Q"), bytearray(), list[Reject]()
    last = Step(Batch(), hashes, Progress(), Progress())
    for last in steps:
        hashes += last.hashes
        versions += version_hashes(last.batch.edits)
        rejects += last.batch.rejects
    batch = Batch(rejects=rejects, held=last.batch.held)
    return replace(last, batch=batch, hashes=hashes), bytes(versions)


def _common(one: Sequence[object], other: Sequence[object]) -> int:
    pairs = zip(one, other, strict=False)
    return sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))

"""Decodes a file's records into batches, and says how far each batch goes."""

import dataclasses
import functools
from array import array
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace
from xxhash import xxh3_128, xxh3_128_hexdigest

from ri_stream.errors import InputError, UsageError
from ri_stream.sources.files.finding import format_of
from ri_stream.sources.files.formats.folders import partition_fields
from ri_stream.sources.files.formats.json_lines import JsonLines
from ri_stream.sources.files.formats.mail import MailMessages
from ri_stream.sources.files.formats.msgpack_values import MsgpackValues
from ri_stream.sources.files.formats.remedies import PREVIEW, record_error
from ri_stream.sources.files.formats.table import TableLayout
from ri_stream.sources.files.formats.text import Paragraphs, TextLines, WholeFile
from ri_stream.sources.files.layouts import Ending, Layout, RecordBlock, split_blocks
from ri_stream.sources.options import REGISTRY_FORMATS, ReadOptions
from ri_stream.sources.protocol import MAX_REJECTS_IN_A_ROW
from ri_stream.sources.records import BadRecord, Decoder, too_large
from ri_stream.store.model import Batch, Reject
from ri_stream.store.timeline import later
from ri_stream.sums.settings import Settings

TAIL_BYTES = 1024
# Fewer records are decoded faster one by one.
MIN_BULK_RECORDS = 16
ALL_FILTERED = f"--where left out every record. Check its field and value: {PREVIEW}"

# With "hold", a bad record is a reject that the position passes only once a good one follows.
OnBad = Literal["stop", "hold", "skip"]

_TEXT_LAYOUTS = {"line": TextLines, "paragraph": Paragraphs, "file": WholeFile}
# A folder's many files share a few decoders.
_decoder = functools.lru_cache(16)(Decoder)


class Progress(Struct):
    """A point in a file's content, between two records."""

    offset: int = 0
    lines: int = 0
    records: int = 0  # those that have a hash
    hash: xxh3_128 = field(default_factory=xxh3_128)  # of all since the last cut
    tail: bytes = b""  # the last bytes before it
    # Where pieces meet that were hashed apart, and the digest of all before the last such place.
    cuts: tuple[int, ...] = ()
    cut_digest: str = ""

    def digest(self) -> str:
        """Of all before it. Without cuts, this is the plain hash."""
        if self.cuts and self.cuts[-1] == self.offset:
            return self.cut_digest
        return _chained(self.cut_digest, self.hash.hexdigest())

    def cut(self) -> "Progress":
        """What follows is hashed apart."""
        if not self.offset or self.cuts[-1:] == (self.offset,):
            return self
        cuts = (*self.cuts, self.offset)
        return replace(self, hash=xxh3_128(), cuts=cuts, cut_digest=self.digest())

    def after_piece(
        self, offset: int, lines: int, records: int, digest: str, tail: bytes
    ) -> "Progress":
        """The piece ends at the offset, and another process has hashed it."""
        if offset == self.offset:
            return self
        before = self.cut()
        return Progress(
            offset=offset,
            lines=self.lines + lines,
            records=self.records + records,
            tail=tail,
            cuts=(*before.cuts, offset),
            cut_digest=_chained(before.cut_digest, digest),
        )

    def after(self, data: bytes, lines: int = 0, records: int = 0) -> "Progress":
        hash = self.hash.copy()
        hash.update(data)
        return Progress(
            offset=self.offset + len(data),
            lines=self.lines + lines,
            records=self.records + records,
            hash=hash,
            tail=(self.tail + data[-TAIL_BYTES:])[-TAIL_BYTES:],
            cuts=self.cuts,
            cut_digest=self.cut_digest,
        )


def _chained(earlier: str, digest: str) -> str:
    return xxh3_128_hexdigest(f"{earlier}{digest}".encode()) if earlier else digest


class StepSummary(NamedTuple):
    """What a checkpoint needs to know of some batches' samples."""

    has_texts: bool = False  # without ids
    has_ids: bool = False
    latest: int | None = None  # the time of a sample without an id
    versions: bytes = b""  # as `edits.version_hashes`, for edits that are not at hand

    @property
    def has_samples(self) -> bool:
        return self.has_texts or self.has_ids

    def with_batch(self, batch: Batch) -> "StepSummary":
        # A record that --where leaves out is an edit too, but shows nothing about the options.
        has_ids = len(batch.edits) > batch.filtered or any(edit.text for edit in batch.edits)
        return self._replace(
            has_texts=self.has_texts or bool(batch.texts),
            has_ids=self.has_ids or has_ids,
            latest=later(self.latest, max(batch.times, default=None)),
        )


class Step(Struct):
    batch: Batch
    hashes: "array[int]"  # of the records since the last step
    end: Progress
    closed: Progress  # before a last record that later text may extend; else the same as `end`
    is_waiting: bool = False  # The file ends in a record that is not complete.
    summary: StepSummary = StepSummary()  # of the samples that a worker has summed


def with_format(name: str, options: ReadOptions) -> ReadOptions:
    """With the format that the file's name gives, unless they have one."""
    if options.format in REGISTRY_FORMATS:
        raise UsageError(f"The format {options.format} is for Kafka.", "Name another --format.")
    format = options.format or format_of(name) or "text"
    try:
        return dataclasses.replace(options, format=format)
    except UsageError as error:
        raise UsageError(f"{name} is read as {format}.", str(error)) from None


def require_times(name: str, options: ReadOptions, settings: Settings) -> None:
    if not settings.period or options.time_field:
        return
    cause = f"The index has periods, so each record of {name} needs a time."
    if options.format == "text":
        remedy = "Plain text has none: give JSON, CSV or Parquet, and name its --time-field."
    else:
        remedy = f"Name its field with --time-field. {PREVIEW}"
    raise UsageError(cause, remedy)


class FileReader(Struct):
    name: str
    stream: str  # what rejects are listed under
    options: ReadOptions
    settings: Settings
    unit: str = "line"  # what a reject's number counts
    on_bad: OnBad = "stop"
    ending: Ending = Ending.FINAL
    keeps_id: Callable[[str], bool] = lambda id: False
    min_bulk_records: int = field(default_factory=lambda: MIN_BULK_RECORDS)

    def layout(self) -> Layout:
        options = self.options
        if options.format == "parquet":
            options = dataclasses.replace(options, format="json")  # Its content is JSON Lines.
        shared = tuple(partition_fields(self.name, options).items())
        decoder = _decoder(options, self.settings, shared=shared)
        match options.format:
            case "text":
                return _TEXT_LAYOUTS[options.sample_per](decoder)
            case "csv" | "tsv":
                return TableLayout(decoder, self.name, options, self.keeps_id)
            case "mail":
                return MailMessages(decoder, options)
            case "msgpack":
                return MsgpackValues(decoder)
        return JsonLines(decoder)

    def read(
        self, chunks: Iterator[bytes], start: Progress | None = None, head: bytes = b""
    ) -> Iterator[Step]:
        """`chunks` begin at `start`, and `head` is the beginning of the file.

        No step ends in or after a reject that is being held.
        """
        layout = self.layout()
        start = start or Progress()
        if start.offset:
            layout.resume(head, start.tail)
        yield from _ReadingPass(self, layout, start).steps(chunks)


class _LineCounter:
    """Counts a block's lines only as far as they are asked for, since that takes time."""

    def __init__(self, layout: Layout, block: RecordBlock, first_line: int) -> None:
        self._layout = layout
        self._records = block.records
        self._line = first_line
        self._counted = 0

    def line_of(self, record: int) -> int:
        """Records are asked for in order."""
        self._line += self._layout.count(self._records[self._counted : record])
        self._counted = record
        return self._line


class _ReadingPass:
    """One pass over a file's content. It has two points: the position, and how far it has read."""

    def __init__(self, reader: FileReader, layout: Layout, start: Progress) -> None:
        self._reader = reader
        self._layout = layout
        self._end = start  # the position
        self._closed = start  # the position, without an open record
        self._read = start  # It is beyond the position while rejects are held.
        self._hashes = array("Q")  # of the records that are read, and in no step yet
        self._held: list[Reject] = []
        self._error: InputError | None = None  # It is raised after the step that leads up to it.

    def steps(self, chunks: Iterator[bytes]) -> Iterator[Step]:
        try:
            for block in split_blocks(chunks, self._layout, self._reader.ending):
                yield from self._steps_of(block)
        except BadRecord as bad:
            raise self._error_at(self._read.lines + 1, bad, can_skip=False) from None

    def _steps_of(self, block: RecordBlock) -> Iterator[Step]:
        batch = Batch()
        passed = self._decode(block, batch)
        is_all_passed = passed == len(block.records)
        hashes = array("Q")
        if passed:
            before = self._read
            self._advance(block if is_all_passed else RecordBlock(block.records[:passed]))
            self._end = self._read
            self._closed = before if block.is_open else self._end
            hashes = self._hashes
            self._hashes = array("Q")
        batch.held = list(self._held)
        yield Step(batch, hashes, self._end, self._closed, block.is_waiting)
        if self._error:
            raise self._error
        if not is_all_passed:
            self._advance(RecordBlock(block.records[passed:]) if passed else block)

    def _advance(self, block: RecordBlock) -> None:
        hashes = block.hashes()
        self._hashes.extend(hashes)
        lines = self._layout.count(block.records)
        self._read = self._read.after(b"".join(block.records), lines, len(hashes))

    def _decode(self, block: RecordBlock, batch: Batch) -> int:
        """Fills the batch. Returns how many of the records the position may pass."""
        if block.part == 1:
            self._reject(self._read.lines + 1, too_large())
        if block.part or not block.records:
            return 0
        if not self._held and len(block.records) >= self._reader.min_bulk_records:
            samples = self._layout.decode_all(block)
            if samples:
                samples.add_to(batch)
                return len(block.records)
        return self._decode_each(block, batch)

    def _decode_each(self, block: RecordBlock, batch: Batch) -> int:
        lines = _LineCounter(self._layout, block, self._read.lines + 1)
        passed = 0
        # A last record may be bad only because the rest of it is still to be written.
        is_skipping = self._reader.on_bad == "skip" and not block.is_open
        for at, record in enumerate(block.records):
            try:
                samples = self._layout.decode(record)
            except BadRecord as bad:
                self._reject(lines.line_of(at), bad, is_cut=block.is_open)
                if self._error:
                    break
                samples = []
            for sample in samples:
                sample.add_to(batch)
                if sample.unchanged_id is not None:
                    sample.expect_document(batch, self._reader.stream, lines.line_of(at))
            if self._held and (is_skipping or not all(sample.is_blank for sample in samples)):
                batch.rejects += self._held
                self._held.clear()
            if not self._held:
                passed = at + 1
        return passed

    def _reject(self, line: int, bad: BadRecord, is_cut: bool = False) -> None:
        """Holds a reject, or sets the error that stops the file."""
        on_bad = self._reader.on_bad
        if on_bad == "stop":
            if is_cut and bad.reason in ("json", "csv"):
                bad = BadRecord(bad.reason, f"{bad.detail}, and the file ends in it")
            self._error = self._error_at(line, bad)
            return
        self._held.append(Reject(self._reader.stream, line, bad.reason, bad.detail))
        if on_bad == "hold" and len(self._held) >= MAX_REJECTS_IN_A_ROW:
            detail = f"{len(self._held)} records in a row are bad. Of the last, {bad.detail}"
            self._error = self._error_at(self._held[0].offset, BadRecord(bad.reason, detail))

    def _error_at(self, line: int, bad: BadRecord, can_skip: bool = True) -> InputError:
        reader = self._reader
        place = f"{reader.name}, {reader.unit} {line}"
        return record_error(place, bad, reader.options, can_skip)

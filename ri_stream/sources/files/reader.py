"""Decodes a file's records into batches, and says how far each batch goes."""

import dataclasses
import functools
import itertools
from array import array
from collections.abc import Callable, Iterator
from typing import Literal

from msgspec import Struct, field
from xxhash import xxh3_128

from ri_stream.errors import InputError, UsageError
from ri_stream.sources.files import layouts
from ri_stream.sources.files.finding import format_of
from ri_stream.sources.files.layouts import Ending, Layout, RecordBlock, split_blocks
from ri_stream.sources.options import REGISTRY_FORMATS, ReadOptions
from ri_stream.sources.protocol import MAX_REJECTS_IN_A_ROW
from ri_stream.sources.records import BadRecord, Decoder, Sample, too_large
from ri_stream.store.model import Batch, Edit, Reject
from ri_stream.sums.settings import Settings

TAIL_BYTES = 1024
# Fewer records are decoded faster one by one.
MIN_BULK_RECORDS = 16

# With "hold", a bad record is a reject that the position passes only once a good one follows.
OnBad = Literal["stop", "hold", "skip"]

_PREVIEW = "`ri-stream preview` shows what the records hold."
ALL_FILTERED = f"--where left out every record. Check its field and value: {_PREVIEW}"
# By the reason, with or without the format.
_REMEDIES = {
    "encoding": "Correct it, or name the file's --encoding, such as cp1252 or utf-16-le",
    "encoding msgpack": "Correct it",
    "json": "Correct it, or name the right --format",
    "msgpack": "Correct it, or name the right --format",
    "csv": "Put quotes around a cell that holds the separator, and double the quotes inside it",
    "json_as_text": "Use --format json, or --json-as-text if the quotes and braces are the text",
    "missing_field": "Check --text-field and --id-field, or pick records with --where",
    "not_text": "Correct it, or name the right --text-field",
    "bad_id": "Correct it, or name the right --id-field",
    "bad_time": "Correct it, or name the right --time-field",
    "too_large": "Split it into smaller samples",
    "too_large csv": "Close its quote, or split it into smaller samples",
    "too_large tsv": "Close its quote, or split it into smaller samples",
    "too_deep": "Flatten it",
}
_LAYOUTS: dict[str | None, type[Layout]] = {
    "json": layouts.JsonLines,
    "msgpack": layouts.MsgpackValues,
    "line": layouts.TextLines,
    "paragraph": layouts.Paragraphs,
    "file": layouts.WholeFile,
}

# A folder's many files share a few.
_decoder = functools.lru_cache(16)(Decoder)


class Progress(Struct):
    """A point in a file's content, between two records."""

    offset: int = 0
    lines: int = 0
    records: int = 0  # those that have a hash
    hash: xxh3_128 = field(default_factory=xxh3_128)  # of all before it
    tail: bytes = b""  # the last bytes before it

    def after(self, data: bytes, lines: int = 0, records: int = 0) -> "Progress":
        (hash := self.hash.copy()).update(data)
        tail = (self.tail + data[-TAIL_BYTES:])[-TAIL_BYTES:]
        counts = self.offset + len(data), self.lines + lines, self.records + records
        return Progress(*counts, hash, tail)


class Step(Struct):
    batch: Batch
    hashes: "array[int]"  # of the records since the last step
    end: Progress
    closed: Progress  # before a last record that later text may extend; else the same as `end`
    is_waiting: bool = False  # the file ends in a record that is not complete


def with_format(name: str, options: ReadOptions) -> ReadOptions:
    """With the format that the file's name gives, unless they have one."""
    if options.format in REGISTRY_FORMATS:
        raise UsageError(f"The format {options.format} is for Kafka.", "Name another --format.")
    try:
        return dataclasses.replace(options, format=options.format or format_of(name) or "text")
    except UsageError as error:
        raise UsageError(f"{name} is read as text.", str(error)) from None


def require_times(name: str, options: ReadOptions, settings: Settings) -> None:
    if settings.period and not options.time_field:
        raise UsageError(
            f"The index has periods, so each record of {name} needs a time.",
            "Plain text has none: give JSON, CSV or Parquet, and name its --time-field."
            if options.format == "text"
            else f"Name its field with --time-field. {_PREVIEW}",
        )


class FileReader(Struct):
    name: str
    stream: str  # what rejects are listed under
    options: ReadOptions
    settings: Settings
    unit: str = "line"  # what a reject's number counts
    on_bad: OnBad = "stop"
    ending: Ending = Ending.FINAL
    keeps_id: Callable[[str], bool] = lambda id: False

    def layout(self) -> Layout:
        options = self.options
        if options.format in ("csv", "tsv"):
            from ri_stream.sources.files.tables import TableLayout

            return TableLayout(_decoder(options, self.settings), self.name, options, self.keeps_id)
        if options.format == "parquet":
            options = dataclasses.replace(options, format="json")
        kind = _LAYOUTS[options.sample_per if options.format == "text" else options.format]
        return kind(_decoder(options, self.settings))

    def read(
        self, chunks: Iterator[bytes], start: Progress | None = None, head: bytes = b""
    ) -> Iterator[Step]:
        """`chunks` begin at `start`, and `head` is the beginning of the file.

        No step ends in or after a reject that is being held.
        """
        layout = self.layout()
        end = closed = ahead = start or Progress()  # `ahead` is past those rejects
        if ahead.offset:
            layout.resume(head, ahead.tail)
        hashes, held = array("Q"), list[Reject]()

        def advance(block: RecordBlock) -> Progress:
            hashes.extend(new := block.hashes())
            return ahead.after(b"".join(block.records), layout.count(block.records), len(new))

        try:
            for block in split_blocks(chunks, layout, self.ending):
                batch, records, before, passed_hashes = Batch(), block.records, ahead, array("Q")
                passed, error = self._decode(layout, block, ahead.lines + 1, batch, held)
                if passed:
                    end = ahead = advance(
                        RecordBlock(records[:passed]) if records[passed:] else block
                    )
                    closed = before if block.is_open else end
                    hashes, passed_hashes = passed_hashes, hashes
                batch.held = list(held)
                yield Step(batch, passed_hashes, end, closed, block.is_waiting)
                if error:
                    raise error
                if passed < len(records):
                    ahead = advance(RecordBlock(records[passed:]) if passed else block)
        except BadRecord as bad:
            raise self._error(ahead.lines + 1, bad, can_skip=False) from None

    def _decode(
        self, layout: Layout, block: RecordBlock, line: int, batch: Batch, held: list[Reject]
    ) -> tuple[int, InputError | None]:
        """Fills the batch. Returns how many records the position may pass, and any error."""
        if block.part or not block.records:
            return 0, self._hold(held, line, too_large()) if block.part == 1 else None
        if (
            not held
            and len(block.records) >= MIN_BULK_RECORDS
            and (samples := layout.decode_all(block))
        ):
            if samples.ids:
                times = samples.times or itertools.repeat(None)
                columns = zip(samples.ids, samples.texts, times, strict=False)
                batch.edits = [Edit(id, text, 0, 0, time) for id, text, time in columns]
            else:
                batch.texts, batch.times = samples.texts, samples.times
            return len(block.records), None
        numbered = passed = 0
        # A last record may be bad only because the rest of it is still to be written.
        is_skipping = self.on_bad == "skip" and not block.is_open
        for at, record in enumerate(block.records):
            try:
                sample = layout.decode(record)
            except BadRecord as bad:
                line, numbered = line + layout.count(block.records[numbered:at]), at
                if error := self._hold(held, line, bad, is_cut=block.is_open):
                    return passed, error
                sample = Sample(None)
            sample.add_to(batch)
            if held and (is_skipping or sample != Sample(None)):
                batch.rejects += held
                held.clear()
            passed = passed if held else at + 1
        return passed, None

    def _hold(
        self, held: list[Reject], line: int, bad: BadRecord, is_cut: bool = False
    ) -> InputError | None:
        """Notes a reject, or returns the error that stops the file."""
        if self.on_bad == "stop":
            if is_cut and bad.reason in ("json", "csv"):
                bad = BadRecord(bad.reason, f"{bad.detail}, and the file ends in it")
            return self._error(line, bad)
        held.append(Reject(self.stream, line, bad.reason, bad.detail))
        if len(held) < MAX_REJECTS_IN_A_ROW or self.on_bad == "skip":
            return None
        detail = f"{len(held)} records in a row are bad. Of the last, {bad.detail}"
        return self._error(held[0].offset, BadRecord(bad.reason, detail))

    def _error(self, line: int, bad: BadRecord, can_skip: bool = True) -> InputError:
        general = _REMEDIES.get(bad.reason, "Correct it")
        remedy = _REMEDIES.get(f"{bad.reason} {self.options.format}", general)
        names_an_option = "--" in remedy
        remedy += ", or add --skip-bad-records to leave it out." if can_skip else "."
        if bad.reason == "missing_field" and line > 1:
            remedy += " Once a sample has counted, a new option needs --change-source-options."
        remedy += f" {_PREVIEW}" if names_an_option else ""
        return InputError(f"{self.name}, {self.unit} {line}: {bad.detail}.", remedy)

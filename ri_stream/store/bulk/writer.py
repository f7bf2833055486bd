"""Stores what the workers have summed, and makes it count in one transaction."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import msgspec

from ri_stream.parallel import work_ahead
from ri_stream.store.bulk.commits import SummedEdits, SummedSamples
from ri_stream.store.bulk.model import (
    PartialSums,
    RowKey,
    RunFile,
    ScratchFiles,
    ScratchSpan,
    SummedBatch,
    TokenisedEdits,
)
from ri_stream.store.bulk.run_files import read_packed, unpacked
from ri_stream.store.checksum import CRC_BYTES, has_crc
from ri_stream.store.commit import Commit
from ri_stream.store.lsm import runs
from ri_stream.store.lsm.journal import JournalEntry
from ri_stream.store.lsm.runs import TRANSACTION_BYTES, Run
from ri_stream.store.model import Batch
from ri_stream.store.policy import Policy
from ri_stream.store.timeline import Timeline
from ri_stream.store.transaction import Transaction
from ri_stream.store.writer import Writer
from ri_stream.sums.settings import Settings

FILES_AHEAD = 8  # or parts of them, are read from the scratch space, while the writer stores one

_decode_edits = msgspec.msgpack.Decoder(TokenisedEdits).decode
_Place = tuple[SummedBatch, ScratchSpan]


def store_runs(writer: Writer, scratch: ScratchFiles, files: Iterable[RunFile]) -> list[Run]:
    """Joins the sums of adjacent ranges of keys. They count once a `BulkCommit` lists them."""

    def read(part: RunFile) -> list[tuple[RowKey, int, bytes]]:
        blocks = read_packed(scratch, part)
        return [(each.last, unpacked(each, value).size, bytes(value)) for each, value in blocks]

    has_periods = writer.store.settings.period is not None
    written: dict[tuple[int, int], Run] = {}
    for blocks in work_ahead(read, _in_parts(files), FILES_AHEAD):
        values = []
        for (period, table, last_word), size, value in blocks:
            run = written.get((period, table))
            if run is None:
                run = Run(writer.new_run_number(), 0, period if has_periods else None, table)
            written[period, table] = run._replace(size=run.size + size)
            values.append((run.prefix + last_word, value))
        with writer.store.environment.write() as txn:
            txn.put_all(values)
    return list(written.values())


def _in_parts(files: Iterable[RunFile]) -> Iterator[RunFile]:
    """A transaction's worth at a time. Larger buffers would each cost their page faults."""
    for file in files:
        for _, part in itertools.groupby(file, lambda block: block.span.start // TRANSACTION_BYTES):
            yield list(part)


@dataclass(frozen=True)
class BulkLoad:
    scratch: ScratchFiles
    batches: Sequence[Batch]  # Some are summed, and none has a truncation.
    sums: Sequence[PartialSums]  # of exactly the summed ones
    new_runs: Sequence[Run]  # with the rows of those
    on_edits: Callable[[int], None]  # is told of each so many bytes that have been applied


class BulkCommit(Commit):
    """Several commits in one transaction. Each is made in its turn, which bounds the memory."""

    def __init__(
        self, settings: Settings, policy: Policy, timeline: Timeline, load: BulkLoad
    ) -> None:
        super().__init__(settings, policy, timeline, [])
        self.has_own_batches = True
        self._load = load

    def write(self, txn: Transaction) -> list[JournalEntry]:
        runs.replace(txn, [], self._load.new_runs)
        entries = []
        for part in self._parts():
            entries += part.write(txn)
            self.timeline = part.timeline
            self.has_changed_contents |= part.has_changed_contents
        return entries

    def _parts(self) -> Iterator[Commit]:
        settings = self.settings
        policy = self.policy
        load = self._load
        # These come first, since a batch may retract one of them.
        yield SummedSamples(settings, policy, self.timeline, load.sums)
        for _, group in itertools.groupby(load.batches, lambda each: isinstance(each, SummedBatch)):
            some = list(group)
            yield Commit(settings, policy, self.timeline, some)
            for whole, data, places in work_ahead(self._read, _by_file(some), FILES_AHEAD):
                parts = [(batch, _edits_at(batch, span, whole, data)) for batch, span in places]
                yield SummedEdits(settings, policy, self.timeline, parts)
                load.on_edits(sum(span.size for _, span in places))

    def _read(self, places: list[_Place]) -> tuple[ScratchSpan, bytes, list[_Place]]:
        spans = sorted(span for _, span in places)
        whole = spans[0].through(spans[-1])
        return whole, self._load.scratch.read(whole), places


def _by_file(batches: Sequence[Batch]) -> Iterator[list[_Place]]:
    """Where the summed batches' edits are, in order."""
    summed = [batch for batch in batches if isinstance(batch, SummedBatch)]
    places = [(batch, span) for batch in summed for span in batch.summed_edits]
    for _, some in itertools.groupby(places, lambda place: place[1].name):
        yield list(some)


def _edits_at(
    batch: SummedBatch, span: ScratchSpan, whole: ScratchSpan, data: bytes
) -> TokenisedEdits:
    value = span.within(whole, data)
    if not has_crc(value):
        raise span.damaged()
    tokenised = _decode_edits(value[:-CRC_BYTES])
    if batch.last_written and span == batch.summed_edits[-1]:
        tokenised.edits[-1] = tokenised.edits[-1]._replace(timestamp=batch.last_written)
    return tokenised

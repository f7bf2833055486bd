"""Reads all of an index, and compares it with its checksums and with its own totals."""

import functools
import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from ri_stream.errors import StoreError
from ri_stream.progress import Progress, silent
from ri_stream.store import documents, keys, ledger, metadata
from ri_stream.store.checksum import DamagedIndex
from ri_stream.store.lsm import runs
from ri_stream.store.lsm.blocks import BadChecksum, PackedBlock
from ri_stream.store.lsm.runs import RunTable
from ri_stream.store.model import Document, Size
from ri_stream.store.periods import period_start
from ri_stream.store.state import State
from ri_stream.store.store import Store
from ri_stream.text.tokens import STORED

SCAN_BYTES = 4 << 20


@dataclass(frozen=True)
class CheckReport:
    format: int  # in format 1, only rows and the journal have checksums
    values: int
    bytes: int
    samples: int
    tokens: int
    documents: int


def check(index: Store, progress: Progress = silent) -> CheckReport:
    """Raises DamagedIndex at the first damage. It changes nothing, and works beside a writer."""
    progress("Checking pages", 0, None)
    index.environment.verify_pages()
    with index.read() as state:
        txn = state.txn
        try:
            values, size = _check_values(state, progress)
            _check_metadata(state)
            _check_rows(state, progress)
            _check_rollups(state)
            _check_documents(state)
        except DamagedIndex:
            raise
        except (StoreError, BadChecksum, ValueError, TypeError, KeyError) as error:
            # Mostly what damage in format 1 looks like.
            cause = "a block of rows fails its checksum"
            cause = cause if isinstance(error, BadChecksum) else "a value cannot be decoded"
            raise txn.damaged(cause) from None
        version = 1 if txn.is_format_1 else keys.FORMAT_VERSION
        return CheckReport(version, values, size, *state.totals.size)


def _check_values(state: State, progress: Progress) -> tuple[int, int]:
    """Also reads what no query would: leftovers of a crash, and what has expired."""
    values = size = 0
    for key, value in state.txn.items(b""):
        if key.startswith(keys.ROWS):
            PackedBlock(value).whole()
            progress("Checking checksums", size, None)
        values, size = values + 1, size + len(key) + len(value)
    return values, size


def _check_metadata(state: State) -> None:
    txn = state.txn
    runs.unlisted(txn)
    metadata.all_options(txn)
    metadata.topics(txn)
    held, counts = metadata.count_held(txn), metadata.held_counts(txn)
    state.require_total("held rejects", held.total(), counts.total())
    if (listed := len(metadata.rejects(txn))) > (total := sum(state.totals.rejected.values())):
        state.require_total("rejects", listed, total)
    coverages = ledger.read(txn)
    for position in state.positions().values():
        extent = coverages.get(position.origin, ledger.Coverage()).extent
        if position.partition is not None and extent and extent[0][1] > position.offset:
            raise txn.damaged(f"the position of {position.stream} is behind what was counted")
    if state.settings.period:
        size = functools.reduce(Size.plus, metadata.period_sizes(txn).values(), Size())
        for name, found, expected in zip(Size._fields, size, state.totals.size, strict=True):
            state.require_total(f"{name} in its periods", found, expected)


def _check_rows(state: State, progress: Progress) -> None:
    """Reading a period's blocks compares their counts with its totals."""
    done, total = 0, state.totals.tokens
    dated = (each.start for each in state.periods())
    for period in dict.fromkeys([*state.stored_periods(), *dated]):
        for block in state.period(period).blocks():
            rows = block.decode(None, state.settings.dimensions)
            cells = rows.counts[:0] if state.settings.signed else rows.values
            if (rows.counts <= 0).any() or (cells < 0).any():
                raise state.txn.damaged("more was subtracted from a row than was added to it")
            progress("Checking rows", done := done + int(rows.counts.sum()), total)
        if period is not None:
            for block in state.period(period).blocks(RunTable.SAMPLE_COUNTS):
                if (block.counts <= 0).any():
                    raise state.txn.damaged("a word's count of samples is negative")


def _check_rollups(state: State) -> None:
    listed = {run.number: run for run in runs.listed(state.txn)}

    def total(run: runs.Run) -> int:
        return sum(int(block.counts.sum()) for block in runs.read(state.txn, run, cells=False))

    for run in listed.values():
        if run.parts and total(run) != sum(total(listed[part]) for part in run.parts):
            raise state.txn.damaged(f"run {run.number} is not the sum of its parts")


def _check_documents(state: State) -> None:
    period, totals = state.settings.period, state.totals
    tokens = _count_tokens(state.all_documents())
    if tokens > totals.tokens or totals.documents == totals.samples:
        state.require_total("tokens in documents", tokens, totals.tokens)
    if period is None:
        return
    found = Counter(period_start(period, each.time or 0) for each in state.all_documents())
    for each in state.periods():
        state.require_total("documents in a period", found[each.start], each.documents)
    stored = 0
    for name, versions in documents.every(state.txn):
        stored += 1
        if state.txn.get(documents.expiry_key(name, versions)) is None:
            raise state.txn.damaged("a document's expiry time is missing")
    expiries = itertools.chain(state.txn.items(keys.EXPIRY), state.txn.items(keys.TOMBSTONE))
    state.require_total("expiry times", sum(1 for _ in expiries), stored)


def _count_tokens(found: Iterable[Document]) -> int:
    count = size = 0
    waiting: list[bytes] = []
    for document in found:
        waiting.append(document.tokens)
        if (size := size + len(document.tokens) + 1) >= SCAN_BYTES:
            count, size, waiting = count + len(STORED.scan(waiting)), 0, []
    return count + len(STORED.scan(waiting)) if waiting else count

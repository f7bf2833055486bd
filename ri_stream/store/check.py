"""Reads all of an index, and compares it with its checksums and with its own totals."""

import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from ri_stream.errors import StoreError
from ri_stream.glossary.decisions import read_decisions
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


def check(store: Store, progress: Progress = silent) -> CheckReport:
    """Raises DamagedIndex at the first damage. It changes nothing, and works beside a writer."""
    progress("Checking pages", 0, None)
    store.environment.verify_pages()
    read_decisions(store.path)
    with store.read() as state:
        try:
            values, size = _check_values(state, progress)
            _check_metadata(state)
            _check_rows(state, progress)
            _check_rollups(state)
            _check_documents(state)
        except DamagedIndex:
            raise
        except BadChecksum:
            raise state.txn.damaged("a block of rows fails its checksum") from None
        except (StoreError, ValueError, TypeError, KeyError):
            # This is mostly what damage looks like in format 1.
            raise state.txn.damaged("a value cannot be decoded") from None
        return CheckReport(state.txn.format, values, size, *state.totals.size)


def _check_values(state: State, progress: Progress) -> tuple[int, int]:
    """Returns their number and their bytes.

    It also reads what no query would: leftovers of a crash, and what has expired.
    """
    values = 0
    size = 0
    for key, value in state.txn.items(b""):
        if key.startswith(keys.ROWS):
            PackedBlock(value).whole()
            progress("Checking checksums", size, None)
        values += 1
        size += len(key) + len(value)
    return values, size


def _check_metadata(state: State) -> None:
    txn = state.txn
    # Each of these raises if what it reads is missing or cannot be decoded.
    runs.unlisted(txn)
    metadata.all_options(txn)
    metadata.topics(txn)

    held = metadata.count_held(txn).total()
    state.require_total("held rejects", held, metadata.held_counts(txn).total())
    listed_rejects = len(metadata.rejects(txn))
    all_rejects = sum(state.totals.rejected.values())
    if listed_rejects > all_rejects:
        state.require_total("rejects", listed_rejects, all_rejects)

    coverages = ledger.read(txn)
    for position in state.positions().values():
        if position.partition is None:
            continue
        for _, end in coverages.get(position.origin, ledger.Coverage()).extent:
            if end > position.offset:
                raise txn.damaged(f"the position of {position.stream} is behind what was counted")

    if state.settings.period:
        size = metadata.size_of_periods(txn)
        for name, found, expected in zip(Size._fields, size, state.totals.size, strict=True):
            state.require_total(f"{name} in its periods", found, expected)


def _check_rows(state: State, progress: Progress) -> None:
    """Reading a period's blocks compares their counts with its totals."""
    done = 0
    total = state.totals.tokens
    with_totals = [each.start for each in state.periods()]
    for period in dict.fromkeys([*state.stored_periods(), *with_totals]):
        for block in state.period(period).blocks():
            rows = block.decode(None, state.settings.dimensions)
            has_negative_cell = not state.settings.signed and (rows.values < 0).any()
            if has_negative_cell or (rows.counts <= 0).any():
                raise state.txn.damaged("more was subtracted from a row than was added to it")
            done += int(rows.counts.sum())
            progress("Checking rows", done, total)
        if period is None:
            continue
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
    totals = state.totals
    tokens = _count_tokens(state.all_documents())
    has_only_documents = totals.documents == totals.samples
    if has_only_documents or tokens > totals.tokens:
        state.require_total("tokens in documents", tokens, totals.tokens)

    period = state.settings.period
    if period is None:
        return
    found = Counter(period_start(period, each.time or 0) for each in state.all_documents())
    for each in state.periods():
        state.require_total("documents in a period", found[each.start], each.documents)
    _check_times(state)


def _check_times(state: State) -> None:
    txn = state.txn
    expected = 0
    for name, versions in documents.every(txn):
        time_keys = documents.time_keys(name, versions)
        if txn.format < 3:
            time_keys = time_keys[:1]
        expected += len(time_keys)
        if any(txn.get(key) is None for key in time_keys):
            raise txn.damaged("a document's expiry time is missing")
    listed = itertools.chain(txn.items(keys.DOCUMENT_TIME), txn.items(keys.TOMBSTONE))
    state.require_total("expiry times", sum(1 for _ in listed), expected)


def _count_tokens(found: Iterable[Document]) -> int:
    count = 0
    waiting: list[bytes] = []
    waiting_bytes = 0
    for document in found:
        waiting.append(document.tokens)
        waiting_bytes += len(document.tokens) + 1
        if waiting_bytes >= SCAN_BYTES:
            count += len(STORED.scan(waiting))
            waiting = []
            waiting_bytes = 0
    if waiting:
        count += len(STORED.scan(waiting))
    return count

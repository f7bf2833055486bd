"""A new index while it is being put together."""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ri_stream.durable import atomic_directory, sync
from ri_stream.errors import StoreError
from ri_stream.progress import Progress
from ri_stream.store import documents, keys, metadata
from ri_stream.store.changes import Changes, Counted
from ri_stream.store.checksum import DamagedIndex
from ri_stream.store.documents import Version, Versions
from ri_stream.store.environment import Environment
from ri_stream.store.lsm import rollups, runs
from ri_stream.store.lsm.runs import NewRun, RunTable
from ri_stream.store.lsm.summation import accumulate, add_all, roll_up
from ri_stream.store.model import Size, Totals
from ri_stream.store.policy import Policy
from ri_stream.store.retention import surviving
from ri_stream.store.state import State
from ri_stream.store.store import Store
from ri_stream.store.timeline import Timeline
from ri_stream.store.transaction import Transaction
from ri_stream.store.writer import DIRECTORY_MODE
from ri_stream.sums.rows import Block
from ri_stream.sums.settings import Settings

# Of documents that wait to be written, or to be counted.
WAITING_BYTES = 16 << 20
DOCUMENT_OVERHEAD = 200
# Documents that move to another shard are counted again there, into runs that are not compacted.
MAX_GROWTH_FACTOR = 8


@contextlib.contextmanager
def new_directory(out: Path) -> Iterator[Path]:
    """A hidden directory, which becomes `out` at the end."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise StoreError(f"{out} already exists.", "Choose a new path: nothing is overwritten.")
    with contextlib.ExitStack() as stack:
        try:
            directory = stack.enter_context(atomic_directory(out, DIRECTORY_MODE))
        except BlockingIOError:
            raise StoreError(f"Another process is writing {out}.", "Wait for it.") from None
        yield directory


@contextlib.contextmanager
def reading(path: Path) -> Iterator[tuple[Store, State]]:
    """One state, read at once. Its map needs no room to grow, so any number can be open."""
    with Store(path, growth=0) as index, index.read() as state:
        index.environment.verify_pages()
        yield index, state


class Draft:
    def __init__(
        self, environment: Environment, settings: Settings, policy: Policy, timeline: Timeline
    ) -> None:
        self.environment, self.settings = environment, settings
        self._policy, self._timeline = policy, timeline
        self.cutoff, self.totals = timeline.cutoff, Totals()
        self._periods: dict[int, Size] = defaultdict(Size)
        self._numbers = itertools.count(1)
        self._documents: list[documents.Rewrite] = []
        self._changed: dict[int, list[Counted]] = {1: [], -1: []}
        self._waiting_bytes = self._document_count = 0

    def write(self) -> contextlib.AbstractContextManager[Transaction]:
        return self.environment.write()

    def add_sums(self, terms: Sequence[tuple[int, State]], progress: Progress) -> None:
        """Adds the states' rows and totals, each with its sign, from the draft's cut-off on."""
        holders: dict[int | None, list[tuple[int, State]]] = defaultdict(list)
        for sign, state in terms:
            kept = state.span(self.cutoff, None)
            totals = kept.totals
            totals.samples_dropped += state.totals.samples - totals.samples
            self.totals = self.totals.plus(totals, sign)
            for start, _, *size in kept.periods():
                self._periods[start] = self._periods[start].plus(Size(*size), sign)
            for period in kept.stored_periods():
                holders[period].append((sign, kept.period(period)))
        self._add_runs(self._sums(holders, progress))

    def add_document(self, name: str, versions: Versions, in_rows: Sequence[Versions]) -> None:
        """Stores the versions, and corrects the rows, which hold the winners of `in_rows`."""
        if versions := surviving(versions, self._timeline):
            versions = versions if self._policy.keep_text else documents.without_text(versions)
            self._documents.append((name, [], versions))
            self._waiting_bytes += sum(map(_bytes_of, versions))
        counted = [documents.winner(documents.unexpired(each, self.cutoff)) for each in in_rows]
        extra = [version for version in counted if version]
        if winner := documents.winner(versions):
            self._document_count += 1
            if same := [each for each in extra if documents.is_same(self.settings, each, winner)]:
                extra.remove(same[0])
            else:
                self._changed[1].append((name, winner))
        self._changed[-1] += [(name, version) for version in extra]
        self._waiting_bytes += sum(map(_bytes_of, extra))
        if self._waiting_bytes >= WAITING_BYTES:
            self._flush()

    def copy(self, state: State, *prefixes: bytes) -> None:
        with self.write() as txn:
            for prefix in prefixes:
                txn.put_all((prefix + key, bytes(value)) for key, value in state.txn.items(prefix))

    def copy_sources(self, state: State) -> None:
        self.copy(state, keys.FILE_STATE, keys.POSITION)
        with self.write() as txn:
            txn.put_json(keys.HELD, metadata.held_counts(state.txn))
            for source, options in metadata.all_options(state.txn).items():
                metadata.put_options(txn, source, options)
            for source, topic in metadata.topics(state.txn).items():
                metadata.put_topic(txn, source, topic)

    def roll_up(self) -> None:
        """For an index that may be queried without ever having a writer."""
        self._flush()
        with self.environment.read() as txn:
            due = list(rollups.due(runs.listed(txn)))
        self._add_runs(roll_up(self.environment, each, self.settings.dimensions) for each in due)

    def finish(self) -> None:
        self._flush()
        with self.write() as txn:
            if self._document_count != self.totals.documents:
                raise DamagedIndex(
                    f"An index that was read is damaged: {self._document_count:,} documents were"
                    f" found, but the totals say {self.totals.documents:,}.",
                    "Run `ri-stream check` on each.",
                )
            metadata.put_totals(txn, self.totals)
            metadata.add_to_periods(txn, self._periods)
            self._policy.write(txn)
            self._timeline.write(txn)

    def _sums(
        self, holders: dict[int | None, list[tuple[int, State]]], progress: Progress
    ) -> Iterator[NewRun]:
        done = 0

        def reported(blocks: Iterable[Block]) -> Iterator[Block]:
            nonlocal done
            for block in blocks:
                progress("Adding rows", done := done + int(block.counts.sum()), self.totals.tokens)
                yield block

        for period, states in holders.items():
            for table in [RunTable.ROWS] if period is None else list(RunTable):
                terms = [
                    state.blocks(table) if sign > 0 else map(Block.negated, state.blocks(table))
                    for sign, state in states
                ]
                total = add_all(terms, self.settings.dimensions)
                yield NewRun(period, table, reported(total) if table == RunTable.ROWS else total)

    def _add_runs(self, new: Iterable[NewRun]) -> None:
        written = runs.write(self.environment, self._numbers, new)
        with self.write() as txn:
            runs.replace(txn, [], written)

    def _flush(self) -> None:
        with self.write() as txn:
            documents.store(txn, self._documents, self.settings.period is not None)
        changes = Changes(self.settings)
        for sign, changed in self._changed.items():
            changes.count_documents(sign, changed)
            changed.clear()
        if changes.contributions:
            self._add_runs(accumulate(self.settings, changes.contributions))
        self.totals = self.totals.plus(changes.totals)
        for start, size in changes.periods.items():
            self._periods[start] = self._periods[start].plus(size)
        self._documents, self._waiting_bytes = [], 0


@contextlib.contextmanager
def drafting(
    directory: Path,
    inputs: Sequence[Store],
    policy: Policy,
    timeline: Timeline,
    identity: str | None = None,
) -> Iterator[Draft]:
    directory.mkdir(DIRECTORY_MODE, exist_ok=True)
    growth = MAX_GROWTH_FACTOR * sum(index.size_bytes() for index in inputs)
    with contextlib.closing(Environment.open(directory, writable=True, growth=growth)) as new:
        draft = Draft(new, inputs[0].settings, policy, timeline)
        with draft.write() as txn:
            metadata.put_header(txn, draft.settings, identity)
        yield draft
        draft.finish()
    sync(directory)


def _bytes_of(version: Version) -> int:
    parts = version.tokens, version.text, version.title, version.link
    return DOCUMENT_OVERHEAD + sum(len(part) for part in parts if part)

"""A new index while it is being put together."""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ri_stream.durable import atomic_directory, sync
from ri_stream.errors import StoreError
from ri_stream.progress import Progress
from ri_stream.store import change_log, documents, feeds, keys, metadata
from ri_stream.store.changes import Changes, Counted
from ri_stream.store.checksum import DamagedIndex
from ri_stream.store.environment import Environment
from ri_stream.store.lsm import rollups, runs
from ri_stream.store.lsm.runs import NewRun, RunTable
from ri_stream.store.lsm.summation import accumulate, add_all, roll_up
from ri_stream.store.model import Size, Totals
from ri_stream.store.policy import Policy
from ri_stream.store.state import State
from ri_stream.store.store import Store
from ri_stream.store.timeline import Timeline
from ri_stream.store.transaction import Transaction
from ri_stream.store.versions import (
    Version,
    Versions,
    contribute_alike,
    unexpired,
    winner,
    without_text,
)
from ri_stream.store.writer import DIRECTORY_MODE
from ri_stream.sums.rows import Block
from ri_stream.sums.settings import Settings

# Of documents that wait to be written, or to be counted.
WAITING_BYTES = 16 << 20
DOCUMENT_OVERHEAD = 200
VALUES_A_TRANSACTION = 20_000
# Documents that move to another shard are counted again there, into runs that are not compacted.
MAX_GROWTH_FACTOR = 8

Term = tuple[int, State]  # a state, with the sign that it is added with


@contextlib.contextmanager
def new_directory(out: Path) -> Iterator[Path]:
    """A hidden directory, which becomes `out` at the end."""
    is_empty_directory = out.is_dir() and not any(out.iterdir())
    if out.exists() and not is_empty_directory:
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
    with Store(path, growth=0) as store, store.read() as state:
        store.environment.verify_pages()
        yield store, state


class Draft:
    def __init__(
        self, environment: Environment, settings: Settings, policy: Policy, timeline: Timeline
    ) -> None:
        self.environment = environment
        self.settings = settings
        self.cutoff = timeline.cutoff
        self.totals = Totals()
        self._policy = policy
        self._timeline = timeline
        self._periods: dict[int, Size] = defaultdict(Size)
        self._run_numbers = itertools.count(1)
        self._document_count = 0
        # What waits for the next flush: documents to store, and winners to add or subtract.
        self._documents: list[documents.Rewrite] = []
        self._added: list[Counted] = []
        self._removed: list[Counted] = []
        self._waiting_bytes = 0

    def write(self) -> contextlib.AbstractContextManager[Transaction]:
        return self.environment.write()

    def add_sums(self, terms: Sequence[Term], progress: Progress) -> None:
        """Adds the states' rows and totals, each with its sign, from the draft's cut-off on."""
        holders: dict[int | None, list[Term]] = defaultdict(list)
        for sign, state in terms:
            kept = state.span(self.cutoff, None)
            totals = kept.totals
            totals.samples_expired += state.totals.samples - totals.samples
            self.totals = self.totals.plus(totals, sign)
            for each in kept.periods():
                self._periods[each.start] = self._periods[each.start].plus(each.size, sign)
            for period in kept.stored_periods():
                holders[period].append((sign, kept.period(period)))
        self._add_runs(self._sums(holders, progress))

    def add_document(self, name: str, versions: Versions, in_rows: Sequence[Versions]) -> None:
        """Stores the versions, and corrects the rows, which hold the winners of `in_rows`."""
        versions = unexpired(versions, self.cutoff)
        if not self._policy.keep_text:
            versions = without_text(versions)
        if versions:
            self._documents.append((name, [], versions))
            self._waiting_bytes += sum(map(_bytes_of, versions))

        new = winner(versions)
        is_in_rows = False
        for each in in_rows:
            old = winner(unexpired(each, self.cutoff))
            if not is_in_rows and contribute_alike(self.settings, old, new):
                is_in_rows = True
            elif old:
                self._removed.append((name, old))
                self._waiting_bytes += _bytes_of(old)
        if new:
            self._document_count += 1
        if new and not is_in_rows:
            self._added.append((name, new))
        if self._waiting_bytes >= WAITING_BYTES:
            self._flush()

    def copy(self, state: State, *prefixes: bytes) -> None:
        """Copies the values whose keys have these prefixes."""
        for prefix in prefixes:
            values = ((prefix + rest, bytes(value)) for rest, value in state.txn.items(prefix))
            while some := list(itertools.islice(values, VALUES_A_TRANSACTION)):
                with self.write() as txn:
                    txn.put_all(some)

    def copy_deletions(self, state: State) -> None:
        self.copy(state, keys.DELETION, keys.DELETIONS, keys.TRUNCATION)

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
            change_log.start(txn)
            self._policy.write(txn)
            self._timeline.write(txn)

    def _sums(self, holders: dict[int | None, list[Term]], progress: Progress) -> Iterator[NewRun]:
        done = 0

        def reported(blocks: Iterable[Block]) -> Iterator[Block]:
            nonlocal done
            for block in blocks:
                done += int(block.counts.sum())
                progress("Adding rows", done, self.totals.tokens)
                yield block

        for period, terms in holders.items():
            yield NewRun(period, RunTable.ROWS, reported(self._sum(terms, RunTable.ROWS)))
            if period is not None:
                table = RunTable.SAMPLE_COUNTS
                yield NewRun(period, table, self._sum(terms, table))

    def _sum(self, terms: Sequence[Term], table: RunTable) -> Iterator[Block]:
        signed: list[Iterable[Block]] = []
        for sign, state in terms:
            blocks = state.blocks(table)
            signed.append(blocks if sign > 0 else map(Block.negated, blocks))
        return add_all(signed, self.settings.dimensions)

    def _add_runs(self, new: Iterable[NewRun]) -> None:
        written = runs.write(self.environment, self._run_numbers, new)
        with self.write() as txn:
            runs.replace(txn, [], written)

    def _flush(self) -> None:
        with self.write() as txn:
            documents.rewrite(txn, self._documents, self.settings.period is not None)
        changes = Changes(self.settings)
        changes.count_documents(1, self._added)
        changes.count_documents(-1, self._removed)
        if changes.contributions:
            self._add_runs(accumulate(self.settings, changes.contributions))
        self.totals = self.totals.plus(changes.totals)
        for start, size in changes.periods.items():
            self._periods[start] = self._periods[start].plus(size)
        self._documents = []
        self._added = []
        self._removed = []
        self._waiting_bytes = 0


@contextlib.contextmanager
def drafting(
    directory: Path,
    inputs: Sequence[Store],
    policy: Policy,
    timeline: Timeline,
    identity: str | None = None,
) -> Iterator[Draft]:
    directory.mkdir(DIRECTORY_MODE, exist_ok=True)
    growth = MAX_GROWTH_FACTOR * sum(store.size_bytes() for store in inputs)
    with contextlib.closing(Environment.open(directory, writable=True, growth=growth)) as new:
        draft = Draft(new, inputs[0].settings, policy, timeline)
        with draft.write() as txn:
            metadata.start_index(txn, draft.settings, identity)
            for store in inputs:
                with store.read() as state:
                    metadata.add_field_names(txn, state.kept_field_names())
                    feeds.add_tables(txn, feeds.read_tables(state.txn))
        yield draft
        draft.finish()
    sync(directory)


def _bytes_of(version: Version) -> int:
    parts = version.tokens, version.text, version.title, version.link
    return DOCUMENT_OVERHEAD + sum(len(part) for part in parts if part)

"""Makes a shard's logged commits again, in a merger or in a restored backup.

They go through the code that any commit does, but for the tokeniser. So a merger decides between
versions, truncates and expires exactly as one index that read all the records.
"""

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path

from ri_stream.errors import StoreError
from ri_stream.store import followed, keys, ledger, metadata, outbox
from ri_stream.store.changes import Piece, scan
from ri_stream.store.commit import Commit
from ri_stream.store.ids import Shard
from ri_stream.store.ledger import COMMITS, Author, Coverage
from ri_stream.store.lsm.journal import JournalEntry
from ri_stream.store.model import Batch, Size, StoredTopic
from ri_stream.store.outbox import CommitId, LoggedCommit
from ri_stream.store.policy import Policy
from ri_stream.store.timeline import Timeline
from ri_stream.store.transaction import Transaction
from ri_stream.store.writer import Writer
from ri_stream.sums.settings import Settings
from ri_stream.text.tokens import STORED


class NotContiguous(StoreError):
    """Commits that would count records twice, or leave some out."""


def follow(writer: Writer, shard: Shard, commits: Sequence[LoggedCommit], end: CommitId) -> None:
    """Adds a shard's next commits to a merger's index, in one transaction. `end` is the last."""
    with writer.store.read() as state:
        _require_contiguous(state.txn, commits)
    writer.apply(functools.partial(_MergerReplay, shard, commits, end))


def roll_forward(backup: Path, steps: Iterable[tuple[Sequence[LoggedCommit], CommitId]]) -> None:
    """Brings a copy of a shard's full backup to the state after these commits."""
    with Writer(backup, author=_NoAuthor(), expires=False) as writer:
        for commits, end in steps:
            with writer.store.read() as state:
                _require_contiguous(state.txn, commits)
            writer.apply(functools.partial(_RestoreReplay, commits, end))


def _require_contiguous(txn: Transaction, commits: Sequence[LoggedCommit]) -> None:
    """Each batch must begin where the ledger ends."""
    ends: dict[str, int | None] = {}
    for logged in itertools.chain.from_iterable(commit.batches for commit in commits):
        batch = logged.batch
        assert batch.position is not None
        if batch.start == batch.position.offset:
            continue
        origin = batch.position.origin
        if origin not in ends:
            ends[origin] = ledger.of_origin(txn, origin).end
        if ends[origin] not in (None, batch.start):
            raise NotContiguous(
                f"An increment holds {batch.position.stream} from offset {batch.start}, but the"
                f" index has counted it up to {ends[origin]}."
            )
        ends[origin] = batch.position.offset


class _Replay(Commit):
    def __init__(
        self,
        commits: Sequence[LoggedCommit],
        end: CommitId,
        settings: Settings,
        policy: Policy,
        timeline: Timeline,
    ) -> None:
        self._commits = commits
        self._end = end
        self._logged = [logged for commit in commits for logged in commit.batches]
        if not all(commit.keeps_text for commit in commits):
            policy = dataclasses.replace(policy, keep_text=False)
        batches = [_with_blank_texts(logged.batch) for logged in self._logged]
        super().__init__(settings, policy, timeline, batches)
        self.has_own_batches = False

        totals = self.changes.totals
        totals.late = sum(commit.late for commit in commits)
        totals.expired += sum(commit.expired for commit in commits)
        totals.tokens_dropped = sum(commit.tokens_dropped for commit in commits)

    def count_samples(self) -> None:
        cutoff = self.timeline.cutoff
        for samples in itertools.chain.from_iterable(each.samples for each in self._commits):
            if cutoff is not None and (samples.period or 0) < cutoff:
                continue
            contribution = JournalEntry(samples.period, samples.entry).unpack()
            size = Size(contribution.tokens.samples, samples.tokens)
            self.changes.add(samples.period, contribution, size)

    def tokenize_edits(self) -> tuple[list[Piece], list[bytes]]:
        joined = []
        times = []
        for batch, logged in zip(self.batches, self._logged, strict=True):
            for edit, tokens in zip(batch.edits, logged.tokens, strict=True):
                # An edit that has expired here has lost its text.
                if edit.text is not None:
                    joined.append(tokens or b"")
                    times.append(edit.time)
        return scan(STORED, self.settings.period, joined, times), joined


class _MergerReplay(_Replay):
    def __init__(
        self,
        shard: Shard,
        commits: Sequence[LoggedCommit],
        end: CommitId,
        settings: Settings,
        policy: Policy,
        timeline: Timeline,
    ) -> None:
        self._shard = shard
        super().__init__(commits, end, settings, policy, timeline)

    def write(self, txn: Transaction) -> list[JournalEntry]:
        followed.write(txn, followed.read(txn) | {self._shard: self._end})
        return super().write(txn)

    def write_topic(self, txn: Transaction, source: str, topic: StoredTopic) -> None:
        """The merger's index is no shard."""
        known = metadata.topics(txn).get(source, StoredTopic())
        metadata.put_topic(txn, source, dataclasses.replace(known, has_ids=topic.has_ids))

    def advanced(self, txn: Transaction, timeline: Timeline) -> Timeline:
        """The shard has left out what is before its own cut-off, so those periods are not whole."""
        return super().advanced(txn, timeline.cut_at(self._commits[-1].timeline.cutoff))


class _RestoreReplay(_Replay):
    """Leaves the time, the revision and the ledger as the shard had them."""

    def write(self, txn: Transaction) -> list[JournalEntry]:
        outbox.mark_copy(txn, self._end)
        for revision in dict.fromkeys(commit.revision for commit in self._commits):
            author, _, count = revision.partition("-")
            if count:
                ledger.record(txn, COMMITS + author, Coverage([(0, int(count))]))
        txn.put_json(keys.REVISION, self._commits[-1].revision)
        return super().write(txn)

    def advanced(self, txn: Transaction, timeline: Timeline) -> Timeline:
        return self._commits[-1].timeline.cut_at(timeline.cutoff)


class _NoAuthor(Author):
    def record_commit(self, txn: Transaction) -> None:
        """The commits keep the shard's own names."""


def _with_blank_texts(batch: Batch) -> Batch:
    """A commit expects a text for each time."""
    return dataclasses.replace(batch, texts=[b""] * len(batch.times))

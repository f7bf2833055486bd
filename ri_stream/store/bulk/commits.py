"""The commits of a bulk load. They store all but the rows, which the workers have summed."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from ri_stream.store import arrivals
from ri_stream.store.bulk.model import PartialSums, TokenisedEdits
from ri_stream.store.changes import Changes, Counted, Piece, scan
from ri_stream.store.commit import Commit
from ri_stream.store.editing import Editor, NewVersions
from ri_stream.store.model import Batch, Size
from ri_stream.store.periods import period_start
from ri_stream.store.policy import Policy
from ri_stream.store.timeline import Timeline
from ri_stream.store.transaction import Transaction
from ri_stream.store.versions import Version
from ri_stream.sums.contribution import Contribution
from ri_stream.sums.settings import Settings
from ri_stream.text.tokens import STORED


class SummedSamples(Commit):
    """Counts the samples without ids."""

    def __init__(
        self, settings: Settings, policy: Policy, timeline: Timeline, sums: Sequence[PartialSums]
    ) -> None:
        super().__init__(settings, policy, timeline, [])
        sizes: dict[int | None, Size] = defaultdict(Size)
        for each in sums:
            self.changes.totals.tokens_dropped += each.tokens_dropped
            for period, size in each.sizes.items():
                sizes[period] = sizes[period].plus(size)
        for period, size in sizes.items():
            self._count(period, size)
        times = [moment for each in sums for moment in each.latest_times]
        self.batches = [Batch(times=[moment for moment in times if self._is_kept(moment)])]

    def _count(self, period: int | None, size: Size) -> None:
        if period is not None and not self._is_kept(period):
            self.changes.totals.expired += size.samples
            return
        _count_added(self.changes, period, size)
        self.has_changed_contents = True
        length = self.settings.period
        if period is None or length is None or not self.timeline.latest:
            return
        if period < period_start(length, self.timeline.now()):
            self.changes.totals.late += size.samples

    def _is_kept(self, time: int) -> bool:
        return self.timeline.cutoff is None or time >= self.timeline.cutoff


class SummedEdits(Commit):
    """Applies edits as any commit does. Its journal entries take out the versions that lose."""

    def __init__(
        self,
        settings: Settings,
        policy: Policy,
        timeline: Timeline,
        parts: Sequence[tuple[Batch, TokenisedEdits]],
    ) -> None:
        """Each part's batch says where its edits were read, and when they were written."""
        super().__init__(settings, policy, timeline, [])
        changes = self.changes = self._corrections = Corrections(settings)
        batches = []
        for origin, tokenised in parts:
            batch = Batch(origin.position, edits=tokenised.edits, written=origin.written)
            admitted = arrivals.admit([batch], timeline, settings.period)
            changes.totals.late += admitted.late
            changes.totals.expired += admitted.expired
            (batch,) = admitted.batches
            if admitted.expired:
                tokenised = _without_expired(tokenised, batch)
            versions = NewVersions.of(batch, iter(tokenised.tokens), policy.keep_text).versions
            changes.expect(batch, versions, tokenised.lengths)
            batches.append(batch)
            with_filtered = dataclasses.replace(batch, filtered=tokenised.filtered)
            self.new_versions.append(NewVersions(with_filtered, versions))
        self.batches = batches

    def write_sources(self, txn: Transaction) -> None:
        """The commit before this one has written them."""

    def write_documents(self, txn: Transaction) -> Editor | None:
        editor = super().write_documents(txn)
        self._corrections.subtract_losers()
        return editor


class Corrections(Changes):
    """For rows that already hold some versions: one that wins changes only the totals."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        # In the rows, and not known to have won.
        self._names: list[str] = []
        self._versions: list[Version] = []
        self._lengths: list[int] = []

    @property
    def expected(self) -> int:
        return len(self._versions)

    def expect(self, batch: Batch, versions: Sequence[Version], lengths: list[int]) -> None:
        self._names += [edit.id for edit in batch.edits if edit.text is not None]
        self._versions += [version for version in versions if version.tokens is not None]
        self._lengths += lengths

    def count(self, sign: int, pieces: Sequence[Piece], ids: Sequence[str] | None = None) -> None:
        """The editor adds pieces only if every version is of a new document."""
        if sign < 0:
            super().count(sign, pieces, ids)
        else:
            self._count_winners([True] * self.expected)

    def count_documents(self, sign: int, documents: Sequence[Counted]) -> None:
        if sign < 0:
            super().count_documents(sign, documents)
            return
        # A winner may also be a stored version from another partition.
        in_rows = set(map(id, self._versions))
        others = [(name, version) for name, version in documents if id(version) not in in_rows]
        super().count(1, self._scan(others), [name for name, _ in others])
        winners = {id(version) for _, version in documents}
        self._count_winners([id(version) in winners for version in self._versions])

    def subtract_losers(self) -> None:
        losers = list(zip(self._names, self._versions, strict=True))
        for period, places, tokens in self._scan(losers):
            names = [self._names[place] for place in places]
            self.contributions.append((period, Contribution.of(self.settings, -1, tokens, names)))

    def _scan(self, documents: Sequence[Counted]) -> list[Piece]:
        texts = [version.tokens or b"" for _, version in documents]
        return scan(STORED, self.settings.period, texts, [version.time for _, version in documents])

    def _count_winners(self, has_won: list[bool]) -> None:
        versions = list(itertools.compress(self._versions, has_won))
        lengths = list(itertools.compress(self._lengths, has_won))
        for period, size in _sizes(self.settings.period, versions, lengths):
            _count_added(self, period, size)
        has_lost = [not each for each in has_won]
        self._names = list(itertools.compress(self._names, has_lost))
        self._versions = list(itertools.compress(self._versions, has_lost))
        self._lengths = list(itertools.compress(self._lengths, has_lost))


def _sizes(
    period: str | None, versions: list[Version], lengths: list[int]
) -> Iterator[tuple[int | None, Size]]:
    """Of these documents in each period."""
    if period is None:
        yield None, Size(len(versions), sum(lengths), len(versions))
        return
    starts = period_start(period, np.array([version.time for version in versions], np.int64))
    periods, places, counts = np.unique(starts, return_inverse=True, return_counts=True)
    tokens = np.zeros(len(periods), np.int64)
    np.add.at(tokens, places, np.array(lengths, np.int64))
    for start, count, total in zip(periods.tolist(), counts.tolist(), tokens.tolist(), strict=True):
        yield start, Size(count, total, count)


def _count_added(changes: Changes, period: int | None, size: Size) -> None:
    changes.totals = changes.totals.holding(changes.totals.size.plus(size))
    changes.totals.samples_added += size.samples
    changes.totals.tokens_added += size.tokens
    if period is not None:
        changes.periods[period] = changes.periods[period].plus(size)


def _without_expired(tokenised: TokenisedEdits, admitted: Batch) -> TokenisedEdits:
    """Their rows are in periods before the cut-off, so they need not be taken out."""
    pairs = zip(tokenised.edits, admitted.edits, strict=True)
    is_kept = [kept.text is not None for edit, kept in pairs if edit.text is not None]
    tokens = list(itertools.compress(tokenised.tokens, is_kept))
    lengths = list(itertools.compress(tokenised.lengths, is_kept))
    return TokenisedEdits(admitted.edits, tokens, lengths, tokenised.filtered)

"""One commit: batches are tokenised, then written with their positions in one transaction.

A replay and a bulk load get their tokens elsewhere. They replace some of the public steps.
"""

import dataclasses
import functools
import itertools
import logging
import operator
from collections.abc import Sequence

from ri_stream.store import arrivals, change_log, cutoff, feeds, keys, ledger, metadata, retention
from ri_stream.store.changes import Changes, Piece, scan
from ri_stream.store.editing import Editor, NewVersions, warn_of_unapplied
from ri_stream.store.lsm import journal
from ri_stream.store.model import EVERY_ID, Batch, Reject, Size, StoredTopic
from ri_stream.store.outbox import LoggedBatch, LoggedCommit, LoggedSamples
from ri_stream.store.policy import Policy
from ri_stream.store.timeline import Timeline, clock
from ri_stream.store.transaction import Transaction
from ri_stream.store.truncations import Truncation
from ri_stream.sums.settings import Settings
from ri_stream.text.tokens import Tokenizer
from ri_stream.times import format_time

log = logging.getLogger(__name__)


class Commit:
    def __init__(
        self, settings: Settings, policy: Policy, timeline: Timeline, batches: Sequence[Batch]
    ) -> None:
        """Does the work that needs no transaction."""
        self.timeline = timeline  # as it is after the commit, once that is written
        self.has_changed_contents = False
        self.has_own_batches = bool(batches)  # from a source or a direct write, not from a shard
        self.rejects: list[Reject] = []  # beside those of the batches
        self.settings = settings
        self.policy = policy
        self.changes = Changes(settings)
        self._sweep: tuple[Sequence[str], Sequence[Truncation]] | None = None

        self._arrived = batches
        admitted = arrivals.admit(batches, timeline, settings.period)
        self.batches = admitted.batches
        self.changes.totals.late = admitted.late
        self.changes.totals.expired = admitted.expired
        self.count_samples()
        self._entries = self._pack(0)

        self._pieces, joined = self.tokenize_edits()
        tokens = iter(joined)
        self.new_versions = [
            NewVersions.of(batch, tokens, policy.keep_text) for batch in self.batches if batch.edits
        ]

    @classmethod
    def of_sweep(
        cls,
        settings: Settings,
        policy: Policy,
        timeline: Timeline,
        names: Sequence[str],
        truncations: Sequence[Truncation],
    ) -> "Commit":
        """One that only applies truncations to these stored documents."""
        commit = cls(settings, policy, timeline, [])
        commit._sweep = names, truncations
        return commit

    def renewed(self, settings: Settings, policy: Policy, timeline: Timeline) -> "Commit":
        """For an index that other commits have moved on. It is made again only if it must be."""
        admitted = arrivals.admit(self._arrived, timeline, settings.period)
        if policy != self.policy or admitted.batches != self.batches:
            return Commit(settings, policy, timeline, self._arrived)
        self.timeline = timeline
        self.changes.totals.late = admitted.late
        return self

    @property
    def edit_count(self) -> int:
        return sum(len(batch.edits) for batch in self.batches)

    def truncations(self) -> list[Truncation]:
        found = []
        for batch, versions in self.new_versions:
            if EVERY_ID not in map(operator.attrgetter("id"), batch.edits):
                continue
            for edit, version in zip(batch.edits, versions, strict=True):
                if edit.id == EVERY_ID:
                    found.append(Truncation.of(version))
        return found

    def write(self, txn: Transaction) -> list[journal.JournalEntry]:
        """Writes all but the journal's entries, which it returns."""
        feeds.add_tables(txn, feeds.tables_in(self.batches))
        self.write_sources(txn)
        editor = self.write_documents(txn)
        self._write_totals(txn)
        has_expiry = self._write_timeline(txn, editor)
        change_log.append(txn, editor.changed_ids if editor else [], has_expiry)
        if self.changes.contributions:
            self.has_changed_contents = True
        return self._entries + self._pack(len(self._entries))

    def as_logged(self, revision: str) -> LoggedCommit | None:
        """For the outbox, once it is written. None unless all its batches are from Kafka."""
        with_versions = iter(self.new_versions)
        batches = []
        for batch in self.batches:
            if batch.position is None or batch.position.partition is None:
                return None
            versions = next(with_versions).versions if batch.edits else []
            edits = batch.edits
            if not self.policy.keep_text:
                edits = [edit._replace(text=edit.text and b"") for edit in edits]
            bare = dataclasses.replace(batch, texts=[], edits=edits)
            batches.append(LoggedBatch(bare, [version.tokens for version in versions]))
        # The samples without ids come first among the contributions.
        samples = [
            LoggedSamples(entry.period, size.tokens, bytes(entry.data))
            for entry, size in zip(self._entries, self.changes.sizes, strict=False)
        ]
        totals = self.changes.totals
        return LoggedCommit(
            batches,
            samples,
            keeps_text=self.policy.keep_text,
            late=totals.late,
            expired=totals.expired,
            tokens_dropped=totals.tokens_dropped,
            timeline=self.timeline,
            revision=revision,
        )

    # Before the transaction.

    def count_samples(self) -> None:
        """Those without ids."""
        batches = self.batches
        texts = list(itertools.chain.from_iterable(batch.texts for batch in batches))
        times = list(itertools.chain.from_iterable(batch.times for batch in batches))
        self.changes.count(1, self._scan(texts, times))

        texts = [text for batch in batches for text in batch.retracted]
        times = [moment for batch in batches for moment in batch.retracted_times]
        pieces = scan(Tokenizer.of(self.settings), self.settings.period, texts, times)
        self.changes.count(-1, pieces)

    def tokenize_edits(self) -> tuple[list[Piece], list[bytes]]:
        """Of those that have a text: their pieces, and the tokens of each as they are stored."""
        edits = [edit for batch in self.batches for edit in batch.edits if edit.text is not None]
        texts = [edit.text or b"" for edit in edits]
        pieces = self._scan(texts, [edit.time for edit in edits])
        return pieces, _joined_tokens(pieces, len(edits))

    def _scan(self, texts: Sequence[bytes], times: Sequence[int | None]) -> list[Piece]:
        pieces = scan(Tokenizer.of(self.settings), self.settings.period, texts, times)
        self.changes.totals.tokens_dropped += sum(piece.tokens.dropped for piece in pieces)
        return pieces

    def _pack(self, first: int) -> list[journal.JournalEntry]:
        """The journal's entries for the contributions from this one on."""
        return [
            journal.JournalEntry(period, journal.pack(self.settings, contribution))
            for period, contribution in self.changes.contributions[first:]
        ]

    # In the transaction.

    def write_sources(self, txn: Transaction) -> None:
        for batch in self.batches:
            if position := batch.position:
                metadata.put_stream(txn, position, batch.held)
                counted = ledger.without([(batch.start, position.offset)], batch.lost)
                ledger.record(txn, position.origin, ledger.Coverage(counted, batch.lost))
            for forgotten in batch.forgotten:
                ledger.forget(txn, forgotten)
            for source, options in batch.options.items():
                metadata.put_options(txn, source, options)
            for source, topic in batch.topics.items():
                self.write_topic(txn, source, topic)
            for key, value in batch.file_state.items():
                if value is None:
                    txn.delete(keys.FILE_STATE + key)
                else:
                    txn.put(keys.FILE_STATE + key, value)

    def write_topic(self, txn: Transaction, source: str, topic: StoredTopic) -> None:
        metadata.put_topic(txn, source, topic)

    def write_documents(self, txn: Transaction) -> Editor | None:
        if not self.new_versions and not self._sweep:
            return None
        editor = Editor(txn, self.settings, self.timeline.cutoff, clock())
        if self._sweep:
            editor.truncate_stored(*self._sweep)
        else:
            editor.apply(self.new_versions)
        self._count_documents(editor)
        warn_of_unapplied(editor.overridden, editor.outdated)
        metadata.add_field_names(txn, _field_names(self.batches))
        self.rejects += editor.rejects
        self.has_changed_contents |= editor.has_changed_contents
        return editor

    def _count_documents(self, editor: Editor) -> None:
        changes = self.changes
        if editor.are_all_new:
            changes.count(1, self._pieces, editor.changed_ids)
            return
        changes.count_documents(-1, editor.removed)
        changes.count_documents(1, editor.added)
        changes.count_passing(editor.passing)
        changes.totals.documents_replaced += editor.replaced
        changes.totals.outdated += editor.outdated + editor.overridden

    def _write_totals(self, txn: Transaction) -> None:
        if self.rejects:
            log.warning(
                "Some documents were kept that a truncation may have been meant for."
                " `ri-stream rejects` says which."
            )
        rejects = [reject for batch in self.batches for reject in batch.rejects] + self.rejects
        rejects += feeds.missing_texts(txn, self.batches, self.timeline.cutoff)
        change = self.changes.totals
        change.rejected = metadata.by_reason(rejects)
        change.skipped_tombstones = sum(batch.skipped_tombstones for batch in self.batches)
        change.filtered = sum(batch.filtered for batch in self.batches)
        totals = metadata.totals(txn).plus(change)
        metadata.put_totals(txn, totals)
        metadata.add_to_periods(txn, self.changes.periods)
        if rejects:
            metadata.put_rejects(txn, rejects, sum(totals.rejected.values()))

    def _write_timeline(self, txn: Transaction, editor: Editor | None) -> bool:
        """Tells the time by what the index now holds. Returns whether any samples expired."""
        if self.settings.period is None:
            return False
        before = self.timeline
        entered = editor.entered if editor else []
        left = editor.left if editor else []
        self.timeline = self.advanced(txn, arrivals.seen(before, self.batches, entered, left))
        if self.timeline != before:
            self.timeline.write(txn)
        if self.timeline.cutoff is None or self.timeline.cutoff == before.cutoff:
            return False
        return self._drop_periods(txn, self.timeline.cutoff)

    def advanced(self, txn: Transaction, timeline: Timeline) -> Timeline:
        read_sizes = functools.partial(metadata.period_sizes, txn)
        return cutoff.advanced(timeline, self.settings.period, self.policy.retention, read_sizes)

    def _drop_periods(self, txn: Transaction, new_cutoff: int) -> bool:
        # What this commit has put before the cut-off counts as expired on arrival.
        arrived = Size()
        for start, size in self.changes.periods.items():
            if start < new_cutoff and size.samples > 0 and size.tokens >= 0:
                arrived = arrived.plus(size)
        dropped = retention.drop_periods(txn, new_cutoff, arrived)
        if dropped.samples > arrived.samples:
            count = f"{dropped.samples - arrived.samples:,}"
            log.info("Retention dropped %s samples from before %s.", count, format_time(new_cutoff))
        if dropped.samples:
            self.has_changed_contents = True
        return bool(dropped.samples)


def _joined_tokens(pieces: Sequence[Piece], count: int) -> list[bytes]:
    """Each text's tokens as a document stores them, in the order of the texts."""
    joined = [b""] * count
    for piece in pieces:
        for place, tokens in zip(piece.places, piece.tokens.joined(), strict=True):
            joined[place] = tokens
    return joined


def _field_names(batches: Sequence[Batch]) -> set[str]:
    names: set[str] = set()
    for batch in batches:
        for fields in filter(None, map(operator.attrgetter("fields"), batch.edits)):
            names.update(fields)
    return names

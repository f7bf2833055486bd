"""One commit: batches are tokenised, then written with their positions in one transaction."""

import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence

from ri_stream.store import documents, keys, ledger, metadata, retention
from ri_stream.store.arrivals import admit
from ri_stream.store.changes import Changes, Piece, scan
from ri_stream.store.documents import LOCAL, Version, Versions
from ri_stream.store.lsm import journal
from ri_stream.store.model import Batch
from ri_stream.store.policy import Policy
from ri_stream.store.timeline import Timeline
from ri_stream.store.transaction import Transaction
from ri_stream.sums.settings import Settings
from ri_stream.text.tokens import Tokenizer
from ri_stream.times import format_time

log = logging.getLogger(__name__)


class Commit:
    def __init__(
        self, settings: Settings, policy: Policy, timeline: Timeline, batches: Sequence[Batch]
    ) -> None:
        """Does the work that needs no transaction."""
        arrivals = admit(batches, timeline, settings.period, policy.retention)
        self.timeline, self._batches = arrivals.timeline, arrivals.batches
        self._old_timeline, self._keep_text = timeline, policy.keep_text
        self.has_changed_contents = False
        self._changes = changes = Changes(settings)
        changes.totals.late, changes.totals.expired = arrivals.late, arrivals.expired
        texts = list(itertools.chain.from_iterable(batch.texts for batch in self._batches))
        changes.count(1, self._scan(texts, [at for batch in self._batches for at in batch.times]))
        retracted = [text for batch in self._batches for text in batch.retracted]
        times = [at for batch in self._batches for at in batch.retracted_times]
        changes.count(-1, scan(Tokenizer.of(settings), settings.period, retracted, times))
        self._entries = self._pack(0)
        edits = [edit for batch in self._batches for edit in batch.edits if edit.text is not None]
        self._pieces = self._scan([e.text or b"" for e in edits], [edit.time for edit in edits])
        self._tokens = [b""] * len(edits)
        for piece in self._pieces:
            for place, tokens in zip(piece.places, piece.tokens.joined(), strict=True):
                self._tokens[place] = tokens

    def write(self, txn: Transaction) -> list[journal.JournalEntry]:
        """Writes all but the journal's entries, which it returns."""
        self._write_timeline(txn)
        self._write_sources(txn)
        self._write_documents(txn)
        self._write_totals(txn)
        self.has_changed_contents |= bool(self._changes.contributions)
        return self._entries + self._pack(len(self._entries))

    def _scan(self, texts: Sequence[bytes], times: Sequence[int | None]) -> list[Piece]:
        settings = self._changes.settings
        pieces = scan(Tokenizer.of(settings), settings.period, texts, times)
        self._changes.totals.dropped_tokens += sum(piece.tokens.dropped for piece in pieces)
        return pieces

    def _pack(self, first: int) -> list[journal.JournalEntry]:
        settings, contributions = self._changes.settings, self._changes.contributions[first:]
        return [
            journal.JournalEntry(at, journal.pack(settings, each)) for at, each in contributions
        ]

    def _write_timeline(self, txn: Transaction) -> None:
        if self.timeline != self._old_timeline:
            self.timeline.write(txn)
        cutoff = self.timeline.cutoff
        if cutoff is None or cutoff == self._old_timeline.cutoff:
            return
        if dropped := retention.drop_periods(txn, cutoff).samples:
            log.info(
                "Retention dropped %s samples from before %s.", f"{dropped:,}", format_time(cutoff)
            )
            self.has_changed_contents = True

    def _write_sources(self, txn: Transaction) -> None:
        for batch in self._batches:
            if position := batch.position:
                metadata.put_stream(txn, position, batch.held)
                counted = ledger.without([(batch.start, position.offset)], batch.lost)
                ledger.record(txn, position.origin, ledger.Coverage(counted, batch.lost))
            for forgotten in batch.forgotten:
                ledger.forget(txn, forgotten)
            for source, options in batch.options.items():
                metadata.put_options(txn, source, options)
            for source, topic in batch.topics.items():
                metadata.put_topic(txn, source, topic)
            for key, value in batch.file_state.items():
                if value is None:
                    txn.delete(keys.FILE_STATE + key)
                else:
                    txn.put(keys.FILE_STATE + key, value)

    def _write_documents(self, txn: Transaction) -> None:
        changes, cutoff = self._changes, self.timeline.cutoff
        names = [edit.id for batch in self._batches for edit in batch.edits]
        versions = list(self._versions())
        stored = documents.load_all(txn, names)
        rewrites: list[documents.Rewrite]
        if not stored and len(self._tokens) == len(names) == len(set(names)):
            # Usually all are new. Then each counts, and need not be scanned again.
            rewrites = [(name, [], [new]) for name, new in zip(names, versions, strict=True)]
            changes.count(1, self._pieces, names)
        else:
            live = {name: documents.unexpired(old, cutoff) for name, old in stored.items()}
            after = _apply_edits(txn, live, zip(names, versions, strict=True))
            rewrites = [(name, stored.get(name, []), new) for name, new in after.items()]
            rewrites = [each for each in rewrites if each[1] != each[2]]
            changes.count_edits((name, live.get(name, []), new) for name, _, new in rewrites)
        self.has_changed_contents |= bool(rewrites)
        documents.store(txn, rewrites, has_periods=changes.settings.period is not None)

    def _versions(self) -> Iterator[Version]:
        """One for each edit."""
        scanned, make = iter(self._tokens), Version._make
        for batch in self._batches:
            origin, partition = LOCAL, -1
            if batch.position and batch.position.partition is not None:
                origin, partition = batch.position.origin, batch.position.partition
            for _, text, offset, timestamp, time, title, link, fields, table, _ in batch.edits:
                if text is None:
                    yield Version(timestamp, partition, origin, offset)
                else:
                    tokens, kept = next(scanned), text if self._keep_text else None
                    place = timestamp, partition, origin, offset
                    yield make((*place, tokens, time, title, link, kept, fields, table))

    def _write_totals(self, txn: Transaction) -> None:
        rejects = [reject for batch in self._batches for reject in batch.rejects]
        change = self._changes.totals
        change.rejected = metadata.by_reason(rejects)
        change.skipped_tombstones = sum(batch.skipped_tombstones for batch in self._batches)
        change.filtered = sum(batch.filtered for batch in self._batches)
        totals = metadata.totals(txn).plus(change)
        metadata.put_totals(txn, totals)
        metadata.add_to_periods(txn, self._changes.periods)
        if rejects:
            metadata.put_rejects(txn, rejects, sum(totals.rejected.values()))


def _apply_edits(
    txn: Transaction, stored: dict[str, Versions], edits: Iterable[tuple[str, Version]]
) -> dict[str, Versions]:
    current, overridden = dict(stored), 0
    for name, new in edits:
        before = current.get(name, [])
        if (after := documents.updated(before, new)) is before:
            overridden += 1
        else:
            current[name] = documents.without_stale(txn, after, new)
    if overridden:
        log.warning(
            "%d documents were left as they are, because their ids came from Kafka."
            " Send the new text to the topic.",
            overridden,
        )
    return current

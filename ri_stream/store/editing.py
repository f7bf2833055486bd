"""Applies a commit's new versions to the stored documents, one after another."""

import itertools
import logging
import operator
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ri_stream.store import deletions, documents, truncations
from ri_stream.store.arrivals import Dated
from ri_stream.store.changes import Counted
from ri_stream.store.deletions import Deletion, DeletionBounds
from ri_stream.store.model import EVERY_ID, Batch, Reject
from ri_stream.store.timeline import clock
from ri_stream.store.transaction import Transaction
from ri_stream.store.truncations import Truncation, Verdict
from ri_stream.store.versions import (
    LOCAL,
    NO_PARTITION,
    UNKNOWN,
    Version,
    Versions,
    contribute_alike,
    is_from_kafka,
    make_version,
    read_alike,
    unexpired,
    winner,
    with_kafka_version,
)
from ri_stream.sums.settings import Settings

log = logging.getLogger(__name__)

# File systems date a write by a clock that lags by up to this many milliseconds. A direct write
# is dated as early, so that it cannot seem newer than a file that was written after it.
FILE_CLOCK_LAG = 20


class NewVersions(NamedTuple):
    """A batch, and a version for each of its edits."""

    batch: Batch
    versions: list[Version]

    @classmethod
    def of(cls, batch: Batch, tokens: Iterator[bytes], keeps_text: bool) -> "NewVersions":
        """Each edit that has a text takes the next of `tokens`."""
        origin = LOCAL
        partition = NO_PARTITION
        written = 0
        if batch.position and batch.position.partition is not None:
            origin = batch.position.origin
            partition = batch.position.partition
        elif batch.written is None:
            written = clock() - FILE_CLOCK_LAG
        else:
            written = max(batch.written, UNKNOWN + 1)

        versions = []
        for _, text, offset, timestamp, time, title, link, fields, table, _ in batch.edits:
            timestamp = timestamp or written
            if text is None:
                versions.append(Version(timestamp, partition, origin, offset, table=table))
                continue
            kept = text if keeps_text else None
            values = (
                timestamp, partition, origin, offset, next(tokens), time, title, link, kept, fields,
                table,
            )  # fmt: skip
            versions.append(make_version(values))
        return cls(batch, versions)


class Editor:
    """Decides between versions, and stores them. Its caller brings the sums and totals into line.

    It is good for one transaction, and one call.
    """

    def __init__(self, txn: Transaction, settings: Settings, cutoff: int | None, now: int) -> None:
        self._txn = txn
        self._settings = settings
        self._cutoff = cutoff
        self._now = now
        self._bounds = DeletionBounds.read(txn)
        self._truncations = truncations.read(txn)
        # The versions of each id that is edited: as stored, as they counted, and as they are now.
        self._stored: dict[str, Versions] = {}
        self._unexpired: dict[str, Versions] = {}
        self._current: dict[str, Versions] = {}
        self._deletions: dict[bytes, Deletion] = {}
        self._touched: set[str] = set()  # the ids whose winner has changed

        # If every version is of a new document, all enter the sums, and `added` stays empty.
        self.are_all_new = False
        self.added: list[Counted] = []  # the winners that enter the sums
        self.removed: list[Counted] = []  # and those that leave them
        self.passing: list[Version] = []  # and those that came and went
        self.replaced = 0  # documents that got another text
        # Local versions that changed nothing: Kafka has their id, or a later version had come.
        self.overridden = 0
        self.outdated = 0
        self.changed_ids: list[str] = []  # of the documents that a reader would find changed
        self.entered: list[Dated] = []  # with periods, the times of their new winners
        self.left: list[Dated] = []  # and of their old ones
        self.rejects: list[Reject] = []
        self.has_changed_contents = False

    def apply(self, arrivals: Sequence[NewVersions]) -> None:
        names = [edit.id for batch, _ in arrivals for edit in batch.edits]
        self._load(names)
        if self._are_simply_new(arrivals, names):
            self._add_all(arrivals, names)
            return
        for batch, versions in arrivals:
            is_local = versions[0].is_local
            is_direct = batch.written is None
            for edit, new in zip(batch.edits, versions, strict=True):
                if edit.id == EVERY_ID:
                    self._truncate(Truncation.of(new))
                elif edit.only_if_present and not self._is_present(edit.id, new):
                    continue
                elif is_local:
                    self._apply_local(edit.id, new, is_direct)
                else:
                    is_delete = edit.text is None and edit.time is None and not batch.filtered
                    self._apply_from_kafka(edit.id, new, is_delete)
        self._write()

    def truncate_stored(self, names: Sequence[str], new: Sequence[Truncation]) -> None:
        """Applies truncations to some of the documents that the index had before them."""
        self._load(names)
        for truncation in new:
            self._truncate_current(truncation)
        self._write()

    def _load(self, names: Sequence[str]) -> None:
        self._stored = documents.load_all(self._txn, names)
        self._unexpired = self._stored
        if self._cutoff is not None:
            self._unexpired = {
                name: unexpired(versions, self._cutoff) for name, versions in self._stored.items()
            }
        self._current = dict(self._unexpired)

    # The usual case, in which each version counts, and need not be scanned again.

    def _are_simply_new(self, arrivals: Sequence[NewVersions], names: list[str]) -> bool:
        if self._stored or len(set(names)) < len(names):
            return False
        for batch, versions in arrivals:
            if None in map(operator.attrgetter("tokens"), versions):
                return False
            if any(map(operator.attrgetter("only_if_present"), batch.edits)):
                return False
            if self._may_be_deleted(versions):
                return False
        return True

    def _may_be_deleted(self, versions: list[Version]) -> bool:
        """Whether any of a batch's versions is as old as a deletion or a truncation."""
        timestamps = [each.timestamp for each in self._truncations]
        newest_deletion = self._bounds.newest(versions[0].is_local)
        if newest_deletion is not None:
            timestamps.append(newest_deletion)
        return bool(timestamps) and min(each.timestamp for each in versions) <= max(timestamps)

    def _add_all(self, arrivals: Sequence[NewVersions], names: list[str]) -> None:
        versions = list(itertools.chain.from_iterable(some for _, some in arrivals))
        self.are_all_new = True
        self.changed_ids = names
        self.has_changed_contents = True
        if self._settings.period:
            times = [version.time or 0 for version in versions]
            self.entered = list(zip(times, names, strict=True))
        new = {name: [version] for name, version in zip(names, versions, strict=True)}
        documents.put(self._txn, new, self._settings.period is not None)

    # One version at a time.

    def _is_present(self, name: str, new: Version) -> bool:
        versions = self._current.get(name, [])
        return any(old.origin == new.origin and old.tokens is not None for old in versions)

    def _apply_local(self, name: str, new: Version, is_direct: bool) -> None:
        before = self._current.get(name, [])
        if is_from_kafka(before):
            self.overridden += 1
            return
        if is_direct:
            # It always takes effect, so it is at least as new as what it replaces.
            if before and new.timestamp < before[0].timestamp <= self._now:
                new = new._replace(timestamp=before[0].timestamp)
        elif self._is_outdated(name, before, new):
            if not read_alike(winner(before), winner([new])):
                self.outdated += 1
            return
        else:
            new = self._unless_truncated(new)
        self._set(name, [new])

    def _is_outdated(self, name: str, before: Versions, new: Version) -> bool:
        """Whether the document was written or deleted after this local version was written."""
        if before:
            last_written = before[0].timestamp
        elif deletion := self._deletion_after(name, new):
            last_written = deletion.timestamp
        else:
            return False
        # A time after the clock is from a clock that was wrong, and must not block all updates.
        return new.timestamp < last_written <= self._now

    def _apply_from_kafka(self, name: str, new: Version, is_delete: bool) -> None:
        before = self._current.get(name, [])
        is_known_here = any(old.origin == new.origin for old in before)
        if is_delete and self._settings.period and not is_known_here:
            # Its document may be in another partition, and may outlast this tombstone.
            self._note_deletion(name, new)
        new = self._unless_truncated(new)
        # Until the cut-off has passed a deletion, its tombstone does this.
        if new.tokens is not None and self._cutoff is not None and new.timestamp < self._cutoff:
            deletion = self._deletion_after(name, new)
            if deletion and deletion.timestamp < self._cutoff:
                new = new.as_tombstone()
        after = with_kafka_version(before, new)
        self._set(name, documents.without_stale(self._txn, after, new))

    def _deletion_after(self, name: str, version: Version) -> Deletion | None:
        newest = self._bounds.newest(version.is_local)
        if newest is None or newest < version.timestamp:
            return None
        deletion = deletions.find(self._txn, name, version.is_local)
        return deletion if deletion and deletion.outranks(version) else None

    def _note_deletion(self, name: str, tombstone: Version) -> None:
        key = deletions.key_of(name, tombstone.is_local)
        deletion = Deletion.of(tombstone)
        self._deletions[key] = max(deletion, self._deletions.get(key, deletion))

    def _set(self, name: str, versions: Versions) -> None:
        """Keeps the counters as they would be if each edit had a commit of its own."""
        old = winner(self._current.get(name, []))
        new = winner(versions)
        self._current[name] = versions
        if contribute_alike(self._settings, old, new):
            return
        if old and new:
            self.replaced += 1
        if old and name in self._touched:
            self.passing.append(old)
        if old or new:
            self._touched.add(name)

    # Truncations.

    def _truncate(self, truncation: Truncation) -> None:
        truncations.record(self._txn, [truncation])
        self._truncations = truncations.read(self._txn)
        self._truncate_current(truncation)
        self.has_changed_contents = True

    def _truncate_current(self, truncation: Truncation) -> None:
        for name, versions in list(self._current.items()):
            kept = []
            for version in versions:
                verdict = truncation.judge_earlier_arrival(version)
                # The writer has already reported the versions that were stored.
                if verdict is Verdict.UNDECIDED and version not in self._stored.get(name, []):
                    self.rejects.append(undecided(version))
                kept.append(version.as_tombstone() if verdict is Verdict.DELETE else version)
            if kept != versions:
                self._set(name, kept)

    def _unless_truncated(self, new: Version) -> Version:
        if not self._truncations:
            return new
        verdict = max(truncation.judge_later_arrival(new) for truncation in self._truncations)
        if verdict is Verdict.UNDECIDED:
            self.rejects.append(undecided(new))
        return new.as_tombstone() if verdict is Verdict.DELETE else new

    # The result.

    def _write(self) -> None:
        rewrites: list[documents.Rewrite] = []
        for name, versions in self._current.items():
            stored = self._stored.get(name, [])
            old = winner(self._unexpired.get(name, []))
            new = winner(versions)
            if new is None and versions and not is_from_kafka(versions):
                # A local deletion is remembered without its id.
                self._note_deletion(name, versions[0])
                versions = []
            if versions != stored:
                rewrites.append((name, stored, versions))
                if not self.has_changed_contents:
                    self.has_changed_contents = is_from_kafka(versions)

            if name in self._touched:
                self._exchange(name, old, new)
            # A version that has expired is still a change to a reader that has not heard of it.
            if not read_alike(old, new) or (old is None and winner(stored)):
                self._note_change(name, old, new)

        documents.rewrite(self._txn, rewrites, self._settings.period is not None)
        deletions.record(self._txn, self._deletions)

    def _exchange(self, name: str, old: Version | None, new: Version | None) -> None:
        if new and contribute_alike(self._settings, old, new):
            self.passing.append(new)  # it left, and came back
            return
        if old:
            self.removed.append((name, old))
        if new:
            self.added.append((name, new))

    def _note_change(self, name: str, old: Version | None, new: Version | None) -> None:
        self.changed_ids.append(name)
        self.has_changed_contents = True
        if old and self._settings.period:
            self.left.append((old.time or 0, name))
        if new and self._settings.period:
            self.entered.append((new.time or 0, name))


def warn_of_unapplied(overridden: int, outdated: int) -> None:
    if overridden:
        log.warning(
            "%d documents were left as they are, because their ids came from Kafka."
            " Send the new text to the topic.",
            overridden,
        )
    if outdated:
        log.warning(
            "Records that changed nothing, because their file is older than the last change to"
            " their documents: %d. To apply such a file, send it through standard input.",
            outdated,
        )


def undecided(version: Version) -> Reject:
    """For a version from Kafka that a truncation may or may not have been meant for."""
    detail = (
        "another partition has a truncation of its table with the same timestamp, so which came"
        " first is not known; its document was kept"
    )
    return Reject(str(version.stream), version.offset, "truncate", detail)

"""An index's one writer."""

import contextlib
import dataclasses
import functools
import itertools
import math
import os
import shutil
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from ri_stream.durable import publish, sync
from ri_stream.errors import StoreError
from ri_stream.progress import Progress, silent
from ri_stream.store import (
    change_log,
    documents,
    followed,
    keys,
    metadata,
    outbox,
    replacement,
    retention,
)
from ri_stream.store.commit import Commit
from ri_stream.store.editing import undecided
from ri_stream.store.environment import DATA_FILE, Environment
from ri_stream.store.ledger import Author
from ri_stream.store.locks import writer_lock
from ri_stream.store.lsm.compaction import Compactor
from ri_stream.store.migration import migrate
from ri_stream.store.model import Batch, Reject
from ri_stream.store.policy import NEW_POLICY, Policy, StorageOptions
from ri_stream.store.store import Store, is_index
from ri_stream.store.timeline import Timeline, clock
from ri_stream.store.transaction import Transaction
from ri_stream.store.truncations import Truncation, Verdict
from ri_stream.store.versions import Versions, without_text
from ri_stream.sums.settings import Settings

# The vocabulary reveals the text, so other users of the machine may not look.
DIRECTORY_MODE = 0o750
SCRATCH = ".creating"
EXPIRIES_A_COMMIT = 10_000
# A writer with nothing to commit looks at the clock this often, in milliseconds.
CLOCK_INTERVAL = 10_000


class Writer:
    def __init__(
        self,
        path: str | os.PathLike[str],
        settings: Mapping[str, Any] | None = None,
        storage: StorageOptions | None = None,
        *,
        author: Author | None = None,
        daemon: bool = False,
        expires: bool = True,
    ) -> None:
        """Opens the index, which must have the given settings, or creates it with them.

        Without `expires`, this writer does not apply the retention.
        """
        path = Path(path)
        settings = settings or {}
        storage = storage or StorageOptions()
        if path.is_file():
            raise StoreError(f"{path} is a file, and an index is a directory.", "Check --index.")
        # Wrong settings are refused before a directory is made.
        wanted = None if is_index(path) else new_settings(settings, storage)
        self._author = author or Author()
        self._committing = threading.RLock()
        self._clock_read_at: int | None = None
        self._outbox_tag: str | None = None

        with contextlib.ExitStack() as undo:
            path.mkdir(DIRECTORY_MODE, parents=True, exist_ok=True)
            undo.enter_context(writer_lock(path, "daemon" if daemon else "command"))
            shutil.rmtree(path / SCRATCH, ignore_errors=True)
            if wanted and not is_index(path):
                _create(path, wanted, storage.applied_to(NEW_POLICY))

            self.store = undo.enter_context(Store(path, writable=True))
            if daemon:
                self.store.environment.verify_pages()
            if wanted != self.store.settings:
                self.store.require(settings)
            with self.store.read() as state:
                self._timeline = state.timeline
                stored_policy = state.policy
                self._policy = storage.applied_to(stored_policy)
                retention.require_consent(state, self._policy.retention, storage.shorten_retention)
            migrate(self.store)

            self._compactor = Compactor(self.store)
            undo.callback(lambda: self._compactor.close())  # it may have been replaced
            if self._policy != stored_policy:
                self._change_policy(stored_policy)
            if not expires:
                self._policy = dataclasses.replace(self._policy, retention=None)
            # The last writer may have left some of the upkeep undone.
            self._has_expired_documents = self._timeline.cutoff is not None
            self._compactor.wake()
            self.commit([])
            self._closing = undo.pop_all()

    @property
    def on_fold(self) -> Callable[[float], None]:
        """Called, in any thread, with the seconds that each fold took."""
        return self._compactor.on_fold

    @on_fold.setter
    def on_fold(self, listener: Callable[[float], None]) -> None:
        self._compactor.on_fold = listener

    @property
    def journal_tokens(self) -> int:
        return self._compactor.journal_tokens

    def commit(self, batches: Sequence[Batch]) -> None:
        """Makes the batches and their positions durable, together or not at all.

        Without batches it still applies the retention, and notices if the index was removed.
        """
        with self._committing:
            if batches or self._has_time_passed():
                self.apply(functools.partial(Commit, batches=batches))
                return
            self.store.environment.require_in_place()
            self._compactor.wait_if_behind()
            self._delete_expired_documents(EXPIRIES_A_COMMIT)

    def prepare(self, batches: Sequence[Batch]) -> Commit:
        """Tokenises, also while another commit is written. Give its `renewed` to `apply`."""
        return Commit(self.store.settings, self._policy, self._timeline, batches)

    def apply(
        self,
        prepare: Callable[[Settings, Policy, Timeline], Commit],
        before_sync: Callable[[], None] = lambda: None,
    ) -> None:
        """Makes the commit that `prepare` gives for the index as it is.

        It calls `before_sync` when little is left to do but to wait for the disk.
        """
        with self._committing:
            self._compactor.wait_if_behind()
            commit = prepare(self.store.settings, self._policy, self._timeline)
            if truncations := commit.truncations():
                rejects = self._truncate_stored(truncations)
                # That may have moved the cut-off, so the batches are admitted again.
                commit = prepare(self.store.settings, self._policy, self._timeline)
                commit.rejects += rejects
            self._write(commit, before_sync=before_sync)
            # Faster than documents arrive, but a large period must not hold up ingest.
            self._delete_expired_documents(EXPIRIES_A_COMMIT + 2 * commit.edit_count)

    def start_outbox(self) -> bool:
        """From now on, commits are kept to be handed over. Returns whether it was restored."""
        with self._committing:
            with self.store.environment.write() as txn:
                is_copy = outbox.start(txn)
            self._outbox_tag = outbox.new_tag()
            # It gives the index a commit with the new tag, and hands over the present cut-off.
            self._write(Commit(self.store.settings, self._policy, self._timeline, []), is_due=True)
        return is_copy

    def replace_contents(self, source: Store, progress: Progress = silent) -> None:
        """Makes the index equal to another of the same settings, in one transaction."""
        environment = self.store.environment
        with self._committing, source.read() as new:
            self._compactor.close()
            try:
                copied = replacement.copy_runs(environment, new.txn, progress)
                with environment.read() as old, environment.write() as txn:
                    replacement.replace(txn, old, new.txn, copied, progress)
                    self._author.record_commit(txn)
                self._policy = new.policy
                self._timeline = new.timeline
                self._has_expired_documents = new.cutoff is not None
            finally:
                on_fold = self.on_fold
                self._compactor = Compactor(self.store)
                self.on_fold = on_fold

    def fold(self, *, only_if_due: bool = False) -> None:
        """Folds the journal now. No sum changes, but later reads are cheaper."""
        with self._committing:
            self._delete_expired_documents(math.inf)
        self._compactor.fold_now(only_if_due)

    def compaction_paused(self) -> contextlib.AbstractContextManager[None]:
        """For a caller that adds up runs itself. Meanwhile nothing else deletes a run."""
        return self._compactor.compaction_paused()

    def new_run_number(self) -> int:
        """For a run that the caller writes, and that a commit then lists."""
        return next(self._compactor.run_numbers)

    def close(self) -> None:
        self._closing.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _write(
        self,
        commit: Commit,
        *,
        is_due: bool = False,
        before_sync: Callable[[], None] = lambda: None,
    ) -> None:
        """With `is_due`, it goes into the outbox even if it has changed nothing."""
        with self.store.environment.write() as txn:
            entries = commit.write(txn)
            self._compactor.append(txn, entries)
            if commit.has_changed_contents:
                self._author.record_commit(txn)
            has_new_cutoff = commit.timeline.cutoff != self._timeline.cutoff
            if commit.has_own_batches or (self._outbox_tag and (is_due or has_new_cutoff)):
                self._log(txn, commit)
            before_sync()
        self._compactor.committed(entries)
        if has_new_cutoff:
            self._has_expired_documents = True
            self._compactor.wake()
        self._timeline = commit.timeline

    def _log(self, txn: Transaction, commit: Commit) -> None:
        # The index is no longer only the sum of the shards that it may have followed.
        followed.forget(txn)
        if self._outbox_tag:
            logged = commit.as_logged(txn.get_json(keys.REVISION))
            if logged:
                outbox.append(txn, self._outbox_tag, logged)
                return
        outbox.break_series(txn)

    def _has_time_passed(self) -> bool:
        """Whether the timeline must move on, although no sample has come."""
        if self._policy.retention is None:
            return False
        now = clock()
        if self._clock_read_at is not None and abs(now - self._clock_read_at) < CLOCK_INTERVAL:
            return False
        self._clock_read_at = now
        with self.store.read() as state:
            return retention.timeline_with(state, self._policy.retention) != self._timeline

    def _truncate_stored(self, truncations: Sequence[Truncation]) -> list[Reject]:
        """Deletes what truncations cover, ahead of the commit that holds them.

        A table may be too large for one transaction. After a crash between two of these, the
        source gives the truncation again. Returns a reject for what may or may not be covered.
        """
        rejects = []
        untraced = 0
        for stored in self._stored_in_steps():
            covered = []
            for name, versions in stored:
                for version in versions:
                    verdict = max(each.judge_earlier_arrival(version) for each in truncations)
                    if verdict is Verdict.DELETE:
                        covered.append(name)
                    elif verdict is Verdict.UNDECIDED and version.is_local:
                        untraced += 1
                    elif verdict is Verdict.UNDECIDED:
                        rejects.append(undecided(version))
            if covered:
                self._compactor.wait_if_behind()
                settings = self.store.settings
                self._write(
                    Commit.of_sweep(settings, self._policy, self._timeline, covered, truncations)
                )
        if untraced:
            detail = (
                f"it truncates a table, and {untraced:,} documents from before format 3 do not say"
                " which table they came from; they were kept"
            )
            rejects.append(Reject("truncation", 0, "truncate", detail))
        return rejects

    def _stored_in_steps(self) -> Iterator[list[tuple[str, Versions]]]:
        """All documents, a transaction's worth at a time. The caller may write in between."""
        start = ""
        while True:
            with self.store.environment.read() as txn:
                found = documents.every(txn, start)
                stored = list(itertools.islice(found, documents.DOCUMENTS_A_TRANSACTION))
            if not stored:
                return
            yield stored
            last_name, _ = stored[-1]
            start = last_name + "\0"

    def _delete_expired_documents(self, enough: float) -> None:
        if self._has_expired_documents:
            is_done = retention.delete_expired_documents(self.store.environment, enough)
            self._has_expired_documents = not is_done

    def _change_policy(self, old: Policy) -> None:
        """Texts go first, so that after a crash the index does not claim to have none."""
        if old.keep_text and not self._policy.keep_text:
            self._delete_texts()
        with self.store.environment.write() as txn:
            self._policy.write(txn)
            followed.forget(txn)
            outbox.break_series(txn)
            self._author.record_commit(txn)

    def _delete_texts(self) -> None:
        for stored in self._stored_in_steps():
            rewrites = [(name, old, without_text(old)) for name, old in stored]
            with self.store.environment.write() as txn:
                documents.rewrite(txn, rewrites, self.store.settings.period is not None)
                change_log.append(txn, [name for name, old, new in rewrites if old != new])


def new_settings(given: Mapping[str, Any], storage: StorageOptions) -> Settings:
    """A retention needs periods, and implies days."""
    if storage.applied_to(NEW_POLICY).retention and not given.get("period"):
        given = {**given, "period": "day"}
    return Settings.of(**given)


def _create(path: Path, settings: Settings, policy: Policy) -> None:
    """The data file appears with its header in it, so a crash leaves an index or none."""
    scratch = path / SCRATCH
    scratch.mkdir()
    try:
        environment = Environment.open(scratch, writable=True)
        with contextlib.closing(environment), environment.write() as txn:
            metadata.start_index(txn, settings)
            change_log.start(txn)
            policy.write(txn)
        publish(scratch / DATA_FILE, path / DATA_FILE)
    finally:
        shutil.rmtree(scratch)
    sync(path.absolute().parent)

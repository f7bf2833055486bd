"""An index's one writer."""

import contextlib
import itertools
import math
import os
import shutil
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from ri_stream.durable import publish, sync
from ri_stream.errors import StoreError
from ri_stream.store import documents, metadata, retention
from ri_stream.store.commit import Commit
from ri_stream.store.environment import DATA_FILE, Environment
from ri_stream.store.ledger import Author
from ri_stream.store.locks import writer_lock
from ri_stream.store.lsm.compaction import Compactor
from ri_stream.store.migration import migrate
from ri_stream.store.model import Batch, Edit
from ri_stream.store.policy import NEW_POLICY, Policy, StorageOptions
from ri_stream.store.store import Store, is_index
from ri_stream.sums.settings import Settings

# The vocabulary reveals the text, so other users of the machine may not look.
DIRECTORY_MODE = 0o750
SCRATCH = ".creating"
EXPIRIES_A_COMMIT = 10_000


class Writer:
    def __init__(
        self,
        path: str | os.PathLike[str],
        settings: Mapping[str, Any] | None = None,
        storage: StorageOptions | None = None,
        *,
        author: Author | None = None,
        daemon: bool = False,
    ) -> None:
        """Opens the index, which must have the given settings, or creates it with them."""
        path, settings, storage = Path(path), settings or {}, storage or StorageOptions()
        if path.is_file():
            raise StoreError(f"{path} is a file, and an index is a directory.", "Check --index.")
        wanted = None if is_index(path) else new_settings(settings, storage)
        self._author, self._committing = author or Author(), threading.RLock()
        with contextlib.ExitStack() as undo:
            path.mkdir(DIRECTORY_MODE, parents=True, exist_ok=True)
            undo.enter_context(writer_lock(path, "daemon" if daemon else "command"))
            shutil.rmtree(path / SCRATCH, ignore_errors=True)
            if wanted and not is_index(path):
                _create(path, wanted, storage.applied_to(NEW_POLICY))
            self.store = undo.enter_context(Store(path, writable=True))
            if daemon:
                self.store.environment.verify_pages()
            if not wanted or wanted != self.store.settings:
                self.store.require(settings)
            with self.store.read() as state:
                self._timeline, stored = state.timeline, state.policy
                self._policy = storage.applied_to(stored)
                retention.require_consent(state, self._policy.retention, storage.shorten_retention)
            migrate(self.store)
            self._compactor = Compactor(self.store)
            undo.callback(self._compactor.close)
            if self._policy != stored:
                self._change_policy(stored)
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
            self.store.environment.require_in_place()
            self._compactor.wait_if_behind()
            period, timeline = self.store.settings.period, self._timeline
            if batches or timeline.retaining(period, self._policy.retention) != timeline:
                self._write(Commit(self.store.settings, self._policy, timeline, batches))
            # Faster than documents arrive, but a large period must not hold up ingest.
            edits = sum(len(batch.edits) for batch in batches)
            self._delete_expired_documents(EXPIRIES_A_COMMIT + 2 * edits)

    def forget(self, ids: Sequence[str]) -> list[str]:
        """Deletes documents, and returns the ids that it did not know."""
        with self._committing:
            with self.store.read() as state:
                known = {name: None for name in ids if state.document(name)}
                for name in known:
                    if documents.is_from_kafka(documents.load(state.txn, name)):
                        raise StoreError(
                            f"The document {name!r} came from Kafka, and a replay would bring it"
                            " back. Nothing was forgotten.",
                            "Send a tombstone: ri-stream produce -b HOST:PORT -t TOPIC"
                            " --tombstone ID",
                        )
            self.commit([Batch(edits=[Edit(name, None) for name in known])])
        return [name for name in dict.fromkeys(ids) if name not in known]

    def fold(self, *, only_if_due: bool = False) -> None:
        """Folds the journal now. No sum changes, but later reads are cheaper."""
        with self._committing:
            self._delete_expired_documents(math.inf)
        self._compactor.fold_now(only_if_due)

    def close(self) -> None:
        self._closing.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _write(self, commit: Commit) -> None:
        with self.store.environment.write() as txn:
            entries = commit.write(txn)
            self._compactor.append(txn, entries)
            if commit.has_changed_contents:
                self._author.record_commit(txn)
        self._compactor.committed(entries)
        if commit.timeline.cutoff != self._timeline.cutoff:
            self._has_expired_documents = True
            self._compactor.wake()
        self._timeline = commit.timeline

    def _delete_expired_documents(self, enough: float) -> None:
        if self._has_expired_documents:
            is_done = retention.delete_expired_documents(self.store.environment, enough)
            self._has_expired_documents = not is_done

    def _change_policy(self, old: Policy) -> None:
        """Texts go first, so that after a crash the index does not claim to have none."""
        if old.keep_text and not self._policy.keep_text:
            _delete_texts(self.store)
        with self.store.environment.write() as txn:
            self._policy.write(txn)
            self._author.record_commit(txn)


def new_settings(given: Mapping[str, Any], storage: StorageOptions) -> Settings:
    """A retention needs periods, and implies days."""
    if storage.applied_to(NEW_POLICY).retention and not given.get("period"):
        given = {**given, "period": "day"}
    return Settings.of(**given)


def _create(path: Path, settings: Settings, policy: Policy) -> None:
    """The data file appears with its header in it, so a crash leaves an index or none."""
    scratch = path / SCRATCH
    scratch.mkdir()
    with contextlib.closing(Environment.open(scratch, writable=True)) as new, new.write() as txn:
        metadata.put_header(txn, settings)
        policy.write(txn)
    publish(scratch / DATA_FILE, path / DATA_FILE)
    shutil.rmtree(scratch)
    sync(path.absolute().parent)


def _delete_texts(index: Store) -> None:
    start: str | None = ""
    while start is not None:
        with index.environment.write() as txn:
            limit = documents.DOCUMENTS_A_TRANSACTION
            found = list(itertools.islice(documents.every(txn, start), limit))
            rewrites = [(name, old, documents.without_text(old)) for name, old in found]
            documents.store(txn, rewrites, index.settings.period is not None)
        start = found[-1][0] + "\0" if found else None

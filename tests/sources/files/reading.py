"""Ingest of files in the test's own process, into a real index."""

import contextlib
import math
import os
import threading
from unittest import mock

from ri_stream.index.ingest import ingest
from ri_stream.sources.files import listing, scanner
from ri_stream.sources.files.samples import read_batches
from ri_stream.sources.files.source import FileSource
from ri_stream.sources.files.tracker import FileOptions
from ri_stream.sources.records.sample import samples_of
from ri_stream.store.model import Batch, Edit
from ri_stream.store.store import Store
from ri_stream.store.writer import Writer

POLICY = ("skip_bad", "change", "add_changed", "count_copies")


def source_of(writer, *paths, follow=False, **given):
    policy = {name: given.pop(name) for name in POLICY if name in given}
    return contextlib.closing(FileSource(paths, given, writer.store, follow=follow, **policy))


def ingest_files(index, *paths, settings=None, **given):
    """Returns the digest."""
    with Writer(index, settings) as writer, source_of(writer, *paths, **given) as source:
        ingest(source, writer, threading.Event())
    return digest(index)


class Follower:
    """The daemon's file source without its thread and its pauses, so that no test waits."""

    def __init__(self, index, *paths, **given):
        policy = {name: given.pop(name) for name in POLICY if name in given}
        self.writer = Writer(index)
        options = FileOptions(given, follow=True, **policy)
        self.scanner = scanner.Scanner(paths, options, self.writer.store, lambda: None)
        self.settled_seconds = 0

    @property
    def set_aside(self):
        return [os.path.basename(path) for path in self.scanner.status.set_aside]  # noqa: PTH119

    def look(self, commits=None):
        """Looks at all files once, and returns their new texts. It may lose the last commits."""
        with (
            mock.patch.object(listing, "LISTING_SHARE", math.inf),
            mock.patch.object(scanner, "SETTLED_SECONDS", self.settled_seconds),
        ):
            batches = list(self.scanner.scan())[:commits]
        self.writer.commit(batches)
        self.scanner.catalog.committed(batches)
        texts = [text for batch in batches for text in batch.texts]
        texts += [edit.text or b"" for batch in batches for edit in batch.edits]
        return [" ".join(text.decode().split()) for text in texts]

    def digest(self):
        with self.writer.store.read() as state:
            return state.digest()

    def close(self):
        self.scanner.close()
        self.writer.close()


def digest(index):
    with Store(index) as store, store.read() as state:
        return state.digest()


def counts(index):
    with Store(index) as store, store.read() as state:
        blocks = state.vocabulary()
        return {word: int(n) for block in blocks for word, n in zip(*block, strict=True)}


def rejects(index):
    with Store(index) as store, store.read() as state:
        return [(reject.offset, reject.reason) for reject in state.rejects()]


def digest_of(index, *texts, **documents):
    """The digest of these samples, which no file has touched."""
    edits = [Edit(name, text.encode()) for name, text in documents.items()]
    with Writer(index) as writer:
        writer.commit([Batch(texts=[text.encode() for text in texts], edits=edits)])
    return digest(index)


def samples_in(path, **given):
    return [sample for batch in read_batches(path, given) for sample in samples_of(batch)]


def texts_in(path, **given):
    return [sample.text.decode() for sample in samples_in(path, **given)]


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def append(path, content):
    with path.open("ab") as file:
        file.write(content.encode() if isinstance(content, str) else content)


def age(path, seconds=3600):
    os.utime(path, (0, path.stat().st_mtime - seconds))
    return path

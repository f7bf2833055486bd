"""Times one ingest, and with workers, the parts of it that the index's own process does."""

import contextlib
import os
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import ri_stream
from ri_stream.backfill import joining
from ri_stream.store.bulk.sorted_files import SortedFile, bytes_of
from ri_stream.store.environment import Environment

WORKERS = 2
PROBE_BYTES = 1 << 30


@dataclass
class SharedRun:
    seconds: float = 0
    worker_seconds: float = 0  # of their processors
    reduce_seconds: float = 0  # while rows were added up and stored
    # The next three are of the index's process.
    cpu_seconds: float = 0
    wait_seconds: float = 0  # within its transactions
    row_seconds: float = 0  # the part of both that went into copying rows
    words: int = 0
    map_bytes: int = 0
    row_bytes: int = 0  # of the new runs
    rollup_bytes: int = 0  # and of those that were added up again
    document_bytes: int = 0

    @property
    def serial_seconds(self):
        return self.cpu_seconds + self.wait_seconds

    @property
    def copied_bytes(self):
        return self.row_bytes + self.rollup_bytes + self.document_bytes


def time_command(index, arguments, is_alone):
    command = [sys.executable, "-m", "ri_stream", "ingest", "--index", index, *arguments]
    if is_alone:
        command = ["taskset", "-c", str(min(os.sched_getaffinity(0))), *command]
    else:
        command += ["--workers", str(WORKERS)]
    os.sync()
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def time_parts(index, path, settings, options, scratch):
    probes = _Probes()
    os.sync()
    began = time.perf_counter()
    before = os.times()
    with probes.installed():
        opened = ri_stream.Index(index, **settings)
        summary = opened.ingest(
            path, workers=WORKERS, scratch=scratch, progress=probes.on_progress, **options
        )
    after = os.times()
    run = probes.run
    run.seconds = time.perf_counter() - began
    run.cpu_seconds = time.process_time() - probes.cpu_at_start
    run.worker_seconds = after.children_user - before.children_user
    run.worker_seconds += after.children_system - before.children_system
    run.words = summary.tokens
    return run


def disk_speed(folder):
    """Bytes a second, of one large file that is written and then synced."""
    path = folder / "probe"
    chunk = os.urandom(8 << 20)
    os.sync()
    began = time.perf_counter()
    with path.open("wb", buffering=0) as file:
        for _ in range(PROBE_BYTES // len(chunk)):
            file.write(chunk)
        os.fdatasync(file.fileno())
    seconds = time.perf_counter() - began
    path.unlink()
    return PROBE_BYTES / seconds


class _Probes:
    def __init__(self):
        self.run = SharedRun()
        self.cpu_at_start = None
        self._is_copying_rows = False
        self._counting = threading.Lock()

    def on_progress(self, stage, done, total):
        """Starting the cluster is not counted."""
        if stage != "Connecting to the workers" and self.cpu_at_start is None:
            self.cpu_at_start = time.process_time()

    @contextlib.contextmanager
    def installed(self):
        write = Environment.write
        read = SortedFile.read
        store_rows = joining.store_rows
        commit = joining.Joiner.commit
        make_load = joining.BulkLoad
        run = self.run

        @contextlib.contextmanager
        def timed_write(environment):
            with self._timed(counts_wait=True), write(environment) as txn:
                yield txn

        def timed_read(file, scratch):
            with self._timed(counts_wait=False):
                return read(file, scratch)

        def counted(files):
            for file in files:
                run.rollup_bytes += file.size
                yield file

        def noting_store_rows(environment, scratch, files):
            self._is_copying_rows = True
            began = time.perf_counter()
            store_rows(environment, scratch, counted(files))
            run.reduce_seconds += time.perf_counter() - began
            self._is_copying_rows = False

        def noting_commit(joiner, batches, tasks):
            run.map_bytes += sum(bytes_of(each.sums.rows + each.sums.edits) for each in tasks)
            commit(joiner, batches, tasks)
            # Only what is stored after the last commit is a rollup or a compaction.
            run.row_bytes += run.rollup_bytes
            run.rollup_bytes = 0

        def noting_load(*fields):
            load = make_load(*fields)
            run.document_bytes += bytes_of(load.record_files)
            return load

        with (
            mock.patch.object(Environment, "write", timed_write),
            mock.patch.object(SortedFile, "read", timed_read),
            mock.patch.object(joining, "store_rows", noting_store_rows),
            mock.patch.object(joining.Joiner, "commit", noting_commit),
            mock.patch.object(joining, "BulkLoad", noting_load),
        ):
            yield

    @contextlib.contextmanager
    def _timed(self, counts_wait):
        """A wait for one of the cores, which the workers share here, is not a wait for the disk."""
        began = time.perf_counter() - _seconds_without_core()
        cpu_before = time.thread_time()
        yield
        cpu = time.thread_time() - cpu_before
        wait = time.perf_counter() - _seconds_without_core() - began - cpu if counts_wait else 0
        with self._counting:
            self.run.wait_seconds += wait
            if self._is_copying_rows:
                self.run.row_seconds += cpu + wait


def _seconds_without_core():
    """For how long this thread has been ready to run, and has not run."""
    _, nanoseconds, _ = Path("/proc/thread-self/schedstat").read_text().split()
    return int(nanoseconds) / 1e9

"""What the long-lived processes and the folders hold, read again and again during a soak."""

import contextlib
import os
import statistics
import time
from collections import defaultdict
from pathlib import Path

import lmdb
import psutil

from benchmarks.deployment.trial import print_table

QUARTERS = ("First quarter", "Second", "Third", "Fourth")
READINGS_A_QUARTER = 30
LONG_LIVED = (None, "HTTP", "stories", "publishing documents")
JOBS = ("snapshot", "backup", "full_backup", "publish_topic", "publish_documents", "publish_to")
COUNTERS = (
    "commit_duration_seconds_count",
    "samples_expired_total",
    "http_restarts_total",
    "stories_restarts_total",
)


class Readings:
    def __init__(self, deployment):
        self._deployment = deployment
        self._memory = defaultdict(_by_quarter)
        self._descriptors = defaultdict(_by_quarter)
        self._threads = defaultdict(_by_quarter)
        self._disk = defaultdict(_by_quarter)

    def take_for(self, seconds):
        began = time.monotonic()
        count = len(QUARTERS) * READINGS_A_QUARTER
        for number in range(count):
            time.sleep(max(began + seconds * (number + 1) / count - time.monotonic(), 0))
            self._deployment.restart_ended()
            self._take(number // READINGS_A_QUARTER)

    def print(self):
        print(f"\nA cell has the median of {READINGS_A_QUARTER} readings, and then the highest.")
        for title, series in (
            ("Anonymous memory, MiB", self._memory),
            ("Descriptors", self._descriptors),
            ("Threads", self._threads),
            ("Disk, MB", self._disk),
        ):
            rows = [(name, *map(_cell, quarters)) for name, quarters in series.items()]
            print_table([title, *QUARTERS], rows)

    def _take(self, quarter):
        for each in self._deployment.processes():
            if each.role not in LONG_LIVED:
                continue
            with contextlib.suppress(psutil.NoSuchProcess):
                memory = each.process.memory_info()
                self._memory[each.name][quarter].append((memory.rss - memory.shared) / 2**20)
                self._descriptors[each.name][quarter].append(each.process.num_fds())
                self._threads[each.name][quarter].append(each.process.num_threads())
        for name, path in self._folders().items():
            self._disk[name][quarter].append(_size_of(path) / 1e6)
        for each in self._deployment.members:
            used = used_bytes(each.index)
            self._disk[f"{each.name}, used pages of data.mdb"][quarter].append(used / 1e6)

    def _folders(self):
        deployment = self._deployment
        merger = deployment.merger.index
        folders = {f"{each.name}, data.mdb": each.index / "data.mdb" for each in deployment.members}
        return folders | {
            "The hand-over directory": deployment.hand_over,
            "Of that, increments": deployment.hand_over / ".increments",
            "merger, story database": merger / "stories",
            "merger, snapshots": merger / "snapshots",
            "merger, copies of the topics": merger / "published",
            "The published snapshots": deployment.published,
            "single, snapshots": deployment.single.index / "snapshots",
            "single, backups": deployment.single.index / "backups",
        }


def print_jobs(deployment):
    """From the daemons' metrics, so since each one's start."""
    jobs = []
    counters = []
    for member in deployment.members:
        totals = defaultdict(float)
        for sample in member.daemon.samples():
            totals[sample.name.removeprefix("ri_stream_")] += sample.value
        for job in JOBS:
            if totals[f"{job}_interval_seconds"]:
                runs = int(totals[f"{job}_duration_seconds_count"])
                mean = totals[f"{job}_duration_seconds_sum"] / max(runs, 1)
                failures = int(totals[f"{job}_failures_total"])
                jobs.append((f"{member.name}, {job}", f"{runs:,}", f"{mean:.2f}", failures))
        counters.append((member.name, *(f"{totals[name]:,.0f}" for name in COUNTERS)))
    print_table(["Job", "Successes", "Mean seconds", "Failures"], jobs)
    header = ["Daemon", "Commits", "Expired documents", "HTTP restarts", "Stories restarts"]
    print_table(header, counters)


def _by_quarter():
    return [[] for _ in QUARTERS]


def _cell(values):
    if not values:
        return ""
    digits = 1 if 0 < max(values) < 10 and isinstance(values[0], float) else 0
    return f"{statistics.median(values):.{digits}f} ({max(values):.{digits}f})"


def used_bytes(index):
    """The rest of the file is free pages, and those that only a reader still needs."""
    with lmdb.open(str(index), readonly=True, lock=False, lib_version=0) as environment:
        pages = environment.stat()
    return pages["psize"] * (pages["branch_pages"] + pages["leaf_pages"] + pages["overflow_pages"])


def _size_of(path):
    """The bytes that its files take. They may be removed meanwhile, and share their content."""
    files = [Path(folder, name) for folder, _, names in os.walk(path) for name in names]
    sizes = {}
    for file in [path, *files]:
        with contextlib.suppress(FileNotFoundError):
            status = file.lstat()
            sizes[status.st_ino] = 512 * status.st_blocks
    return sum(sizes.values())

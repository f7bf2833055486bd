"""Kills a daemon again and again while text flows through a real broker, then compares digests.

The seed decides the text, the targets and the delays. Where a kill lands also depends on the
machine, so that is read afterwards, and a kill that misses its phase is repeated.
"""

import contextlib
import itertools
import json
import multiprocessing
import os
import random
import shutil
import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import psutil

from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.store import SnapshotStore
from ri_stream.store.periods import period_start
from ri_stream.store.policy import parse_retention
from ri_stream.store.store import Store, is_index
from ri_stream.times import format_time
from tests.faults.launcher import PHASES, launch
from tests.store.helpers import command, day, status
from tests.support import wait_for

# The longest delay from a target's start to the kill, in seconds. It is longer than the phase,
# so that kills also land at its end, and is halved after each miss.
DELAYS = {
    "creation": 0.01,
    "commit": 0.015,
    "fold": 0.05,
    "compaction": 0.05,
    "expiry": 0.012,
    "snapshot": 0.6,
    "anywhere": 0.6,
}
PARTITIONS = 3
ATTEMPTS = 30

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload([__name__, "tests.broker"])


class Kind(NamedTuple):
    preset: str = "wide"
    documents: bool = False  # with ids, which are also replaced and deleted
    retention: str | None = None  # with it, there are periods, and two shards
    period: str = "day"


class Victim:
    """A daemon, which leads a session of its own."""

    def __init__(self, arguments, log_file, *kill):
        self._log_file = log_file
        log_file.write_text("")
        self.process = PROCESSES.Process(target=launch, args=(arguments, log_file, *kill))
        self.process.start()

    @property
    def log(self):
        return self._log_file.read_text()

    def wait(self, expected):
        self.process.join(120)
        code = self.process.exitcode
        if code is None:
            self.process.kill()
        assert code == expected, self.log
        assert "error" not in self.log and "Traceback" not in self.log, self.log
        wait_for(lambda: not any(map(self._is_child, psutil.pids())))

    def _is_child(self, pid):
        """An orphan stays a zombie where nothing reaps it, as in a container without an init."""
        try:
            is_own = os.getsid(pid) == self.process.pid
            return is_own and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except (ProcessLookupError, psutil.NoSuchProcess):
            return False


class Round:
    """One topic into one new index, or into two shards that are then merged."""

    def __init__(self, broker, folder, seed, kind, corpus=None):
        """`corpus` holds pairs of a time and a text, to draw from in place of random words."""
        self.broker = broker
        self.folder = folder
        self.seed = seed
        self.kind = kind
        self.corpus = corpus
        self.random = random.Random(seed)
        self.indexes = [folder / f"index-{number}" for number in range(2 if kind.retention else 1)]
        self.topic = broker.create_topic(PARTITIONS)
        self.settings = ["--preset", kind.preset]
        if kind.retention:
            self.settings += ["--period", kind.period, "--time-field", "time"]
        self.sent = []

    def run(self, targets):
        """Counts the kills, and those that landed in each phase. One may land in several."""
        landed = Counter()
        with self._feeding():
            for target in targets:
                landed += self._kill_until_in(target)
        self._catch_up()
        whole = self.indexes[0]
        cutoff = float("-inf")
        if self.kind.retention:
            whole = self.folder / "merged"
            command("merge", "--out", whole, *self.indexes)
            cutoff = self._checked_cutoff(whole)
        clean_digest = self._clean_digest(cutoff)
        assert status(whole)["digest"] == clean_digest, f"digests differ, seed {self.seed}"
        return landed

    def _start(self, index, target=None, delay=0):
        flags = index.with_suffix(".flags")
        flags.write_bytes(bytes(len(PHASES)))
        arguments = ["run", "--index", index, "-b", self.broker.address, "-t", self.topic]
        arguments += ["--format", "json", "--listen", "127.0.0.1:0", *self.settings]
        arguments += ["--snapshot-every", "0.1s" if target == "snapshot" else 0]
        arguments += ["--keep-snapshots", 1, "--rank", 20, "--min-count", 1]
        if self.kind.documents:
            arguments += ["--id-from-key"]
        if self.kind.retention:
            shard = f"{self.indexes.index(index)}/2"
            arguments += ["--retention", self.kind.retention, "--shard", shard]
        return Victim(arguments, index.with_suffix(".log"), flags, index, target, delay)

    def _kill_until_in(self, target):
        landed = Counter()
        for attempt in range(ATTEMPTS):
            index = self.random.choice(self.indexes)
            if target == "creation" and is_index(index):
                Store(index).close()  # the last kill came late, and must have left an index
                shutil.rmtree(index)
            delay = self.random.uniform(0, DELAYS[target]) * 0.5**attempt
            self._start(index, target, delay).wait(-signal.SIGKILL)
            flags = index.with_suffix(".flags").read_bytes()
            landed.update(["kills", *itertools.compress(PHASES, flags)])
            snapshots = SnapshotStore(index)
            for name in snapshots.names():
                Snapshot(snapshots.path / name).verify()
            if target == "anywhere" or landed[target]:
                return landed
        raise AssertionError(f"none of {ATTEMPTS} kills landed in a {target}")

    def _catch_up(self):
        def is_done():
            assert all(victim.process.is_alive() for victim in victims), victims[0].log
            is_up = all("Listening" in victim.log for victim in victims)
            return is_up and sum(map(_records_read, self.indexes)) == len(self.sent)

        victims = [self._start(index) for index in self.indexes]
        try:
            wait_for(is_done)
        finally:
            for victim in victims:
                victim.process.terminate()
        for victim, index in zip(victims, self.indexes, strict=True):
            victim.wait(0)
            assert not (index / ".creating").exists()
            command("check", index)

    @contextlib.contextmanager
    def _feeding(self):
        stop = threading.Event()
        chance = random.Random(self.seed)

        def feed(producer):
            deliveries = []
            while not stop.wait(0.02):
                for key, time, text in (self._record(chance) for _ in range(3)):
                    self.sent.append((key, time, text))
                    value = text and json.dumps({"time": format_time(time), "text": text}).encode()
                    deliveries.append(producer.send(self.topic, value, key and key.encode()))
            for delivery in deliveries:
                delivery.get(60)

        with self.broker.producer() as producer, ThreadPoolExecutor(1) as pool:
            feeder = pool.submit(feed, producer)
            try:
                yield
            finally:
                stop.set()
            feeder.result()

    def _record(self, chance):
        """Days pass quickly, and a record may be up to a week late."""
        words = [f"w{int(chance.paretovariate(0.35)) % 3000}" for _ in range(chance.randint(1, 60))]
        days_late = int(chance.random() ** 4 * 8)
        time = day(len(self.sent) // 25 - days_late)
        text = " ".join(words)
        if self.corpus:
            time, text = chance.choice(self.corpus)
        if not self.kind.documents:
            return None, time, text
        return str(chance.randrange(400)), time, text if chance.random() < 0.9 else None

    def _versions(self):
        return [(key or f"#{at}", time, text) for at, (key, time, text) in enumerate(self.sent)]

    def _last_versions(self):
        last = {name: (name, time, text) for name, time, text in self._versions()}
        return [(name, time, text) for name, time, text in last.values() if text]

    def _cutoff_by(self, versions):
        by_time = sorted(versions, key=lambda version: version[1])
        latest = {name: time for name, time, text in by_time if text}
        now = sorted(latest.values())[-10]
        return period_start(self.kind.period, now - parse_retention(self.kind.retention))

    def _checked_cutoff(self, index):
        """A version that is replaced or deleted may have moved it first, and it never goes back."""
        with Store(index) as store, store.read() as state:
            cutoff = state.cutoff
        earliest = self._cutoff_by(self._last_versions())
        latest = self._cutoff_by(self._versions())
        assert earliest <= cutoff <= latest, f"a wrong cut-off, seed {self.seed}"
        return cutoff

    def _clean_digest(self, cutoff):
        """That of a file with the surviving texts, read once, without a fault or a retention."""
        records = [
            {"id": name, "time": format_time(time), "text": text}
            for name, time, text in self._last_versions()
            if time >= cutoff
        ]
        clean = self.folder / "clean"
        file = self.folder / "clean.jsonl"
        file.write_text("".join(json.dumps(record) + "\n" for record in records))
        ids = ["--id-field", "id"] if self.kind.documents else []
        command("ingest", "--index", clean, file, *self.settings, *ids)
        return status(clean)["digest"]


def _records_read(path):
    with Store(path) as store, store.read() as state:
        return sum(state.offsets().values())

"""A real daemon in a process of its own, and text to feed it. Benchmarks use these too."""

import contextlib
import json
import os
import random
import re
import subprocess
import threading
import urllib.error
import urllib.request

import psutil
from prometheus_client.parser import text_string_to_metric_families

from ri_stream.snapshot.store import SnapshotStore
from ri_stream.store.model import Batch
from ri_stream.store.store import Store
from ri_stream.store.writer import Writer
from tests.support import COMMAND, wait_for

WORDS = [first + second + "n" for first in ("ka", "lo", "mi", "su", "te") for second in "abcdefgh"]
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def sentences(count, seed=0):
    choose = random.Random(seed)
    return [" ".join(choose.choices(WORDS, k=10)) for _ in range(count)]


def append(path, lines):
    with path.open("a") as file:
        file.writelines(f"{line}\n" for line in lines)
    return path


def pairs_file(folder):
    """A similarity test, nine tenths of which the sentences cover."""
    pairs = [f"{WORDS[number]}\t{WORDS[-number]}\t{number}" for number in range(1, 10)]
    return append(folder / "pairs.tsv", [*pairs, "never\tseen\t1"])


def digest(index):
    with Store(index) as opened, opened.read() as state:
        return state.digest()


def clean_digest(folder, lines):
    """The digest of an index that gets these lines in one commit."""
    with Writer(folder / "clean") as writer:
        writer.commit([Batch(texts=[line.encode() for line in lines])])
    return digest(folder / "clean")


def fetch(url, token=None):
    """The status and the body."""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    try:
        response = DIRECT.open(urllib.request.Request(url, headers=headers), timeout=90)
    except urllib.error.HTTPError as refusal:
        response = refusal
    with response:
        return response.status, response.read().decode()


def is_gone(process):
    """An orphan stays a zombie where nothing reaps it, as in a container without an init."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Running:
    """A command that serves HTTP. Leaving the `with` block kills it, if it still runs."""

    def __init__(self, arguments, *, command=COMMAND, env=None, **options):
        self.process = subprocess.Popen(
            [*command, *map(str, arguments)],
            stderr=subprocess.PIPE,
            encoding="utf-8",
            env={**os.environ, "RI_STREAM_LISTEN": "127.0.0.1:0", **(env or {})},
            **options,
        )
        self.log = ""
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.kill()
        if failure:
            print(self.log)

    def _read_log(self):
        with self.process.stderr:
            for line in self.process.stderr:
                self.log += line

    def wait_for(self, condition, seconds=90):
        """Fails at once if the process ends first."""

        def checked():
            assert self.process.poll() is None, self.log
            return condition()

        return wait_for(checked, seconds)

    @property
    def url(self):
        return self.wait_for(lambda: re.search(r"Listening on (http://[\d.:]+)", self.log))[1]

    def get(self, path, token=None):
        return fetch(self.url + path, token)

    def json(self, path, token=None):
        status, body = self.get(path, token)
        assert status == 200, body
        return json.loads(body)

    def samples(self):
        families = text_string_to_metric_families(self.get("/metrics")[1])
        return [sample for family in families for sample in family.samples]

    def metric(self, name, /, **labels):
        """The sum of the series with this name, after the prefix, and these labels."""
        found = [
            sample.value
            for sample in self.samples()
            if sample.name == f"ri_stream_{name}" and labels.items() <= sample.labels.items()
        ]
        assert found, f"there is no series {name} {labels}"
        return sum(found)

    def reach(self, name, least, seconds=90, **labels):
        self.wait_for(lambda: self.metric(name, **labels) >= least, seconds)

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def child(self, module):
        """The child whose module's name ends so, or None."""
        for child in self.children():
            with contextlib.suppress(psutil.NoSuchProcess):
                if any(part.endswith(module) for part in child.cmdline()[:4]):
                    return child
        return None

    def ended(self):
        """Waits for the exit status."""
        status = self.process.wait(90)
        self._reader.join()
        assert "Traceback" not in self.log, self.log
        return status

    def stop(self):
        self.process.terminate()
        assert self.ended() == 0, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()


class Daemon(Running):
    def __init__(self, index, *arguments, **options):
        super().__init__(["run", "--index", index, *arguments], **options)
        self.snapshots = SnapshotStore(index)

    def await_snapshots(self, count, seconds=90):
        self.reach("snapshot_duration_seconds_count", count, seconds)


def from_kafka(broker, topic):
    return "-b", broker.address, "-t", topic, "--format", "text"

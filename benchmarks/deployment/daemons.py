"""Starts the daemons, and finds their processes."""

import contextlib
import json
from dataclasses import dataclass
from typing import NamedTuple

import psutil

from benchmarks.deployment.stream import RETENTION_HOURS
from tests.broker import free_ports
from tests.daemon.running import Daemon

TEACHER = "Xenova/all-MiniLM-L6-v2"
SETTINGS = "--period", "hour", "--time-field", "time"
READING = "--format", "json", "--id-from-key", *SETTINGS, "--retention", f"{RETENTION_HOURS}h"
PARTITIONS = 4
# By the last part of a child's module.
CHILDREN = {
    "http": "HTTP",
    "worker": "stories",
    "take_snapshot": "snapshot",
    "take_backup": "backup",
    "publish": "publishing",
    "publish_documents": "publishing documents",
    "resync_process": "resync",
}


@dataclass(frozen=True)
class Load:
    """Times are in seconds."""

    history_words: int  # in the topic at the start, and in each index from then on
    document_words: int
    words_between_bursts: int
    words_a_second: float
    writes_a_second: float
    queries_a_second: float
    snapshot_every: float
    hand_over_every: float
    teacher: str


class Member:
    """A daemon that keeps its index and its port when it is started again."""

    def __init__(self, name, index, port, arguments):
        self.name = name
        self.index = index
        self.url = f"http://127.0.0.1:{port}"
        self.runs = []
        self._arguments = *arguments, "--listen", f"127.0.0.1:{port}", "--log-format", "json"

    @property
    def daemon(self):
        return self.runs[-1]

    @property
    def is_running(self):
        return self.daemon.process.poll() is None

    def start(self):
        self.runs.append(Daemon(self.index, *self._arguments))

    def events(self):
        """The level and the message of each line that its runs have logged."""
        for run in self.runs:
            for line in run.log.splitlines():
                try:
                    event = json.loads(line)
                except ValueError:
                    yield "unformatted", line
                else:
                    yield event["level"], event["message"]

    def processes(self):
        found = []
        with contextlib.suppress(psutil.NoSuchProcess):
            parent = psutil.Process(self.daemon.process.pid)
            found.append(NamedProcess(self, None, parent))
            for child in parent.children():
                if role := _role_of(child):
                    found.append(NamedProcess(self, role, child))
        return found


class NamedProcess(NamedTuple):
    member: Member
    role: str | None  # None for the daemon itself
    process: psutil.Process

    @property
    def name(self):
        return f"{self.member.name}, {self.role}" if self.role else self.member.name


def _role_of(child):
    try:
        command = child.cmdline()
    except psutil.NoSuchProcess:
        return None
    # It is empty for a child that has ended, and the parent's for one that has only just begun.
    if command[1:3] != ["-P", "-m"]:
        return None
    return CHILDREN[command[3].rpartition(".")[2]]


class Deployment:
    def __init__(self, folder, broker, webhook_url, load):
        self.folder = folder
        self.broker = broker
        self.load = load
        self.hand_over = folder / "hand-over"
        self.published = folder / "published"
        self.topic = broker.create_topic(PARTITIONS)
        self.word_topic = f"{self.topic}-words"
        self.document_topic = f"{self.topic}-documents"
        self.alert_topic = f"{self.topic}-alerts"
        self.faults = []  # what has gone wrong while it ran

        reading = ["-b", broker.address, "-t", self.topic, *READING, "--keep-field", "country"]
        handing_over = ["--backup-every", load.hand_over_every, "--backup-to", self.hand_over]
        merging = ["--merge-from", self.hand_over, "-b", broker.address]
        merging += ["--snapshot-every", load.snapshot_every, "--teacher", load.teacher]
        merging += ["--publish-topic", self.word_topic, "--publish-documents", self.document_topic]
        merging += ["--publish-to", self.published, "--alert-by", "country"]
        merging += ["--alert-topic", self.alert_topic, "--alert-webhook", webhook_url]
        # The merger's jobs are the larger, and the two share the cores.
        seldom = 4 * load.snapshot_every
        arguments = {
            "shard 0": [*reading, "--shard", "0/2", *handing_over],
            "shard 1": [*reading, "--shard", "1/2", *handing_over],
            "merger": merging,
            "single": [*reading, "--snapshot-every", seldom, "--backup-every", seldom],
        }
        ports = free_ports(len(arguments))
        self.members = [
            Member(name, folder / name.replace(" ", "-"), port, arguments[name])
            for name, port in zip(arguments, ports, strict=True)
        ]
        *self.shards, self.merger, self.single = self.members

    @contextlib.contextmanager
    def running(self):
        """Whatever still runs when the block ends is killed, and its children end with it."""
        try:
            for member in self.members:
                member.start()
            yield
        finally:
            for member in self.members:
                if member.runs:
                    member.daemon.kill()

    def processes(self):
        return [each for member in self.members for each in member.processes()]

    def restart_ended(self):
        """No daemon should end by itself. If one does, the trial notes that and goes on."""
        for member in self.members:
            if not member.is_running:
                last_line = member.daemon.log.strip().rpartition("\n")[2]
                self.faults.append(f"The daemon {member.name} ended by itself: {last_line}")
                member.start()

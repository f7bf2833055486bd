"""The course of a trial: start, run under load, catch up, stop, check and report."""

import contextlib
import re
import signal
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.dated_stream import any_broker
from benchmarks.deployment.checks import Checks
from benchmarks.deployment.daemons import Deployment
from benchmarks.deployment.stream import Stream
from benchmarks.deployment.traffic import Traffic
from ri_stream.query.stories.database import FOLDER, StoryDatabase
from ri_stream.store.store import Store
from tests.daemon.running import is_gone
from tests.stories.messages import Receiver
from tests.support import wait_for

START_SECONDS = 600
CATCH_UP_SECONDS = 240  # besides two intervals of the snapshots
SCRAPE_SECONDS = 0.5  # More often would take a core from the jobs that it waits for.
PUBLISHING_JOBS = "publish_topic", "publish_to", "publish_documents"


class Trial:
    def __init__(self, deployment, stream, webhook, seed):
        self.deployment = deployment
        self.traffic = Traffic(deployment, stream, webhook, seed)
        self.kills = Counter()  # by the name of the process
        self._stream = stream
        self._checks = Checks(deployment, stream, self.traffic, webhook)

    @classmethod
    @contextlib.contextmanager
    def started(cls, data, scratch, load, seed):
        """The daemons have read the history, and the merger has published its first snapshot."""
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up
        report_progress("Starting the broker")
        with (
            tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder,
            any_broker() as broker,
            Receiver() as webhook,
        ):
            deployment = Deployment(Path(folder).absolute(), broker, webhook.url, load)
            stream = Stream(data, load, seed)
            broker.send(deployment.topic, stream.records_until(load.history_words))
            with deployment.running():
                report_progress("Waiting for the first snapshot")
                trial = cls(deployment, stream, webhook, seed)
                trial._catch_up(START_SECONDS)
                report_progress("Running under load")
                yield trial

    def catch_up(self):
        report_progress("Catching up")
        deployment = self.deployment
        deployment.restart_ended()
        try:
            self._catch_up(CATCH_UP_SECONDS + 2 * deployment.load.snapshot_every)
        except (AssertionError, OSError) as error:
            deployment.faults.append(f"The daemons did not catch up: {str(error)[-300:]}")

    def finish(self):
        """Stops the daemons, and prints what it finds. Exits with status 1 if anything is wrong."""
        self._stop()
        report_progress("Checking")
        findings = self._checks.findings(self.kills)
        stream = self._stream
        print(f"\nThe topic got {stream.records:,} records with {stream.words:,} words.")
        self._print_queries()
        self._print_log()
        rows = [
            (claim, "yes" if finding.holds else "NO", finding.measured)
            for claim, finding in findings.items()
        ]
        print_table(["Check", "Holds", "Measured"], rows)
        report_progress("Done")
        if not all(finding.holds for finding in findings.values()):
            sys.exit(1)

    def _catch_up(self, seconds):
        deadline = time.monotonic() + seconds

        def wait(member, condition):
            member.daemon.wait_for(condition, deadline - time.monotonic())

        def await_current(job, since):
            def is_current():
                time.sleep(SCRAPE_SECONDS)
                return merger.daemon.metric(f"{job}_current_timestamp_seconds") >= since

            wait(merger, is_current)

        merger = self.deployment.merger
        for member in self.deployment.single, merger:
            wait(member, lambda member=member: self._has_read_all(member))
        last_commit = merger.daemon.metric("commit_last_success_timestamp_seconds")
        await_current("snapshot", time.time())
        snapshot_done = time.time()
        for job in PUBLISHING_JOBS:
            await_current(job, snapshot_done)
        await_current("stories", max(last_commit, 1))
        wait(merger, lambda: not _waiting_alerts(merger.index))

    def _has_read_all(self, member):
        # The line comes once the index exists, also in a merger that had to wait for a shard.
        if "Open the page" not in member.daemon.log:
            return False
        with Store(member.index) as store, store.read() as state:
            return sum(state.offsets().values()) == self._stream.records

    def _stop(self):
        deployment = self.deployment
        processes = [each.process for each in deployment.processes()]
        # The merger goes first, or it would report the shards as stopped.
        for member in deployment.merger, deployment.single, *deployment.shards:
            member.daemon.process.terminate()
            if status := member.daemon.process.wait(90):
                deployment.faults.append(f"The daemon {member.name} stopped with status {status}.")
        wait_for(lambda: all(map(is_gone, processes)))

    def _print_queries(self):
        rows = []
        for route, statuses in self.traffic.statuses.items():
            counts = ", ".join(f"{status}: {count:,}" for status, count in statuses.most_common())
            waits = [1000 * each for each in self.traffic.waits[route]] or [0]
            rows.append((route, counts, f"{statistics.median(waits):.0f}", f"{max(waits):.0f}"))
        print_table(["Queries to the merger", "By status", "Median, ms", "Longest, ms"], rows)

    def _print_log(self):
        counts = Counter()
        for member in self.deployment.members:
            for level, message in member.events():
                if level != "info":
                    message = message.replace(str(self.deployment.folder), "")
                    counts[member.name, re.sub(r"\b\d[\w.:-]*\w|\b\d", "N", message)[:200]] += 1
        rows = [(name, message, count) for (name, message), count in counts.items()]
        print_table(["Daemon", "Warning or error, with N for each number", "Times"], rows)


def _waiting_alerts(index):
    with StoryDatabase(index / FOLDER).transaction() as connection:
        return connection.execute("SELECT count(*) FROM outbox").fetchone()[0]


def print_table(header, rows):
    print()
    for row in header, ["---"] * len(header), *rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)


def report_progress(text):
    print(time.strftime("%H:%M:%S"), text, file=sys.stderr, flush=True)

"""Four clients query the real daemon while it ingests from a real broker.

python -m benchmarks.query_load DATA [--index READY] [--changes 5]

1. The cost to ingest: wiki-30m-more as a backlog, read with no clients, with paced ones and
   with ones that never pause. No snapshot is taken meanwhile.
2. Paced clients, during a steady stream and the daemon's own snapshots, one after the other.
"""

import contextlib
import http.client
import itertools
import random
import shutil
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

import numpy as np

from benchmarks.live_words import arguments, more_text, prepare
from ri_stream.snapshot.reader import Snapshot
from tests.broker import Broker
from tests.daemon.running import Daemon, from_kafka
from tests.support import cli

CLIENTS = 4
PAUSE = 0.05  # between a paced client's requests
STEADY_SAMPLES_PER_SECOND = 70  # about 10,000 tokens
PATIENCE = 3600


class Answer(NamedTuple):
    seconds: float
    snapshot: str | None  # None if the request failed


def query(address, words, seed, pause, stop):
    choose, answers = random.Random(seed), []
    with contextlib.closing(http.client.HTTPConnection(address, timeout=60)) as connection:
        while not stop.wait(pause):
            began, snapshot = time.perf_counter(), None
            try:
                connection.request(
                    "GET", "/v1/similar?" + urlencode({"word": choose.choice(words)})
                )
                response = connection.getresponse()
                if response.read() and response.status == 200:
                    snapshot = response.headers["Ri-Stream-Snapshot"]
            except (OSError, http.client.HTTPException):
                connection.close()
            answers.append(Answer(time.perf_counter() - began, snapshot))
    return answers


@contextlib.contextmanager
def clients(daemon, words, count, pause):
    """Yields a list, which holds their answers after the block."""
    address, stop, answers = daemon.url.removeprefix("http://"), threading.Event(), []
    with ThreadPoolExecutor(CLIENTS) as pool:
        running = [pool.submit(query, address, words, seed, pause, stop) for seed in range(count)]
        try:
            yield answers
        finally:
            stop.set()
    answers.extend(answer for client in running for answer in client.result())


def report(title, rate, answers, seconds):
    """Prints a row of the table, and returns how many requests failed."""
    failed = sum(answer.snapshot is None for answer in answers)
    cells = [""] * 6
    if answers:
        times = np.percentile([1000 * answer.seconds for answer in answers], [50, 99, 100])
        cells = [f"{len(answers):,}", f"{len(answers) / seconds:.0f}", failed]
        cells += [f"{each:.1f}" for each in times]
    print("|", " | ".join(map(str, [title, rate, *cells])), "|", flush=True)
    return failed


def status(daemon):
    return daemon.json("/v1/status")["daemon"]


def read_backlog(index, source, words, samples, count, pause):
    """Tokens a second from the first look, when the server is up; the answers; the seconds."""
    with Daemon(index, *source, "--snapshot-every", 0) as daemon:
        daemon.wait_for(lambda: status(daemon)["ready"])
        with clients(daemon, words, count, pause) as answers:
            first, began = status(daemon), time.perf_counter()
            assert first["samples"] < samples, "the backlog is too short to time"
            while (last := status(daemon))["samples"] < samples:
                time.sleep(0.1)
            seconds = time.perf_counter() - began
    return (last["tokens"] - first["tokens"]) / seconds, answers, seconds


def cost_to_ingest(broker, ready, words, lines):
    backlog, source = ready.with_name("backlog.txt"), from_kafka(broker, "backlog")
    backlog.write_text("".join(lines), "utf-8")
    cli("produce", *source, "--create-topic", 4, backlog)
    samples, failed, alone = Snapshot(ready).info.samples + len(lines), 0, None
    loads = ("no", 0, 0), ("paced", CLIENTS, PAUSE), ("unpaced", CLIENTS, 0), ("no", 0, 0)
    for kind, count, pause in loads:
        index = shutil.copytree(ready, ready.with_name("copy"))
        rate, answers, seconds = read_backlog(index, source, words, samples, count, pause)
        shutil.rmtree(index)
        alone = alone or rate
        speed = f"{rate:,.0f} ({rate / alone:.2f} of the first)"
        failed += report(f"A backlog, {kind} clients", speed, answers, seconds)
    return failed


def through_changes(broker, index, words, lines, changes):
    topic, stream, seen = broker.create_topic(4), itertools.cycle(lines), set()
    schedule = "--snapshot-every", "1s", "--keep-snapshots", 1
    with (
        Daemon(index, *from_kafka(broker, topic), *schedule) as daemon,
        broker.producer() as producer,
    ):
        daemon.wait_for(lambda: status(daemon)["ready"])
        with clients(daemon, words, CLIENTS, PAUSE) as answers:
            first, began, lag = status(daemon), time.perf_counter(), 0
            while len(seen) <= changes:
                assert time.perf_counter() - began < PATIENCE, daemon.log
                now = daemon.json("/v1/status")
                seen.add(now["snapshot"]["name"])
                lag = max(lag, now["daemon"]["lag"] or 0)
                for line in itertools.islice(stream, STEADY_SAMPLES_PER_SECOND):
                    producer.send(topic, line.encode())
                time.sleep(1)
            seconds = time.perf_counter() - began
        daemon.stop()
    answering = len({answer.snapshot for answer in answers} - {None})
    title = f"A stream for {seconds:.0f} s, {answering} snapshots answered, lag up to {lag}"
    rate = (now["daemon"]["tokens"] - first["tokens"]) / seconds
    return report(title, f"{rate:,.0f}", answers, seconds)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--changes", type=int, default=5)
    given = parser.parse_args()
    with more_text(given.data) as file:
        lines = file.readlines()
    with tempfile.TemporaryDirectory() as work:
        index = prepare(given, Path(work) / "index")
        words = Snapshot(index).index_to_key
        with Broker(light=False) as broker:
            print("| Load | Tokens/s | Requests | A second | Failed | p50 ms | p99 ms | Longest |")
            print("|---" * 8 + "|")
            failed = cost_to_ingest(broker, index, words, lines)
            failed += through_changes(broker, index, words, lines, given.changes)
    if failed:
        sys.exit(f"{failed} requests failed")


if __name__ == "__main__":
    main()

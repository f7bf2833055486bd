"""The daemon at a steady pace from a real broker, on 90 days of wiki-10m, kept for 90. Needs Linux.

python -m benchmarks.soak DATA steady [--seconds 300]   what ingest costs
python -m benchmarks.soak DATA long [--seconds 7200]    whether anything grows, with publishing and
                                                        queries
"""

import argparse
import contextlib
import itertools
import statistics
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import psutil

from benchmarks import dated_stream
from benchmarks.dated_stream import DATED, PATIENCE, RETENTION, RETENTION_DAYS, any_broker
from ri_stream.snapshot.reader import Snapshot
from ri_stream.store.writer import Writer
from tests.daemon.running import Daemon
from tests.support import cli

SCRAPE_SECONDS = 15
QUERIES_A_SECOND = 10
# Of each 20 queries, as a page that is left open would mix them.
QUERIES = ["similar?word={}"] * 15 + ["status"] * 3 + ["history?word={}", "trending"]


@contextlib.contextmanager
def beside(work, *arguments):
    """Runs `work(stop, *arguments)` during the block."""
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(work, stop, *arguments)
        try:
            yield
        finally:
            stop.set()
        future.result()


def feed(stop, broker, topic, given, sent):
    """The records' own time runs faster than the clock, so that periods expire."""
    began, path = time.monotonic(), given.data / dated_stream.MORE
    with broker.producer() as producer:
        for record in dated_stream.records(path, given.words / RETENTION_DAYS, RETENTION_DAYS):
            if stop.wait(max(began + sent["words"] / given.rate - time.monotonic(), 0)):
                return
            producer.send(topic, record.as_json().encode())
            sent.update(words=record.words, bytes=len(record.text.encode()))


def query(stop, daemon, statuses):
    words = itertools.cycle(Snapshot(daemon.snapshots.index).index_to_key[:5000])
    routes = itertools.cycle(QUERIES)
    while not stop.wait(1 / QUERIES_A_SECOND):
        statuses[daemon.get("/v1/" + next(routes).format(quote(next(words))))[0]] += 1


def spent(processes):
    """Seconds of a core, and bytes written. `write_bytes` would count whole large folios."""
    seconds = sum(sum(process.cpu_times()[:2]) for process in processes)
    return Counter(cpu=seconds, written=sum(each.io_counters().write_chars for each in processes))


def scrape_for(daemon, seconds):
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        daemon.get("/metrics")
        time.sleep(min(left, SCRAPE_SECONDS))


def steady(broker, topic, index, given):
    sent = Counter()
    with Daemon(index, "-b", broker.address, "-t", topic, *DATED, "--snapshot-every", 0) as daemon:
        broker.send(topic, ['{"text": "the first commit loads the kernels", "time": "2020-03-01"}'])
        daemon.reach("commit_duration_seconds_count", 1)
        daemon.reach("vocabulary_words", 0, PATIENCE)
        processes = [psutil.Process(daemon.process.pid), *daemon.children()]
        commits, before = daemon.metric("commit_duration_seconds_count"), spent(processes)
        with beside(feed, broker, topic, given, sent):
            scrape_for(daemon, given.seconds)
        running, before = spent(processes) - before, spent(processes)
        commits = daemon.metric("commit_duration_seconds_count") - commits
        compactions = daemon.metric("fold_duration_seconds_count")
        scrape_for(daemon, idle_seconds := min(given.seconds, 60))
        idle = spent(processes) - before
        daemon.stop()
    # What is left in the journal is compacted now, so that a short run pays for that too.
    with Writer(index) as writer:
        before = spent([psutil.Process()])
        writer.fold()
        owed = spent([psutil.Process()]) - before
    total, seconds = running + owed, given.seconds
    print(f"{sent['words'] / seconds:,.0f} words/s for {seconds:g} s", end=": ")
    print(f"{commits:.0f} commits, {compactions:.0f} compactions, and one of the rest")
    print(f"Share of a core, all processes: {total['cpu'] / seconds:.2%}", end=" ")
    print(f"(compaction: {owed['cpu'] / seconds:.2%}). Idle: {idle['cpu'] / idle_seconds:.2%}")
    print(f"Bytes written for each byte of text: {total['written'] / sent['bytes']:.1f}")


def observe(daemon):
    seen = {}
    writer, http = psutil.Process(daemon.process.pid), daemon.child("ri_stream.http")
    for name, process in ("writer", writer), ("HTTP", http):
        memory = process.memory_info()
        seen[f"{name}, anonymous MiB"] = (memory.rss - memory.shared) / 2**20
        seen[f"{name}, descriptors"] = process.num_fds()
        seen[f"{name}, threads"] = process.num_threads()
    seen["tokens, millions"] = daemon.metric("tokens_total") / 1e6
    seen["file, MB"] = daemon.metric("store_size_bytes") / 1e6
    return seen


def long(broker, topic, index, given):
    sent, statuses, quarters = Counter(), Counter(), []
    arguments = [
        "-b",
        broker.address,
        "-t",
        topic,
        *DATED,
        "--snapshot-every",
        given.snapshot_every,
    ]
    arguments += ["--publish-topic", f"{topic}-vectors", "--publish-to", index.with_name("copies")]
    with Daemon(index, *arguments) as daemon:
        daemon.await_snapshots(1, PATIENCE)
        with beside(feed, broker, topic, given, sent), beside(query, daemon, statuses):
            for quarter in range(4):
                seen = []
                for _ in range(30):
                    time.sleep(given.seconds / 120)
                    seen.append(observe(daemon))
                cli("backup", "--index", index, copy := index.with_name(f"backup-{quarter}"))
                contents = (copy / "data.mdb").stat().st_size / 1e6
                quarters.append([each | {"contents at its end, MB": contents} for each in seen])
        jobs = "snapshot", "publish_topic", "publish_to"
        counted = [
            f"{job}_{end}" for job in jobs for end in ("duration_seconds_count", "failures_total")
        ]
        counted += ["fold_duration_seconds_count", "published_records_total"]
        for name in *counted, "samples_expired_total", "http_restarts_total":
            print(f"{name}: {daemon.metric(name):.0f}")
        daemon.stop()
    print(f"{sent['words']:,} words sent. Queries, by status: {dict(statuses)}")
    print(f"Each quarter of {given.seconds:g} s: the median (and the most) of 30 readings")
    print("| Quarter | 1 | 2 | 3 | 4 |\n|---|---|---|---|---|")
    for name in quarters[0][0]:
        series = [[each[name] for each in seen] for seen in quarters]
        cells = [f"{statistics.median(values):.1f} ({max(values):.1f})" for values in series]
        print("|", " | ".join([name, *cells]), "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("trial", choices=["steady", "long"])
    parser.add_argument("--words", type=int, default=10_000_000, help="In the first 90 days.")
    parser.add_argument("--scratch", type=Path, default=".", help="On a disk, not in memory.")
    parser.add_argument("--seconds", type=float)
    parser.add_argument("--rate", type=float, default=1000, help="Words a second.")
    parser.add_argument("--snapshot-every", default="2m", help="In the long trial.")
    given = parser.parse_args()
    trial, seconds = {"steady": (steady, 300), "long": (long, 7200)}[given.trial]
    given.seconds = given.seconds or seconds
    with tempfile.TemporaryDirectory(dir=given.scratch) as folder, any_broker() as broker:
        index, text = Path(folder) / "index", Path(folder) / "first.jsonl"
        path, words_a_day = given.data / dated_stream.FIRST, given.words / RETENTION_DAYS
        dated_stream.write(text, dated_stream.records(path, words_a_day, limit=given.words))
        cli("ingest", "--index", index, text, *DATED, *RETENTION)
        trial(broker, broker.create_topic(4), index, given)


if __name__ == "__main__":
    main()

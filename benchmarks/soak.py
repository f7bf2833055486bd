"""Daemons at a steady rate from a real broker. Needs Linux.

python -m benchmarks.soak DATA steady [--seconds 300]
python -m benchmarks.soak DATA long [--seconds 7200] [--pace 1]

`steady` measures what ingest costs one daemon, on 90 days of Wikipedia that are kept for 90. `long`
shows whether anything grows in the four daemons of benchmarks/deployment, which have every feature
switched on. With --pace 15, it packs the text, snapshots, writes and queries of those seconds into
a fifteenth of the time.
"""

import argparse
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from benchmarks import dated_stream
from benchmarks.dated_stream import DATED, PATIENCE, RETENTION, RETENTION_DAYS, any_broker
from benchmarks.deployment.daemons import TEACHER, Load
from benchmarks.deployment.readings import Readings, print_jobs
from benchmarks.deployment.trial import Trial
from ri_stream.store.writer import Writer
from tests.daemon.running import Daemon
from tests.support import cli

SCRAPE_SECONDS = 15
# Of the long trial, at a pace of 1.
SNAPSHOT_SECONDS = 240
HAND_OVER_SECONDS = 5
QUERIES_A_SECOND = 5
WRITES_A_SECOND = 0.5
BURSTS = 30  # in all, so that they stay below the hourly limit of alerts


def long(given):
    load = Load(
        history_words=given.words,
        document_words=150,
        words_between_bursts=int(given.seconds * given.rate / BURSTS),
        words_a_second=given.rate * given.pace,
        writes_a_second=WRITES_A_SECOND * given.pace,
        queries_a_second=QUERIES_A_SECOND * given.pace,
        snapshot_every=SNAPSHOT_SECONDS / given.pace,
        hand_over_every=max(HAND_OVER_SECONDS / given.pace, 1),
        teacher=given.teacher,
    )
    with Trial.started(given.data, given.scratch, load, seed=0) as trial:
        readings = Readings(trial.deployment)
        with trial.traffic.flowing():
            readings.take_for(given.seconds / given.pace)
        trial.catch_up()
        readings.print()
        print_jobs(trial.deployment)
        trial.finish()


def steady(given):
    with tempfile.TemporaryDirectory(dir=given.scratch) as folder, any_broker() as broker:
        index = Path(folder) / "index"
        words_a_day = given.words / RETENTION_DAYS
        first = dated_stream.records(given.data / dated_stream.FIRST, words_a_day, 0, given.words)
        file = dated_stream.write(Path(folder) / "first.jsonl", first)
        cli("ingest", "--index", index, file, *DATED, *RETENTION)
        # The records' own time runs faster than the clock, so that periods expire.
        more = dated_stream.records(given.data / dated_stream.MORE, words_a_day, RETENTION_DAYS)
        measure_costs(broker, index, more, given.rate, given.seconds)


def measure_costs(broker, index, records, rate, seconds):
    topic = broker.create_topic(4)
    idle_seconds = min(seconds, 60)
    with Daemon(index, "-b", broker.address, "-t", topic, *DATED, "--snapshot-every", 0) as daemon:
        broker.send(topic, ['{"text": "the first commit loads the kernels", "time": "2020-03-01"}'])
        daemon.reach("commit_duration_seconds_count", 1)
        daemon.reach("vocabulary_words", 0, PATIENCE)
        processes = [psutil.Process(daemon.process.pid), *daemon.children()]
        commits_before = daemon.metric("commit_duration_seconds_count")
        at_start = spent(processes)
        with ThreadPoolExecutor(1) as pool:
            feeding = pool.submit(feed, broker, topic, records, rate, seconds)
            scrape_for(daemon, seconds)
        sent = feeding.result()
        at_end = spent(processes)
        commits = daemon.metric("commit_duration_seconds_count") - commits_before
        folds = daemon.metric("fold_duration_seconds_count")
        scrape_for(daemon, idle_seconds)
        idle = spent(processes) - at_end
        daemon.stop()
    # What is left in the journal is folded now, so that a short run pays for that too.
    with Writer(index) as writer:
        before = spent([psutil.Process()])
        writer.fold()
        owed = spent([psutil.Process()]) - before
    total = at_end - at_start + owed
    print(f"{sent['words'] / seconds:,.0f} words/s for {seconds:g} s", end=": ")
    print(f"{commits:.0f} commits, {folds:.0f} folds, and one of the rest")
    print(f"Share of a core, all processes: {total['cpu'] / seconds:.2%}", end=" ")
    print(f"(the last fold: {owed['cpu'] / seconds:.2%}). Idle: {idle['cpu'] / idle_seconds:.2%}")
    print(f"Bytes written for each byte of text: {total['written'] / sent['bytes']:.1f}")


def feed(broker, topic, records, rate, seconds):
    """Returns the words and the bytes of text that it has sent."""
    sent = Counter()
    began = time.monotonic()
    with broker.producer() as producer:
        while sent["words"] < rate * seconds:
            time.sleep(max(began + sent["words"] / rate - time.monotonic(), 0))
            record = next(records)
            producer.send(topic, record.as_json().encode())
            sent.update(words=record.words, bytes=len(record.text.encode()))
    return sent


def spent(processes):
    """Seconds of a core, and bytes written. `write_bytes` would count whole large folios."""
    seconds = sum(sum(process.cpu_times()[:2]) for process in processes)
    return Counter(cpu=seconds, written=sum(each.io_counters().write_chars for each in processes))


def scrape_for(daemon, seconds):
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        daemon.get("/metrics")
        time.sleep(min(left, SCRAPE_SECONDS))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    trials = parser.add_subparsers(required=True)
    for trial, words, seconds in (steady, 10_000_000, 300), (long, 2_000_000, 7200):
        options = trials.add_parser(trial.__name__)
        options.set_defaults(trial=trial)
        options.add_argument("--words", type=int, default=words, help="In the index at any time.")
        options.add_argument("--seconds", type=float, default=seconds)
        options.add_argument("--rate", type=float, default=1000, help="Words a second.")
        options.add_argument("--scratch", type=Path, default=".", help="On a disk, not in memory.")
        if trial is long:
            options.add_argument("--pace", type=float, default=1)
            options.add_argument("--teacher", default=TEACHER)
    given = parser.parse_args()
    given.trial(given)


if __name__ == "__main__":
    main()

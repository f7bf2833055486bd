"""--publish-documents on many documents: speed, memory, freshness, and what is sent again.

python -m benchmarks.publishing_documents DATA WORK prepare [--documents 100000]
python -m benchmarks.publishing_documents DATA WORK measure

A document is 40 words of DATA/corpus. The broker runs on the same machine.
"""

import argparse
import contextlib
import itertools
import shutil
import statistics
import time
import uuid
from pathlib import Path

from kafka import KafkaConsumer, TopicPartition
from xopen import xopen

import ri_stream
from benchmarks.dated_stream import FIRST, MORE, PATIENCE, any_broker
from tests.daemon.running import Daemon

WORDS = 40
PARTITIONS = 4
CURRENT = "publish_documents_current_timestamp_seconds"


def texts(data):
    pending = []
    for name in FIRST, MORE:
        with xopen(data / name) as file:
            for line in file:
                pending += line.split()
                while len(pending) >= WORDS:
                    yield " ".join(pending[:WORDS])
                    del pending[:WORDS]


def prepare(data, work, count):
    index = ri_stream.Index(work / "prepared")
    index.put(enumerate(itertools.islice(texts(data), count)))
    index.snapshot()


class Trial:
    def __init__(self, index, daemon, consumer):
        self.index = index
        self.daemon = daemon
        self.consumer = consumer
        self.peak_bytes = 0

    def note_memory(self):
        """The publisher's, without the files that it maps."""
        publisher = self.daemon.child("publish_documents")
        if publisher:
            memory = publisher.memory_info()
            self.peak_bytes = max(self.peak_bytes, memory.rss - memory.shared)

    def is_current(self, since):
        self.note_memory()
        return self.daemon.metric(CURRENT) > since

    def sent(self):
        return int(self.daemon.metric("published_documents_total"))

    def delay(self):
        """From a write's commit to its record at a consumer."""
        name = uuid.uuid4().hex
        self.consumer.seek_to_end()
        for partition in self.consumer.assignment():
            self.consumer.position(partition)
        self.index.put({name: "the river flows into the sea"})
        began = time.perf_counter()
        while True:
            for records in self.consumer.poll(10).values():
                if any(record.key == name.encode() for record in records):
                    return time.perf_counter() - began


def describe(delays):
    return f"median {statistics.median(delays):.2f} s, most {max(delays):.2f} s of {len(delays)}"


def measure(data, work):
    shutil.rmtree(work / "index", ignore_errors=True)
    index = ri_stream.Index(shutil.copytree(work / "prepared", work / "index"))
    count = index.status()["documents"]
    with any_broker() as broker, contextlib.ExitStack() as stack:
        topic = broker.create_topic(PARTITIONS, cleanup_policy="compact")
        consumer = KafkaConsumer(bootstrap_servers=broker.address, fetch_max_wait_ms=10)
        stack.callback(consumer.close)
        consumer.assign([TopicPartition(topic, number) for number in range(PARTITIONS)])
        options = "-b", broker.address, "--publish-documents", topic, "--snapshot-every", "1d"
        daemon = stack.enter_context(Daemon(index.path, *options))
        trial = Trial(index, daemon, consumer)

        while not daemon.metric("publish_documents_duration_seconds_count"):
            assert not daemon.metric("publish_documents_failures_total"), daemon.log
            trial.note_memory()
            time.sleep(0.5)
        seconds = daemon.metric("publish_documents_duration_seconds_sum")
        sent = trial.sent()
        print(f"At first: {sent:,} records in {seconds:.1f} s, {sent / seconds:,.0f} a second")
        print(f"Delay at rest: {describe([trial.delay() for _ in range(20)])}", flush=True)

        changed = itertools.islice(texts(data), count // 100)
        index.put((f"more-{at}", text[len(text) // 2 :]) for at, text in enumerate(changed))
        began = time.time()
        daemon.wait_for(lambda: trial.is_current(began), PATIENCE)
        index.snapshot()
        began = time.time()
        before = trial.sent()
        delays = []
        while not trial.is_current(began):
            delays.append(trial.delay())
            time.sleep(0.5)
        again = trial.sent() - before - len(delays)
        print(f"After 1% more: {again:,} sent again, compared in {time.time() - began:.1f} s")
        print(f"Delay meanwhile: {describe(delays)}")
        (copy,) = index.path.glob("published/*/copy.sqlite")
        print(f"Memory {trial.peak_bytes / 1e6:.0f} MB, copy {copy.stat().st_size / 1e6:.0f} MB")
        daemon.stop()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("what", choices=["prepare", "measure"])
    parser.add_argument("--documents", type=int, default=100_000)
    given = parser.parse_args()
    if given.what == "prepare":
        prepare(given.data, given.work, given.documents)
    else:
        measure(given.data, given.work)


if __name__ == "__main__":
    main()

"""The main job on wiki-10m: 120 days through a real broker, kept for 90, published and queried.

Its digest is compared with those of three other ways. Nothing is timed.

python -m benchmarks.end_to_end DATA [--words 10000000]
"""

import argparse
import itertools
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.dated_stream import DATED, FIRST, PATIENCE, RETENTION, any_broker, records, write
from ri_stream.snapshot.reader import Snapshot
from ri_stream.store.model import Batch
from ri_stream.store.store import Store
from ri_stream.store.writer import Writer
from tests.daemon.running import Daemon, digest
from tests.delivery.growing import differences, table
from tests.support import cli

TEST_SETS = ("men3000.tsv", "wordsim353.tsv", "synonyms-wordnet.tsv")
QUERIES = ("similar?word=city&n=3", "trending?n=3", "history?word=city")
SHOWN = ("samples_", "records_", "period_", "lag_", "snapshot_words", "published_", "evaluation_sc")


def through_kafka(index, corpus, samples, test_sets):
    evaluations = itertools.chain.from_iterable(("--eval", path) for path in test_sets)
    with any_broker() as broker:
        topic = broker.create_topic(4)
        source = "-b", broker.address, "-t", topic
        vectors = f"{topic}-vectors"
        broker.send(topic, corpus.read_text().splitlines())
        arguments = *source, *DATED, *RETENTION, *evaluations, "--publish-topic", vectors
        with Daemon(index, *arguments, "--snapshot-every", "30s") as daemon:
            counted = "samples_total", "records_expired_total"
            daemon.wait_for(lambda: sum(map(daemon.metric, counted)) == samples, PATIENCE)
            for job in "snapshot", "publish_topic":
                daemon.reach(f"{job}_current_timestamp_seconds", time.time(), PATIENCE)
                assert not daemon.metric(f"{job}_failures_total"), daemon.log
            for query in QUERIES:
                print(f"/v1/{query}: {str(daemon.json(f'/v1/{query}'))[:200]}")
            exposed = daemon.get("/metrics")[1]
            daemon.stop()
        if wrong := differences(table(broker, vectors), index):
            sys.exit(f"The topic differs from the snapshot in {len(wrong):,} words")
    print(f"The topic gives all {len(Snapshot(index)):,} words of the snapshot")
    subprocess.run(["promtool", "check", "metrics"], input=exposed, text=True, check=True)
    print("/metrics passes promtool. Of its series:")
    for line in exposed.splitlines():
        if line.removeprefix("ri_stream_").startswith(SHOWN):
            print(f"  {line}", flush=True)


def in_tiny_batches(index, kept):
    choose = random.Random(0)
    done = 0
    commits = 0
    with Writer(index, {"period": "day"}) as writer:
        while some := kept[done : done + choose.randint(1, 7)]:
            texts = [each.text.encode() for each in some]
            times = [each.time for each in some]
            writer.commit([Batch(texts=texts, times=times)])
            done += len(some)
            commits += 1
    print(f"The {len(kept):,} samples that are kept went in {commits:,} commits of 1 to 7")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--words", type=int, default=10_000_000)
    given = parser.parse_args()
    stream = list(records(given.data / FIRST, given.words / 120, limit=given.words))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        corpus = write(folder / "in order.jsonl", stream)
        shuffled = write(folder / "shuffled.jsonl", random.Random(0).sample(stream, len(stream)))
        test_sets = [given.data / "eval" / file for file in TEST_SETS]
        through_kafka(folder / "Kafka", corpus, len(stream), test_sets)
        for file in corpus, shuffled:
            cli("ingest", "--index", folder / f"the file {file.stem}", file, *DATED, *RETENTION)
        with Store(folder / "Kafka") as index, index.read() as state:
            kept = [record for record in stream if record.time >= state.cutoff]
        in_tiny_batches(folder / "tiny batches", kept)
        digests = {path.name: digest(path) for path in sorted(folder.iterdir()) if path.is_dir()}
    for way, found in digests.items():
        print(found, way)
    if len(set(digests.values())) > 1:
        sys.exit("The digests differ")


if __name__ == "__main__":
    main()

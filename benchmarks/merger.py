"""Two shards and a merger that share only a bucket, with a real broker and a real S3 server.

    python -m benchmarks.merger DATA [--words 1 10]

For indexes of each size, it sends 100 documents a second. It measures how long after the broker has
taken a document the merger's search finds it, and what each hand-over costs.
"""

import argparse
import contextlib
import gzip
import itertools
import json
import lzma
import os
import statistics
import string
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.broker import Broker
from tests.daemon.running import Daemon, digest
from tests.delivery.s3 import S3Server
from tests.support import cli

INTERVAL = "5s"
DOCUMENTS_A_SECOND = 100
TOKEN = "token-of-the-benchmark"


def corpus(data):
    with gzip.open(data / "corpus/wiki-10m.txt.gz", "rt") as lines:
        yield from lines
    with lzma.open(data / "corpus/wiki-30m-more.txt.xz", "rt") as lines:
        yield from lines


def first_words(documents, words):
    for name, text in documents:
        yield name, text
        words -= len(text.split())
        if words <= 0:
            return


def send_steadily(broker, topic, documents, seconds, sent):
    """One document of each second has a word that no other has. `sent` gets its time."""
    words = ("zq" + "".join(each) for each in itertools.product(string.ascii_lowercase, repeat=3))
    began = time.monotonic()
    with broker.producer() as producer:
        for second in range(seconds):
            time.sleep(max(began + second - time.monotonic(), 0))
            for name, text in itertools.islice(documents, DOCUMENTS_A_SECOND - 1):
                producer.send(topic, text.encode(), name.encode())
            word = next(words)
            producer.send(topic, f"the word {word}".encode(), word.encode()).get(60)
            sent[word] = time.monotonic()


def delays(merger, sent, count):
    found = {}
    deadline = time.monotonic() + count + 60
    while len(found) < count:
        assert time.monotonic() < deadline, "a document was never found"
        for word in set(sent) - found.keys():
            status, body = merger.get(f"/v1/search?q={word}&n=1", TOKEN)
            # The search is refused while no document has the word.
            if status == 200 and any(hit["id"] == word for hit in json.loads(body)):
                found[word] = time.monotonic() - sent[word]
        time.sleep(0.1)
    return list(found.values())


def totals(daemons, name):
    """The seconds and the count of a histogram."""
    return [sum(each.metric(f"{name}_{part}") for each in daemons) for part in ("sum", "count")]


def milliseconds_between(before, after):
    return 1000 * (after[0] - before[0]) / (after[1] - before[1])


def increments(s3, bucket):
    listed = s3.client.list_objects_v2(Bucket=bucket, Prefix="backups/.increments/")
    return {entry["Key"]: entry["Size"] for entry in listed["Contents"]}


def measure(broker, s3, work, documents, words, seconds):
    topic = broker.create_topic(2)
    bucket = s3.create_bucket()
    backups = f"s3://{bucket}/backups"
    archive = list(first_words(documents, words))
    broker.send(topic, archive)
    source = "-b", broker.address, "-t", topic, "--format", "text", "--id-from-key"

    with contextlib.ExitStack() as stack:
        shards = []
        for number in range(2):
            index = work / f"shard-{number}"
            options = *source, "--shard", f"{number}/2"
            cli("ingest", "--index", index, *options)
            backing_up = "--backup-every", INTERVAL, "--backup-to", backups
            shards.append(stack.enter_context(Daemon(index, *options, *backing_up)))
        for shard in shards:
            shard.reach("backup_duration_seconds_count", 1, 600)

        began = time.monotonic()
        merger = Daemon(work / "merger", "--merge-from", backups, env={"RI_STREAM_TOKEN": TOKEN})
        stack.enter_context(merger)
        merger.reach("documents", len(archive), 600)
        first_merge = time.monotonic() - began
        merger.await_snapshots(1, 600)
        merger.json("/v1/search?q=river", TOKEN)

        old_increments = increments(s3, bucket)
        handing_over = totals(shards, "backup_duration_seconds")
        committing = totals([merger], "commit_duration_seconds")
        sent = {}
        with ThreadPoolExecutor(1) as pool:
            sending = pool.submit(send_steadily, broker, topic, documents, seconds, sent)
            found = delays(merger, sent, seconds)
            sending.result()
        merger.reach("documents", len(archive) + seconds * DOCUMENTS_A_SECOND)

        sizes = [size for key, size in increments(s3, bucket).items() if key not in old_increments]
        hand_over = milliseconds_between(handing_over, totals(shards, "backup_duration_seconds"))
        commit = milliseconds_between(committing, totals([merger], "commit_duration_seconds"))
        fulls = sum(shard.metric("full_backup_duration_seconds_count") - 1 for shard in shards)
        print(
            f"{words:,} words in {len(archive):,} documents: first merge {first_merge:.1f} s;"
            f" delay median {statistics.median(found):.1f} s, longest {max(found):.1f} s;"
            f" increment median {statistics.median(sizes) / 1e3:.0f} kB; hand-over"
            f" {hand_over:.0f} ms; merger's commit {commit:.0f} ms; further full backups"
            f" {fulls:.0f}; merges {merger.metric('resyncs_total'):.0f}",
            flush=True,
        )
        for daemon in merger, *shards:
            daemon.stop()

    cli("ingest", "--index", work / "one", *source)
    assert digest(work / "merger") == digest(work / "one")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--words", type=float, nargs="+", default=[1, 10], help="in millions")
    parser.add_argument("--seconds", type=int, default=30)
    arguments = parser.parse_args()
    with Broker() as broker, S3Server() as s3:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            del os.environ[name]
        os.environ.update(s3.environment)
        for millions in arguments.words:
            documents = ((str(number), text) for number, text in enumerate(corpus(arguments.data)))
            with tempfile.TemporaryDirectory() as work:
                measure(broker, s3, Path(work), documents, int(millions * 1e6), arguments.seconds)


if __name__ == "__main__":
    main()

"""Two shards and a merger that share only a bucket, with a real broker and a real S3 server.

    python -m benchmarks.merger DATA [--words 1 10] [--backlog 5]

For indexes of each size, it sends 100 documents a second. It measures how long after the broker has
taken a document the merger's search finds it, and what each hand-over costs. Then it suspends the
merger while the shards hand over a backlog, and measures how fast the merger adds that.
"""

import argparse
import contextlib
import itertools
import json
import os
import signal
import statistics
import string
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from xopen import xopen

from benchmarks.dated_stream import FIRST, MORE, any_broker
from ri_stream.store.store import Store
from tests.daemon.running import Daemon, digest
from tests.delivery.s3 import S3Server
from tests.support import cli, cli_json, wait_for

INTERVAL = "5s"
DOCUMENTS_A_SECOND = 100
TOKEN = "token-of-the-benchmark"


def corpus(data):
    for name in FIRST, MORE:
        with xopen(data / name, encoding="utf-8", threads=0) as lines:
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


def highest_rate(broker, topic, shards, merger, backlog):
    """Words a second, while the merger has the machine to itself."""
    documents = merger.metric("documents") + len(backlog)
    resyncs = merger.metric("resyncs_total")
    merger.process.send_signal(signal.SIGSTOP)
    broker.send(topic, backlog)
    wait_for(lambda: sum(shard.metric("documents") for shard in shards) == documents, 600)
    for shard in shards:
        shard.stop()  # it hands over its last commits
    began = time.monotonic()
    merger.process.send_signal(signal.SIGCONT)
    with Store(merger.snapshots.index) as store:
        merger.wait_for(lambda: documents_in(store) == documents, 600)
    seconds = time.monotonic() - began
    assert merger.metric("resyncs_total") == resyncs, "the increments did not hold the backlog"
    return sum(len(text.split()) for _, text in backlog) / seconds


def documents_in(store):
    with store.read() as state:
        return state.totals.documents


def measure(broker, s3, work, documents, words, seconds, backlog_words):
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
        backlog = list(first_words(documents, backlog_words))
        rate = highest_rate(broker, topic, shards, merger, backlog)
        print(f"The merger adds a backlog at {rate:,.0f} words a second", flush=True)
        merger.stop()

    began = time.monotonic()
    added = cli_json("ingest", "--index", work / "one", *source)["tokens_added"]
    rate = added / (time.monotonic() - began)
    print(f"`ingest` reads the whole topic at {rate:,.0f} tokens a second", flush=True)
    assert digest(work / "merger") == digest(work / "one")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--words", type=float, nargs="+", default=[1, 10], help="in millions")
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--backlog", type=float, default=5, help="in millions of words")
    arguments = parser.parse_args()
    with any_broker() as broker, S3Server() as s3:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            del os.environ[name]
        os.environ.update(s3.environment)
        for millions in arguments.words:
            documents = ((str(number), text) for number, text in enumerate(corpus(arguments.data)))
            words = int(millions * 1e6)
            backlog = int(arguments.backlog * 1e6)
            with tempfile.TemporaryDirectory() as work:
                measure(broker, s3, Path(work), documents, words, arguments.seconds, backlog)


if __name__ == "__main__":
    main()

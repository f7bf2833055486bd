"""Times `ingest --workers` beside one process on one core, and prints docs/backfill.md's tables.

    python -m benchmarks.backfill DATA WORK [CASE...]

The four cases of files are the default, and the estimate needs them all. The cases `kafka` and `s3`
start a server. It needs Linux, two cores, and 4 GB in /dev/shm.
"""

import argparse
import contextlib
import gc
import json
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

import ri_stream
from benchmarks.backfill import measuring
from benchmarks.backfill.estimating import DAYS, Estimator, Measured
from benchmarks.speed.corpora import Corpora
from ri_stream.allocator import keep_freed_memory, share_one_arena
from ri_stream.backfill.cluster import GC_THRESHOLD
from tests.broker import Broker
from tests.delivery.s3 import S3Server

DAY = 86_400
FILES = {
    "400m": "400 million words",
    "40m": "40 million words",
    "documents": "The same, as documents with their text",
    "dated": "The same without ids, over 365 daily periods",
}
SERVERS = {"kafka": "Kafka, in four partitions", "s3": "One object in S3, with the scratch space"}
SIZES = {"10 billion": 10**10, "100 billion": 10**11}


def file_of(corpora, name):
    """The file, the index's settings, and the options for reading."""
    if name == "400m":
        return corpora.wiki_400m(), {}, {}
    if name == "40m":
        return corpora.wiki_40m(), {}, {}
    lines = corpora.wiki_40m().read_bytes().splitlines()
    if name == "documents":
        return corpora.documents("40m-documents.jsonl", enumerate(lines)), {}, {"id_field": "id"}
    records = (
        {"text": line.decode(), "time": 1_600_000_000 + DAYS * DAY * number // len(lines)}
        for number, line in enumerate(lines)
    )
    dated = corpora.file("40m-dated.jsonl", (json.dumps(each).encode() + b"\n" for each in records))
    return dated, {"period": "day"}, {"time_field": "time"}


@contextlib.contextmanager
def new_index(corpora):
    path = corpora.work / "index"
    shutil.rmtree(path, ignore_errors=True)
    yield path
    shutil.rmtree(path)


def time_both(corpora, arguments, for_workers=()):
    """The seconds of one core and of the workers, whose digests must be equal."""
    seconds = []
    digests = set()
    for given, is_alone in (arguments, True), ([*arguments, *for_workers], False):
        with new_index(corpora) as index:
            seconds.append(measuring.time_command(index, given, is_alone))
            digests.add(ri_stream.Index(index).status(digest=True)["digest"])
    assert len(digests) == 1
    return seconds


def measure_file(corpora, name):
    path, settings, options = file_of(corpora, name)
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in (settings | options).items()]
    alone, shared = time_both(corpora, [path, *flags])
    with new_index(corpora) as index, tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        parts = measuring.time_parts(index, path, settings, options, scratch)
    measured = Measured(path.stat().st_size, alone, shared, parts)
    print(name, measured, file=sys.stderr, flush=True)
    return measured


def measure_kafka(corpora):
    with Broker(light=False) as broker:
        topic = broker.create_topic(4)
        ri_stream.produce(ri_stream.Kafka(broker.address, topic), corpora.wiki_40m())
        return time_both(corpora, ["-b", broker.address, "-t", topic, "--format", "text"])


def measure_s3(corpora):
    with S3Server() as server, pytest.MonkeyPatch.context() as patch:
        server.set_environment(patch)
        bucket = server.create_bucket()
        server.client.put_object(Bucket=bucket, Key="a.txt", Body=corpora.wiki_40m().read_bytes())
        return time_both(corpora, [f"s3://{bucket}/a.txt"], ["--scratch", f"s3://{bucket}/scratch"])


def print_table(header, rows):
    print("\n| " + " | ".join(header) + " |")
    print("|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(row) + " |")


def print_measured(results):
    header = ["Text", "One core, s", "Two workers, s", "Serial part, s", "Of it, waiting, s"]
    header += ["Map writes, GB", "Join copies, GB"]
    rows = []
    for name, (_, alone, shared, parts) in results.items():
        seconds = alone, shared, parts.serial_seconds, parts.wait_seconds
        row = [FILES[name], *(f"{each:.1f}" for each in seconds)]
        rows.append([*row, f"{parts.map_bytes / 1e9:.2f}", f"{parts.copied_bytes / 1e9:.2f}"])
    print_table(header, rows)


def print_estimates(results, disk_speed):
    estimator = Estimator(results["40m"], results["400m"])
    kinds = {
        "Plain": estimator.plain,
        "365 periods": lambda words: estimator.periods(results["dated"], words),
        "Documents": lambda words: estimator.documents(results["documents"], words),
    }
    header = ["Text", "Words", "One core, min", "Workers, s", "Serial part, s", "Speed-up"]
    header += ["The disk allows", "Map writes, GB", "Join copies, GB"]
    rows = []
    for kind, estimate_of in kinds.items():
        for size, words in SIZES.items():
            each = estimate_of(words)
            figures = [each.alone_seconds / 60, each.worker_seconds, each.serial_seconds]
            figures.append(each.alone_seconds / each.seconds)
            figures.append(each.alone_seconds * disk_speed / each.copied_bytes)
            figures += [each.map_bytes / 1e9, each.copied_bytes / 1e9]
            rows.append([kind, size, *(f"{figure:,.0f}" for figure in figures)])
    print_table(header, rows)
    print(f"\nRows grow as the words to the power of {estimator.growth:.2f}.")
    print(f"The disk writes {disk_speed / 1e9:.2f} GB/s.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("cases", nargs="*", default=FILES, help=", ".join(FILES | SERVERS))
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(FILES | SERVERS):
        parser.error(f"There is no case {min(unknown)}.")
    corpora = Corpora(arguments.data, arguments.work)
    # The command sets these too.
    share_one_arena()
    keep_freed_memory()
    gc.set_threshold(GC_THRESHOLD)

    results = {name: measure_file(corpora, name) for name in FILES if name in arguments.cases}
    if results:
        print_measured(results)
    if len(results) == len(FILES):
        print_estimates(results, measuring.disk_speed(corpora.work))

    rows = []
    for name, measure in ("kafka", measure_kafka), ("s3", measure_s3):
        if name in arguments.cases:
            rows.append([SERVERS[name], *(f"{each:.1f}" for each in measure(corpora))])
    if rows:
        print_table(["40 million words from", "One core, s", "Two workers, s"], rows)


if __name__ == "__main__":
    main()

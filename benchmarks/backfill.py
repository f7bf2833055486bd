"""Times `ingest --workers` beside one process on one core, and measures what stays serial.

    python -m benchmarks.backfill DATA WORK [CASE...]

The serial part is the processor time of the index's own process, which also runs Dask's scheduler
here, plus the time for which its commits wait for the disk.
"""

import argparse
import contextlib
import json
import math
import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from unittest import mock

import ri_stream
from benchmarks.speed.corpora import Corpora
from ri_stream.allocator import keep_freed_memory, share_one_arena
from ri_stream.backfill import file_tasks, rounds
from ri_stream.store.bulk.run_files import bytes_of
from ri_stream.store.environment import Environment

WORKERS = 2
DAY = 86_400
CASES = ("40m", "400m", "documents", "dated")


def case_of(corpora, name):
    """The file, the index's settings, and the options for reading."""
    if name == "400m":
        return corpora.wiki_400m(), {}, {}
    if name == "40m":
        return corpora.wiki_40m(), {}, {}
    lines = corpora.wiki_40m().read_bytes().splitlines()
    if name == "documents":
        return corpora.documents("40m-documents.jsonl", enumerate(lines)), {}, {"id_field": "id"}
    records = (
        {"text": line.decode(), "time": 1_600_000_000 + 365 * DAY * number // len(lines)}
        for number, line in enumerate(lines)
    )
    dated = corpora.file("40m-dated.jsonl", (json.dumps(each).encode() + b"\n" for each in records))
    return dated, {"period": "day"}, {"time_field": "time"}


def time_alone(index, path, given):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in given.items()]
    command = [sys.executable, "-m", "ri_stream", "ingest", "--index", index, path, *flags]
    core = min(os.sched_getaffinity(0))
    began = time.perf_counter()
    subprocess.run(["taskset", "-c", str(core), *command], check=True, capture_output=True)
    return time.perf_counter() - began


def time_shared(index, path, settings, options):
    seen = Counter()
    write = Environment.write
    key_ranges = rounds.key_ranges
    bulk_load = rounds.BulkLoad

    @contextlib.contextmanager
    def timed_write(environment):
        with write(environment) as txn:
            yield txn
            began = time.perf_counter() - time.thread_time()
        seen["disk_seconds"] += time.perf_counter() - time.thread_time() - began

    def noting_ranges(files, workers):
        ranges = key_ranges(files, workers)
        seen["map_bytes"] += bytes_of(files)
        seen["reduce_read_bytes"] += sum(bytes_of(each.inputs) for each in ranges)
        return ranges

    def noting_load(scratch, batches, sums, new_runs, on_edits):
        seen["row_bytes"] += sum(run.size for run in new_runs)
        spans = (span for each in sums for spans in each.edits for span in spans)
        seen["document_bytes"] += sum(span.size for span in spans)
        return bulk_load(scratch, batches, sums, new_runs, on_edits)

    def progress(stage, done, total):
        if stage == "Reading" and "start_seconds" not in seen:
            seen["start_seconds"] = time.perf_counter() - began
            seen["serial_cpu_seconds"] -= time.process_time()

    share_one_arena()  # as the command does
    keep_freed_memory()
    began = time.perf_counter()
    before = os.times()
    with (
        mock.patch.object(Environment, "write", timed_write),
        mock.patch.object(rounds, "key_ranges", noting_ranges),
        mock.patch.object(rounds, "BulkLoad", noting_load),
    ):
        opened = ri_stream.Index(index, **settings)
        summary = opened.ingest(path, workers=WORKERS, progress=progress, **options)
    after = os.times()
    seen["seconds"] = time.perf_counter() - began
    seen["serial_cpu_seconds"] += time.process_time()
    seen["worker_seconds"] = sum(after[2:4]) - sum(before[2:4])
    seen["tokens"] = summary.tokens
    seen["text_bytes"] = path.stat().st_size
    return seen


def measure(corpora, name):
    path, settings, options = case_of(corpora, name)
    alone = corpora.work / "alone"
    shared = corpora.work / "shared"
    for index in alone, shared:
        shutil.rmtree(index, ignore_errors=True)
    alone_seconds = time_alone(alone, path, settings | options)
    seen = time_shared(shared, path, settings, options)
    seen["alone_seconds"] = alone_seconds
    digests = {ri_stream.Index(index).status(digest=True)["digest"] for index in (alone, shared)}
    assert len(digests) == 1
    print(name, json.dumps({key: round(value, 2) for key, value in seen.items()}), flush=True)
    return seen


def estimate(small, large, words, workers=64):
    """The rows of a round grow with its words as they do from the small case to the large."""
    growth = math.log(large["row_bytes"] / small["row_bytes"], large["tokens"] / small["tokens"])
    scale = words / large["tokens"]
    round_bytes = workers * rounds.TASKS_A_SLOT * file_tasks.MAX_TASK_BYTES
    count = math.ceil(scale * large["text_bytes"] / round_bytes)
    row_bytes = count * large["row_bytes"] * (scale / count) ** growth
    serial = large["serial_cpu_seconds"] + large["disk_seconds"]
    parallel = scale * large["worker_seconds"] / workers
    result = {
        "words": words,
        "growth": growth,
        "rounds": count,
        "alone_seconds": scale * large["alone_seconds"],
        "parallel_seconds": parallel,
        "serial_seconds": serial * row_bytes / large["row_bytes"],
        "serial_seconds_if_linear": serial * scale,
        "map_gb": scale * large["map_bytes"] / 1e9,
        "row_gb": row_bytes / 1e9,
    }
    print("estimate", json.dumps({key: round(value, 2) for key, value in result.items()}))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("cases", nargs="*", default=CASES, help=", ".join(CASES))
    arguments = parser.parse_args()
    corpora = Corpora(arguments.data, arguments.work)
    results = {name: measure(corpora, name) for name in arguments.cases}
    if {"40m", "400m"} <= results.keys():
        for words in 10**10, 10**11:
            estimate(results["40m"], results["400m"], words)


if __name__ == "__main__":
    main()

"""The time and memory of `ri-stream snapshot` on one core, for 100,000 short documents."""

import os
import subprocess
import sys
import time
from pathlib import Path

import ri_stream
from benchmarks.text_vectors import sets
from benchmarks.text_vectors.models import MINILM

DOCUMENTS = 100_000
# Each step's name, and how many documents the index then has.
STEPS = {"The first": DOCUMENTS, "After 1% more": 101_000, "After 16% more": 116_000}


def measure(data: Path, names: list[str], work: Path) -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    records = sets.read_records(data / "dated" / "this-week-in-rust.jsonl.gz")
    texts = [record["text"] for record in records]
    texts += sets.load(data, "stackoverflow").known
    print("| Snapshot | Teacher | Seconds | MiB |\n|---|---|---|---|")
    for teacher in ("none", MINILM):
        index = ri_stream.Index(work / teacher)
        done = 0
        for step, count in STEPS.items():
            index.put(enumerate(texts[done:count], done))
            done = count
            seconds, mebibytes = _snapshot(index.path, teacher)
            print(f"| {step} | {teacher} | {seconds:.1f} | {mebibytes:,.0f} |", flush=True)


def _snapshot(index: Path, teacher: str) -> tuple[float, float]:
    command = [sys.executable, "-m", "ri_stream", "snapshot", index, "--teacher", teacher]
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("The snapshot failed.")
    return time.perf_counter() - started, usage.ru_maxrss / 1024

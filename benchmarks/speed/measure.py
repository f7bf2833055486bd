"""Times whole processes, and watches their memory."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import psutil

from ri_stream.store.store import Store

RI_STREAM = [sys.executable, "-m", "ri_stream"]
CORES = sorted(os.sched_getaffinity(0))[:2]


def timed(command: Sequence[object], cores: int = 1) -> float:
    os.sync()  # so that an earlier step's writes are not paid for here
    began = time.perf_counter()
    subprocess.run(_pinned(command, CORES[:cores]), check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def timed_side_by_side(commands: Sequence[Sequence[object]]) -> float:
    """Each on a core of its own, which shows how far the cores get in each other's way."""
    os.sync()
    began = time.perf_counter()
    processes = [
        subprocess.Popen(_pinned(command, [core]), stdout=subprocess.DEVNULL)
        for core, command in zip(CORES, commands, strict=True)
    ]
    assert {process.wait() for process in processes} == {0}, commands
    return time.perf_counter() - began


def _pinned(command: Sequence[object], cores: Sequence[int]) -> list[str]:
    return ["taskset", "-c", ",".join(map(str, cores)), *map(str, command)]


def seconds_and_mib(command: Sequence[object]) -> tuple[float, float]:
    """With every core in use. The memory is the most anonymous memory, read every 10 ms."""
    os.sync()
    began = time.perf_counter()
    process = psutil.Popen([*map(str, command)], stdout=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        memory = process.memory_info()
        peak = max(peak, memory.rss - memory.shared)
        time.sleep(0.01)
    assert process.returncode == 0, command
    return time.perf_counter() - began, peak / 2**20


def fresh(path: Path) -> Path:
    shutil.rmtree(path, ignore_errors=True)
    return path


def ingesting(index: Path, *source: object) -> list[object]:
    return [*RI_STREAM, "ingest", "--index", fresh(index), *source]


def status(path: Path, digest: bool = False) -> dict:
    with Store(path) as store:
        return store.status(digest=digest)


def backup_mb(index: Path) -> float:
    copy = fresh(index.with_name("copy"))
    timed([*RI_STREAM, "backup", "--index", index, copy])
    return status(copy)["bytes"] / 1e6


def in_turns(work: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Runs each once a round, so that all meet the same machine. Prints and returns medians."""
    seconds: dict[str, list[float]] = {name: [] for name in work}
    for _ in range(rounds):
        for name, run in work.items():
            seconds[name].append(run())
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    for name, times in seconds.items():
        print(
            f"{name}: {medians[name]:.2f} s ({min(times):.2f} to {max(times):.2f}, {rounds} runs)",
            flush=True,
        )
    return medians

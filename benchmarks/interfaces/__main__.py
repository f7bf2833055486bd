"""Times every feature through each interface, on a small and a large input.

    python -m benchmarks.interfaces DATA WORK [--input small] [--only 'search|topics']

It prints one table, in milliseconds. WORK keeps the indexes, so a later run with --only can go
straight to its queries. The steps that build and copy an index depend on each other, and run all
together or not at all. Their commands only call the library, so on the large input the library
repeats them only with --all-steps.
"""

import argparse
import contextlib
import dataclasses
import http.client
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.interfaces import timing
from benchmarks.interfaces.features import QUERIES, STEPS, Case, Feature
from benchmarks.interfaces.inputs import INPUTS, prepare
from ri_stream.native.__main__ import compile_all
from tests.daemon.running import Daemon

COLUMNS = ("Command", "Library, first", "Library, warm", "HTTP, first", "HTTP, warm")
DAEMON_START = "run, until it answers"
# A daemon with many documents follows the latest stories when it starts.
SETTLING_SECONDS = 2

Result = tuple[str, str, float]  # a feature, a column and seconds


def time_steps(case: Case, column: str, time_step: Callable[[Feature], float]) -> Iterator[Result]:
    shutil.rmtree(case.folder, ignore_errors=True)
    case.folder.mkdir()
    for step in STEPS:
        os.sync()  # so that no step pays for the writes of the one before
        yield step.name, column, time_step(step)


def time_queries(case: Case, queries: list[Feature]) -> Iterator[Result]:
    for query in queries:
        if query.command:
            yield query.name, "Command", timing.by_command(query, case)
        first, warm = timing.by_library(query, case)
        yield query.name, "Library, first", first
        yield query.name, "Library, warm", warm


def time_requests(case: Case, queries: list[Feature]) -> Iterator[Result]:
    timing.remove_caches(case)
    variables = {"RI_STREAM_TOKEN": timing.TOKEN}
    began = time.perf_counter()
    with Daemon(case.folder / "index", "--snapshot-every", 0, env=variables) as daemon:
        daemon.json("/v1/status", timing.TOKEN)
        yield DAEMON_START, "Command", time.perf_counter() - began
        time.sleep(SETTLING_SECONDS)
        address = daemon.url.removeprefix("http://")
        with contextlib.closing(http.client.HTTPConnection(address)) as server:
            for query in queries:
                first, warm = timing.by_request(query, case, server)
                yield query.name, "HTTP, first", first
                yield query.name, "HTTP, warm", warm
        daemon.stop()


def time_input(case: Case, only: str, has_library_steps: bool) -> Iterator[Result]:
    has_index = (case.folder / "documents.npz").exists()
    if not has_index or any(re.search(only, step.name) for step in STEPS):
        yield from time_steps(case, "Command", lambda step: timing.by_command(step, case))
        if has_library_steps:
            twin = dataclasses.replace(case, folder=case.inputs / "library")
            yield from time_steps(
                twin, "Library, first", lambda step: timing.by_library(step, twin)[0]
            )
    queries = [query for query in QUERIES if re.search(only, query.name)]
    yield from time_queries(case, queries)
    requests = [query for query in queries if query.request]
    if requests:
        yield from time_requests(case, requests)


def milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:.1f}" if seconds < 0.01 else f"{1000 * seconds:,.0f}"


def cell(times: list[str | None]) -> str:
    return " / ".join(each or "–" for each in times) if any(times) else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--input", choices=INPUTS, help="by default, both")
    parser.add_argument("--only", default="", metavar="REGEX", help="the features' names")
    parser.add_argument(
        "--all-steps", action="store_true", help="also time the library's steps on the large input"
    )
    given = parser.parse_args()
    names = [given.input] if given.input else list(INPUTS)
    compile_all()

    table: dict[str, dict[tuple[str, str], str]] = {}
    for name in names:
        case = prepare(given.data.resolve(), given.work.resolve(), name)
        has_library_steps = name == "small" or given.all_steps
        for feature, column, seconds in time_input(case, given.only, has_library_steps):
            print(f"{name}: {feature}; {column}: {milliseconds(seconds)}", file=sys.stderr)
            table.setdefault(feature, {})[column, name] = milliseconds(seconds)

    print(f"| Milliseconds, {' / '.join(names)} | {' | '.join(COLUMNS)} |")
    print("|---" * (len(COLUMNS) + 1) + "|")
    for feature, row in table.items():
        cells = [cell([row.get((column, name)) for name in names]) for column in COLUMNS]
        print(f"| {feature} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()

"""Times a feature through each interface. Run as a module, it is the library's new process."""

import dataclasses
import functools
import http.client
import json
import pickle
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

from benchmarks.interfaces.features import QUERIES, STEPS, Case, Feature

TOKEN = "the-benchmark's-token"
# A warm call is repeated so often, or until this much time has passed.
MAX_REPEATS = 21
REPEAT_SECONDS = 0.15


def by_command(feature: Feature, case: Case) -> float:
    """The seconds of the whole process."""
    parts = feature.command.replace("INDEX", "{folder}/index").split()
    arguments = [part.format(**vars(case)) for part in parts]
    _make_ready(feature, case)
    return _seconds(lambda: _run(["ri_stream", *arguments]))


def by_library(feature: Feature, case: Case) -> list[float]:
    """The first call in a new process, with its imports. For a query, also a warm call."""
    _make_ready(feature, case)
    unopened = dataclasses.replace(case)
    return json.loads(_run([__spec__.name], pickle.dumps((feature.name, unopened))))


def by_request(feature: Feature, case: Case, server: http.client.HTTPConnection) -> list[float]:
    """The first request of its kind, and a warm one. Each ends when its body has been read."""
    method, path = feature.request.format(**vars(case)).split()
    body = json.dumps(feature.body(case)).encode() if feature.body else None

    def ask() -> None:
        server.request(method, f"/v1/{path}", body, {"Authorization": f"Bearer {TOKEN}"})
        response = server.getresponse()
        answer = response.read()
        if response.status != 200:
            sys.exit(f"{feature.name}: {answer.decode()}")

    if feature.before:
        feature.before(case)
    return [_seconds(ask), _warm_seconds(ask, feature, case)]


def remove_caches(case: Case) -> None:
    """The index remembers the stories and topics that were asked for."""
    for name in ("stories", "topics"):
        shutil.rmtree(case.folder / "index" / name, ignore_errors=True)


def _make_ready(feature: Feature, case: Case) -> None:
    remove_caches(case)
    if feature.before:
        feature.before(case)


def _run(module: list[str], given: bytes = b"") -> bytes:
    done = subprocess.run([sys.executable, "-m", *module], input=given, capture_output=True)
    if done.returncode:
        sys.exit(f"{' '.join(module)}: {done.stderr.decode()}")
    return done.stdout


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def _warm_seconds(work: Callable[[], object], feature: Feature, case: Case) -> float:
    """The median."""
    times: list[float] = []
    end = time.perf_counter() + REPEAT_SECONDS
    while len(times) < MAX_REPEATS and time.perf_counter() < end:
        if feature.before:
            feature.before(case)
        times.append(_seconds(work))
    return statistics.median(times)


def _call_library() -> None:
    name, case = pickle.load(sys.stdin.buffer)
    (feature,) = (each for each in STEPS + QUERIES if each.name == name)
    call = functools.partial(feature.call, case)
    times = [_seconds(call)]
    if feature in QUERIES:
        times.append(_warm_seconds(call, feature, case))
    print(json.dumps(times))


if __name__ == "__main__":
    _call_library()

"""Whether the HTTP process grows while snapshots replace each other under queries.

python -m benchmarks.http_memory SNAPSHOT [--snapshots 60] [--command ri-stream]

The snapshot is published again and again, by hard links beside it, and six are kept. Memory is the
process's anonymous resident set, so the mapped files are left out.
"""

import argparse
import os
import random
import re
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

from tests.daemon.running import Running
from tests.support import COMMAND

KEPT = 6
CLIENTS = 4
QUERIES = 20


def anonymous_mib(pid):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def publish(snapshot, folder, number):
    name = "{:06}-20200101T000000Z".format
    shutil.copytree(snapshot, folder / ".new", copy_function=os.link).rename(folder / name(number))
    shutil.rmtree(folder / name(number - KEPT), ignore_errors=True)


def paths(words, choose):
    for _ in range(QUERIES):
        yield f"/v1/similar?word={quote(choose.choice(words))}"
    yield f"/v1/similar?word={quote(choose.choice(words))}qx"
    yield from ("/v1/complete?prefix=ri", "/v1/status", "/v1/snapshots", "/metrics")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("snapshot", type=Path)
    parser.add_argument("--snapshots", type=int, default=60)
    parser.add_argument("--command", nargs="+", default=COMMAND)
    given = parser.parse_args()
    choose = random.Random(0)
    words = (given.snapshot / "words.txt").read_text("utf-8").split()
    with tempfile.TemporaryDirectory(dir=given.snapshot.parent) as work:
        folder = Path(work) / "snapshots"
        folder.mkdir()
        publish(given.snapshot, folder, 1)
        with (
            Running(["serve", work], command=given.command) as server,
            ThreadPoolExecutor(CLIENTS) as pool,
        ):
            print("| Snapshots served | MiB |\n|---|---|")
            for number in range(1, given.snapshots + 1):
                statuses = {status for status, _ in pool.map(server.get, paths(words, choose))}
                assert statuses <= {200, 404}, statuses
                if number in (1, 2, 3, 5) or number % 10 == 0:
                    print(f"| {number} | {anonymous_mib(server.process.pid):.0f} |", flush=True)
                publish(given.snapshot, folder, number + 1)


if __name__ == "__main__":
    main()

"""Writes over HTTP: documents a second, and the wait during a backfill.

python -m benchmarks.writes speed DATA/labelled/banking77.jsonl.gz
python -m benchmarks.writes backfill DATA/labelled/banking77.jsonl.gz

The texts are sent again and again, under new ids. The clients run on the same machine, and
their time counts.
"""

import argparse
import contextlib
import itertools
import json
import random
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from xopen import xopen

import ri_stream
from tests.daemon.running import Daemon
from tests.writes.clients import Poster

# Clients, documents in a request, the order of ids, and the daemon's options.
CASES = [
    (1, 100, "numbered", ()),
    (4, 100, "numbered", ()),
    (1, 100, "random", ()),
    (4, 100, "random", ()),
    (1, 100, "numbered", ("--period", "day")),
    (1, 1000, "random", ()),
    (1, 1, "random", ()),
    (16, 1, "random", ()),
]


def documents_of(texts, client, ids="random"):
    choose = random.Random(client)
    for number, text in enumerate(itertools.cycle(texts)):
        name = f"{choose.getrandbits(64):016x}" if ids == "random" else f"doc-{client}-{number}"
        yield {"id": name, "text": text}


def post_until(is_over, url, index, documents, size, pause=0):
    """Each request's seconds."""
    waits = []
    with contextlib.closing(Poster(url, index)) as poster:
        while not is_over():
            batch = list(itertools.islice(documents, size))
            began = time.perf_counter()
            status, answer = poster.post(batch)
            waits.append(time.perf_counter() - began)
            assert status == 200, answer
            time.sleep(pause)
    return waits


def describe(waits):
    waits = sorted(1000 * each for each in waits)
    high = waits[len(waits) * 99 // 100]
    return f"median {statistics.median(waits):.1f} ms, 99% {high:.0f} ms, most {waits[-1]:.0f} ms"


def speed(folder, texts, clients, size, ids, options, seconds):
    index = folder / "index"
    with Daemon(index, *options) as daemon, ThreadPoolExecutor(clients) as pool:
        daemon.wait_for(lambda: daemon.get("/healthz")[0] == 200)
        began = time.perf_counter()

        def is_over():
            return time.perf_counter() - began > seconds

        running = []
        for client in range(clients):
            documents = documents_of(texts, client, ids)
            running.append(pool.submit(post_until, is_over, daemon.url, index, documents, size))
        waits = [wait for each in running for wait in each.result()]
        taken = time.perf_counter() - began
        daemon.stop()
    count = ri_stream.Index(index).status()["documents"]
    assert count == size * len(waits)
    case = f"{clients} clients, {size} a request, {ids} ids {' '.join(options)}"
    print(f"{case:54} {count / taken:7,.0f} documents a second; {describe(waits)}", flush=True)


def backfill(folder, texts, count):
    """One document is posted every 20 ms, while the daemon reads a large file."""
    index = folder / "index"
    with (folder / "archive.jsonl").open("w") as file:
        for document in itertools.islice(documents_of(texts, "archive"), count):
            print(json.dumps(document), file=file)
    with Daemon(index, file.name, "--id-field", "id", "--snapshot-every", "0") as daemon:
        daemon.wait_for(lambda: daemon.get("/healthz")[0] == 200)
        began = time.perf_counter()

        def is_over():
            return daemon.json("/v1/status")["index"]["documents"] >= count

        waits = post_until(is_over, daemon.url, index, documents_of(texts, 0), 1, pause=0.02)
        taken = time.perf_counter() - began
        daemon.stop()
    print(f"{len(waits)} writes beside {count:,} documents in {taken:.0f} s: {describe(waits)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("what", choices=["speed", "backfill"])
    parser.add_argument("texts", help="JSON Lines with the field `text`")
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--cases", type=int, default=len(CASES), help="Run only the first so many.")
    parser.add_argument("--documents", type=int, default=1_000_000, help="Of the backfill.")
    given = parser.parse_args()
    with xopen(given.texts) as file:
        texts = [json.loads(line)["text"] for line in file]
    if given.what == "backfill":
        with tempfile.TemporaryDirectory() as folder:
            backfill(Path(folder), texts, given.documents)
        return
    for case in CASES[: given.cases]:
        with tempfile.TemporaryDirectory() as folder:
            speed(Path(folder), texts, *case, given.seconds)


if __name__ == "__main__":
    main()

"""Search among many short documents. Run as `python -m benchmarks.search DATA WORK TRIAL`.

WORK keeps the indexes.
"""

import argparse
import itertools
import lzma
import random
import statistics
import time
import uuid
from pathlib import Path

import httpx

import ri_stream
from tests.daemon.running import Daemon
from tests.http.serving import TOKEN

SHORT_WORDS = 20


def short_texts(data: Path, count: int) -> list[str]:
    with lzma.open(data / "corpus/wiki-30m-more.txt.xz", "rt") as file:
        words = (word for line in file for word in line.split())
        return [" ".join(itertools.islice(words, SHORT_WORDS)) for _ in range(count)]


def scale(data: Path, work: Path, count: int) -> None:
    """A twentieth of the documents is newer than the snapshot."""
    texts = short_texts(data, count)
    older = count - count // 20
    index = ri_stream.Index(work / f"scale-{count}")
    if not index.status()["documents"]:
        index.put(enumerate(texts[:older]))
        began = time.perf_counter()
        index.snapshot()
        print(f"The snapshot: {time.perf_counter() - began:.0f} s")
        index.put(enumerate(texts[older:], older))
    view = index.view()
    size = sum(file.bytes for file in view.snapshot.info.files.values())
    print(f"{count:,} documents; the snapshot has {older:,}, in {size / 1e6:.0f} MB")
    print(f"The first search, which reads the newer ones: {timed(view, 'river'):.0f} ms")
    draw = random.Random(0)
    for length in (1, 3, SHORT_WORDS):
        queries = [view.snapshot.tokenizer.words(text)[:length] for text in draw.sample(texts, 41)]
        times = [timed(view, " ".join(words)) for words in queries if words]
        print(f"{length} words, with snippets: median {statistics.median(times):.0f} ms")


def timed(view: ri_stream.View, query: str) -> float:
    began = time.perf_counter()
    view.search(query)
    return 1000 * (time.perf_counter() - began)


def arrival(data: Path, work: Path, count: int) -> None:
    """From a write's answer to the answer of a search that finds it by a new word, over HTTP."""
    index = ri_stream.Index(work / f"arrival-{count}")
    texts = short_texts(data, count)
    if not index.status()["documents"]:
        index.put(enumerate(texts))
        index.snapshot()
    times = []
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with (
        Daemon(index.path, "--snapshot-every", 0, env={"RI_STREAM_TOKEN": TOKEN}) as daemon,
        httpx.Client(base_url=daemon.url, headers=headers, timeout=120) as api,
    ):
        for text in texts[:101]:
            word = f"new{uuid.uuid4().hex}"
            document = {"id": word, "text": f"{word} {text}"}
            api.post("/v1/documents", json={"documents": [document]}).raise_for_status()
            began = time.perf_counter()
            hits = api.get("/v1/search", params={"q": f"{word} {text.split()[0]}"}).json()
            times.append(1000 * (time.perf_counter() - began))
            assert word in [hit["id"] for hit in hits]
    print(
        f"median {statistics.median(times):.0f} ms; after the first, at most {max(times[1:]):.0f}"
    )


def main() -> None:
    trials = {"scale": (scale, 1_000_000), "arrival": (arrival, 100_000)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("trial", choices=trials)
    parser.add_argument("--documents", type=int)
    given = parser.parse_args()
    trial, count = trials[given.trial]
    given.work.mkdir(parents=True, exist_ok=True)
    trial(given.data, given.work, given.documents or count)


if __name__ == "__main__":
    main()

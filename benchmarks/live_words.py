"""How soon, and how well, a new word can be queried: through a real broker and the real daemon.

python -m benchmarks.live_words DATA [--index READY] [--words 20] [--seed 0]

The daemon starts on wiki-10m's index and snapshot, and takes no other. For each word, 50 sentences
of wiki-30m-more that hold it are produced with the word renamed to random letters.
"""

import argparse
import lzma
import random
import re
import shutil
import statistics
import string
import tempfile
import time
from pathlib import Path

import httpx

from benchmarks.dated_stream import any_broker
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.store import SnapshotStore
from tests.daemon.running import Daemon, from_kafka
from tests.support import cli

SENTENCES = 50
# Any part of speech. Above these ranks are function words; below, too few sentences.
RANKS = slice(500, 5000)
PATIENCE = 120


def prepare(given, path):
    """wiki-10m's index with a snapshot, at `path`."""
    if given.index:
        shutil.copytree(given.index, path)
    else:
        cli("ingest", "--index", path, given.data / "corpus/wiki-10m.txt.gz")
    if not SnapshotStore(path).newest():
        cli("snapshot", "--index", path)
    return path


def more_text(data):
    return lzma.open(data / "corpus/wiki-30m-more.txt.xz", "rt", encoding="utf-8")


def trials(snapshot, lines, choose):
    """(word, its new name, sentences), for words drawn at random."""
    candidates = [word for word in snapshot.index_to_key[RANKS] if re.fullmatch("[a-z]+", word)]
    lowered = [line.lower() for line in lines]
    for word in choose.sample(candidates, len(candidates)):
        whole = re.compile(rf"(?<![\w'’]){word}(?![\w'’])", re.IGNORECASE)
        near = [line for line, lower in zip(lines, lowered, strict=True) if word in lower]
        sentences = (each for line in near for each in re.split(r"(?<=[.!?])\s+", line.strip()))
        holding = list(filter(whole.search, sentences))
        if len(holding) >= SENTENCES:
            name = "".join(choose.choices(string.ascii_lowercase, k=10))
            yield word, name, [whole.sub(name, each) for each in choose.sample(holding, SENTENCES)]


def ask_after(api, producer, topic, name, sentences):
    """The answer that rests on all of the sentences, and the seconds from sending the first."""

    def samples():
        return api.get("/v1/status").json()["daemon"]["samples"]

    assert api.get("/v1/similar", params={"word": name}).status_code == 404
    wanted = samples() + len(sentences)
    began = time.perf_counter()
    for sentence in sentences:
        producer.send(topic, sentence.encode())
    producer.flush()
    while samples() < wanted:
        assert time.perf_counter() - began < PATIENCE, "the daemon has not read the sentences"
        time.sleep(0.02)
    response = api.get("/v1/similar", params={"word": name, "n": 10}).raise_for_status()
    return response, time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--index", type=Path, help="wiki-10m's index, to copy and not make again")
    parser.add_argument("--words", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    hits = 0
    times = []
    with tempfile.TemporaryDirectory() as work:
        index = prepare(given, Path(work) / "index")
        snapshot = Snapshot(index)
        with more_text(given.data) as file:
            drawn = trials(snapshot, file.readlines(), random.Random(given.seed))
        chosen = [next(drawn) for _ in range(given.words)]
        with any_broker() as broker:
            topic = broker.create_topic(4)
            with (
                Daemon(index, *from_kafka(broker, topic), "--snapshot-every", 0) as daemon,
                httpx.Client(base_url=daemon.url, timeout=PATIENCE, trust_env=False) as api,
                broker.producer() as producer,
            ):
                daemon.wait_for(lambda: api.get("/readyz").status_code == 200)
                print("| Word | Place | Seconds | Nearest to its new name |\n|---|---|---|---|")
                for word, name, sentences in chosen:
                    response, seconds = ask_after(api, producer, topic, name, sentences)
                    assert response.headers["Ri-Stream-Live"] == "true"
                    assert response.headers["Ri-Stream-Snapshot"] == snapshot.name
                    near = [hit["word"] for hit in response.json()]
                    place = near.index(word) + 1 if word in near else "-"
                    print(
                        f"| {word} | {place} | {seconds:.2f} | {' '.join(near[:5])} |", flush=True
                    )
                    hits += word in near
                    times.append(seconds)
                daemon.stop()
    print(f"\nThe original is among the first 10 for {hits} of {len(times)} words.")
    print(f"Seconds to the answer: median {statistics.median(times):.2f}, longest {max(times):.2f}")


if __name__ == "__main__":
    main()

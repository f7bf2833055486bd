"""Times one query beside gensim's on the same vectors.

    python -m benchmarks.query_speed SNAPSHOT [--grow-to 1000000]

Everything runs on one core. The sides take turns, and medians are reported. --grow-to times
`/v1/similar` in a larger, made-up vocabulary: noisy copies of the snapshot's words and phrases,
with counts by Zipf's law. It also compares the answers with those of a full scan. A million terms
take 1.5 GB of temporary files.
"""

import argparse
import functools
import http.client
import json
import math
import os
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from unittest import mock
from urllib.parse import urlencode

import numpy as np
from gensim.models import KeyedVectors
from threadpoolctl import threadpool_limits

from ri_stream.query.neighbours import RANKINGS
from ri_stream.shortcuts import neighbours
from ri_stream.snapshot import nearest
from ri_stream.snapshot.format.files import MANIFEST, save_array, write_array, write_manifest
from ri_stream.snapshot.linalg.dense import normalize, spans
from ri_stream.snapshot.linalg.prefilter import Prefilter
from ri_stream.snapshot.phrases import PHRASES_FILE
from ri_stream.snapshot.reader import Snapshot
from tests.http.serving import serving

NOISE = 1.3  # a copy has a cosine of 0.6 with its original
ZIPF_EXPONENT = 1.3  # as in ten million words of Wikipedia


def medians(sides, words, rounds):
    """Milliseconds for each side. Its first call in a round warms the caches, and is left out."""
    times = {name: [] for name in sides}
    for part in np.array_split(words, rounds):
        for name, ask in sides.items():
            ask(str(part[0]))
            for word in part.tolist():
                start = time.perf_counter()
                ask(word)
                times[name].append(1000 * (time.perf_counter() - start))
    return {name: np.median(each) for name, each in times.items()}


def print_table(title, times):
    baseline = next(iter(times.values()))
    print(f"\n| {title} | Milliseconds | Against the first row |\n|---|---|---|")
    for name, taken in times.items():
        print(f"| {name} | {taken:.2f} | {taken / baseline:.2f}× |")


def grow_rows(folder, keys_file, prefix, keys, vectors, size):
    """Writes the files of so many words, or of so many phrases."""
    draw = np.random.default_rng(0)
    known = len(keys)

    def block(span):
        at = np.arange(span.start, span.stop)
        noise = normalize(draw.standard_normal((len(at), vectors.shape[1]), np.float32))
        noise[at < known] = 0
        return normalize(vectors[at % known] + NOISE * noise)

    shape = size, vectors.shape[1]
    write_array(folder / f"{prefix}vectors.npy", shape, np.float32, map(block, spans(*shape)))
    counts = 5 * (size / np.arange(1, size + 1)) ** ZIPF_EXPONENT
    save_array(folder / f"{prefix}counts.npy", counts.astype(np.int64))
    names = (keys[at] if at < known else f"{keys[at % known]}x{at}" for at in range(size))
    (folder / keys_file).write_text("".join(name + "\n" for name in names), encoding="utf-8")


def grow(snapshot, size, folder):
    """Writes a snapshot with so many terms, of which the same share are phrases."""
    phrases = size * len(snapshot.phrases) // (len(snapshot) + len(snapshot.phrases))
    shutil.copytree(snapshot.path, folder)
    grow_rows(folder, "words.txt", "", snapshot.index_to_key, snapshot.vectors, size - phrases)
    grow_rows(
        folder, PHRASES_FILE, "phrase_", snapshot.phrases.keys, snapshot.phrase_vectors, phrases
    )
    save_array(folder / "phrase_exact.npy", np.zeros(phrases, bool))
    Prefilter.of(np.load(folder / "vectors.npy", mmap_mode="r")).save(folder)
    (folder / MANIFEST).unlink()
    write_manifest(folder, replace(snapshot.info, words=size - phrases, phrases=phrases), 0o700)


def time_served(folder):
    snapshot = Snapshot(folder)
    draw = np.random.default_rng(0)
    with serving(folder) as api:
        connection = http.client.HTTPConnection(api.base_url.host, api.base_url.port)

        def ask(word, by):
            connection.request("GET", "/v1/similar?" + urlencode({"word": word, "by": by}))
            return [each["word"] for each in json.load(connection.getresponse())]

        def scan(word, by):
            with mock.patch.multiple(nearest, PREFILTER_AFTER_CELLS=math.inf, HEAD_ROWS=math.inf):
                return [each.word for each in neighbours(snapshot, word, by=by).neighbours]

        sides = {by: functools.partial(ask, by=by) for by in RANKINGS[::-1]}
        sides["confidence, without HTTP"] = functools.partial(neighbours, snapshot)
        terms = f"{len(snapshot):,} words and {len(snapshot.phrases):,} phrases"
        for title, size in {"the 30,000 most frequent": 30_000, "all": len(snapshot)}.items():
            words = [snapshot.index_to_key[at] for at in draw.integers(size, size=60)]
            same = [ask(word, by) == scan(word, by) for word in words for by in RANKINGS]
            print_table(f"{terms}, queries from {title}", medians(sides, words, 3))
            print(f"\n{sum(same)} of {len(same)} answers are those of a full scan.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("snapshot", type=Path, help="a snapshot, or an index that has one")
    parser.add_argument("--grow-to", type=int, metavar="WORDS")
    given = parser.parse_args()
    path = given.snapshot
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    threadpool_limits(1)
    if given.grow_to:
        with tempfile.TemporaryDirectory() as work:
            grow(Snapshot(path), given.grow_to, Path(work) / "grown")
            time_served(Path(work) / "grown")
        return

    real = Snapshot(path)
    thresholded = Snapshot(path, thresholded=True)
    peer = KeyedVectors(real.vector_size)
    peer.add_vectors(real.index_to_key, np.array(real.vectors))
    words = np.random.default_rng(0).choice([word for word in real if word.isalpha()], 300)
    sides = {"gensim": peer, "ri-stream": real, "ri-stream, thresholded": thresholded}
    queries = {name: vectors.most_similar for name, vectors in sides.items()}
    print_table(f"`most_similar` in {len(real):,} words", medians(queries, words, 10))


if __name__ == "__main__":
    main()

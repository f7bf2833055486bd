"""Times one query beside gensim's on the same vectors, and a whole `ri-stream similar`.

    python -m benchmarks.query_speed SNAPSHOT

Everything runs on one core. The sides take turns, and medians are reported.
"""

import argparse
import functools
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from gensim.models import KeyedVectors
from threadpoolctl import threadpool_limits

from ri_stream.snapshot.reader import Snapshot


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("snapshot", type=Path, help="a snapshot, or an index that has one")
    path = parser.parse_args().snapshot
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    threadpool_limits(1)

    real, thresholded = Snapshot(path), Snapshot(path, thresholded=True)
    peer = KeyedVectors(real.vector_size)
    peer.add_vectors(real.index_to_key, np.array(real.vectors))
    words = np.random.default_rng(0).choice([word for word in real if word.isalpha()], 300)
    sides = {"gensim": peer, "ri-stream": real, "ri-stream, thresholded": thresholded}
    queries = {name: vectors.most_similar for name, vectors in sides.items()}
    print_table(f"`most_similar` in {len(real):,} words", medians(queries, words, 10))

    run = functools.partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
    similar = [Path(sys.executable).with_name("ri-stream"), "similar", path]
    processes = {
        '`python -c "import numpy"`': lambda _: run([sys.executable, "-c", "import numpy"]),
        "`ri-stream similar`": lambda word: run([*similar, word]),
        "`ri-stream similar --thresholded`": lambda word: run([*similar, word, "--thresholded"]),
    }
    print_table("Whole process", medians(processes, words[:15], 3))


if __name__ == "__main__":
    main()

"""The items preset on sessions or baskets, beside popularity and skip-gram.

    python -m benchmarks.items SESSIONS.jsonl [--labels LABELS.json] [--set window=5] [--gensim]

Each line has a list under "items". A tenth of the lines are held out, and the score is how often
an item's successor in them is among its ten nearest. LABELS maps items to categories: the second
score is the share of the ten nearest that have the item's category.
"""

import argparse
import json
import random
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np

import ri_stream
from ri_stream.shortcuts import neighbours

QUERIES = 2_000
MIN_COUNT = 5


def report(name, nearest, pairs, labels):
    lists = {item: nearest(item) for item in {item for item, _ in pairs}}
    hits = np.mean([following in lists[item] for item, following in pairs])
    alike = [labels.get(other) == labels.get(item) for item in lists for other in lists[item]]
    print(f"{name}: successor {hits:.3f}" + (f", category {np.mean(alike):.3f}" if labels else ""))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sessions", type=Path)
    parser.add_argument("--labels", type=Path)
    parser.add_argument("--set", action="append", default=[], metavar="SETTING=VALUE")
    parser.add_argument("--rank", type=int)
    parser.add_argument("--gensim", action="store_true")
    arguments = parser.parse_args()
    sessions = [json.loads(line)["items"] for line in arguments.sessions.read_bytes().splitlines()]
    labels = json.loads(arguments.labels.read_bytes()) if arguments.labels else {}
    held_out = sessions[: len(sessions) // 10]
    sessions = sessions[len(held_out) :]
    counts = Counter(item for session in sessions for item in session)
    pairs = [pair for session in held_out for pair in pairwise(session)]
    pairs = [pair for pair in pairs if all(counts[item] >= MIN_COUNT for item in pair)]
    pairs = random.Random(0).sample(pairs, min(QUERIES, len(pairs)))

    popular = [item for item, _ in counts.most_common(10)]
    report("the ten most popular", lambda _: popular, pairs, labels)
    changes = dict(each.split("=") for each in arguments.set)
    changes = {name: int(value) if value.isdigit() else value for name, value in changes.items()}
    with tempfile.TemporaryDirectory() as folder:
        index = ri_stream.Index(folder, preset="items", **changes)
        index.add(sessions)
        snapshot = index.snapshot(rank=arguments.rank)
        print(f"the SVD kept {np.linalg.matrix_rank(snapshot.vectors[:2_000])} directions")
        for by in "confidence", "cosine":

            def nearest(item, by=by):
                return [each.word for each in neighbours(snapshot, [item], by=by).neighbours]

            report(f"ri-stream {changes} by {by}", nearest, pairs, labels)
    if arguments.gensim:
        from gensim.models import Word2Vec

        vectors = Word2Vec(sessions, sg=1, window=10, epochs=10, workers=1).wv
        report("skip-gram", lambda item: dict(vectors.most_similar(item)), pairs, labels)


if __name__ == "__main__":
    main()

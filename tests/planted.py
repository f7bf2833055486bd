"""Generated corpora whose topics are known, and snapshots of them."""

import numpy as np

from ri_stream.snapshot.builder.pipeline import take_snapshot
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.request import SnapshotRequest
from ri_stream.store.model import Batch, Edit
from ri_stream.store.writer import Writer

GARAGE = {
    "car": "the car needs a new engine and tyres",
    "both": "a car or automobile has an engine and wheels",
    "automobile": "the automobile has four wheels and an engine",
    "bread": "the baker kneads dough and bakes bread",
    "oven": "a hot oven bakes the dough",
    "violin": "the orchestra has a violin and a cello",
    "cello": "a cello plays the bass in an orchestra",
    "zebra": "the zebra grazes on a plain",
}


def snapshot_of(folder, texts, settings=(), **options):
    """A snapshot of a list of samples, or of a dict of documents."""
    if isinstance(texts, dict):
        batch = Batch(edits=[Edit(id, text.encode()) for id, text in texts.items()])
    else:
        batch = Batch(texts=[text.encode() for text in texts])
    with Writer(folder, dict(settings)) as writer:
        writer.commit([batch])
        return Snapshot(take_snapshot(writer.store, SnapshotRequest(options=options)))


def topical(seed, k, each, words=40, length=30, common=0.1):
    """`each` documents "T-N" on each topic T, of its own words "tTwN" and of common ones "cN"."""
    random = np.random.default_rng(seed)
    zipf = 1 / np.arange(3, words + 3)
    documents = {}
    for topic in range(k):
        for number in range(each):
            drawn = random.choice(words, length, p=zipf / zipf.sum())
            is_common = random.random(length) < common
            documents[f"{topic}-{number}"] = " ".join(
                f"c{word}" if shared else f"t{topic}w{word}"
                for word, shared in zip(drawn, is_common, strict=True)
            )
    return documents


def topic_of(name):
    """The topic of a document's id or of a word. None for a common word."""
    return None if name[0] == "c" else int(name.lstrip("t").replace("w", "-").split("-")[0])

"""A small generated language whose words fall into groups, and indexes made of it."""

import random
import string
from pathlib import Path

from ri_stream.snapshot.builder.pipeline import take_snapshot
from ri_stream.snapshot.request import SnapshotRequest
from ri_stream.store.model import Batch
from ri_stream.store.store import Store
from ri_stream.store.writer import Writer

_letters = random.Random(1)
GROUPS = [
    ["".join(_letters.choices(string.ascii_lowercase, k=8)) for _ in range(12)] for _ in range(10)
]
WORD = GROUPS[0][0]


def samples(count=600, seed=0, groups=GROUPS):
    """Each sample draws its words from one group."""
    draw = random.Random(seed)
    return [" ".join(draw.choices(groups[at % len(groups)], k=15)) for at in range(count)]


def add(path, texts, **settings):
    with Writer(path, settings) as writer:
        writer.commit([Batch(texts=[text.encode() for text in texts])])
    return path


def take(path, out=None, by_hand=True, **options):
    names = options.keys() & {"since", "until", "align_to", "new_space", "published"}
    others = {name: options.pop(name) for name in names}
    if "align_to" in others:
        others["align_to"] = Path(others["align_to"])
    with Store(path) as index:
        return take_snapshot(
            index, SnapshotRequest(options=options, out=out, by_hand=by_hand, **others)
        )


def live_row(path, word):
    with Store(path) as index, index.read() as state:
        return state.row(word)


def words_of(neighbours):
    return [word for word, _ in neighbours]

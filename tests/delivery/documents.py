"""What a sink makes of a topic of documents, and how that differs from the index."""

import json

import numpy as np

from ri_stream.snapshot.reader import Snapshot
from ri_stream.store.store import Store


def rows(broker, topic):
    last = {record.key.decode(): record.value for record in broker.read(topic)}
    return {key: json.loads(value)["payload"] for key, value in last.items() if value is not None}


def wrong_ids(found, index):
    """The ids whose row is missing, left over, or too far from the vector of their text."""
    snapshot = Snapshot(index)
    with Store(index) as store, store.read() as state:
        documents = list(state.all_documents())
        vectors = snapshot.text_encoder.encode([each.text for each in documents], state)
    wanted = {
        each.id: vector for each, vector in zip(documents, vectors, strict=True) if vector.any()
    }
    wrong = found.keys() ^ wanted.keys()
    for name in found.keys() - wrong:
        row = found[name]
        is_in_space = (row["id"], row["space"]) == (name, snapshot.text_space)
        if not is_in_space or np.dot(row["vector"], wanted[name]) < 0.98:
            wrong.add(name)
    return wrong

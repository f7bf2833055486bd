"""A small index that changes, and what a consumer makes of the topic of its vectors."""

import json

import numpy as np

from ri_stream.snapshot.builder.pipeline import take_snapshot
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.request import SnapshotRequest
from ri_stream.store.model import Batch, Edit
from ri_stream.store.writer import Writer


def edit(index, **documents):
    """Sets each document to its lines, or deletes it. Returns the path of a new snapshot."""
    edits = [Edit(name, lines and " ".join(lines).encode()) for name, lines in documents.items()]
    with Writer(index) as writer:
        writer.commit([Batch(edits=edits)])
        return take_snapshot(writer.store, SnapshotRequest(options={"rank": 16}, by_hand=False))


def table(broker, topic):
    """Each key's last value, as a sink or compaction would leave it."""
    last = {record.key.decode(): record.value for record in broker.read(topic)}
    return {key: json.loads(value) for key, value in last.items() if value is not None}


def differences(rows, path):
    """The words by which a topic's table fails to give the snapshot."""
    snapshot = Snapshot(path)
    wrong = rows.keys() ^ set(snapshot.index_to_key)
    for word in rows.keys() - wrong:
        row, vector = rows[word], snapshot[word]
        is_comparable = (row["word"], row["space"]) == (word, snapshot.info.space)
        if not is_comparable or not (
            np.allclose(row["vector"], vector, atol=1e-4)
            or vector @ row["vector"] >= 0.98 * np.linalg.norm(row["vector"]) > 0
        ):
            wrong.add(word)
    return wrong

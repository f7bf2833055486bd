from ri_stream.store.index import Index
from ri_stream.store.model import Batch, Edit, Position
from ri_stream.store.writer import Writer


def samples(*texts):
    return Batch(texts=[text.encode() for text in texts])


def edits(**texts):
    return Batch(edits=[Edit(name, text and text.encode()) for name, text in texts.items()])


def records(partition, start, *texts):
    batch = samples(*texts)
    batch.position, batch.start = Position("kafka:t", partition, start + len(texts), "id"), start
    batch.options = {"kafka:t": {"format": "text", "shard": None}}
    return batch


def keyed(partition, offset, timestamp, name, text):
    return Batch(
        Position("kafka:k", partition, offset + 1, "id"),
        offset,
        edits=[Edit(name, text and text.encode(), offset, timestamp)],
        options={"kafka:k": {"id_from_key": True, "shard": None}},
    )


def write(path, *batches, fold=False, **settings):
    with Writer(path, settings) as writer:
        for batch in batches:
            writer.commit([batch])
        if fold:
            writer.fold()
    return path


def status(path):
    with Index(path) as index:
        return index.status(digest=True)

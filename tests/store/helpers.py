import hashlib
import json
import struct
from collections import defaultdict
from unittest import mock

from click.testing import CliRunner

from ri_stream.cli.main import group
from ri_stream.store.model import Batch, Edit, Position, StoredTopic
from ri_stream.store.operations import backup
from ri_stream.store.policy import StorageOptions
from ri_stream.store.store import Store
from ri_stream.store.writer import Writer
from tests import reference

DAY = 86_400_000


def day(number):
    """Noon of a day, counted from 1 January 2020."""
    return (18_262 + number) * DAY + DAY // 2


def midnight(time):
    return time // DAY * DAY


def samples(*texts, time=None):
    times = [] if time is None else [time] * len(texts)
    return Batch(texts=[text.encode() for text in texts], times=times)


def edits(time=None, **texts):
    return Batch(edits=[Edit(id, text and text.encode(), time=time) for id, text in texts.items()])


def filed(written, time=None, table="", **texts):
    """Edits from a file that was written at that time."""
    batch = edits(time, **texts)
    batch.edits = [edit._replace(table=table) for edit in batch.edits]
    batch.written = written
    return batch


def filed_truncation(written, table):
    return Batch(edits=[Edit.truncation(table)], written=written)


def texts_of(path):
    with Store(path) as store, store.read() as state:
        return {name: tokens.decode() for name, tokens in state.documents()}


def records(partition, start, *texts, shard=None, time=None, topic="t"):
    batch, source = samples(*texts, time=time), f"kafka:{topic}"
    batch.position, batch.start = Position(source, partition, start + len(texts), "id"), start
    batch.options, batch.topics = {source: {"format": "text"}}, {source: StoredTopic(shard)}
    return batch


def keyed(partition, offset, timestamp, name, text, time=None, shard=None, log="id", topic="k"):
    source = f"kafka:{topic}"
    return Batch(
        Position(source, partition, offset + 1, log),
        offset,
        edits=[Edit(name, text and text.encode(), offset, timestamp, time if text else None)],
        options={source: {"id_from_key": True}},
        topics={source: StoredTopic(shard, has_ids=True)},
    )


def keyed_truncation(partition, offset, timestamp, table="db.posts", **where):
    batch = keyed(partition, offset, timestamp, "unused", None, **where)
    batch.edits = [Edit.truncation(table, offset, timestamp)]
    return batch


def write(path, *batches, fold=False, retention=None, keep_text=None, **settings):
    with Writer(path, settings, StorageOptions(retention, keep_text=keep_text)) as writer:
        for batch in batches:
            writer.commit([batch])
        if fold:
            writer.fold()
    return path


def backed_up(path, out):
    with Store(path) as store:
        backup(store, out)
    return out


def status(path):
    with Store(path) as store:
        return store.status(digest=True)


def command(*arguments):
    """Runs a command in this process, and returns its output. Its error is raised."""
    with mock.patch("ri_stream.cli.logs.configure"):
        result = CliRunner().invoke(group, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def command_json(*arguments):
    return json.loads(command(*arguments, "--json"))


def daily_rows(settings, texts=(), documents=None):
    """`reference.rows` for each day. Each text is a pair of a time and a text."""
    days = defaultdict(lambda: ([], {}))
    for time, text in texts:
        days[midnight(time)][0].append(text)
    for name, (time, text) in (documents or {}).items():
        days[midnight(time)][1][name] = text
    tables = {start: reference.rows(settings, *days[start]) for start in sorted(days)}
    return {start: table for start, table in tables.items() if table}


def daily_digest(settings, texts=(), documents=None):
    """The digest of an index whose period is a day, as docs/storage.md specifies it."""
    tables = daily_rows(settings, texts, documents)
    rows = [(word, *row) for table in tables.values() for word, row in table.items()]
    stored = [
        (midnight(time), len(name.encode()), name.encode(), reference.stored_tokens(settings, text))
        for name, (time, text) in sorted((documents or {}).items())
    ]
    periods = "".join(f"\n{start} {len(table)}" for start, table in tables.items())
    parts = [
        (reference.settings_json(settings) + periods).encode(),
        "".join(word + "\n" for word, _, _ in rows).encode(),
        b"".join(struct.pack("<q", count) for _, count, _ in rows),
        b"".join(struct.pack("<q", len(cells)) for _, _, cells in rows),
        b"".join(struct.pack("<i", column) for _, _, cells in rows for column in cells),
        b"".join(struct.pack("<q", value) for _, _, cells in rows for value in cells.values()),
        b"".join(b"%d %d %b%b\n" % each for each in stored),
    ]
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


def documents_by_time(state):
    """The documents that `ids_by_time` lists under their own times."""
    listed = [(time, state.document(name)) for time, name in state.ids_by_time()]
    return [document for time, document in listed if document and document.time == time]

"""Indexes with a period for each day, from the first of January 2024."""

from ri_stream.snapshot.builder.pipeline import take_snapshot
from ri_stream.snapshot.request import SnapshotRequest
from ri_stream.store.model import Batch
from ri_stream.store.writer import Writer
from ri_stream.times import parse_time

FIRST_DAY, DAY = parse_time("2024-01-01"), 86_400_000


def dated_index(path, days, settings=(), snapshot=True, **options):
    """`days` has a list of samples for each day."""
    texts = [text.encode() for day in days for text in day]
    times = [FIRST_DAY + number * DAY for number, day in enumerate(days) for _ in day]
    with Writer(path, {"period": "day", **dict(settings)}) as writer:
        writer.commit([Batch(texts=texts, times=times)])
        if snapshot:
            take_snapshot(writer.store, SnapshotRequest(options=options))
    return path

"""The proofs behind a merge: that no text is counted twice, and that none is missing."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from ri_stream.errors import StoreError
from ri_stream.store import ledger, metadata
from ri_stream.store.ids import KAFKA, Shard, StreamId
from ri_stream.store.ledger import COMMITS, Coverage
from ri_stream.store.model import StoredTopic
from ri_stream.store.state import State

TWICE = "A merge would count that text twice. Leave one of them out."


def add_ledgers(states: Sequence[State]) -> dict[str, Coverage]:
    """Refuses ledgers that overlap."""
    readers: dict[str, list[tuple[Path, Coverage]]] = defaultdict(list)
    for state in states:
        for origin, coverage in ledger.read(state.txn).items():
            readers[origin].append((state.txn.path, coverage))
    total: dict[str, Coverage] = defaultdict(Coverage)
    # A partition or a file says more to a person than a writer's name, so those come first.
    for origin in sorted(readers, key=lambda origin: origin.startswith(COMMITS)):
        _require_disjoint(origin, readers[origin])
        for _, coverage in readers[origin]:
            total[origin] = total[origin].plus(coverage)
    return total


def add_topics(states: Sequence[State]) -> dict[str, StoredTopic]:
    """The merged index is no shard. It remembers the shards it holds, unless it holds all."""
    held: dict[str, set[Shard]] = defaultdict(set)
    has_ids: dict[str, bool] = {}
    for state in states:
        for source, topic in metadata.topics(state.txn).items():
            if topic.shard:
                held[source].add(Shard.parse(topic.shard))
            held[source].update(map(Shard.parse, topic.merged_shards))
            has_ids[source] = has_ids.get(source, False) or topic.has_ids
    for stream in _unclaimed_partitions(states):
        totals = {shard.total for shard in held[stream.source]}
        held[stream.source].update(Shard.of_partition(stream.partition, total) for total in totals)

    topics = {}
    for source, ids in has_ids.items():
        merged_shards = sorted(held[source]) if _absent(held[source]) else []
        topics[source] = StoredTopic(None, ids, tuple(map(str, merged_shards)))
    return topics


def missing(coverages: dict[str, Coverage], topics: dict[str, StoredTopic]) -> Iterator[str]:
    """What the merged index would lack, in words."""
    for source, topic in topics.items():
        absent = _absent(set(map(Shard.parse, topic.merged_shards)))
        if absent:
            noun = "shard" if len(absent) == 1 else "shards"
            yield f"{noun} {', '.join(map(str, absent))} of {source}"
    lacks_local_text = False
    for origin, coverage in coverages.items():
        if origin.startswith(KAFKA):
            for start, end in coverage.gaps:
                yield f"offsets {start} to {end - 1} of {StreamId.of_kafka_origin(origin)}"
        elif ledger.without(coverage.elsewhere, coverage.counted):
            lacks_local_text = True
    if lacks_local_text:
        yield "the text that shard 0 held after the split"


def _require_disjoint(origin: str, readers: Sequence[tuple[Path, Coverage]]) -> None:
    counted = [(path, coverage.counted) for path, coverage in readers if coverage.counted]
    for (one, ranges), (other, other_ranges) in itertools.combinations(counted, 2):
        shared = ledger.shared(ranges, other_ranges)
        if not shared:
            continue
        start, end = shared[0]
        what = f"{origin}, from {start} to {end}"
        if origin.startswith(COMMITS):
            what = "text from the same earlier index"
        raise StoreError(f"{one} and {other} both hold {what}.", TWICE)


def _unclaimed_partitions(states: Sequence[State]) -> Iterator[StreamId]:
    """In format 1, a shard remembered nothing but its positions until it had read some text."""
    for state in states:
        known = metadata.topics(state.txn)
        for position, _ in metadata.streams(state.txn):
            if position.partition is not None and position.source not in known:
                yield StreamId(position.source, position.partition)


def _absent(shards: Collection[Shard]) -> list[Shard]:
    totals = sorted({shard.total for shard in shards})
    every = [Shard(number, total) for total in totals for number in range(total)]
    return [shard for shard in every if shard not in shards]

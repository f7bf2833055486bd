"""The proofs behind a merge: that no text is counted twice, and that none is missing."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from ri_stream.errors import StoreError
from ri_stream.store import ledger, metadata
from ri_stream.store.ledger import COMMITS, Coverage
from ri_stream.store.model import KAFKA, StoredTopic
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
        counted = [(path, each.counted) for path, each in readers[origin] if each.counted]
        for (one, ranges), (other, others) in itertools.combinations(counted, 2):
            for start, end in ledger.shared(ranges, others):
                what = f"{origin}, from {start} to {end}"
                if origin.startswith(COMMITS):
                    what = "text from the same earlier index"
                raise StoreError(f"{one} and {other} both hold {what}.", TWICE)
        for _, coverage in readers[origin]:
            total[origin] = total[origin].plus(coverage)
    return total


def add_topics(states: Sequence[State]) -> dict[str, StoredTopic]:
    """The merged index is no shard. It remembers the shards it holds, unless it holds all."""
    claims: dict[str, set[str]] = defaultdict(set)
    has_ids: dict[str, bool] = {}
    for state in states:
        for source, topic in metadata.topics(state.txn).items():
            claims[source].update(filter(None, (topic.shard, *topic.merged_shards)))
            has_ids[source] = has_ids.get(source, False) or topic.has_ids
    for source, partition in _unclaimed_partitions(states):
        counts = {_shard_count(shard) for shard in claims.get(source, ())}
        claims[source].update(f"{partition % count}/{count}" for count in counts)
    return {
        source: StoredTopic(
            None, ids, tuple(sorted(claims[source])) if _absent(claims[source]) else ()
        )
        for source, ids in has_ids.items()
    }


def missing(coverages: dict[str, Coverage], topics: dict[str, StoredTopic]) -> Iterator[str]:
    for source, topic in topics.items():
        if absent := _absent(set(topic.merged_shards)):
            yield f"shard{'s' * (len(absent) > 1)} {', '.join(absent)} of {source}"
    lacks_local_text = False
    for origin, coverage in coverages.items():
        if origin.startswith(KAFKA):
            stream = origin.partition("@")[0]
            yield from (f"offsets {at} to {end - 1} of {stream}" for at, end in coverage.gaps)
        elif ledger.without(coverage.elsewhere, coverage.counted):
            lacks_local_text = True
    if lacks_local_text:
        yield "the text that shard 0 held after the split"


def _unclaimed_partitions(states: Sequence[State]) -> Iterator[tuple[str, int]]:
    """In format 1, a shard remembered nothing but its positions until it had read some text."""
    for state in states:
        known = metadata.topics(state.txn)
        for position, _ in metadata.streams(state.txn):
            if position.partition is not None and position.source not in known:
                yield position.source, position.partition


def _absent(shards: set[str]) -> list[str]:
    counts = sorted({_shard_count(shard) for shard in shards})
    every = (f"{number}/{count}" for count in counts for number in range(count))
    return [shard for shard in every if shard not in shards]


def _shard_count(shard: str) -> int:
    return int(shard.partition("/")[2])

"""When a shard needs a new full backup, and which increments it can remove. Nothing here writes."""

from collections.abc import Collection, Sequence

from ri_stream.sources.s3.client import ObjectInfo

# A full backup that lacks commits is renewed at this age, and an increment that it holds is then
# removed. That is how erased text leaves the storage.
MAX_AGE_SECONDS = 6 * 3600
# An increment costs a restore about as much time as this many bytes of a full backup do.
MIN_INCREMENT_BYTES = 256 << 10
# Increments that the full backup holds stay for a merger that is behind. They may take as much
# room as the full backup, or this much.
MIN_SPARE_BYTES = 64 << 20


def is_full_due(full_size: int, full_age: float, since: Sequence[ObjectInfo]) -> bool:
    """`since` are its increments. A full backup then costs no more than they did."""
    if not since:
        return False
    cost = sum(max(increment.size, MIN_INCREMENT_BYTES) for increment in since)
    return cost >= full_size or full_age >= MAX_AGE_SECONDS


def removable(
    objects: Sequence[ObjectInfo], needed: Collection[str], full_size: int, now: float
) -> list[ObjectInfo]:
    """`objects` are in order, and `needed` names those that a restore could replay."""
    room = max(full_size, MIN_SPARE_BYTES)
    found = []
    for stored in reversed(objects):
        if stored.name in needed:
            continue
        room -= stored.size
        if room < 0 or now - stored.modified_seconds >= MAX_AGE_SECONDS:
            found.append(stored)
    found.reverse()
    return found

"""The sum of indexes that counted different text."""

import contextlib
import heapq
import itertools
import logging
from collections.abc import Sequence, Set
from pathlib import Path
from typing import Any

from ri_stream.errors import StoreError
from ri_stream.progress import Progress, silent
from ri_stream.store import documents, keys, ledger, metadata
from ri_stream.store.documents import LOCAL, Versions
from ri_stream.store.operations import coverage, space_files
from ri_stream.store.operations.draft import Draft, drafting, new_directory, reading
from ri_stream.store.policy import Policy
from ri_stream.store.state import State
from ri_stream.store.store import Store
from ri_stream.store.timeline import Timeline
from ri_stream.store.transaction import Transaction
from ri_stream.times import format_time

log = logging.getLogger(__name__)

NAMED_GAPS = 8


def merge(
    out: Path, paths: Sequence[Path], progress: Progress = silent, *, partial: bool = False
) -> None:
    """Unless a `partial` result is wanted, it refuses indexes that are not the whole."""
    with contextlib.ExitStack() as stack:
        opened = [stack.enter_context(reading(path)) for path in paths]
        indexes, states = [index for index, _ in opened], [state for _, state in opened]
        _require_compatible(indexes)
        coverages, topics = coverage.add_ledgers(states), coverage.add_topics(states)
        _require_whole(list(coverage.missing(coverages, topics)), partial)
        policy = _merge_policies(states)
        directory = stack.enter_context(new_directory(out))
        with drafting(directory, indexes, policy, _merge_timelines(states, policy)) as draft:
            with draft.write() as txn:
                _merge_sources(txn, states)
                for origin, each in coverages.items():
                    ledger.record(txn, origin, each)
                for source, topic in topics.items():
                    metadata.put_topic(txn, source, topic)
            for state in reversed(states):
                draft.copy(state, keys.FILE_STATE)
            draft.add_sums([(1, state) for state in states], progress)
            _merge_documents(draft, states)
            draft.roll_up()
        with reading(directory) as (_, merged):
            space_files.copy(min(opened, key=_space_priority)[0].path, [directory], merged)


def require_same_settings(one: Store, other: Store) -> None:
    if differences := other.settings.differences(one.settings):
        raise StoreError(
            f"{other.path} has other settings than {one.path}: {differences}.",
            "Only indexes with the same settings can be combined.",
        )


def _require_compatible(indexes: Sequence[Store]) -> None:
    seen: dict[str, Store] = {}
    for index in indexes:
        require_same_settings(indexes[0], index)
        if (first := seen.setdefault(index.uuid, index)) is not index:
            raise StoreError(
                f"{first.path} and {index.path} are the same index, or copies.", coverage.TWICE
            )


def _require_whole(missing: list[str], partial: bool) -> None:
    named = "; ".join(missing[:NAMED_GAPS])
    named += f"; and {len(missing) - NAMED_GAPS:,} more" if len(missing) > NAMED_GAPS else ""
    if missing and partial:
        log.warning("The merged index lacks %s.", named)
    elif missing:
        raise StoreError(
            f"The merged index would lack {named}.",
            "Add the indexes that hold that text, or use --partial to merge only these.",
        )


def _merge_policies(states: Sequence[State]) -> Policy:
    """The one that deletes least."""
    retentions = [state.retention or 0 for state in states]
    keep_text = any(state.keeps_text for state in states)
    return Policy(max(retentions) if all(retentions) else None, keep_text)


def _merge_timelines(states: Sequence[State], policy: Policy) -> Timeline:
    """As if one index had read all the text, but never before an input's own cut-off."""
    merged = Timeline()
    for each in (state.timeline for state in states):
        merged = merged.seeing(each.latest, each.lead).cut_at(each.cutoff)
    merged = merged.retaining(states[0].settings.period, policy.retention)
    for state in states if merged.cutoff is not None else ():
        if not state.retention and (dropped := state.span(None, merged.cutoff).totals.samples):
            log.warning(
                "%s samples of %s are left out: another index keeps nothing from before %s.",
                *(f"{dropped:,}", state.txn.path, format_time(merged.cutoff or 0)),
            )
    return merged


def _merge_sources(txn: Transaction, states: Sequence[State]) -> None:
    """The merged index goes on from the furthest position of each stream."""
    remembered: dict[str, dict[str, Any]] = {}
    for state in states:
        for position, held in metadata.streams(state.txn):
            known = metadata.stream(txn, position.stream)[0]
            if known and known.log_id != position.log_id:
                raise StoreError(
                    f"The indexes read two different logs named {position.stream}, so no daemon"
                    " could go on from the merged one.",
                    "Merge only indexes that read the same topic, or topics with different names.",
                )
            if not known or known.offset < position.offset:
                metadata.put_stream(txn, position, held)
        for source, options in metadata.all_options(state.txn).items():
            first = remembered.get(source, options)
            if differing := [name for name in first if _differ(name, first, options)]:
                raise StoreError(
                    f"The indexes read {source} in different ways: {', '.join(differing)}.",
                    "Give every shard the same options.",
                )
            remembered[source] = options | first
    for source, options in remembered.items():
        metadata.put_options(txn, source, options)
    rejects = (reject for state in states for reject in metadata.rejects(state.txn))
    total = sum(sum(state.totals.rejected.values()) for state in states)
    metadata.put_rejects(txn, rejects, total)


def _differ(name: str, one: dict[str, Any], other: dict[str, Any]) -> bool:
    """Format 1 had fewer options, and one value where there may now be a list."""
    return (
        name in other and other[name] not in (one[name], [one[name]]) and [other[name]] != one[name]
    )


def _merge_documents(draft: Draft, states: Sequence[State]) -> None:
    readers = [metadata.topics(state.txn).keys() for state in states]
    every = heapq.merge(*(documents.every(state.txn) for state in states), key=lambda item: item[0])
    for name, group in itertools.groupby(every, key=lambda item: item[0]):
        found = [versions for _, versions in group]
        versions = found[0] if len(found) == 1 else _united(draft, name, found)
        if len(found) > 1:
            _require_one_namespace(name, versions, readers)
        if len(versions) > 1:
            with draft.environment.read() as txn:
                versions = documents.without_stale(txn, versions)
        draft.add_document(name, versions, found)


def _require_one_namespace(name: str, versions: Versions, readers: Sequence[Set[str]]) -> None:
    """Equal keys of topics that no one index has read together are different documents."""
    sources = {version.stream.rpartition(":")[0] for version in versions}
    if len(sources) > 1 and not any(sources <= topics for topics in readers):
        raise StoreError(
            f"The id {name!r} is in {' and '.join(sorted(sources))}, and a merge would take two"
            " documents for one.",
            "Read the topics into one index, with -t for each, which keeps their ids apart.",
        )


def _united(draft: Draft, name: str, found: Sequence[Versions]) -> Versions:
    every = [version for each in found for version in documents.unexpired(each, draft.cutoff)]
    if all(version.origin == LOCAL for version in every) and not all(
        documents.is_same(draft.settings, every[0], version) for version in every
    ):
        raise StoreError(
            f"Two of the indexes hold different texts for the document {name!r}, and nothing says"
            " which is newer.",
            "Forget it in one of them.",
        )
    return documents.united(every)


def _space_priority(opened: tuple[Store, State]) -> tuple[bool, int, str]:
    """The same input is chosen at every merge, in whatever order they are named."""
    index, state = opened
    shard = int((state.shard or "0").partition("/")[0])
    return not space_files.has_reference(index.path), shard, index.uuid

"""The sum of indexes that counted different text.

This checks all that the store can know. `ri_stream.sources.files.merging` adds the checks that
need the sources' own knowledge, and is the merge that users get.
"""

import contextlib
import dataclasses
import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ri_stream.errors import StoreError
from ri_stream.glossary.decisions import copy_decisions
from ri_stream.progress import Progress, silent
from ri_stream.store import cutoff, keys, ledger, metadata
from ri_stream.store.ids import Shard
from ri_stream.store.model import Size
from ri_stream.store.operations import coverage, space_files
from ri_stream.store.operations.draft import drafting, new_directory, reading
from ri_stream.store.operations.winners import merge_documents
from ri_stream.store.policy import Policy
from ri_stream.store.state import State
from ri_stream.store.store import Store
from ri_stream.store.timeline import Timeline
from ri_stream.store.transaction import Transaction
from ri_stream.times import format_time

log = logging.getLogger(__name__)

NAMED_GAPS = 8

Input = tuple[Store, State]


def merge(
    out: Path,
    paths: Sequence[Path],
    progress: Progress = silent,
    *,
    partial: bool = False,
    in_order: bool = False,
    check_sources: Callable[[Sequence[Input]], None] | None = None,
) -> None:
    """Unless a `partial` result is wanted, it refuses indexes that are not the whole.

    With `in_order`, one process would have read the indexes' files in the order of `paths`. That
    decides between local versions that were written at the same time.
    """
    with contextlib.ExitStack() as stack:
        inputs = [stack.enter_context(reading(path)) for path in paths]
        stores = [store for store, _ in inputs]
        states = [state for _, state in inputs]

        _require_compatible(stores)
        coverages = coverage.add_ledgers(states)
        topics = coverage.add_topics(states)
        _require_whole(list(coverage.missing(coverages, topics)), partial)
        if check_sources:
            check_sources(inputs)

        policy = _merge_policies(states)
        timeline = _merge_timelines(states, policy)
        directory = stack.enter_context(new_directory(out))
        with drafting(directory, stores, policy, timeline) as draft:
            with draft.write() as txn:
                _merge_positions(txn, states)
                _merge_options(txn, states)
                _merge_rejects(txn, states)
                for origin, each in coverages.items():
                    ledger.record(txn, origin, each)
                for source, topic in topics.items():
                    metadata.put_topic(txn, source, topic)
            # Where they have the same key, the first index's value stays.
            for state in reversed(states):
                draft.copy(state, keys.FILE_STATE)
            draft.add_sums([(1, state) for state in states], progress)
            merge_documents(draft, states, partial=partial, in_order=in_order)
            draft.roll_up()

        space_owner, _ = min(inputs, key=_space_priority)
        with reading(directory) as (_, merged):
            space_files.copy(space_owner.path, [directory], merged)
        copy_decisions(paths, directory)


def require_same_settings(one: Store, other: Store) -> None:
    if differences := other.settings.differences(one.settings):
        raise StoreError(
            f"{other.path} has other settings than {one.path}: {differences}.",
            "Only indexes with the same settings can be combined.",
        )


def _require_compatible(stores: Sequence[Store]) -> None:
    seen: dict[str, Store] = {}
    for store in stores:
        require_same_settings(stores[0], store)
        if store.uuid in seen:
            cause = f"{seen[store.uuid].path} and {store.path} are the same index, or copies."
            raise StoreError(cause, coverage.TWICE)
        seen[store.uuid] = store


def _require_whole(missing: list[str], partial: bool) -> None:
    if not missing:
        return
    named = "; ".join(missing[:NAMED_GAPS])
    if len(missing) > NAMED_GAPS:
        named += f"; and {len(missing) - NAMED_GAPS:,} more"
    if not partial:
        raise StoreError(
            f"The merged index would lack {named}.",
            "Add the indexes that hold that text, or use --partial to merge only these.",
        )
    log.warning("The merged index lacks %s.", named)


def _merge_policies(states: Sequence[State]) -> Policy:
    """The one that deletes least."""
    keep_text = any(state.keeps_text for state in states)
    retentions = [state.retention for state in states if state.retention is not None]
    if len(retentions) < len(states):
        return Policy(None, keep_text)
    return Policy(max(retentions), keep_text)


def _merge_timelines(states: Sequence[State], policy: Policy) -> Timeline:
    """As if one index had read all the text, but never before an input's own cut-off."""
    merged = Timeline()
    sizes: dict[int, Size] = defaultdict(Size)
    for state in states:
        merged = merged.seeing(state.timeline.latest, state.timeline.lead)
        merged = merged.cut_at(state.cutoff)
        for each in state.periods():
            sizes[each.start] = sizes[each.start].plus(each.size)
    live_clocks = [state.timeline.live for state in states if state.timeline.live]
    live = max(live_clocks, key=lambda each: each.time, default=None)
    merged = dataclasses.replace(merged, live=live)

    def read_sizes(since: int | None) -> dict[int, Size]:
        return {start: sizes[start] for start in sorted(sizes) if since is None or start >= since}

    period = states[0].settings.period
    merged = cutoff.advanced(merged, period, policy.retention, read_sizes, are_sizes_exact=False)
    if merged.cutoff is not None:
        _warn_of_unexpected_expiry(states, merged.cutoff)
    return merged


def _warn_of_unexpected_expiry(states: Sequence[State], before: int) -> None:
    for state in states:
        dropped = state.span(None, before).totals.samples
        if dropped and state.retention is None:
            log.warning(
                "%s samples of %s are left out: another index keeps nothing from before %s.",
                f"{dropped:,}",
                state.txn.path,
                format_time(before),
            )


def _merge_positions(txn: Transaction, states: Sequence[State]) -> None:
    """The merged index goes on from the furthest position of each stream."""
    for state in states:
        for position, held in metadata.streams(state.txn):
            known, _ = metadata.stream(txn, position.stream)
            if known and known.log_id != position.log_id:
                raise StoreError(
                    f"The indexes read two different logs named {position.stream}, so no daemon"
                    " could go on from the merged one.",
                    "Merge only indexes that read the same topic, or topics with different names.",
                )
            if not known or known.offset < position.offset:
                metadata.put_stream(txn, position, held)


def _merge_options(txn: Transaction, states: Sequence[State]) -> None:
    """Each source keeps the options of the first index that has read it."""
    remembered: dict[str, dict[str, Any]] = {}
    for state in reversed(states):
        remembered.update(metadata.all_options(state.txn))
    for source, options in remembered.items():
        metadata.put_options(txn, source, options)


def _merge_rejects(txn: Transaction, states: Sequence[State]) -> None:
    rejects = [reject for state in states for reject in metadata.rejects(state.txn)]
    total = sum(sum(state.totals.rejected.values()) for state in states)
    metadata.put_rejects(txn, rejects, total)


def _space_priority(opened: Input) -> tuple[bool, int, str]:
    """The same input is chosen at every merge, in whatever order they are named."""
    store, state = opened
    number = Shard.parse(state.shard).number if state.shard else 0
    return not space_files.has_reference(store.path), number, store.uuid

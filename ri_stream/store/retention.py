"""Expiry. Moving the cut-off takes periods out of the index; their data is deleted afterwards."""

import functools
import itertools

from ri_stream.errors import UsageError
from ri_stream.store import change_log, cutoff, deletions, documents, keys, metadata
from ri_stream.store.environment import Environment
from ri_stream.store.model import Size
from ri_stream.store.policy import format_retention
from ri_stream.store.state import State
from ri_stream.store.timeline import Timeline
from ri_stream.store.transaction import Transaction
from ri_stream.store.versions import Versions, unexpired, winner
from ri_stream.times import format_time


def timeline_with(state: State, retention: int | None) -> Timeline:
    """What the index's timeline would be at this moment, under this retention."""
    read_sizes = functools.partial(metadata.period_sizes, state.txn)
    return cutoff.advanced(state.timeline, state.settings.period, retention, read_sizes)


def drop_periods(txn: Transaction, before: int, arrived: Size) -> Size:
    """Takes the periods before a cut-off out of the totals, and returns what they held.

    `arrived` is the part of that which came in this same commit, and so counts as never added.
    """
    dropped = metadata.size_of_periods(txn, None, before)
    txn.delete_range(keys.PERIOD, keys.time(before))
    totals = metadata.totals(txn)
    totals.samples_expired += dropped.samples - arrived.samples
    totals.expired += arrived.samples
    totals.samples_added -= arrived.samples
    totals.tokens_added -= arrived.tokens
    metadata.put_totals(txn, totals.holding(totals.size.plus(dropped, -1)))
    return dropped


def delete_expired_documents(environment: Environment, enough: float) -> bool:
    """Stops once it has deleted `enough`. Returns whether none is left."""
    while enough > 0:
        with environment.read() as txn:
            timeline = Timeline.read(txn)
            due = _due(txn, keys.DOCUMENT_TIME, timeline.cutoff)
            due += _due(txn, keys.TOMBSTONE, timeline.tombstone_cutoff)
        if not due:
            return True
        with environment.write() as txn:
            _delete(txn, list(dict.fromkeys(due)), timeline)
        enough -= len(due)
    return False


def require_consent(state: State, retention: int | None, is_given: bool) -> None:
    """Refuses a retention that the index cannot have, or a shorter one without the flag."""
    if retention is None:
        return
    if state.settings.period is None:
        raise UsageError(
            f"The index {state.txn.path} has no periods, so it cannot have a retention.",
            "Ingest the text into a new index, with --retention.",
        )
    is_shorter = state.retention is None or retention < state.retention
    if is_given or not is_shorter or not state.totals.samples:
        return
    raise UsageError(
        f"The retention of {state.txn.path} is {format_retention(state.retention)}. Shortening it"
        f" to {format_retention(retention)} would delete {_loss_under(state, retention)}.",
        "Add --shorten-retention to do that. It cannot be undone.",
    )


def _loss_under(state: State, retention: int) -> str:
    new_cutoff = timeline_with(state, retention).cutoff
    lost = state.span(None, new_cutoff)
    if new_cutoff is None or not lost.totals.samples:
        return "nothing yet, but each period sooner"
    return (
        f"{lost.totals.samples:,} of its {state.totals.samples:,} samples, in the"
        f" {len(lost.periods()):,} periods before {format_time(new_cutoff)}"
    )


def _due(txn: Transaction, prefix: bytes, before: int | None) -> list[str]:
    """The ids of a transaction's worth of the documents that are listed before a time."""
    if before is None:
        return []
    listed = documents.by_time(txn, prefix, None, before)
    return [name for _, name in itertools.islice(listed, documents.DOCUMENTS_A_TRANSACTION)]


def _delete(txn: Transaction, names: list[str], timeline: Timeline) -> None:
    rewrites: list[documents.Rewrite] = []
    gone = []
    tombstones = []
    for name in names:
        stored = documents.load(txn, name)
        if not stored:
            raise txn.damaged("a document that is due to expire is missing")
        kept = unexpired(stored, timeline.cutoff)
        if winner(stored) and not winner(kept):
            gone.append(name)
        if kept and _are_spent_tombstones(kept, timeline):
            tombstones.append((name, max(kept)))
            kept = []
        rewrites.append((name, stored, kept))
    documents.rewrite(txn, rewrites, has_periods=True)
    deletions.note_expired_tombstones(txn, tombstones)
    change_log.append(txn, gone)


def _are_spent_tombstones(versions: Versions, timeline: Timeline) -> bool:
    before = timeline.tombstone_cutoff
    if before is None:
        return False
    return all(each.tokens is None and each.timestamp < before for each in versions)

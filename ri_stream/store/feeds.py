"""The checks of a change feed that need more than one event.

Neither changes a document. The first refuses a commit and the second adds a reject, so the sums do
not depend on the order in which the events arrive.
"""

import itertools
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ri_stream.errors import SourceError
from ri_stream.store import documents, keys
from ri_stream.store.model import Batch, NamedTable, Reject, UnchangedText, add_unchanged_texts
from ri_stream.store.transaction import Transaction
from ri_stream.store.versions import winner

FILES = "the files"  # They share their ids, so they count as one source.


class SourceTable(NamedTuple):
    source: str
    table: NamedTable


def tables_in(batches: Sequence[Batch]) -> set[SourceTable]:
    tables: set[SourceTable] = set()
    for batch in batches:
        source = FILES
        if batch.position and batch.position.partition is not None:
            source = batch.position.source
        tables.update(SourceTable(source, table) for table in batch.feed.tables)
    return tables


def read_tables(txn: Transaction) -> set[SourceTable]:
    stored = txn.get_json(keys.FEED_TABLES, [])
    return {SourceTable(source, NamedTable(*table)) for source, table in stored}


def add_tables(txn: Transaction, new: set[SourceTable]) -> None:
    """Refuses a source in which one table gives texts, and another deletes by a bare key."""
    if not new:
        return
    known = read_tables(txn)
    if new <= known:
        return
    tables = sorted(known | new)
    for source in sorted({each.source for each in new}):
        clash = clashing_tables([each.table for each in tables if each.source == source])
        if clash:
            with_texts, deleting = clash
            was_applied = SourceTable(source, deleting) in known
            raise _several_tables(source, with_texts, deleting, was_applied)
    txn.put_json(keys.FEED_TABLES, tables)


def clashing_tables(tables: Collection[NamedTable]) -> tuple[NamedTable, NamedTable] | None:
    """A table that gives texts, and another that deletes by a bare key."""
    with_texts = [table for table in tables if not table.deletes_by_key]
    deleting = [table for table in tables if table.deletes_by_key]
    for one, other in itertools.product(with_texts, deleting):
        if one.name != other.name:
            return one, other
    return None


def missing_texts(txn: Transaction, batches: Sequence[Batch], cutoff: int | None) -> list[Reject]:
    """For the updates that left out a text which the index lacks. Call it after the edits."""
    updates: dict[str, UnchangedText] = {}
    for batch in batches:
        add_unchanged_texts(updates, batch)
    if not updates:
        return []
    stored = documents.load_all(txn, updates)
    rejects = []
    for name, update in updates.items():
        has_expired = cutoff is not None and update.time is not None and update.time < cutoff
        if not has_expired and winner(stored.get(name, [])) is None:
            rejects.append(update.reject)
    return rejects


def _several_tables(
    source: str, with_texts: NamedTable, deleting: NamedTable, was_applied: bool
) -> SourceError:
    option = f"--where {with_texts.field}=NAME"
    remedy = f"Name your table, as in {option}, with --change-source-options."
    if was_applied:
        remedy = f"Such a delete was already applied, so read it into a new index, with {option}."
    return SourceError(
        f"In {source}, the table {with_texts.name!r} gives texts, and the table {deleting.name!r}"
        " deletes rows by their key alone, which would delete the texts that have the same ids.",
        remedy,
    )

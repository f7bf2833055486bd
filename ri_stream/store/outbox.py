"""A shard's commits, kept until they have been handed over.

Each is stored, already tokenised, in the transaction that makes it. A change that cannot be logged
breaks the series, so that nothing leads across it and a full backup has to follow.
"""

import os
from typing import NamedTuple

import msgspec

from ri_stream.store import keys
from ri_stream.store.model import Batch
from ri_stream.store.timeline import Timeline
from ri_stream.store.transaction import Transaction

# While nothing can be handed over, the outbox grows to this size, and then starts again.
MAX_OUTBOX_BYTES = 1 << 30


class CommitId(NamedTuple):
    """Each start of a shard has a new tag, so two copies of an index never give out the same id."""

    number: int
    tag: str

    def __str__(self) -> str:
        return f"{self.number:012}-{self.tag}"


class LoggedSamples(msgspec.Struct, array_like=True):
    """Samples without ids, of one period."""

    period: int | None
    tokens: int
    entry: bytes  # as in the journal


class LoggedBatch(msgspec.Struct, array_like=True):
    batch: Batch  # without `texts`. An edit's text is empty unless the index keeps text
    tokens: list[bytes | None]  # of each edit


class LoggedCommit(msgspec.Struct):
    batches: list[LoggedBatch]
    samples: list[LoggedSamples]
    keeps_text: bool
    # Counters that cannot be told from the above.
    late: int
    expired: int
    tokens_dropped: int
    # The shard after the commit.
    timeline: Timeline
    revision: str


class OutboxState(NamedTuple):
    sent: CommitId  # the outbox holds the commits after this one
    newest: CommitId
    size: int = 0
    is_copy: bool = False  # in a backup, until a shard starts on it


class Unsent(NamedTuple):
    """Consecutive commits with one tag, each encoded."""

    start: CommitId  # the commit before them
    end: CommitId
    commits: list[bytes]


def decode(commit: bytes | msgspec.Raw) -> LoggedCommit:
    return msgspec.msgpack.decode(commit, type=LoggedCommit)


def new_tag() -> str:
    return os.urandom(8).hex()


def state_of(txn: Transaction) -> OutboxState | None:
    """None unless the index has been a shard with backups."""
    stored = txn.get(keys.OUTBOX_STATE, trust_absence=True)
    if stored is None:
        return None
    return msgspec.json.decode(stored, type=OutboxState)


def start(txn: Transaction) -> bool:
    """Returns whether the index was restored from a backup since the shard last ran."""
    first = CommitId(0, new_tag())
    state = state_of(txn) or OutboxState(first, first)
    txn.put_json(keys.OUTBOX_STATE, state._replace(is_copy=False))
    return state.is_copy


def mark_copy(txn: Transaction, commit: CommitId) -> None:
    """Notes that this index is a backup of a shard, as that was after a commit."""
    txn.put_json(keys.OUTBOX_STATE, OutboxState(commit, commit, is_copy=True))


def append(txn: Transaction, tag: str, commit: LoggedCommit) -> None:
    state = state_of(txn)
    assert state is not None
    try:
        value = msgspec.msgpack.encode((tag, commit))
    except UnicodeEncodeError:  # an option or a reject names something that is not Unicode
        break_series(txn)
        return
    if state.size + len(value) > MAX_OUTBOX_BYTES:
        break_series(txn)
        return
    newest = CommitId(state.newest.number + 1, tag)
    txn.put(keys.OUTBOX + keys.number(newest.number), value)
    txn.put_json(keys.OUTBOX_STATE, state._replace(newest=newest, size=state.size + len(value)))


def break_series(txn: Transaction) -> None:
    state = state_of(txn)
    if state is None:
        return
    txn.delete_range(keys.OUTBOX)
    unreachable = CommitId(state.newest.number + 1, new_tag())
    txn.put_json(keys.OUTBOX_STATE, OutboxState(unreachable, unreachable, 0, state.is_copy))


def unsent(txn: Transaction, until: int, enough_bytes: int) -> Unsent | None:
    """The oldest commits, up to the one with this number."""
    state = state_of(txn)
    assert state is not None
    end = state.sent
    commits: list[bytes] = []
    size = 0
    for key, value in txn.items(keys.OUTBOX, before=keys.number(until + 1)):
        tag, commit = msgspec.msgpack.decode(value, type=tuple[str, msgspec.Raw])
        if commits and (tag != end.tag or size >= enough_bytes):
            break
        if keys.number_of(key) != end.number + 1:
            raise txn.damaged("a commit is missing from its outbox")
        end = CommitId(end.number + 1, tag)
        commits.append(bytes(commit))
        size += len(value)
    return Unsent(state.sent, end, commits) if commits else None


def remove_sent(txn: Transaction, sent: Unsent) -> None:
    state = state_of(txn)
    assert state is not None
    if state.sent != sent.start:  # the series was broken meanwhile
        return
    before = keys.number(sent.end.number + 1)
    size = sum(len(value) for _, value in txn.items(keys.OUTBOX, before=before))
    txn.delete_range(keys.OUTBOX, before)
    txn.put_json(keys.OUTBOX_STATE, state._replace(sent=sent.end, size=state.size - size))

"""The small records of an index: totals, positions, source options and rejects."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ri_stream.store import keys
from ri_stream.store.environment import Transaction
from ri_stream.store.model import Position, Reject, Totals

# The counts by reason cover every reject; the list keeps the newest.
KEPT_REJECTS = 10_000


def totals(txn: Transaction) -> Totals:
    return Totals(**txn.get_json(keys.TOTALS, {}))


def put_totals(txn: Transaction, new: Totals) -> None:
    txn.put_json(keys.TOTALS, vars(new))


def streams(txn: Transaction) -> Iterator[tuple[Position, list[Reject]]]:
    """Each stream's position, and the rejects held beyond it."""
    return map(_stream, txn.json_values(keys.POSITION))


def stream(txn: Transaction, name: str) -> tuple[Position | None, list[Reject]]:
    stored = txn.get_json(keys.POSITION + keys.hashed(name))
    return _stream(stored) if stored else (None, [])


def _stream(stored: Any) -> tuple[Position, list[Reject]]:
    return Position(**stored["position"]), [Reject(*reject) for reject in stored["held"]]


def put_stream(txn: Transaction, position: Position, held: Sequence[Reject]) -> None:
    stored = {"position": vars(position), "held": held}
    txn.put_json(keys.POSITION + keys.hashed(position.stream), stored)


def all_options(txn: Transaction) -> dict[str, dict[str, Any]]:
    return dict(txn.json_values(keys.OPTIONS))


def options(txn: Transaction, source: str) -> dict[str, Any] | None:
    found: dict[str, Any] | None = txn.get_json(keys.OPTIONS + keys.hashed(source), (0, None))[1]
    return found


def put_options(txn: Transaction, source: str, new: dict[str, Any]) -> None:
    if options(txn, source) != new:
        txn.put_json(keys.OPTIONS + keys.hashed(source), (source, new))


def rejects(txn: Transaction) -> list[Reject]:
    return [Reject(*reject) for reject in txn.json_values(keys.REJECT)]


def put_rejects(txn: Transaction, new: Iterable[Reject], total: int) -> None:
    """`total` is how many the index has had, with these."""
    kept = list(new)[-KEPT_REJECTS:]
    for number, reject in enumerate(kept, total - len(kept)):
        txn.put_json(keys.REJECT + keys.number(number), reject)
    txn.delete_range(keys.REJECT, before=keys.number(max(0, total - KEPT_REJECTS)))

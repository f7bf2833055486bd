"""What an index keeps, and for how long. Unlike its settings, this can change."""

import dataclasses
from dataclasses import dataclass

from ri_stream.errors import UsageError
from ri_stream.store import keys
from ri_stream.store.periods import DAY, HOUR
from ri_stream.store.transaction import Transaction
from ri_stream.times import UNIT_SECONDS, parse_duration

FOREVER = "forever"
MAX_RETENTION = 1000 * 366 * DAY


@dataclass(frozen=True)
class Policy:
    retention: int | None = None  # in milliseconds
    keep_text: bool = False

    @classmethod
    def read(cls, txn: Transaction) -> "Policy":
        return cls(**txn.get_json(keys.POLICY, {}))

    def write(self, txn: Transaction) -> None:
        txn.put_json(keys.POLICY, vars(self))


NEW_POLICY = Policy(keep_text=True)


@dataclass(frozen=True)
class StorageOptions:
    """The changes to a policy that a user asks for. None leaves that part as it is."""

    retention: str | None = None  # such as 90d, or "forever"
    shorten_retention: bool = False
    keep_text: bool | None = None

    def __post_init__(self) -> None:
        self.applied_to(NEW_POLICY)  # refuses a retention that cannot be parsed

    def applied_to(self, policy: Policy) -> Policy:
        if self.retention is not None:
            policy = dataclasses.replace(policy, retention=parse_retention(self.retention))
        if self.keep_text is not None:
            policy = dataclasses.replace(policy, keep_text=self.keep_text)
        return policy


def parse_retention(text: str) -> int | None:
    """Minutes and bare numbers are refused: people who write 6m or 90 mean months and days."""
    if text == FOREVER:
        return None
    retention = 0.0
    if isinstance(text, str) and text.strip().endswith(("h", "d", "w", "y")):
        retention = 1000 * (parse_duration(text) or 0)
    if not HOUR <= retention <= MAX_RETENTION:
        raise UsageError(
            f"The retention cannot be {text!r}.",
            f"Use hours, days, weeks or years, such as 48h, 90d, 26w or 2y; or {FOREVER}.",
        )
    return round(retention)


def format_retention(retention: int | None) -> str:
    if retention is None:
        return FOREVER
    for unit in "yd":
        length = 1000 * int(UNIT_SECONDS[unit])
        if retention % length == 0:
            return f"{retention // length}{unit}"
    return f"{retention / HOUR:.10g}h"

"""What an index remembers of a partition beside its position."""

import dataclasses
from dataclasses import dataclass
from typing import Any


@dataclass
class Marks:
    cluster_id: str
    topic_id: str
    read: int  # every offset before it has been read, held rejects included
    caught_up: float  # when the log last had nothing that is now unread, in Unix time
    last: list[int] | None = None  # the last record's offset and fingerprint
    truncations: int = 0  # how often the position was moved back

    @property
    def log_id(self) -> str:
        """After a truncation the same offsets hold other records, so it is another log."""
        name = self.topic_id or self.cluster_id
        return f"{name}+{self.truncations}" if self.truncations else name

    def as_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

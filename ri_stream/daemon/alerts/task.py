"""What the writer and the stories process tell each other."""

from dataclasses import dataclass, field
from pathlib import Path

from ri_stream.daemon.alerts.options import AlertOptions
from ri_stream.daemon.alerts.sender import SenderStatus


@dataclass(frozen=True)
class StoriesTask:
    index: Path
    options: AlertOptions
    ticks: int  # a pipe's descriptor. Each byte on it asks for a look at the index


@dataclass(frozen=True)
class StoriesReport:
    """The counts are since the process started."""

    followed_at: float = 0  # when the last finished look at the index began, by the clock
    raised: int = 0
    held: int = 0
    senders: dict[str, SenderStatus] = field(default_factory=dict)

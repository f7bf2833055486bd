"""Where alerts go, and for which segments."""

from dataclasses import dataclass

from ri_stream.delivery.alerts.message import AlertDestination
from ri_stream.errors import UsageError

DESTINATION_KINDS = ("topic", "webhook")


@dataclass(frozen=True)
class AlertOptions:
    destinations: tuple[AlertDestination, ...] = ()
    fields: tuple[str, ...] = ()  # each of their values is a segment

    def __post_init__(self) -> None:
        if self.fields and not self.destinations:
            raise UsageError(
                "--alert-by alone sends no alerts.", "Add --alert-topic or --alert-webhook."
            )

    def __bool__(self) -> bool:
        return bool(self.destinations)

    @property
    def kinds(self) -> list[str]:
        return [destination.kind for destination in self.destinations]

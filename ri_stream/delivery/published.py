"""What publishing to a topic has sent."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Published:
    vectors: int = 0
    tombstones: int = 0

    @property
    def records(self) -> int:
        return self.vectors + self.tombstones

    def plus(self, other: "Published") -> "Published":
        return Published(self.vectors + other.vectors, self.tombstones + other.tombstones)

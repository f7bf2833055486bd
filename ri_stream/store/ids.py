"""The names of streams and shards. An index stores each as the string that `str` gives."""

from typing import NamedTuple

# The name of a source begins with its kind.
KAFKA = "kafka:"
FILE = "file:"


class StreamId(NamedTuple):
    """A partition of a topic, or a file.

    >>> stream = StreamId.parse("kafka:news:3")
    >>> stream.topic, stream.partition, str(stream)
    ('news', 3, 'kafka:news:3')
    """

    source: str  # "kafka:TOPIC" or "file:PATH"
    partition: int | None = None

    @classmethod
    def of_partition(cls, topic: str, partition: int) -> "StreamId":
        return cls(KAFKA + topic, partition)

    @classmethod
    def parse(cls, name: str) -> "StreamId":
        if not name.startswith(KAFKA):
            return cls(name)
        source, _, partition = name.rpartition(":")
        return cls(source, int(partition))

    @classmethod
    def of_kafka_origin(cls, origin: str) -> "StreamId":
        """The partition that an origin, such as "kafka:news:3@LOG_ID", belongs to."""
        name, _, _ = origin.partition("@")
        return cls.parse(name)

    @property
    def topic(self) -> str:
        return self.source.removeprefix(KAFKA)

    def __str__(self) -> str:
        if self.partition is None:
            return self.source
        return f"{self.source}:{self.partition}"


class Shard(NamedTuple):
    """The partitions whose number is `number` modulo `total`.

    >>> shard = Shard.parse("1/3")
    >>> list(shard.partitions(8)), str(shard)
    ([1, 4, 7], '1/3')
    """

    number: int
    total: int

    @classmethod
    def parse(cls, name: str) -> "Shard":
        """Raises ValueError unless the name is I/N, with I below N."""
        number, _, total = name.partition("/")
        shard = cls(int(number), int(total))
        if not 0 <= shard.number < shard.total:
            raise ValueError(f"There is no shard {name}.")
        return shard

    @classmethod
    def of_partition(cls, partition: int | None, total: int) -> "Shard":
        """Text that comes from no partition belongs to the first shard."""
        return cls((partition or 0) % total, total)

    def partitions(self, count: int) -> range:
        """This shard's share of a topic with so many partitions."""
        return range(self.number, count, self.total)

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"

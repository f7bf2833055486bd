"""Rejected records, copied to another topic with the headers that Kafka Connect gives them."""

import functools
from typing import NamedTuple

from ri_stream.sources.kafka.cluster import BackgroundJobs
from ri_stream.sources.kafka.config import ClientConfig
from ri_stream.sources.kafka.producer import TopicProducer
from ri_stream.sources.kafka.records import MAX_HELD_BYTES, Header, Record
from ri_stream.store.model import Reject

HEADER_BYTES = 2048  # room for the added headers
# A record that is too large to copy keeps its key only if that is shorter.
MAX_KEY_BYTES = 512
OMITTED_HEADER = "ri-stream.omitted.bytes"


class DeadLetter(NamedTuple):
    topic: str
    partition: int
    record: Record
    reject: Reject

    def context(self) -> list[Header]:
        """The headers that say where the record came from, and why it was rejected."""
        context = {
            "topic": self.topic,
            "partition": self.partition,
            "offset": self.reject.offset,
            "connector.name": "ri-stream",
            "task.id": 0,
            "stage": "KEY_CONVERTER" if self.reject.reason == "bad_id" else "VALUE_CONVERTER",
            "class.name": "ri_stream.sources.records.Decoder",
            "exception.class.name": self.reject.reason,
            "exception.message": self.reject.detail,
        }
        return [(f"__connect.errors.{key}", str(value).encode()) for key, value in context.items()]


class DeadLetterQueue:
    """Without a topic, it drops the letters."""

    def __init__(self, config: ClientConfig, topic: str | None) -> None:
        self.jobs: BackgroundJobs[bool] = BackgroundJobs(config)
        # The first delivery has no letters. It is made so that a mistyped topic is found at once.
        self.waiting = topic is not None
        self._topic = topic or ""
        self._letters: list[DeadLetter] = []

    def add(self, letter: DeadLetter) -> None:
        if self._topic:
            self._letters.append(letter)
            self.waiting = True

    def delivered(self, deadline: float) -> bool:
        """Sends them all again after a failure. Nothing may be added until this is true."""
        while self.waiting:
            if not self.jobs.running:
                self.jobs.start(functools.partial(self._send, self._letters), self.jobs.backoff)
            if self.jobs.result(deadline):
                self.jobs.recovered()
                self._letters = []
                self.waiting = False
            elif self.jobs.running:
                return False
        return True

    def _send(self, letters: list[DeadLetter]) -> bool:
        """Runs in the background."""
        with TopicProducer(self.jobs.cluster.config, self._topic, timeout=0) as producer:
            limit = min(producer.topic.max_message_bytes, MAX_HELD_BYTES) - HEADER_BYTES
            for letter in letters:
                if letter.record.size <= limit:
                    _send_whole(producer, letter)
                else:
                    _send_without_value(producer, letter)
        return True


def _send_whole(producer: TopicProducer, letter: DeadLetter) -> None:
    record = letter.record
    producer.send(record.key, record.value, record.headers + letter.context())


def _send_without_value(producer: TopicProducer, letter: DeadLetter) -> None:
    key = letter.record.key
    if key is not None and len(key) >= MAX_KEY_BYTES:
        key = b""
    omitted = OMITTED_HEADER, str(letter.record.size).encode()
    producer.send(key, b"", [*letter.context(), omitted])

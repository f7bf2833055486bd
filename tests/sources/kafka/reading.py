"""The Kafka source and a real index, in the test's own process."""

import contextlib
import itertools
import random
import re

import pytest

from ri_stream.errors import SourceError
from ri_stream.sources.kafka.config import client_config
from ri_stream.sources.kafka.source import KafkaSource, Subscription
from ri_stream.store.store import Store
from ri_stream.store.writer import Writer
from ri_stream.sums.settings import Settings
from tests import reference
from tests.support import wait_for

WORDS = ["".join(letters) for letters in itertools.product("bdkпé", "aeiou", "lmnst")]


def sentences(count, seed=0):
    chance = random.Random(seed)
    return [" ".join(chance.choices(WORDS, k=chance.randint(2, 9))) for _ in range(count)]


def clean(texts=(), documents=None):
    """The digest of an index that has seen just these."""
    return reference.digest(Settings.of(), texts, documents)


@contextlib.contextmanager
def state_of(path):
    with Store(path) as index, index.read() as state:
        yield state


def digest(path):
    with state_of(path) as state:
        return state.digest()


def offsets(path):
    with state_of(path) as state:
        return {position.partition: position.offset for position in state.positions().values()}


class Reading:
    """The ingest loop, one iteration at a time. Keywords that it does not know are read options."""

    def __init__(
        self, path, address, topic, *, follow=True, skip_bad=False, change=False, accept=(),
        dead_letters=None, timeout=60, properties=(), group=None, shard=None, settings=None,
        **given,
    ):  # fmt: skip
        subscription = Subscription(
            client_config(address, properties, group=group),
            (topic,) if isinstance(topic, str) else tuple(topic),
            {name: value for name, value in {"format": "text", **given}.items() if value},
            *(shard, follow, skip_bad, change, dead_letters, accept, timeout),
        )
        with contextlib.ExitStack() as stack:
            self.writer = stack.enter_context(Writer(path, settings))
            self.source = KafkaSource(subscription, self.writer.store)
            stack.callback(self.source.close)
            self._stack = stack.pop_all()
        self.commits = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    def step(self, seconds=0.05):
        if batches := self.source.poll(seconds):
            self.writer.commit(batches)
            self.source.committed(batches)
            self.commits += 1

    def until(self, condition):
        wait_for(lambda: self.step() or condition())

    def until_samples(self, count):
        self.until(lambda: self.look(lambda state: state.totals.samples) >= count)

    def until_stopped(self):
        with pytest.raises(SourceError) as stop:
            self.until(lambda: self.source.exhausted)
        return str(stop.value)

    def look(self, at):
        with self.writer.store.read() as state:
            return at(state)


def ingest(path, address, topic, **options):
    """Reads to the topic's end, and returns the digest."""
    with Reading(path, address, topic, follow=False, **options) as reading:
        while not reading.source.exhausted:
            reading.step(1)
    return digest(path)


def stopped(path, address, topic, **options):
    """The message with which reading stops."""
    with Reading(path, address, topic, follow=False, **options) as reading:
        return reading.until_stopped()


def loss_names(message):
    return re.findall(r"--accept-loss (\S+)", message)

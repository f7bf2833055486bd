"""Whatever happens to the shards and the merger, it ends as one index that read all the records."""

import random

import pytest

from ri_stream.store.check import check
from ri_stream.store.policy import StorageOptions
from tests.merger.in_process import PARTITIONS
from tests.store.helpers import status

WORDS = ["a", "cat", "dog", "runs", "sleeps", "Zürich", "漢"]
STEPS = 45


class Life:
    """Each method is something that may happen, at any moment."""

    def __init__(self, cluster, seed):
        self.cluster = cluster
        self.random = random.Random(seed)
        self.copies = {shard.shard: shard.copy() for shard in cluster.shards}

    def step(self):
        weights = {
            self.send: 8,
            self.read: 8,
            self.hand_over: 8,
            self.cluster.merger.catch_up: 5,
            self.day_passes: 2,
            self.back_up_in_full: 1,
            self.crash: 1,
            self.restore: 1,
            self.go_back: 1,
            self.cluster.start_merger: 1,
        }
        (event,) = self.random.choices(list(weights), list(weights.values()))
        event()

    def shard(self):
        return self.random.choice(self.cluster.shards)

    def text(self):
        return " ".join(self.random.choices(WORDS, k=self.random.randint(1, 6)))

    def send(self):
        """An id may come in any partition, and so in both shards."""
        topics = self.cluster.topics
        for _ in range(self.random.randint(1, 5)):
            partition = self.random.randrange(PARTITIONS)
            name = self.random.choice("pqrs")
            chance = self.random.random()
            if chance < 0.3:
                topics.add(partition, self.text())
            elif chance < 0.8:
                topics.put(partition, name, self.text())
            elif chance < 0.96:
                topics.put(partition, name, None)
            else:
                topics.truncate(partition)

    def day_passes(self):
        self.cluster.topics.today += 1
        texts = [self.text() for _ in range(12)]
        self.cluster.topics.add(self.random.randrange(PARTITIONS), *texts)

    def read(self):
        self.shard().read()

    def hand_over(self):
        self.shard().hand_over()

    def back_up_in_full(self):
        self.shard().back_up_in_full()

    def crash(self):
        shard = self.shard()
        self.replace(shard, shard.path)

    def restore(self):
        shard = self.shard()
        self.replace(shard, self.cluster.restored(shard))

    def go_back(self):
        """To a copy from before what the merger has counted."""
        shard = self.shard()
        earlier = self.copies[shard.shard]
        self.copies[shard.shard] = shard.copy()
        self.replace(shard, earlier)

    def replace(self, shard, path):
        shard.kill()
        self.cluster.start_shard(str(shard.shard), path)


@pytest.mark.parametrize(
    ("seed", "preset", "retention"),
    [(1, "wide", None), (2, "samples", None), (3, "wide", "2d"), (4, "window", "2d")],
)
def test_merger_equals_one_index_over_the_same_records(cluster, seed, preset, retention):
    cluster.settings = {"preset": preset, "period": "day" if retention else None}
    cluster.storage = StorageOptions(retention)
    cluster.start()
    life = Life(cluster, seed)
    for _ in range(STEPS):
        life.step()
    # So many that every index tells the same time.
    cluster.topics.add(0, *["the last day"] * 60)
    cluster.settle()
    cluster.settle()

    expected = cluster.expected()
    found = status(cluster.merger.writer.store.path)
    for name in "digest", "samples", "tokens", "documents", "positions":
        assert found[name] == expected[name], name
    assert set().union(*cluster.merger.problems.values()) <= {"restored"}
    check(cluster.merger.writer.store)
    for shard in cluster.shards:
        assert status(cluster.restored(shard))["digest"] == status(shard.path)["digest"]

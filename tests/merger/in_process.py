"""Shards and a merger that a test moves on step by step, with lists in place of Kafka."""

import itertools
import shutil
from collections import defaultdict

import msgspec

from ri_stream.delivery.backups import open_rotation
from ri_stream.delivery.handover.sender import Sender
from ri_stream.index.index import Index
from ri_stream.merger.fleet import Fleet
from ri_stream.merger.follower import ShardFollower
from ri_stream.merger.resync_process import work
from ri_stream.store.ids import Shard
from ri_stream.store.policy import StorageOptions
from ri_stream.store.writer import Writer
from tests.store.helpers import backed_up, day, keyed, keyed_truncation, records, status, write

PARTITIONS = 4
# So long that no shard is late, however slow the test is.
INTERVAL = 3600


class InlineResync:
    """Stands in for the child process, whose start would take most of a test's time."""

    def __init__(self, module, niceness, task):
        (result,) = work(task)
        self.result = msgspec.to_builtins(result)

    def wait(self, seconds):
        return 0

    def stop(self):
        pass


class Topics:
    """The topic t has no ids, and k has. Each record is a function that makes its batch."""

    def __init__(self):
        self.partitions = defaultdict(list)
        self.today = 0
        self._milliseconds = itertools.count()

    def add(self, partition, *texts):
        time = self._now()
        for text in texts:
            self._append("t", partition, records, text, time=time)

    def put(self, partition, name, text):
        """None deletes the document."""
        time = self._now()
        self._append("k", partition, keyed, time, name, text, time)

    def truncate(self, partition):
        self._append("k", partition, keyed_truncation, self._now())

    def batches(self, positions, shard=None):
        """Those after the positions, of one shard or of all."""
        found = []
        for (topic, partition), made in self.partitions.items():
            if shard is None or Shard.of_partition(partition, shard.total) == shard:
                start = positions.get(f"kafka:{topic}:{partition}", 0)
                found += [make(shard and str(shard)) for make in made[start:]]
        return found

    def _now(self):
        return day(self.today) + next(self._milliseconds)

    def _append(self, topic, partition, function, *values, **named):
        log = self.partitions[topic, partition]
        offset = len(log)
        log.append(lambda shard: function(partition, offset, *values, shard=shard, **named))


class RunningShard:
    def __init__(self, cluster, shard, path):
        self.cluster = cluster
        self.shard = shard
        self.path = path
        self.writer = Writer(path, cluster.settings, cluster.storage)
        self.sender = Sender(self.writer, cluster.location, shard, INTERVAL)

    def read(self):
        positions = self.writer.store.status()["positions"]
        self.writer.commit(self.cluster.topics.batches(positions, self.shard))

    def hand_over(self):
        """It makes a full backup only where increments cannot do."""
        result = self.sender.hand_over()
        if result.is_full_due and not result.is_backed_up:
            self.back_up_in_full()
            result = self.sender.hand_over()
        return result

    def back_up_in_full(self):
        rotation = open_rotation(self.sender.target, self.path)
        rotation.add(self.writer.store)
        rotation.prune()

    def copy(self):
        return backed_up(self.path, self.cluster.new_path())

    def stop(self):
        self.sender.hand_over(is_last=True)
        self.kill()

    def kill(self):
        self.writer.close()
        self.cluster.shards.remove(self)


class RunningMerger:
    def __init__(self, cluster):
        self.writer = Writer(cluster.folder / "merger", cluster.settings)
        self.follower = ShardFollower(self.writer, Fleet(cluster.location))

    def catch_up(self):
        """Enough polls for a look, a resync, another look, and the replay that this plans."""
        for _ in range(6):
            self.follower.poll(0)

    @property
    def problems(self):
        return {each.shard: set(each.problems) for each in self.follower.reports if each.problems}

    @property
    def digest(self):
        with self.writer.store.read() as state:
            return state.digest()

    def close(self):
        self.follower.close()
        self.writer.close()


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.location = folder / "backups"
        self.settings = {}
        self.storage = StorageOptions()
        self.topics = Topics()
        self.shards = []
        self.merger = None
        self._numbers = itertools.count()

    def new_path(self):
        return self.folder / f"index-{next(self._numbers)}"

    def start_shard(self, name, path=None):
        shard = RunningShard(self, Shard.parse(name), path or self.new_path())
        self.shards.append(shard)
        return shard

    def start_merger(self):
        if self.merger:
            self.merger.close()
        self.merger = RunningMerger(self)
        return self.merger

    def start(self):
        """Two shards and a merger, which are level after some records in each partition."""
        for partition in range(PARTITIONS):
            self.topics.add(partition, f"first words of partition {partition}")
            self.topics.put(partition, f"first-{partition}", "the first document")
        self.start_shard("0/2")
        self.start_shard("1/2")
        self.start_merger()
        self.settle()
        return self.shards[0], self.shards[1], self.merger

    def restored(self, shard):
        """A new index from the shard's backup, as `ri-stream backup` makes it."""
        path = self.new_path()
        Index.restore(shard.sender.target, path)
        return path

    def settle(self):
        for shard in self.shards:
            shard.read()
            shard.hand_over()
        self.merger.catch_up()

    def expected(self):
        """The status of one index that has read every record."""
        path = write(self.new_path(), retention=self.storage.retention, **self.settings)
        with Writer(path) as writer:
            writer.commit(self.topics.batches({}))
        found = status(path)
        shutil.rmtree(path)
        return found

    @property
    def is_exact(self):
        return self.merger.digest == self.expected()["digest"]

    def close(self):
        for shard in list(self.shards):
            shard.kill()
        if self.merger:
            self.merger.close()

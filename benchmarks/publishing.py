"""How many words --publish-topic sends after 1% more text, and what kills do. Nothing is timed.

python -m benchmarks.publishing DATA [--words 10000000] [--steps 3] [--kills 5]
"""

import argparse
import random
import sys
import tempfile
from pathlib import Path

from benchmarks.dated_stream import FIRST, MORE, PATIENCE, any_broker, records, write
from ri_stream.snapshot.reader import Snapshot
from ri_stream.sources.kafka.config import client_config
from ri_stream.sources.kafka.topics import ensure_topic
from tests.daemon.running import Daemon
from tests.delivery.growing import differences, table
from tests.support import cli


class Trial:
    def __init__(self, broker, folder):
        self.broker = broker
        self.index = folder / "index"
        self.text = folder / "text.jsonl"
        self.topic = broker.create_topic(4, cleanup_policy="compact")
        self.publishing = "-b", broker.address, "--publish-topic", self.topic

    def sent(self):
        state = ensure_topic(client_config(self.broker.address), self.topic, 30)
        return sum(end for _, end in state.offsets.values())

    def add(self, label, some):
        before = self.sent()
        cli("ingest", "--index", self.index, write(self.text, some))
        cli("snapshot", "--index", self.index, *self.publishing)
        sent = self.sent() - before
        words = len(Snapshot(self.index))
        print(f"{label}: {sent:,} records for {words:,} words ({sent / words:.1%})", flush=True)

    def kill_while_sending(self, kills):
        """A new space sends every word, so that there is time to kill in the middle of it."""
        choose = random.Random(0)
        words = len(Snapshot(self.index))
        cli("snapshot", "--index", self.index, "--new-space")
        first = self.sent()
        for _ in range(kills):
            goal = self.sent() + choose.randint(1, words // (4 * kills))
            with Daemon(self.index, self.text, *self.publishing) as daemon:
                daemon.wait_for(lambda goal=goal: self.sent() >= min(goal, first + words), PATIENCE)
            print(f"Killed with {self.sent() - first:,} of {words:,} words sent", flush=True)
        with Daemon(self.index, self.text, *self.publishing) as daemon:
            daemon.reach("publish_topic_duration_seconds_count", 1, PATIENCE)
            daemon.stop()
        print(f"In the end, {self.sent() - first:,} records were sent")

    def check(self):
        if wrong := differences(table(self.broker, self.topic), self.index):
            sys.exit(f"The topic differs from the snapshot in {len(wrong):,} words")
        print("The topic gives the snapshot", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--words", type=int, default=10_000_000)
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--kills", type=int, default=5)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, any_broker() as broker:
        trial = Trial(broker, Path(name))
        trial.add("At first", records(given.data / FIRST, given.words, limit=given.words))
        more = records(given.data / MORE, given.words)
        for step in range(1, given.steps + 1):
            some = []
            words = 0
            while words < given.words / 100:
                some.append(next(more))
                words += some[-1].words
            trial.add(f"+{step}%", some)
        trial.check()
        if given.kills:
            trial.kill_while_sending(given.kills)
            trial.check()


if __name__ == "__main__":
    main()

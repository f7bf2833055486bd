"""Whether data.mdb levels off while a retention replaces the documents of a Kafka topic.

python -m benchmarks.file_growth DATA [--turnovers 16] [--replayed]

One daemon reads the records of the soak, with its edits and deletions, at a far higher rate. Each
record's Kafka timestamp is the stream's own time, as in a live stream, so tombstones expire. With
--replayed it is the clock's, as when an archive is sent, so they stay.
"""

import argparse
import math
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

from benchmarks.dated_stream import any_broker
from benchmarks.deployment.daemons import PARTITIONS, READING
from benchmarks.deployment.readings import used_bytes
from benchmarks.deployment.stream import Stream
from tests.daemon.running import Daemon

WORDS_A_SECOND = 125_000
STEPS_A_TURNOVER = 100


def send_turnover(producer, topic, stream, words, replayed):
    """Sends as many words as the index keeps, at a steady rate."""
    step_words = words // STEPS_A_TURNOVER
    began = time.monotonic()
    for step in range(STEPS_A_TURNOVER):
        due = began + step * step_words / WORDS_A_SECOND
        time.sleep(max(due - time.monotonic(), 0))
        for key, value in stream.records_until(stream.words + step_words):
            producer.send(topic, value, key, timestamp_ms=None if replayed else stream.now)
    producer.flush()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--words", type=int, default=1_000_000, help="In the index at any time.")
    parser.add_argument("--turnovers", type=int, default=16, help="How often they are replaced.")
    parser.add_argument("--replayed", action="store_true")
    parser.add_argument("--scratch", type=Path, default=".", help="On a disk, not in memory.")
    given = parser.parse_args()

    load = SimpleNamespace(
        history_words=given.words, document_words=150, words_between_bursts=math.inf
    )
    stream = Stream(given.data, load, seed=0)
    with tempfile.TemporaryDirectory(dir=given.scratch) as folder, any_broker() as broker:
        index = Path(folder) / "index"
        topic = broker.create_topic(PARTITIONS, retention_ms=-1)
        arguments = "-b", broker.address, "-t", topic, *READING, "--snapshot-every", 0
        with Daemon(index, *arguments) as daemon, broker.producer() as producer:
            print("| Turnovers | Records | data.mdb, MB | Its used pages, MB |\n|---|---|---|---|")
            for turnover in range(given.turnovers + 1):
                send_turnover(producer, topic, stream, given.words, given.replayed)
                size = (index / "data.mdb").stat().st_size / 1e6
                used = used_bytes(index) / 1e6
                print(f"| {turnover} | {stream.records:,} | {size:.0f} | {used:.0f} |", flush=True)
            print(f"Documents at the end: {daemon.metric('documents'):,.0f}")
            daemon.stop()


if __name__ == "__main__":
    main()

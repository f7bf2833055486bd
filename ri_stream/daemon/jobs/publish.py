"""The publishing process: makes one destination equal to a snapshot."""

import logging
from collections.abc import Iterator

from ri_stream.children import run_task
from ri_stream.daemon.jobs.publishing import PublishTask
from ri_stream.delivery.delivery import Published
from ri_stream.snapshot.store import SnapshotStore


def publish(task: PublishTask) -> Iterator[Published]:
    snapshot = SnapshotStore(task.index).resolve(task.snapshot) if task.snapshot else None
    yield task.delivery.publish(task.index, snapshot)


if __name__ == "__main__":
    logging.getLogger("kafka").propagate = False  # its failures reach the log as our errors
    run_task(publish)

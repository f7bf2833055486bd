"""The publishing process: makes one destination equal to a snapshot."""

import logging
from collections.abc import Iterator

from ri_stream.children import run_task
from ri_stream.daemon.jobs.publishing import PublishResult, PublishTask
from ri_stream.delivery.ownership import ForeignDestination
from ri_stream.snapshot.store import SnapshotStore


def publish(task: PublishTask) -> Iterator[PublishResult]:
    snapshot = SnapshotStore(task.index).resolve(task.snapshot) if task.snapshot else None
    try:
        yield PublishResult(task.delivery.publish(task.index, snapshot))
    except ForeignDestination as error:
        yield PublishResult(refusal=str(error))


if __name__ == "__main__":
    logging.getLogger("kafka").propagate = False  # its failures reach the log as our errors
    run_task(publish)

"""The stories process. Each destination has a thread, so that an outage holds up nothing else."""

import logging
import os
import select
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from ri_stream.children import run_task
from ri_stream.daemon.alerts.sender import AlertSender
from ri_stream.daemon.alerts.task import StoriesReport, StoriesTask
from ri_stream.daemon.alerts.watcher import StoryWatcher
from ri_stream.query.stories.database import FOLDER, StoryDatabase
from ri_stream.query.stories.following import Follower, load_kernels
from ri_stream.store.store import Store

REPORT_SECONDS = 0.25


def follow_stories(task: StoriesTask) -> Iterator[StoriesReport]:
    stop = threading.Event()
    # In a thread, since the handler may interrupt this one while it holds the event's lock.
    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=stop.set).start())
    with Store(task.index) as store, ThreadPoolExecutor() as pool:
        follower = Follower(store, StoryDatabase(task.index / FOLDER))
        watcher = StoryWatcher(follower, task.options)
        senders = [AlertSender(follower, each) for each in task.options.destinations]
        futures = [pool.submit(sender.run, stop) for sender in senders]
        try:
            load_kernels()
            reported = StoriesReport()
            followed_at = 0.0
            while not stop.is_set() and not any(future.done() for future in futures):
                if _is_asked(task.ticks):
                    followed_at = time.time()
                    watcher.step()
                    for sender in senders:
                        sender.has_work.set()
                statuses = {sender.kind: sender.status for sender in senders}
                report = StoriesReport(followed_at, watcher.raised, watcher.held, statuses)
                if report != reported:
                    reported = report
                    yield report
        finally:
            stop.set()
        for future in futures:
            future.result()


def _is_asked(ticks: int) -> bool:
    """All the requests that have gathered count as one."""
    readable, _, _ = select.select([ticks], [], [], REPORT_SECONDS)
    return bool(readable and os.read(ticks, 1 << 16))


if __name__ == "__main__":
    logging.getLogger("kafka").propagate = False  # its failures reach the log as our errors
    logging.getLogger("kafka").addHandler(logging.NullHandler())
    run_task(follow_stories)

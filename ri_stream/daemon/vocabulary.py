"""Counts the words of the index. That takes a pass over all of them, so it is done sparingly."""

import threading
import time

from prometheus_client import Gauge

from ri_stream.daemon.status import IngestStatus

CPU_SHARE = 0.005


class VocabularyCounter:
    def __init__(self, status: IngestStatus, gauge: Gauge) -> None:
        self._status = status
        self._gauge = gauge
        self.words: int | None = None

    def run(self, stop: threading.Event) -> None:
        counted = None
        pause = 0.0
        last_cost = 0.0
        while not stop.wait(pause):
            pause = 1
            if self._status.committed.revision == counted:
                continue
            began = time.thread_time()
            counted = self._count(stop)
            cost = time.thread_time() - began
            # The lesser of two, since one pass may have had to load or compile kernels.
            pause = max(pause, min(cost, last_cost) / CPU_SHARE)
            last_cost = cost

    def _count(self, stop: threading.Event) -> str | None:
        """The revision that was counted. A pass is given up when the daemon is to stop."""
        with self._status.store.read() as state:
            words = 0
            for block, _ in state.vocabulary():
                if stop.is_set():
                    return None
                words += len(block)
            self.words = words
            self._gauge.set(words)
            return state.revision

"""Scales the measurements up to 64 workers. docs/backfill.md states the method."""

import math
from typing import NamedTuple

from benchmarks.backfill import measuring
from ri_stream.backfill import file_tasks, rounds
from ri_stream.store.lsm.rollups import ROLLUP_PERIODS

WORKERS = 64
DAYS = 365
ROLLED_UP_DAYS = ROLLUP_PERIODS * (DAYS // ROLLUP_PERIODS - 1)
ROUND_BYTES = WORKERS * rounds.TASKS_A_SLOT * file_tasks.MAX_TASK_BYTES


class Measured(NamedTuple):
    text_bytes: int
    alone_seconds: float
    shared_seconds: float  # of the command, with its default scratch space
    parts: measuring.SharedRun


class Estimate(NamedTuple):
    alone_seconds: float
    worker_seconds: float
    serial_seconds: float
    map_bytes: float
    copied_bytes: float

    @property
    def seconds(self):
        return self.worker_seconds + self.serial_seconds


class Estimator:
    def __init__(self, small, large):
        """Both are of plain text."""
        self._large = large
        row_ratio = large.parts.row_bytes / small.parts.row_bytes
        self.growth = math.log(row_ratio, large.parts.words / small.parts.words)

    def plain(self, words):
        count = self._rounds(words)
        row_bytes = count * self._rows(words / count)
        return _scaled(self._large, words, row_bytes, _seconds_a_byte(self._large))

    def documents(self, measured, words):
        """Their rounds are small, so the runs of those are copied out and compacted at the end."""
        document_bytes = measured.parts.document_bytes * words / measured.parts.words
        count = math.ceil(document_bytes / rounds.MAX_TRANSACTION_BYTES)
        round_bytes = count * self._rows(words / count)
        row_bytes = 2 * round_bytes + self._rows(words)
        estimate = _scaled(measured, words, row_bytes, _seconds_a_byte(measured))
        return self._adding_again(estimate, round_bytes)

    def periods(self, measured, words):
        """A day is then so large that it is summed at the speed of plain text."""
        factor = (words / measured.parts.words) ** self.growth
        day_bytes = factor * measured.parts.row_bytes
        row_bytes = day_bytes + factor * measured.parts.rollup_bytes
        rolled_up_bytes = day_bytes * ROLLED_UP_DAYS / DAYS
        if self._rounds(words) > 1:
            row_bytes += rolled_up_bytes  # They are copied out of the index again.
        estimate = _scaled(self._large, words, row_bytes, _seconds_a_byte(measured))
        return self._adding_again(estimate, rolled_up_bytes)

    def _adding_again(self, estimate, size):
        """The workers add up so many bytes of stored rows, at the speed of the measured reduce."""
        large = self._large.parts
        seconds = size * large.reduce_seconds / large.map_bytes * measuring.WORKERS / WORKERS
        return estimate._replace(worker_seconds=estimate.worker_seconds + seconds)

    def _rounds(self, words):
        return math.ceil(self._large.text_bytes * words / self._large.parts.words / ROUND_BYTES)

    def _rows(self, words):
        large = self._large.parts
        return large.row_bytes * (words / large.words) ** self.growth


def _seconds_a_byte(measured):
    parts = measured.parts
    return parts.row_seconds / (parts.row_bytes + parts.rollup_bytes)


def _scaled(measured, words, row_bytes, seconds_a_byte):
    """All but the copying of rows grows as fast as the words."""
    parts = measured.parts
    scale = words / parts.words
    other_seconds = scale * (parts.serial_seconds - parts.row_seconds)
    return Estimate(
        alone_seconds=scale * measured.alone_seconds,
        worker_seconds=scale * parts.worker_seconds / WORKERS,
        serial_seconds=other_seconds + row_bytes * seconds_a_byte,
        map_bytes=scale * parts.map_bytes,
        copied_bytes=row_bytes + scale * parts.document_bytes,
    )

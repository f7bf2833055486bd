"""Wikipedia as a stream of dated JSON records, for the benchmarks of the whole daemon."""

import contextlib
import json
import os
from datetime import date
from pathlib import Path
from typing import NamedTuple

from xopen import xopen

from ri_stream.store.periods import DAY
from ri_stream.times import format_time, to_milliseconds
from tests.broker import Broker, Client

FIRST = "corpus/wiki-10m.txt.gz"
MORE = "corpus/wiki-30m-more.txt.xz"
START = to_milliseconds(date(2020, 1, 1))
RETENTION_DAYS = 90
DATED = "--format", "json", "--time-field", "time"
RETENTION = "--retention", f"{RETENTION_DAYS}d"
PATIENCE = 3600


class Record(NamedTuple):
    text: str
    time: int
    words: int

    def as_json(self):
        return json.dumps({"text": self.text, "time": format_time(self.time)})


def records(path: Path, words_a_day, first_day=0, limit=None):
    """A record for each line, up to `limit` words. Each day has the same number of words."""
    seen = 0
    with xopen(path, encoding="utf-8", newline="\n", threads=0) as file:
        for line in filter(None, map(str.strip, file)):
            if limit is not None and seen >= limit:
                return
            seconds = int((first_day + seen / words_a_day) * DAY / 1000)
            words = len(line.split())
            yield Record(line, START + 1000 * seconds, words)
            seen += words


def write(path, some):
    with path.open("a") as file:
        file.writelines(f"{record.as_json()}\n" for record in some)
    return path


def any_broker():
    """The one at RI_STREAM_TEST_BROKER, or else a new one."""
    address = os.environ.get("RI_STREAM_TEST_BROKER")
    return contextlib.nullcontext(Client(address)) if address else Broker()

"""How fast are stories in a million short documents?

    python -m benchmarks.stories.speed DATA WORK query [--days 100] [--ordered]
    python -m benchmarks.stories.speed DATA WORK follow [--rate 2000] [--seconds 60] [--alert-by]

The documents are pieces of Wikipedia of 15 words, shuffled unless they are --ordered, in 20
countries. WORK keeps the index for further runs. `follow` feeds a daemon with the clock's times,
and plants a burst of 20 questions to a bank in every ten seconds.
"""

import argparse
import itertools
import json
import random
import shutil
import statistics
import time
import zlib
from pathlib import Path

from xopen import xopen

from benchmarks.dated_stream import FIRST, MORE
from benchmarks.stories import streams
from benchmarks.stories.alerts import FIELDS
from ri_stream.query.stories.following import NOTABLE_SCORE
from ri_stream.store.periods import DAY
from ri_stream.store.timeline import clock
from ri_stream.times import format_time
from tests.daemon.running import Daemon, append
from tests.stories.messages import Receiver
from tests.support import cli, cli_json

WORDS = 15
COUNTRIES = 20
DOCUMENTS = 1_000_000
OPTIONS = [*FIELDS, "--keep-field", "country"]
TICK_SECONDS = 0.1
BURST_EVERY_TICKS = 100
BURST_DOCUMENTS = 20


def pieces(data):
    for name in (FIRST, MORE):
        with xopen(data / name, encoding="utf-8", threads=0) as file:
            for line in file:
                words = line.split()
                for first in range(0, len(words) - WORDS + 1, WORDS):
                    yield " ".join(words[first : first + WORDS])


def texts_of(data, count, is_ordered=False):
    texts = list(itertools.islice(pieces(data), count))
    if not is_ordered:
        random.Random(0).shuffle(texts)
    return texts


def line(name, moment, text):
    country = f"c{zlib.crc32(name.encode()) % COUNTRIES}"
    return json.dumps({"id": name, "time": moment, "text": text, "country": country})


def dated_index(given):
    index = given.work / f"{given.days}-days{'-ordered' if given.ordered else ''}"
    if not index.exists():
        texts = texts_of(given.data, DOCUMENTS, given.ordered)
        step = given.days * DAY // DOCUMENTS
        source = index.with_suffix(".jsonl")
        source.unlink(missing_ok=True)
        times = (streams.START + at * step for at in range(DOCUMENTS))
        append(source, map(line, map(str, itertools.count()), times, texts))
        cli("ingest", "--index", index, "--period", "day", *OPTIONS, source)
        source.unlink()
    return index


def query(given):
    index = dated_index(given)
    middle = streams.START + given.days // 2 * DAY
    spans = {
        "The last day": [],
        "A past day": ["--since", format_time(middle), "--until", format_time(middle + DAY)],
        "The last day, in one country": ["--filter", "country=c1"],
        "All days": ["--since", "2000-01-01"],
    }
    cli_json("stories", index, "--since", "1h")  # it compiles the kernels
    print("| Span | First time, s | Again, s | Highest score |\n|---|---|---|---|")
    for title, options in spans.items():
        shutil.rmtree(index / "stories")
        seconds = []
        for _ in range(2):
            began = time.perf_counter()
            found = cli_json("stories", index, *options)
            seconds.append(f"{time.perf_counter() - began:.2f}")
        highest = max((story["score"] for story in found), default=0)
        print(f"| {title} | {' | '.join(seconds)} | {highest} |", flush=True)
    found = cli_json("stories", index, "--since", "2000-01-01", "-n", 100)
    notable = sum(story["score"] >= NOTABLE_SCORE for story in found)
    print(f"Of the first {len(found)} stories, {notable} are notable.")


def follow(given):
    ticks = int(given.seconds / TICK_SECONDS)
    each_tick = int(given.rate * TICK_SECONDS)
    texts = iter(texts_of(given.data, ticks * each_tick))
    questions = streams.read(given.data / "labelled/banking77.jsonl.gz")
    labels = sorted({each["label"] for each in questions})
    random.Random(0).shuffle(labels)
    folder = given.work / "follow"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    source = append(folder / "messages.jsonl", [])
    written = {}  # when each document of a burst was
    delays = {}
    lags = []
    memory = []

    def note_delay(alert):
        own = [name for name in alert["documents"] if name in written]
        if own and not alert["segment"]:
            label = own[0].partition("#")[0]
            delays.setdefault(label, time.time() - max(map(written.get, own)))
        return 200, {}

    with Receiver() as receiver:
        receiver.respond = note_delay
        options = [*OPTIONS, "--snapshot-every", "0", "--alert-webhook", receiver.url]
        options += ["--alert-by", "country"] if given.alert_by else []
        with Daemon(folder / "index", source, *options) as daemon:
            daemon.reach("stories_current_timestamp_seconds", 1)
            worker = daemon.child("alerts.worker")
            busy_before = sum(worker.cpu_times()[:2])
            began = time.monotonic()
            for tick in range(ticks):
                time.sleep(max(began + tick * TICK_SECONDS - time.monotonic(), 0))
                now = clock()
                lines = [
                    line(f"{tick}-{at}", now + at * 100 // each_tick, next(texts))
                    for at in range(each_tick)
                ]
                burst, step = divmod(tick, BURST_EVERY_TICKS)
                if burst and step < BURST_DOCUMENTS:
                    label = labels[burst % len(labels)]
                    text = [each["text"] for each in questions if each["label"] == label][step]
                    written[f"{label}#{tick}"] = time.time()
                    lines.append(line(f"{label}#{tick}", now, text))
                append(source, lines)
                if tick % 10 == 9:
                    lags.append(time.time() - daemon.metric("stories_current_timestamp_seconds"))
                    usage = worker.memory_info()
                    memory.append((usage.rss - usage.shared) >> 20)
            busy = (sum(worker.cpu_times()[:2]) - busy_before) / given.seconds
            asked = time.perf_counter()
            cli_json("stories", folder / "index")
            query_seconds = time.perf_counter() - asked

    false = sum(written.keys().isdisjoint(alert["documents"]) for alert in receiver.accepted)
    bursts = (ticks - 1) // BURST_EVERY_TICKS
    quarters = [max(memory[: len(memory) * part // 4]) for part in (1, 2, 3, 4)]
    print(f"Documents: {ticks * each_tick:,}. The stories process used {busy:.0%} of a core.")
    print(f"It was at most {max(lags):.1f} s behind. Its MB by each quarter: {quarters}")
    print(f"Bursts with an alert: {len(delays)} of {bursts}. Other alerts: {false}.")
    middle = statistics.median(delays.values())
    print(f"Seconds to an alert: median {middle:.1f}, most {max(delays.values()):.1f}.")
    print(f"`stories` then took {query_seconds:.2f} s.")


def main():
    trials = {"query": query, "follow": follow}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("trial", choices=trials)
    parser.add_argument("--days", type=int, default=100)
    parser.add_argument("--ordered", action="store_true")
    parser.add_argument("--rate", type=int, default=2000)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--alert-by", action="store_true")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    trials[given.trial](given)


if __name__ == "__main__":
    main()

"""The streams that the benchmarks of stories use. A document is a dict, with its time in ms."""

import gzip
import json
import random

from ri_stream import Index
from ri_stream.store.periods import DAY, HOUR
from ri_stream.times import parse_time

START = parse_time("2024-01-01")
LABELLED = ("banking77", "clinc150", "stackoverflow")
PLANTED = 8
DAYS = 14


def read(path):
    with gzip.open(path) as file:
        return [json.loads(line) for line in file]


def dated(data, name):
    records = read(data / "dated" / f"{name}.jsonl.gz")
    return [{**each, "time": parse_time(each["time"])} for each in records]


def reuters(data):
    return dated(data, "reuters-spring-1987")


def shuffled(documents, seed=0):
    times = [each["time"] for each in documents]
    random.Random(seed).shuffle(times)
    mixed = [{**each, "time": time} for each, time in zip(documents, times, strict=True)]
    return sorted(mixed, key=lambda each: each["time"])


def planted(data, name, size, hours, seed=0):
    """Short texts at random times. Some classes are held back, and each comes in one burst.

    Returns the documents, and each burst's label by the start of its day.
    """
    texts = read(data / "labelled" / f"{name}.jsonl.gz")
    draw = random.Random(seed)
    labels = draw.sample(sorted({each["label"] for each in texts}), PLANTED)
    documents = [
        {**each, "time": START + draw.randrange(DAYS * DAY)}
        for each in texts
        if each["label"] not in labels
    ]
    days = {START + (DAYS - PLANTED + at) * DAY: label for at, label in enumerate(labels)}
    for day, label in days.items():
        began = day + draw.randrange(DAY - hours * HOUR)
        for each in draw.sample([each for each in texts if each["label"] == label], size):
            documents.append({**each, "time": began + draw.randrange(hours * HOUR)})
    return sorted(documents, key=lambda each: each["time"]), days


def put(index, documents):
    fields = ("text", "time", "title")
    index.put(
        (each["id"], {name: each[name] for name in fields if name in each}) for each in documents
    )


def index_of(path, documents, period="day"):
    index = Index(path, period=period)
    put(index, documents)
    return index

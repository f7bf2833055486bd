"""The two inputs: dated documents, of which the last hundredths arrive later."""

import gzip
import json
import lzma
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

from benchmarks.interfaces.features import Case

SMALL_DOCUMENTS = 20_000
LARGE_WORDS = 10_000_000
LARGE_WORDS_A_DAY = 100_000
WORD_RANK = 100  # of the first word that is asked about


def small_records(data: Path) -> list[dict]:
    """The latest paragraphs of This Week in Rust, in raw Markdown."""
    with gzip.open(data / "dated/this-week-in-rust.jsonl.gz") as file:
        return [json.loads(line) for line in file.readlines()[-SMALL_DOCUMENTS:]]


def large_records(data: Path) -> list[dict]:
    """Passages of Wikipedia in the order of their articles, with made-up times."""
    records = []
    words = 0
    with lzma.open(data / "corpus/wiki-30m-more.txt.xz", "rt", encoding="utf-8") as file:
        for number, line in enumerate(file):
            time = datetime(2024, 1, 1) + timedelta(days=words / LARGE_WORDS_A_DAY)
            records.append({"id": f"w{number}", "time": f"{time:%FT%TZ}", "text": line.strip()})
            words += len(line.split())
            if words >= LARGE_WORDS:
                break
    return records


# Each input's records, and the period of its index.
INPUTS = {"small": (small_records, "week"), "large": (large_records, "day")}


def prepare(data: Path, work: Path, name: str) -> Case:
    """Writes an input's files, unless they are there, and chooses what to ask about."""
    read, period = INPUTS[name]
    folder = work / name
    if not (folder / "fresh.jsonl").exists():
        _write_parts(folder, read(data))
    with (folder / "fresh.jsonl").open() as file:
        fresh = [json.loads(line) for line in file]
    with (folder / "more.jsonl").open() as file:
        first_of_more = json.loads(file.readline())
    with (folder / "first.jsonl").open() as file:
        start = datetime.fromisoformat(json.loads(file.readline())["time"])
    end = datetime.fromisoformat(fresh[-1]["time"])
    words = _frequent_words(folder / "first.jsonl")[WORD_RANK:]
    return Case(
        data=data,
        inputs=folder,
        folder=folder / "command",
        period=period,
        word=words[0],
        second=words[1],
        third=words[2],
        words=words[:100],
        id=first_of_more["id"],
        texts=[each["text"] for each in fresh[:100]],
        start=f"{start:%F}",
        middle=f"{start + (end - start) / 2:%F}",
        end=fresh[-1]["time"],
    )


def _write_parts(folder: Path, records: list[dict]) -> None:
    hundredth = len(records) // 100
    parts = {
        "first": records[: -2 * hundredth],
        "more": records[-2 * hundredth : -hundredth],
        "fresh": records[-hundredth:],
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, part in parts.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(each) + "\n" for each in part))


def _frequent_words(path: Path) -> list[str]:
    """Those of the file's first megabyte, the most frequent first."""
    counts: Counter[str] = Counter()
    with path.open() as file:
        for line in file.readlines(1 << 20):
            counts.update(json.loads(line)["text"].lower().split())
    return [word for word, _ in counts.most_common() if word.isascii() and word.isalpha()]

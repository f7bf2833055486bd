"""The texts of the trials."""

import gzip
import itertools
import json
import lzma
from collections.abc import Iterable, Iterator
from pathlib import Path


def first_ten_million(data: Path) -> list[str]:
    with gzip.open(data / "corpus/wiki-10m.txt.gz", "rt") as file:
        return list(file)


def further_text(data: Path, lines: int | None = None) -> list[str]:
    with lzma.open(data / "corpus/wiki-30m-more.txt.xz", "rt") as file:
        return list(itertools.islice(file, lines))


def wikipedia(data: Path) -> list[str]:
    return first_ten_million(data) + further_text(data)


def dated(data: Path, name: str) -> list[str]:
    with gzip.open(data / f"dated/{name}.jsonl.gz") as file:
        return [json.loads(line)["text"] for line in file]


def in_parts(texts: Iterable[str], words: int) -> Iterator[list[str]]:
    """Consecutive parts of about so many words. A short last one is left out."""
    part = []
    size = 0
    for text in texts:
        part.append(text)
        size += len(text.split())
        if size >= words:
            yield part
            part = []
            size = 0

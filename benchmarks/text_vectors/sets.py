"""Labelled texts, split into those that an index gets and those that it never sees."""

import gzip
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

SHORT = ("banking77", "clinc150", "stackoverflow")
MAX_TESTED = 3_000


@dataclass(frozen=True)
class Split:
    name: str
    known: list[str]
    known_labels: np.ndarray
    tested: list[str]
    tested_labels: np.ndarray


def read_records(path: Path) -> list[dict]:
    with gzip.open(path) as file:
        return [json.loads(line) for line in file]


def load(data: Path, name: str) -> Split:
    pairs = READERS[name](data, name)
    order = np.random.default_rng(1).permutation(len(pairs))
    texts = [pairs[at][0] for at in order]
    labels = np.unique([pairs[at][1] for at in order], return_inverse=True)[1]
    count = min(MAX_TESTED, len(texts) // 4)
    tested = set(texts[:count])
    # A copy of a tested text is left out too.
    known = [at for at in range(count, len(texts)) if texts[at] not in tested]
    return Split(name, [texts[at] for at in known], labels[known], texts[:count], labels[:count])


def _labelled(data: Path, name: str) -> list[tuple[str, str]]:
    records = read_records(data / "labelled" / f"{name}.jsonl.gz")
    return [(record["text"], record["label"]) for record in records]


def _reuters(data: Path, name: str) -> list[tuple[str, str]]:
    """News stories, or their headlines, by the one country that each is about."""
    records = read_records(data / "dated" / "reuters-spring-1987.jsonl.gz")
    records = [record for record in records if len(record.get("places") or ()) == 1]
    sizes = Counter(record["places"][0] for record in records)
    field = "title" if name == "headlines" else "text"
    taken: Counter[str] = Counter()
    pairs = []
    for record in records:
        (place,) = record["places"]
        taken[place] += 1
        # Most stories are about one country, which would otherwise decide the score.
        if sizes[place] >= 25 and taken[place] <= 600:
            pairs.append((record[field], place))
    return pairs


def _wikipedia(data: Path, name: str) -> list[tuple[str, str]]:
    """Forty passages from each of a hundred articles, by their article."""
    with gzip.open(data / "corpus" / "wiki-10m.txt.gz", "rt") as file:
        lines = file.read().split("\n")
    with gzip.open(data / "corpus" / "articles.tsv.gz", "rt") as file:
        articles = [line.split("\t") for line in file][1:]
    long_articles = [article for article in articles if int(article[1]) >= 40][:100]
    pairs = []
    for first_line, _, title, _ in long_articles:
        start = int(first_line) - 1
        pairs += [(passage, title) for passage in lines[start : start + 40]]
    return pairs


READERS = {
    **dict.fromkeys(SHORT, _labelled),
    "news": _reuters,
    "headlines": _reuters,
    "wikipedia": _wikipedia,
}

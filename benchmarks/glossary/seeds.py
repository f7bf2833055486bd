"""Lists from three seeds, beside the neighbours of the seeds' sum."""

import random
import statistics
from collections import defaultdict
from pathlib import Path

import ri_stream

# The sections of the analogy test whose first or second words are of one kind.
SECTIONS = {
    "capitals": [("capital-world", 0)],
    "countries": [("capital-world", 1), ("currency", 0), ("gram6-nationality-adjective", 0)],
    "US cities": [("city-in-state", 0)],
    "US states": [("city-in-state", 1)],
    "nationalities": [("gram6-nationality-adjective", 1)],
    "currencies": [("currency", 1)],
}
SEEDS = 3
DRAWS = 20
LISTED = 20
MIN_SEED_COUNT = 20
MIN_FREQUENT_TERMS = 8


def kinds_in(data: Path) -> dict[str, set[str]]:
    kinds = {}
    for line in Path(__file__).with_name("kinds.txt").read_text().splitlines()[1:]:
        name, terms = line.split(": ")
        kinds[name] = set(terms.split(", "))
    columns = defaultdict(set)
    for line in (data / "eval" / "questions-words.txt").read_text().lower().splitlines():
        words = line.split()
        if words[0] == ":":
            section = words[1]
            continue
        for column in 0, 1:
            columns[section, column].update(words[column::2])
    for name, parts in SECTIONS.items():
        kinds[name] = set().union(*(columns[part] for part in parts))
    return kinds


def compare(view: ri_stream.View, kinds: dict[str, set[str]], seed: int) -> str:
    """The share of a list that is on the list of its seeds' kind. Those lists are incomplete."""
    snapshot = view.snapshot
    shares = defaultdict(list)
    choose = random.Random(seed)
    for kind in kinds.values():
        known = sorted(term for term in kind if term in snapshot)
        frequent = [term for term in known if snapshot.count_of(term.split()) >= MIN_SEED_COUNT]
        if len(frequent) < MIN_FREQUENT_TERMS:
            continue
        n = min(LISTED, len(known) - SEEDS)
        for _ in range(DRAWS):
            seeds = choose.sample(frequent, SEEDS)
            lists = {
                "expand": view.expand(seeds, n).terms,
                "similar --plus": view.neighbours(seeds, n=n).neighbours,
            }
            for name, terms in lists.items():
                shares[name].append(sum(term.word in kind for term in terms) / n)
    means = ", ".join(f"{name} {statistics.mean(each):.3f}" for name, each in shares.items())
    return f"{len(shares['expand']) // DRAWS} kinds: {means}"

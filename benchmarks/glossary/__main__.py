"""The figures of docs/glossary.md.

entries: how many are accepted, how many outlast 10% more text, and a sample of them to label.
seeds:   the lists from seeds, on the indexes that `entries` left in WORK.
cost:    the glossary's part in a snapshot's time.
"""

import argparse
import random
import shutil
from collections import Counter
from pathlib import Path

import ri_stream
from benchmarks.glossary import corpora, cost, seeds

SAMPLE = 100
MILLION = 1_000_000
SHORT_DOCUMENT_WORDS = 10


def new_index(path: Path) -> ri_stream.Index:
    shutil.rmtree(path, ignore_errors=True)
    return ri_stream.Index(path)


def pairs_in(index: ri_stream.Index, **filters: str) -> set[frozenset[str]]:
    return {frozenset(each.terms) for each in index.view().glossary(examples=False, **filters)}


def kept(before: set[frozenset[str]], after: set[frozenset[str]]) -> str:
    return f"{len(before & after) / max(len(before), 1):.1%} of {len(before):,}"


def entries(texts: list[str], path: Path, seed: int) -> None:
    """The sample is drawn from a cold snapshot of the whole text, which has no lower limits."""
    index = new_index(path)
    first = round(len(texts) / 1.1)
    corpora.add(index, texts, range(first))
    index.snapshot()
    accepted = pairs_in(index, status="accepted")
    synonyms = pairs_in(index, kind="synonym")
    corpora.add(index, texts, range(first, len(texts)))
    index.snapshot()
    print("  still accepted:", kept(accepted, pairs_in(index, status="accepted")))
    print("  synonyms still proposed:", kept(synonyms, pairs_in(index, kind="synonym")))
    shutil.rmtree(path / "snapshots")
    shutil.rmtree(path / "space")
    index.snapshot()
    print("  accepted by a cold snapshot too:", kept(accepted, pairs_in(index, status="accepted")))

    found = index.view().glossary(status="accepted", examples=False)
    print(f"  accepted: {len(found):,}", dict(Counter(entry.reason for entry in found)))
    drawn = random.Random(seed).sample(found, min(SAMPLE, len(found)))
    print("  sample:", "; ".join(" = ".join(entry.terms) for entry in drawn))


def short_documents(texts: list[str]) -> list[str]:
    words = " ".join(texts).split()
    starts = range(0, MILLION * SHORT_DOCUMENT_WORDS, SHORT_DOCUMENT_WORDS)
    return [" ".join(words[start : start + SHORT_DOCUMENT_WORDS]) or "end" for start in starts]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("part", choices=["entries", "seeds", "cost"])
    parser.add_argument("--corpus", nargs="+", choices=corpora.FILES, default=corpora.MAIN)
    parser.add_argument("--seed", type=int, default=1, help="decides the samples")
    parser.add_argument("--shape", choices=["documents", "lines", "million"], default="documents")
    parser.add_argument("--rounds", type=int, default=3, help="how many following snapshots")
    arguments = parser.parse_args()
    for name in arguments.corpus:
        print(name, flush=True)
        path = arguments.work / name
        if arguments.part == "seeds":
            kinds = seeds.kinds_in(arguments.data)
            print(" ", seeds.compare(ri_stream.View.open(path), kinds, arguments.seed))
            continue
        texts = corpora.texts_of(arguments.data, name)
        if arguments.part == "entries":
            entries(texts, path, arguments.seed)
            continue
        if arguments.shape == "million":
            texts = short_documents(texts)
        index = new_index(arguments.work / "cost")
        print(" ", cost.measure(index, texts, arguments.shape != "lines", arguments.rounds))


if __name__ == "__main__":
    main()

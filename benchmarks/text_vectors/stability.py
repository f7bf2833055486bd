"""How well text vectors that were stored from one snapshot agree with those of later ones."""

from pathlib import Path

import numpy as np

import ri_stream
from benchmarks.text_vectors import sets
from benchmarks.text_vectors.models import MINILM

FIRST_SHARE = 0.25
# The index's size at each later snapshot, as a multiple of its first size.
GROWTH = (1.01, 1.05, 1.15, 1.5, 2, 3, 4)
FREQUENT_WORDS = 1_000


def measure(data: Path, names: list[str], work: Path) -> None:
    print("| Set | Teacher | Growth | Text's cosine | Finds its text | Word's cosine | Same id |")
    print("|---" * 7 + "|")
    for name in names:
        split = sets.load(data, name)
        tested = list(dict.fromkeys(split.tested))
        for teacher in ("none", MINILM):
            index = ri_stream.Index(work / name / teacher)
            first_count = int(FIRST_SHARE * len(split.known))
            index.put(enumerate(split.known[:first_count]))
            first = index.snapshot(teacher=teacher)
            for growth in GROWTH:
                index.put(enumerate(split.known[: int(growth * first_count)]))
                figures = _compared(first, index.snapshot(), tested)
                print(f"| {name} | {teacher} | {growth} | {figures} |", flush=True)


def _compared(first: ri_stream.Snapshot, later: ri_stream.Snapshot, texts: list[str]) -> str:
    """Median cosines, and how often a stored vector's nearest new one is that of its own text."""
    cosines = first.text_vectors(texts) @ later.text_vectors(texts).T
    own = np.diag(cosines)
    # Texts with the same tokens tie.
    finds_itself = np.mean(own >= cosines.max(axis=1) - 1e-6)
    words = first.index_to_key[:FREQUENT_WORDS]
    word_cosines = np.einsum("ij,ij->i", first[words], later[words])
    is_same = first.text_space == later.text_space
    return f"{np.median(own):.3f} | {finds_itself:.3f} | {np.median(word_cosines):.3f} | {is_same}"

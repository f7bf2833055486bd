"""Writes a snapshot's phrases: the listed ones, which have exact rows, and those that it finds."""

import bisect
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ri_stream.native.arrays import F32, I32, I64
from ri_stream.parallel import ordered_map
from ri_stream.snapshot.builder.phrase_finding import Collocation, find_collocations
from ri_stream.snapshot.builder.phrase_rows import RowEstimator
from ri_stream.snapshot.builder.phrase_statistics import npmi
from ri_stream.snapshot.builder.spool import Sums
from ri_stream.snapshot.format.files import save_array, write_array
from ri_stream.snapshot.phrases import PHRASES_FILE
from ri_stream.sums.cells import Cells
from ri_stream.sums.phrase_evidence import can_estimate
from ri_stream.sums.rows import Rows
from ri_stream.sums.settings import Settings

PHRASES_AT_ONCE = 64

# From compressed rows of sums to unit vectors in the snapshot's space.
Project = Callable[[I64, I32, F32], F32]


class PhraseEntry(NamedTuple):
    phrase: str
    occurrences: int
    score: float
    source: Collocation | tuple[Rows, int]  # as it was found, or its exact row


def write_phrases(
    sums: Sums, listed: Sequence[Rows], settings: Settings, project: Project, folder: Path
) -> int:
    """Returns how many there are. `sums` has the cells as the index has them."""
    cells = sums.matrix.cells
    entries = {entry.phrase: entry for entry in _found(sums, settings, cells)}
    entries |= {entry.phrase: entry for entry in _listed(sums, listed)}
    ordered = sorted(entries.values(), key=lambda entry: (-entry.occurrences, entry.phrase))
    if not ordered:
        return 0
    (folder / PHRASES_FILE).write_bytes("".join(each.phrase + "\n" for each in ordered).encode())
    save_array(folder / "phrase_counts.npy", np.array([each.occurrences for each in ordered]))
    save_array(folder / "phrase_scores.npy", np.array([e.score for e in ordered], np.float32))
    save_array(
        folder / "phrase_exact.npy", np.array([isinstance(e.source, tuple) for e in ordered])
    )
    estimator = RowEstimator(settings, sums.words, sums.counts, cells)

    def vectors_of(start: int) -> F32:
        return project(*_rows(estimator, ordered[start : start + PHRASES_AT_ONCE]))

    shape = len(ordered), project(*_rows(estimator, ordered[:1])).shape[1]
    blocks = ordered_map(vectors_of, range(0, len(ordered), PHRASES_AT_ONCE))
    write_array(folder / "phrase_vectors.npy", shape, np.float32, blocks)
    return len(ordered)


def _found(sums: Sums, settings: Settings, cells: Cells) -> Iterator[PhraseEntry]:
    if can_estimate(settings):
        for found in find_collocations(settings, sums.words, sums.counts, cells):
            phrase = " ".join(sums.words[word] for word in found.words)
            yield PhraseEntry(phrase, found.count, found.score, found)


def _listed(sums: Sums, listed: Sequence[Rows]) -> Iterator[PhraseEntry]:
    """A phrase that has a word below the minimum count is below it too."""
    tokens = int(sums.counts.sum())
    for rows in listed:
        for at, (phrase, count) in enumerate(zip(rows.words, rows.counts.tolist(), strict=True)):
            words = [_find(sums.words, word) for word in phrase.split(" ")]
            if min(words) >= 0:
                first, last = sums.counts[words[:1]], sums.counts[words[-1:]]
                score = npmi(np.array([count]), first, last, tokens).item()
                yield PhraseEntry(phrase, count, score, (rows, at))


def _find(words: Sequence[str], word: str) -> int:
    at = bisect.bisect_left(words, word)
    return at if at < len(words) and words[at] == word else -1


def _rows(estimator: RowEstimator, entries: Sequence[PhraseEntry]) -> Cells:
    estimated = estimator.rows([e.source for e in entries if isinstance(e.source, Collocation)])
    if len(estimated.starts) > len(entries):
        return estimated
    places, columns, values = iter(range(len(entries))), [], []
    for entry in entries:
        source, at = entry.source if isinstance(entry.source, tuple) else (estimated, next(places))
        span = slice(*source.starts[at : at + 2])
        columns.append(source.columns[span])
        values.append(source.values[span].astype(np.float32))
    return Cells(np.cumsum([0, *map(len, values)]), np.concatenate(columns), np.concatenate(values))

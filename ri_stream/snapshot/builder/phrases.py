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
    source: Collocation | Cells  # as it was found, or the exact row of a listed phrase


def write_phrases(
    sums: Sums, listed: Sequence[Rows], settings: Settings, project: Project, folder: Path
) -> int:
    """Returns how many there are. `sums` has the cells as the index has them."""
    by_phrase = {entry.phrase: entry for entry in _found(sums, settings)}
    for entry in _listed(sums, listed):
        by_phrase[entry.phrase] = entry
    entries = sorted(by_phrase.values(), key=lambda entry: (-entry.occurrences, entry.phrase))
    if entries:
        _write_entries(entries, folder)
        estimator = RowEstimator(settings, sums.words, sums.counts, sums.matrix.cells)
        _write_vectors(entries, estimator, project, folder)
    return len(entries)


def _found(sums: Sums, settings: Settings) -> Iterator[PhraseEntry]:
    if not can_estimate(settings):
        return
    for found in find_collocations(settings, sums.words, sums.counts, sums.matrix.cells):
        phrase = " ".join(sums.words[word] for word in found.words)
        yield PhraseEntry(phrase, found.count, found.score, found)


def _listed(sums: Sums, listed: Sequence[Rows]) -> Iterator[PhraseEntry]:
    """A phrase that has a word below the minimum count is below it too."""
    tokens = int(sums.counts.sum())
    for rows in listed:
        for at, phrase in enumerate(rows.words):
            words = [_find(sums.words, word) for word in phrase.split(" ")]
            if min(words) < 0:
                continue
            count = int(rows.counts[at])
            first = sums.counts[words[:1]]
            last = sums.counts[words[-1:]]
            score = npmi(np.array([count]), first, last, tokens).item()
            yield PhraseEntry(phrase, count, score, _row_of(rows, at))


def _find(words: Sequence[str], word: str) -> int:
    """A word's index in a sorted list, or -1."""
    at = bisect.bisect_left(words, word)
    if at < len(words) and words[at] == word:
        return at
    return -1


def _write_entries(entries: list[PhraseEntry], folder: Path) -> None:
    lines = "".join(entry.phrase + "\n" for entry in entries)
    counts = [entry.occurrences for entry in entries]
    scores = [entry.score for entry in entries]
    is_exact = [isinstance(entry.source, Cells) for entry in entries]
    (folder / PHRASES_FILE).write_bytes(lines.encode())
    save_array(folder / "phrase_counts.npy", np.array(counts))
    save_array(folder / "phrase_scores.npy", np.array(scores, np.float32))
    save_array(folder / "phrase_exact.npy", np.array(is_exact))


def _write_vectors(
    entries: list[PhraseEntry], estimator: RowEstimator, project: Project, folder: Path
) -> None:
    def vectors_of(some: list[PhraseEntry]) -> F32:
        rows = _rows(estimator, some)
        return project(rows.starts, rows.columns, rows.values)

    dimensions = vectors_of(entries[:1]).shape[1]
    starts = range(0, len(entries), PHRASES_AT_ONCE)
    blocks = ordered_map(vectors_of, (entries[at : at + PHRASES_AT_ONCE] for at in starts))
    write_array(folder / "phrase_vectors.npy", (len(entries), dimensions), np.float32, blocks)


def _rows(estimator: RowEstimator, entries: Sequence[PhraseEntry]) -> Cells:
    found = [entry.source for entry in entries if isinstance(entry.source, Collocation)]
    estimated = estimator.rows(found)
    if len(found) == len(entries):
        return estimated
    estimated_rows = (_row_of(estimated, at) for at in range(len(found)))
    rows = []
    for entry in entries:
        if isinstance(entry.source, Cells):
            rows.append(entry.source)
        else:
            rows.append(next(estimated_rows))
    sizes = [len(row.columns) for row in rows]
    columns = np.concatenate([row.columns for row in rows])
    values = np.concatenate([row.values for row in rows])
    return Cells(np.cumsum([0, *sizes]), columns, values)


def _row_of(rows: Rows | Cells, at: int) -> Cells:
    span = slice(rows.starts[at], rows.starts[at + 1])
    columns = rows.columns[span]
    return Cells(np.array([0, len(columns)]), columns, rows.values[span].astype(np.float32))

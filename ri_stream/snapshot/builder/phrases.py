"""Writes a snapshot's phrases: the listed ones, which have exact rows, and those that it finds."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ri_stream.native.arrays import F32
from ri_stream.parallel import ordered_map
from ri_stream.snapshot.builder.context import Build
from ri_stream.snapshot.builder.phrase_finding import Collocation, find_collocations
from ri_stream.snapshot.builder.phrase_rows import RowEstimator
from ri_stream.snapshot.builder.phrase_statistics import npmi
from ri_stream.snapshot.builder.reuse import PHRASE_COUNTS, is_worth_reusing, phrase_reuse
from ri_stream.snapshot.builder.spool import Sums
from ri_stream.snapshot.builder.words import WordsInfo
from ri_stream.snapshot.format.files import save_array, write_array
from ri_stream.snapshot.phrases import PHRASES_FILE
from ri_stream.sums.cells import Cells
from ri_stream.sums.phrase_evidence import can_estimate
from ri_stream.sums.rows import Rows
from ri_stream.sums.settings import Settings

PHRASES_AT_ONCE = 64


class PhraseEntry(NamedTuple):
    phrase: str
    occurrences: int
    score: float
    source: Collocation | Cells  # as it was found, or the exact row of a listed phrase


def write_phrases(
    sums: Sums, listed: Sequence[Rows], settings: Settings, folder: Path
) -> list[PhraseEntry]:
    """Writes all but their vectors, and returns them, the most frequent first."""
    by_phrase = {entry.phrase: entry for entry in _found(sums, settings)}
    for entry in _listed(sums, listed):
        by_phrase[entry.phrase] = entry
    entries = sorted(by_phrase.values(), key=lambda entry: (-entry.occurrences, entry.phrase))
    if entries:
        _write_entries(entries, folder)
    return entries


def write_phrase_vectors(
    entries: list[PhraseEntry], sums: Sums, words: WordsInfo, build: Build
) -> None:
    if not entries:
        return
    counts = np.array([entry.occurrences for entry in entries])
    reuse = phrase_reuse([entry.phrase for entry in entries], counts, words.reused)
    estimator = RowEstimator(build.settings, sums.words, sums.counts, sums.order, sums.matrix.cells)

    def vectors_of(span: slice) -> F32:
        fresh = reuse.fresh[reuse.fresh_among(span)]
        rows = _rows(estimator, [entries[at] for at in fresh.tolist()])
        return reuse.merged(span, words.projection.place(*rows), "phrase_vectors")

    # Each span has about as many fresh phrases.
    cuts = [0, *reuse.fresh[PHRASES_AT_ONCE::PHRASES_AT_ONCE].tolist(), len(entries)]
    blocks = ordered_map(vectors_of, itertools.starmap(slice, itertools.pairwise(cuts)))
    shape = len(entries), words.projection.dimensions
    write_array(build.folder / "phrase_vectors.npy", shape, np.float32, blocks)
    if is_worth_reusing(sums, build):
        save_array(build.folder / f"{PHRASE_COUNTS}.npy", reuse.vector_counts)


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

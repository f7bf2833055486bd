"""The words whose use differs most between two snapshots, or between two spans of time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ri_stream.errors import InputError, UsageError
from ri_stream.native.arrays import F32, I64
from ri_stream.progress import Progress, silent
from ri_stream.query.change import Usage, change_scores, sharpened
from ri_stream.query.neighbours import nearest_words
from ri_stream.query.spans import Span, Time, parse_bounds, placing, word_counts
from ri_stream.snapshot import contexts
from ri_stream.snapshot.linalg.dense import top_k
from ri_stream.snapshot.reader import Snapshot
from ri_stream.store.state import State
from ri_stream.store.store import Store

MIN_WORDS = 20
# With fewer words to compare, the answer says that there is little text.
FEW_WORDS = 200
# The later directions of a randomized SVD differ from run to run, so they are faded out.
FADE = np.sqrt(np.linspace(1, 0, 100, dtype=np.float32))
NEIGHBOURS = 5
# A neighbour has come or gone only if it is not among this many on the other side.
NEIGHBOURHOOD = 30


@dataclass(frozen=True)
class Change:
    word: str
    score: float  # standard deviations beyond equally frequent words, shrunk for a rare word
    before: list[str]  # its nearest neighbours
    after: list[str]
    came: list[str]
    went: list[str]


@dataclass(frozen=True)
class Drift:
    before: Span
    after: Span
    compared: int  # the words that are frequent enough on both sides
    warning: str | None  # if a side has too little text
    changes: list[Change]


def compare_snapshots(
    before: Snapshot, after: Snapshot, n: int = 20, progress: Progress = silent
) -> Drift:
    _require_comparable(before, after)
    sides = before.view(thresholded=False), after.view(thresholded=False)
    sizes = [contexts.compared_words(side.counts) for side in sides]
    words = _shared_words(
        *(
            dict(zip(side.index_to_key[:size], side.counts.tolist(), strict=False))
            for side, size in zip(sides, sizes, strict=True)
        )
    )
    changes = []
    if len(words) >= MIN_WORDS:
        progress("Comparing words", 0, None)
        usages = _snapshot_usage(*sides, words), _snapshot_usage(*sides[::-1], words)
        scores = change_scores(*usages, after.settings)

        def neighbours(side: int, at: int) -> list[str]:
            return _neighbours(sides[side], words[at], sides[side][words[at]], usages[side], at)

        changes = _changes(words, scores, n, neighbours, progress)
    return _drift(Span.of_snapshot(before), Span.of_snapshot(after), len(words), changes)


def compare_spans(
    index: Store,
    snapshot: Snapshot | None,
    *,
    since: Time,
    until: Time = None,
    n: int = 20,
    progress: Progress = silent,
) -> Drift:
    """A span against all the time before it. Their rows are placed in the snapshot's space."""
    if since is None:
        raise UsageError("The span has no start, so nothing comes before it.", "Give --since.")
    with index.read() as state:
        span = state.span(*parse_bounds(since, until, state.now))
        real, sides = placing(index, snapshot, "drift"), (state.span(None, span.since), span)
        words = _shared_words(*(word_counts(side, contexts.MIN_COUNT) for side in sides))
        before, after = map(Span.of, sides)
        if len(words) < MIN_WORDS:
            return _drift(before, after, len(words), [])
        placed = [_span_usage(side, real, words, progress) for side in sides]
    old, new = (Usage(each.counts, sharpened(each.vectors), each.contexts) for each in placed)

    def neighbours(side: int, at: int) -> list[str]:
        return _neighbours(real, words[at], placed[side].vectors[at], placed[side], at)

    changes = _changes(words, change_scores(old, new, real.settings), n, neighbours, progress)
    return _drift(before, after, len(words), changes)


def _require_comparable(before: Snapshot, after: Snapshot) -> None:
    if before.tokenizer != after.tokenizer:
        raise InputError(
            "The two snapshots split text into words differently.",
            "Compare indexes with the same --tokenizer, --language and --truncate.",
        )
    if (shared := len(before.key_to_index.keys() & after.key_to_index.keys())) < MIN_WORDS:
        raise InputError(
            f"The two snapshots share {shared} words, and drift needs {MIN_WORDS}.",
            "Compare snapshots of more text.",
        )


def _shared_words(before: dict[str, int], after: dict[str, int]) -> list[str]:
    """By the harmonic mean of their two counts, the highest first."""
    shared = [word for word in before if word in after]
    return sorted(shared, key=lambda word: 1 / before[word] + 1 / after[word])[: contexts.MAX_WORDS]


def _snapshot_usage(snapshot: Snapshot, other: Snapshot, words: list[str]) -> Usage:
    """Only what the other snapshot has too is kept, since a difference there is no change."""
    rows: I64 = np.array([snapshot.key_to_index[word] for word in words])
    counts = snapshot.counts[rows]
    if snapshot.info.rank and other.info.rank:
        fade = FADE[: min(each.array("usage").shape[1] for each in (snapshot, other))]
        vectors = snapshot.array("usage")[rows, : len(fade)] * fade
    else:
        vectors = sharpened(snapshot.rows(rows))
    windows = {(tuple(each.settings.weights), each.settings.directed) for each in (snapshot, other)}
    if len(windows) > 1 or not all(s.files.has(f"{contexts.FILE}.npy") for s in (snapshot, other)):
        return Usage(counts, vectors, None)
    own, others = (each.index_to_key[: contexts.CONTEXT_WORDS] for each in (snapshot, other))
    shared = [own.index(word) for word in sorted({*own} & {*others})]
    table = snapshot.array(contexts.FILE)[rows][:, shared]
    sums = contexts.decode(table, counts, snapshot.settings)
    return Usage(counts, vectors, sums.reshape(len(rows), -1) if shared else None)


def _span_usage(state: State, snapshot: Snapshot, words: list[str], progress: Progress) -> Usage:
    places = {word: at for at, word in enumerate(words)}
    context_words = words[: contexts.CONTEXT_WORDS]
    columns = contexts.ContextColumns(state.settings, context_words)
    # The last row takes the words that are not compared.
    counts = np.zeros(len(words) + 1, np.int64)
    vectors = np.zeros((len(counts), snapshot.vector_size), np.float32)
    sums = np.zeros((len(counts), len(context_words), len(contexts.SIDES)), np.float32)
    for rows in state.rows(contexts.MIN_COUNT):
        progress("Reading the index", int(np.count_nonzero(counts)), len(counts))
        at, cells = (
            [places.get(word, -1) for word in rows.words],
            (rows.starts, rows.columns, rows.values),
        )
        counts[at], vectors[at] = rows.counts, snapshot.projection.place(*cells)
        sums[at] = columns.sums(*cells)
    flat = None if state.settings.signed else sums[:-1].reshape(len(words), -1)
    return Usage(counts[:-1], vectors[:-1], flat)


def _neighbours(snapshot: Snapshot, word: str, vector: F32, usage: Usage, at: int) -> list[str]:
    return nearest_words(snapshot, vector, NEIGHBOURHOOD, int(usage.counts[at]), [word])


def _changes(
    words: list[str],
    scores: F32,
    n: int,
    neighbours: Callable[[int, int], list[str]],
    progress: Progress,
) -> list[Change]:
    """`neighbours` takes a side, 0 or 1, and a word's position."""
    changes: list[Change] = []
    listed = top_k(scores, min(n, int(np.count_nonzero(scores)))).tolist()
    for at in listed:
        progress("Finding neighbours", len(changes), len(listed))
        old, new = neighbours(0, at), neighbours(1, at)
        came = [word for word in new[: 2 * NEIGHBOURS] if word not in old]
        went = [word for word in old[: 2 * NEIGHBOURS] if word not in new]
        lists = (each[:NEIGHBOURS] for each in (old, new, came, went))
        changes.append(Change(words[at], float(scores[at]), *lists))
    return changes


def _drift(before: Span, after: Span, compared: int, changes: list[Change]) -> Drift:
    warning = None
    if compared < FEW_WORDS:
        thin = min(before, after, key=lambda span: span.tokens)
        outcome = "nothing was compared" if compared < MIN_WORDS else "only they were compared"
        warning = (
            f"There is too little text in {thin} ({thin.tokens:,} tokens): {compared} words are"
            f" seen {contexts.MIN_COUNT} times on both sides, and {outcome}."
        )
    return Drift(before, after, compared, warning, changes)

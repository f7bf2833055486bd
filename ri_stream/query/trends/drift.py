"""The words whose use differs most between two snapshots, or between two spans of time."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ri_stream.errors import InputError, UsageError
from ri_stream.native.arrays import F32, I64
from ri_stream.parallel import ordered_map
from ri_stream.progress import Progress, silent
from ri_stream.query.neighbours import nearest_words
from ri_stream.query.spans import Span, Time, comparable_snapshot, why_span_is_empty, word_counts
from ri_stream.query.trends.as_of import resolve_span
from ri_stream.query.trends.change import Usage, change_scores, sharpened
from ri_stream.query.trends.neighbours import UsedWords, candidate_neighbours
from ri_stream.query.trends.routine import (
    ROUTINE_BELOW,
    can_tell_routine,
    divergences,
    is_figure_or_date,
    prose_weights,
)
from ri_stream.snapshot import contexts
from ri_stream.snapshot.linalg.dense import top_k
from ri_stream.snapshot.reader import Snapshot
from ri_stream.store.state import State
from ri_stream.store.store import Store
from ri_stream.sums.rows import Rows
from ri_stream.sums.settings import Settings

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
    compared: int  # how many words; 0 if too few are frequent enough on both sides
    warning: str | None  # if a side has too little text, or the span was cut off at a snapshot
    changes: list[Change]


def compare_snapshots(
    before: Snapshot, after: Snapshot, n: int = 20, progress: Progress = silent
) -> Drift:
    _require_comparable(before, after)
    old = before.view(thresholded=False)
    new = after.view(thresholded=False)
    words = _shared_words(_frequent_words(old), _frequent_words(new))
    drift = _without_changes(Span.of_snapshot(before), Span.of_snapshot(after), len(words))
    if not drift.compared:
        return drift

    progress("Comparing words", 0, None)
    context_words = _shared_contexts(old, new)
    old_usage = _snapshot_usage(old, new, words, context_words)
    new_usage = _snapshot_usage(new, old, words, context_words)
    scores = _scores(old_usage, new_usage, words, context_words, after.settings)

    def neighbours(at: int) -> tuple[list[str], list[str]]:
        word = words[at]
        earlier = nearest_words(old, old[word], NEIGHBOURHOOD, int(old_usage.counts[at]), [word])
        later = nearest_words(new, new[word], NEIGHBOURHOOD, int(new_usage.counts[at]), [word])
        return earlier, later

    return replace(drift, changes=_changes(words, scores, n, neighbours, progress))


def compare_spans(
    store: Store,
    snapshot: Snapshot | None,
    *,
    since: Time,
    until: Time = None,
    n: int = 20,
    as_of: Snapshot | None = None,
    progress: Progress = silent,
) -> Drift:
    """A span against all the time before it. Their rows are placed in the snapshot's space."""
    if since is None:
        raise UsageError("The span has no start, so nothing comes before it.", "Give --since.")
    with store.read() as state:
        bounds = resolve_span(state, since, until, as_of)
        new = state.span(bounds.start, bounds.end)
        old = state.span(None, new.since)
        real = comparable_snapshot(store, snapshot, "drift")
        words = _shared_words(
            word_counts(old, contexts.MIN_COUNT), word_counts(new, contexts.MIN_COUNT)
        )
        drift = _without_changes(Span.of(old), Span.of(new), len(words))
        if not drift.after.tokens:
            return replace(drift, warning=why_span_is_empty(state))
        if not drift.compared:
            return drift
        changes = _span_changes(state, (old, new), real, words, n, progress)
    warnings = [each for each in (drift.warning, bounds.warning) if each]
    return replace(drift, changes=changes, warning=" ".join(warnings) or None)


def _span_changes(
    whole: State,
    sides: tuple[State, State],
    snapshot: Snapshot,
    words: list[str],
    n: int,
    progress: Progress,
) -> list[Change]:
    usages = [_span_usage(side, snapshot, words, progress) for side in sides]
    old, new = (replace(usage, vectors=sharpened(usage.vectors)) for usage in usages)
    scores = _scores(old, new, words, words[: contexts.CONTEXT_WORDS], snapshot.settings)
    used = [UsedWords(whole) for _ in sides]

    def on_side(side: int, at: int) -> list[str]:
        usage = usages[side]
        count = int(usage.counts[at])
        found = candidate_neighbours(snapshot, usage.vectors[at], NEIGHBOURHOOD, count, [words[at]])
        return used[side].first(found, NEIGHBOURHOOD, sides[side].until)

    return _changes(words, scores, n, lambda at: (on_side(0, at), on_side(1, at)), progress)


def _scores(
    before: Usage, after: Usage, words: list[str], context_words: list[str], settings: Settings
) -> F32:
    """Dates, figures and the words of routine text get none, since each season changes them."""
    scores = change_scores(before, after, settings)
    is_ordinary = np.array([not is_figure_or_date(word, settings) for word in words])
    scores[~is_ordinary] = 0
    if before.contexts is None or after.contexts is None or not can_tell_routine(settings):
        return scores
    shape = len(words), len(context_words), len(contexts.SIDES)
    old_sums = before.contexts.reshape(shape).sum(axis=2)
    new_sums = after.contexts.reshape(shape).sum(axis=2)

    places = {word: at for at, word in enumerate(words)}
    has_row = np.array([word in places for word in context_words])
    context_divergences = np.zeros(len(context_words))
    rows = [places[word] for word in context_words if word in places]
    context_divergences[has_row] = divergences(old_sums[rows])

    for sums in old_sums, new_sums:
        weights = prose_weights(sums, sums[is_ordinary], context_divergences)
        scores[weights < ROUTINE_BELOW] = 0
    return scores


def _frequent_words(snapshot: Snapshot) -> dict[str, int]:
    size = contexts.compared_words(snapshot.counts)
    return dict(zip(snapshot.index_to_key[:size], snapshot.counts[:size].tolist(), strict=True))


def _require_comparable(before: Snapshot, after: Snapshot) -> None:
    if before.tokenizer != after.tokenizer:
        raise InputError(
            "The two snapshots split text into words differently.",
            "Compare indexes with the same --tokenizer, --language and --truncate.",
        )
    shared = len(before.key_to_index.keys() & after.key_to_index.keys())
    if shared < MIN_WORDS:
        raise InputError(
            f"The two snapshots share {shared} words, and drift needs {MIN_WORDS}.",
            "Compare snapshots of more text.",
        )


def _shared_words(before: dict[str, int], after: dict[str, int]) -> list[str]:
    """By the harmonic mean of their two counts, the highest first."""
    shared = [word for word in before if word in after]
    return sorted(shared, key=lambda word: 1 / before[word] + 1 / after[word])[: contexts.MAX_WORDS]


def _shared_contexts(before: Snapshot, after: Snapshot) -> list[str]:
    """The words whose context sums both have, and count alike."""
    both = before, after
    windows = {(tuple(each.settings.weights), each.settings.directed) for each in both}
    if len(windows) > 1 or not all(each.files.has(f"{contexts.FILE}.npy") for each in both):
        return []
    old, new = (set(each.index_to_key[: contexts.CONTEXT_WORDS]) for each in both)
    return sorted(old & new)


def _snapshot_usage(
    snapshot: Snapshot, other: Snapshot, words: list[str], context_words: list[str]
) -> Usage:
    """Only what the other snapshot has too is kept, since a difference there is no change."""
    rows: I64 = np.array([snapshot.key_to_index[word] for word in words])
    counts = snapshot.counts[rows]
    if snapshot.info.rank and other.info.rank:
        fade = FADE[: min(each.array("usage").shape[1] for each in (snapshot, other))]
        vectors = snapshot.array("usage")[rows, : len(fade)] * fade
    else:
        vectors = sharpened(snapshot.rows(rows))
    if not context_words:
        return Usage(counts, vectors, None)
    columns = [snapshot.key_to_index[word] for word in context_words]
    table = snapshot.array(contexts.FILE)[rows][:, columns]
    sums = contexts.decode(table, counts, snapshot.settings)
    return Usage(counts, vectors, sums.reshape(len(rows), -1))


def _span_usage(state: State, snapshot: Snapshot, words: list[str], progress: Progress) -> Usage:
    places = {word: at for at, word in enumerate(words)}
    context_words = words[: contexts.CONTEXT_WORDS]
    columns = contexts.ContextColumns(state.settings, context_words)
    # The last row takes the words that are not compared.
    counts = np.zeros(len(words) + 1, np.int64)
    vectors = np.zeros((len(counts), snapshot.vector_size), np.float32)
    sums = np.zeros((len(counts), len(context_words), len(contexts.SIDES)), np.float32)
    projection = snapshot.projection

    def describe(rows: Rows) -> tuple[Rows, F32, F32]:
        cells = rows.starts, rows.columns, rows.values
        return rows, projection.place(*cells), columns.sums(*cells)

    for rows, placed, own_sums in ordered_map(describe, state.rows(contexts.MIN_COUNT)):
        progress("Reading the index", int(np.count_nonzero(counts)), len(counts))
        at = [places.get(word, -1) for word in rows.words]
        counts[at] = rows.counts
        vectors[at] = placed
        sums[at] = own_sums
    flat = None if state.settings.signed else sums[:-1].reshape(len(words), -1)
    return Usage(counts[:-1], vectors[:-1], flat)


def _changes(
    words: list[str],
    scores: F32,
    n: int,
    neighbours: Callable[[int], tuple[list[str], list[str]]],
    progress: Progress,
) -> list[Change]:
    """`neighbours` gives those before and after, for a word's position."""
    changes: list[Change] = []
    listed = top_k(scores, min(n, int(np.count_nonzero(scores)))).tolist()
    for at in listed:
        progress("Finding neighbours", len(changes), len(listed))
        old, new = neighbours(at)
        came = [word for word in new[: 2 * NEIGHBOURS] if word not in old]
        went = [word for word in old[: 2 * NEIGHBOURS] if word not in new]
        change = Change(
            word=words[at],
            score=float(scores[at]),
            before=old[:NEIGHBOURS],
            after=new[:NEIGHBOURS],
            came=came[:NEIGHBOURS],
            went=went[:NEIGHBOURS],
        )
        changes.append(change)
    return changes


def _without_changes(before: Span, after: Span, shared: int) -> Drift:
    """`shared` is how many words are frequent enough on both sides."""
    if shared >= FEW_WORDS:
        return Drift(before, after, shared, None, [])
    if not before.tokens:
        warning = "The index has no text before the span, so nothing was compared."
        return Drift(before, after, 0, warning, [])
    thin = min(before, after, key=lambda span: span.tokens)
    cause = (
        f"There is too little text in {thin} ({thin.tokens:,} tokens): {shared} words are"
        f" seen {contexts.MIN_COUNT} times on both sides"
    )
    if shared < MIN_WORDS:
        warning = f"{cause}, and drift needs {MIN_WORDS}. Nothing was compared."
        return Drift(before, after, 0, warning, [])
    return Drift(before, after, shared, f"{cause}, and only they were compared.", [])

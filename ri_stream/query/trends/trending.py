"""New and rising words: their counts in a span, against what the time before predicts."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ri_stream.errors import InputError
from ri_stream.native.arrays import F32, F64, I64
from ri_stream.progress import Progress, silent
from ri_stream.query.documents import Hit
from ri_stream.query.phrases import phrase_counts, term_rows
from ri_stream.query.spans import Span, Time, comparable_snapshot, why_span_is_empty
from ri_stream.query.terms import Term, resolve
from ri_stream.query.trends.as_of import resolve_span
from ri_stream.query.trends.counts import (
    MIN_COUNT,
    Counts,
    Frequencies,
    PeriodCounts,
    SnapshotCounts,
    Words,
)
from ri_stream.query.trends.examples import find_trend_examples
from ri_stream.query.trends.neighbours import UsedWords, candidate_neighbours
from ri_stream.query.trends.repeats import is_multiple, repeated_texts
from ri_stream.query.trends.routine import ROUTINE_BELOW, can_tell_routine, is_figure_or_date
from ri_stream.snapshot.linalg.dense import normalize, top_k
from ri_stream.snapshot.reader import Snapshot
from ri_stream.store.state import State
from ri_stream.store.store import Store
from ri_stream.text.tokens import join_phrase

# A term must be this many times as frequent as before, and surely so. The score is a
# log-likelihood ratio (G²), which chance passes 10 about once in a thousand times.
MIN_RISE = 1.5
MIN_SCORE = 10.0
# Among many words, some pass a fixed bar by chance. So it grows with their number's logarithm.
BAR_FACTOR = 1.5
FIGURE_WEIGHT = 0.2
DISPERSION_EXPONENT = 1 / 3
# The words whose rows are read, beyond those that are asked for.
SPARE_CANDIDATES = 300
NEAR_CANDIDATES = 3_000
# Each trending phrase costs a read of its words' rows in every period.
MAX_PHRASES = 12
PAIRED_WORDS = 60
# A word is not listed beside a phrase that explains this much of its rise.
PHRASE_SHARE = 0.8
NEIGHBOURS = 5
# With fewer occurrences in the span, the snapshot's own vector says more than the span's row.
MIN_PLACED_COUNT = 30
# "Near" is among this share of the vocabulary, with a cosine between these bounds.
NEAR_SHARE = 0.01
NEAR_COSINES = (0.15, 0.35)


@dataclass(frozen=True)
class Trend:
    word: str  # or a phrase
    score: float
    count: int  # in the span
    expected: float  # at its frequency before the span
    new: bool
    neighbours: list[str]
    series: list[int]  # its count in each step
    repeated_with: list[str]  # if it rose by one repeated text, that text's other words
    routine: bool  # whether it stands in formulas that the earlier text had too
    example: Hit | None  # a document of the span that uses it


@dataclass(frozen=True)
class Trending:
    span: Span
    baseline: Span
    steps: list[Span]  # the last is the span
    near: Term | None  # what the list was narrowed to
    words: list[Trend]
    compared: str  # a sentence that says what was compared with what
    warning: str | None  # if the span is empty, or was cut off at a snapshot


@dataclass(frozen=True)
class _Candidate:
    words: Words
    score: float
    rise: float  # the occurrences beyond those expected
    repeated_with: tuple[str, ...] = ()
    prose: float = 1.0  # 0 for a term of routine text


def find_trends(
    store: Store,
    snapshot: Snapshot | None,
    *,
    since: Time = None,
    until: Time = None,
    n: int = 20,
    near: str | None = None,
    as_of: Snapshot | None = None,
    progress: Progress = silent,
) -> Trending:
    """Without a snapshot there are no neighbours, and only phrases of rising words are found."""
    if snapshot is not None or near is not None:
        snapshot = comparable_snapshot(store, snapshot, "--near")
    centre = None if snapshot is None or near is None else resolve(snapshot, near, store)
    with store.read() as state:
        if not state.totals.tokens:
            raise InputError("The index is empty.", "Ingest some text first.")
        progress("Counting words", 0, None)
        bounds = resolve_span(state, since, until, as_of)
        counts: Counts
        if state.settings.period:
            counts = PeriodCounts(state, bounds)
        else:
            counts = SnapshotCounts(store, state, bounds)
        limit = n + (NEAR_CANDIDATES if near else SPARE_CANDIDATES)
        candidates = _candidates(counts, snapshot, limit, progress)
        if snapshot is not None and centre is not None:
            candidates = _near(counts.state, snapshot, candidates, normalize(centre.vector))
        chosen = list(itertools.islice(_without_overlaps(candidates), 2 * n))
        progress("Reading the periods", 0, None)
        trends = _trends(state, counts, chosen, n, snapshot, progress)
        warning = bounds.warning
        if not counts.span.tokens and not trends:
            warning = _why_empty(state)
    term = centre.term if centre else None
    return Trending(
        counts.span, counts.baseline, counts.steps, term, trends, counts.describe(), warning
    )


def _why_empty(state: State) -> str:
    if state.settings.period:
        return why_span_is_empty(state)
    return "The span holds no text, since the index has not grown in it."


def _candidates(
    counts: Counts, snapshot: Snapshot | None, limit: int, progress: Progress
) -> list[_Candidate]:
    """The best first."""
    frequencies = counts.frequencies()
    words = _rising_words(counts.state, frequencies, limit)
    progress("Counting phrases", 0, None)
    phrases = _rising_phrases(counts, snapshot, frequencies, words)
    weighted = _with_routine_last(counts, frequencies, words + phrases)
    words = [each for each in weighted if len(each.words) == 1]
    phrases = [each for each in weighted if len(each.words) > 1]
    return _discounted(counts, words + _strongest_phrases(phrases))


def rise_scores(recent: I64 | F64, earlier: F64, ratio: float) -> F64:
    """G² against a rise of exactly MIN_RISE, or 0 for a smaller one.

    `ratio` is the size of the span over that of the time before.
    """
    share = MIN_RISE * ratio / (MIN_RISE * ratio + 1)
    total = recent + earlier
    scores = np.zeros(len(recent))
    rising = recent > total * share
    for count, part in ((recent, share), (earlier, 1 - share)):
        seen = rising & (count > 0)
        scores[seen] += 2 * count[seen] * np.log(count[seen] / (total[seen] * part))
    return scores


def _rising_words(state: State, frequencies: Frequencies, limit: int) -> list[_Candidate]:
    """The words of a repeated text become one candidate, for which repeats count little."""
    words, recent, earlier, ratio = frequencies
    scores = rise_scores(recent, earlier, ratio)
    is_figure = np.array([is_figure_or_date(word, state.settings) for word in words], bool)
    scores[is_figure] *= FIGURE_WEIGHT
    bar = max(MIN_SCORE, BAR_FACTOR * np.log1p(len(words)))
    order = top_k(scores.astype(np.float32), min(limit, int(np.sum(scores >= bar))))
    found = {
        words[at]: _Candidate((words[at],), scores[at], recent[at] - earlier[at] * ratio)
        for at in order.tolist()
    }
    rows = state.rows_of(found)
    for group in repeated_texts(rows, [found[word].rise for word in rows.words], state.settings):
        first, *others = sorted(map(found.pop, group), key=lambda each: -each.score)
        score = MIN_SCORE + np.log2(first.score)
        repeated_with = tuple(each.words[0] for each in others)
        found[first.words[0]] = _Candidate(first.words, score, first.rise, repeated_with)
    return sorted(found.values(), key=lambda each: -each.score)


def _rising_phrases(
    counts: Counts, snapshot: Snapshot | None, frequencies: Frequencies, words: list[_Candidate]
) -> list[_Candidate]:
    """The snapshot's phrases, the listed ones, and pairs of rising words that come together."""
    state = counts.state
    top = [each for each in words[:PAIRED_WORDS] if not each.repeated_with]
    pairs = list(itertools.permutations(top, 2))
    together = phrase_counts(state, [one.words + other.words for one, other in pairs])
    phrases = {
        one.words + other.words
        for (one, other), count in zip(pairs, together.tolist(), strict=True)
        if count >= PHRASE_SHARE * max(one.rise, other.rise)
    }
    phrases.update(tuple(phrase.split(" ")) for phrase in state.settings.phrases)
    if snapshot is not None:
        phrases.update(tuple(snapshot.phrases.words(at)) for at in range(len(snapshot.phrases)))
    # A phrase is in no more samples than each of its words, which keeps a table's phrases out.
    samples = dict(zip(frequencies.words, frequencies.recent.tolist(), strict=True))
    bounds = {each: min(samples.get(word, 0) for word in each) for each in phrases}
    ordered = [
        each
        for each in sorted(phrases)
        if bounds[each] and not all(is_figure_or_date(word, state.settings) for word in each)
    ]
    if not ordered or not counts.span.tokens:
        return []
    recent, earlier = counts.phrase_frequencies(snapshot, ordered)
    ratio = counts.span.tokens / counts.baseline.tokens
    bounded = np.minimum(recent, [bounds[each] for each in ordered])
    scores = rise_scores(bounded, earlier, ratio)
    scores[recent < MIN_COUNT] = 0
    repeated = [each for each in words if each.repeated_with]
    found = []
    best_first = np.argsort(-scores, kind="stable")
    for at in best_first[scores[best_first] >= MIN_SCORE].tolist():
        rise = recent[at] - earlier[at] * ratio
        if not any(is_multiple(rise, each.rise) for each in repeated):
            found.append(_Candidate(ordered[at], scores[at], rise))
    return found[:SPARE_CANDIDATES]


def _with_routine_last(
    counts: Counts, frequencies: Frequencies, candidates: list[_Candidate]
) -> list[_Candidate]:
    """Routine text can rise a hundredfold when its season begins, so the weight is an exponent."""
    if not candidates or not can_tell_routine(counts.state.settings):
        return candidates
    formulas = counts.formulas(frequencies)
    if formulas is None:
        return candidates
    words = sorted({word for each in candidates for word in each.words})
    weights = formulas.weights(counts.state, words, frequencies.words)
    by_word = dict(zip(words, weights.tolist(), strict=True))
    found = []
    for each in candidates:
        prose = min(by_word[word] for word in each.words)
        excess = (1 + each.score - MIN_SCORE) ** prose - 1
        found.append(replace(each, score=MIN_SCORE + excess, prose=prose))
    return sorted(found, key=lambda each: -each.score)


def _strongest_phrases(phrases: list[_Candidate]) -> list[_Candidate]:
    """Routine ones have places of their own, so that their words are not listed one by one."""
    prose = [each for each in phrases if each.prose >= ROUTINE_BELOW]
    routine = [each for each in phrases if each.prose < ROUTINE_BELOW]
    return prose[:MAX_PHRASES] + routine[:MAX_PHRASES]


def _discounted(counts: Counts, candidates: list[_Candidate]) -> list[_Candidate]:
    """Ranks a term that lasts above one that a single article or thread is full of.

    A quasi-likelihood would divide by the dispersion itself. But that grows as fast as G² does, so
    an event of one period would score the same however large it was.
    """
    roots = counts.dispersions([each.words for each in candidates]) ** DISPERSION_EXPONENT
    found = [
        replace(each, score=MIN_SCORE + (each.score - MIN_SCORE) / root)
        for each, root in zip(candidates, roots.tolist(), strict=True)
    ]
    return sorted(found, key=lambda each: -each.score)


def _without_overlaps(candidates: list[_Candidate]) -> Iterator[_Candidate]:
    """Leaves out a word or a phrase that mostly rose as part of a longer phrase."""
    phrases = [each for each in candidates if len(each.words) > 1]
    for candidate in candidates:
        if not any(
            set(candidate.words) < set(longer.words)
            and longer.rise >= PHRASE_SHARE * candidate.rise
            for longer in phrases
        ):
            yield candidate


def _trends(
    whole: State,
    counts: Counts,
    candidates: list[_Candidate],
    n: int,
    snapshot: Snapshot | None,
    progress: Progress,
) -> list[Trend]:
    """With exact counts, by which a few of the candidates turn out not to have risen."""
    series = counts.series([each.words for each in candidates])
    recent = series[:, -1]
    earlier = series[:, :-1].sum(axis=1).astype(np.float64)
    ratio = counts.span.tokens / counts.baseline.tokens
    exact = rise_scores(recent, earlier, ratio) if ratio else recent.astype(np.float64)
    scores = np.minimum([each.score for each in candidates], exact)
    order = np.argsort(-scores, kind="stable").tolist()
    listed = [at for at in order if scores[at] >= MIN_SCORE][:n]

    progress("Finding examples", 0, None)
    examples = find_trend_examples(counts, [candidates[at].words for at in listed])
    progress("Finding neighbours", 0, None)
    nearest = _neighbours(
        counts, snapshot, {candidates[at].words: int(recent[at]) for at in listed}
    )
    nearest = UsedWords(whole).first_of_each(nearest, NEIGHBOURS, counts.state.until)

    trends = []
    for at, example, neighbours in zip(listed, examples, nearest, strict=True):
        candidate = candidates[at]
        trend = Trend(
            word=join_phrase(candidate.words),
            score=float(scores[at]),
            count=int(recent[at]),
            expected=float(earlier[at] * ratio),
            new=not earlier[at],
            neighbours=neighbours,
            series=series[at, 1:].tolist(),
            repeated_with=list(candidate.repeated_with),
            routine=candidate.prose < ROUTINE_BELOW,
            example=example,
        )
        trends.append(trend)
    return trends


def _neighbours(
    counts: Counts, snapshot: Snapshot | None, terms: dict[Words, int]
) -> list[list[str]]:
    """Those of each term, which has this count in the span."""
    if isinstance(counts, SnapshotCounts) and counts.last_snapshot is not None:
        snapshot = counts.last_snapshot
        vectors = {words: _stored(snapshot, words) for words in terms}
    elif snapshot is not None:
        vectors = _span_vectors(counts.state, snapshot, terms)
    else:
        return [[] for _ in terms]
    return [
        candidate_neighbours(snapshot, vectors[words], NEIGHBOURS, count, words)
        for words, count in terms.items()
    ]


def _span_vectors(span: State, snapshot: Snapshot, terms: dict[Words, int]) -> dict[Words, F32]:
    """What each term means in the span, if that can be told, or else in the snapshot."""
    vectors = {words: _stored(snapshot, words) for words in terms}
    # Where the contexts are samples, new ones match the snapshot's only by chance.
    if not snapshot.settings.window:
        return vectors
    wanted = [each for each in terms if terms[each] >= MIN_PLACED_COUNT or not vectors[each].any()]
    for words, row in zip(wanted, term_rows(span, wanted), strict=True):
        placed = None if row is None else snapshot.place(row)
        if placed is not None and placed.any():
            vectors[words] = placed
    return vectors


def _near(
    state: State, snapshot: Snapshot, candidates: list[_Candidate], centre: F32
) -> list[_Candidate]:
    """Those that are near a unit vector, in the span or in the snapshot."""
    limit = np.clip(np.quantile(snapshot.cosines(centre), 1 - NEAR_SHARE), *NEAR_COSINES)
    rows = state.rows_of(each.words[0] for each in candidates if len(each.words) == 1)
    cosines = snapshot.projection.place(rows.starts, rows.columns, rows.values) @ centre
    placed = {(word,) for word in itertools.compress(rows.words, cosines >= limit)}
    return [
        each
        for each in candidates
        if each.words in placed or _stored(snapshot, each.words) @ centre >= limit
    ]


def _stored(snapshot: Snapshot, words: Words) -> F32:
    key = " ".join(words)
    return snapshot[key] if key in snapshot else np.zeros(snapshot.vector_size, np.float32)

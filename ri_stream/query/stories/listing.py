"""Describes stories: their titles, terms, typical documents and counts over time."""

import itertools
import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ri_stream.native.arrays import F64, I64
from ri_stream.query.documents import Hit, hit_of
from ri_stream.query.snippets import ELLIPSIS
from ri_stream.query.stories.reading import FIRST_PLACE, LAST_PLACE, ReadLimit, take
from ri_stream.query.stories.record import RankedStory, StoryRecord
from ri_stream.query.stories.vectors import TermVectors, term_vectors
from ri_stream.store.excerpts import Excerpt, read_excerpts
from ri_stream.store.periods import DAY, HOUR
from ri_stream.store.state import State
from ri_stream.text.tokens import Tokenizer
from ri_stream.times import format_time

TERMS = 8
EXAMPLES = 10
MAX_TITLE_CHARACTERS = 120
# A story is described by this many of its documents, against this many from before it.
SAMPLE_DOCUMENTS = 60
BACKGROUND = ReadLimit(1_000, 1 << 20)
# Stories are described so many at once, so that they do not outweigh the background.
STORIES_AT_ONCE = 15
# A term must be in this share of the story's distinct documents, and in two of them.
MIN_TERM_SHARE = 0.2
SECOND = 1_000
STEP_LENGTHS = (SECOND, 10 * SECOND, 60 * SECOND, 600 * SECOND, HOUR, 6 * HOUR, DAY, 7 * DAY)
MAX_STEPS = 60


@dataclass(frozen=True)
class StoryStep:
    start: str
    count: int


@dataclass(frozen=True)
class Story:
    id: str
    title: str  # that of its most typical document, or else some of that one's text
    terms: list[str]  # the most telling first
    count: int  # its documents in the span
    score: float  # how unlikely its burst is by chance, as a log-likelihood ratio
    first_seen: str
    last_seen: str
    total: int  # its documents at any time
    series: list[StoryStep]  # in equal steps from `first_seen` to `last_seen`
    documents: list[str]  # the ids of `hits`
    hits: list[Hit]  # its most typical documents in the span


class _Profile(NamedTuple):
    terms: list[str]
    cosines: dict[str, float]  # of its distinct documents with the others, the highest first


def describe(
    state: State, record: StoryRecord, ranked: Sequence[RankedStory], since: int, until: int
) -> list[Story]:
    """By their documents from `since` to `until`."""
    stories = []
    for first in range(0, len(ranked), STORIES_AT_ONCE):
        batch = ranked[first : first + STORIES_AT_ONCE]
        stories += _describe_batch(state, record, batch, since, until)
    return stories


def _describe_batch(
    state: State, record: StoryRecord, ranked: Sequence[RankedStory], since: int, until: int
) -> list[Story]:
    times = [record.times(each.id) for each in ranked]
    excerpts = _background(state, min(each[0] for each in times))
    ranges = []
    for each in ranked:
        sample = _excerpts(state, _spread(record.documents(each.id, since, until)))
        ranges.append(range(len(excerpts), len(excerpts) + len(sample)))
        excerpts += sample
    vectors = term_vectors([each.tokens for each in excerpts], state.settings.has_spelling)
    words = ["", *vectors.vocabulary.words()]

    stories = []
    for each, own_times, places in zip(ranked, times, ranges, strict=True):
        profile = _profile(vectors, words, places, excerpts)
        stories.append(_story(state, each, profile, own_times))
    return stories


def _background(state: State, time: int) -> list[Excerpt]:
    """The documents before a time, or after it at the start of an index."""
    start = (time, "")
    before = read_excerpts(state, FIRST_PLACE, start, reverse=True)
    return take(itertools.chain(before, read_excerpts(state, start, LAST_PLACE)), BACKGROUND)


def _excerpts(state: State, names: list[str]) -> list[Excerpt]:
    documents = state.documents_of(names)
    return [Excerpt.of(documents[name]) for name in names if name in documents]


def _spread(names: list[str]) -> list[str]:
    count = min(len(names), SAMPLE_DOCUMENTS)
    return [names[at * len(names) // count] for at in range(count)]


def _profile(
    vectors: TermVectors, words: list[str], places: range, excerpts: list[Excerpt]
) -> _Profile:
    matrix = vectors.matrix
    names: dict[int, str] = {}
    for at in places:
        names.setdefault(int(vectors.rows[at]), excerpts[at].id)
    cells = [slice(matrix.starts[row], matrix.starts[row + 1]) for row in names]
    sums = np.zeros(len(words))
    holders = np.zeros(len(words), np.int64)
    for own in cells:
        sums[matrix.terms[own]] += matrix.weights[own]
        holders[matrix.terms[own]] += 1

    cosines = {}
    squares = float(sums @ sums)
    for name, own in zip(names.values(), cells, strict=True):
        weights = matrix.weights[own].astype(np.float64)
        product = float(sums[matrix.terms[own]] @ weights)
        own_squares = float(weights @ weights)
        length = math.sqrt(max(squares - 2 * product + own_squares, 1e-9))
        cosines[name] = round((product - own_squares) / length, 4)
    typical_first = dict(sorted(cosines.items(), key=lambda item: -item[1]))
    terms = _telling_terms(sums, holders, len(names), matrix.is_common.view(bool))
    return _Profile([words[term] for term in terms], typical_first)


def _telling_terms(sums: F64, holders: I64, documents: int, is_common: np.ndarray) -> list[int]:
    needed = max(MIN_TERM_SHARE * documents, min(documents, 2))
    shared = np.flatnonzero(holders >= needed)
    if not is_common[shared].all():
        shared = shared[~is_common[shared]]
    order = np.argsort(-sums[shared], kind="stable")
    terms: list[int] = shared[order[:TERMS]].tolist()
    return terms


def _story(state: State, ranked: RankedStory, profile: _Profile, times: list[int]) -> Story:
    tokenizer = Tokenizer.of(state.settings)
    names = list(profile.cosines)[:EXAMPLES]
    documents = state.documents_of(names)
    hits = [
        hit_of(documents[name], profile.cosines[name], set(profile.terms), tokenizer)
        for name in names
    ]
    return Story(
        id=ranked.id,
        title=headline(hits[0]),
        terms=profile.terms,
        count=ranked.size,
        score=round(ranked.score, 2),
        first_seen=format_time(times[0]),
        last_seen=format_time(times[-1]),
        total=len(times),
        series=_series(np.array(times)),
        documents=names,
        hits=hits,
    )


def headline(hit: Hit) -> str:
    text = hit.title or hit.snippet or ""
    short = textwrap.shorten(text, MAX_TITLE_CHARACTERS, placeholder=ELLIPSIS)
    # A text without spaces has no word at which to end.
    if short == ELLIPSIS:
        return " ".join(text.split())[: MAX_TITLE_CHARACTERS - 1] + ELLIPSIS
    return short


def _series(times: I64) -> list[StoryStep]:
    """The steps are as short as their number, and the precision of the times, allow."""
    shortest = max((times[-1] - times[0]) // (MAX_STEPS - 1), DAY if _are_dates(times) else 0)
    fitting = (length for length in STEP_LENGTHS if length >= shortest)
    length = next(fitting, (int(shortest) // DAY + 1) * DAY)
    first = int(times[0]) // length
    counts = np.bincount(times // length - first).tolist()
    return [StoryStep(format_time((first + at) * length), count) for at, count in enumerate(counts)]


def _are_dates(times: I64) -> bool:
    return not (times % DAY).any()

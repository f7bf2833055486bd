"""Neighbours and vectors of words and phrases."""

from dataclasses import dataclass
from typing import Annotated, NotRequired

from fastapi import Query
from pydantic import Field
from typing_extensions import TypedDict

from ri_stream.http.parameters import (
    Count,
    Details,
    SearchText,
    ShortText,
    SnapshotContext,
    Word,
    WordContext,
)
from ri_stream.http.pools import stop_if_abandoned
from ri_stream.http.routing import QueryRouter
from ri_stream.http.validation import Body
from ri_stream.query import neighbours as query
from ri_stream.query.examples import Examples
from ri_stream.query.phrases import Phrase
from ri_stream.query.terms import Resolved, Term

router = QueryRouter()

HEADERS = "Live", "Guess"
MAX_REPEATED_TERMS = 4

Ranking = Annotated[query.Ranking, Query(description="confidence ranks rare words lower.")]
WithPhrases = Annotated[bool | None, Query(description="False lists only words.")]
MinCount = Annotated[int, Query(ge=0, le=10**9, description="List only words seen so often.")]


class NeighbourRow(TypedDict):
    word: str
    score: float
    count: int | None
    terms: NotRequired[list[Term]]
    guess: NotRequired[bool]


@dataclass(frozen=True)
class WordVector:
    word: str
    vector: list[float] | None = None
    live: bool = False
    guess: bool = False
    term: Term | None = None

    @classmethod
    def of(cls, resolved: Resolved) -> "WordVector":
        term = resolved.term
        vector = resolved.vector.tolist()
        return cls(term.query, vector, term.kind == "live", term.kind == "guess", term)


class Words(Body):
    words: list[ShortText] = Field(min_length=1, max_length=256)


@router.query_route("fast", headers=HEADERS)
def similar(
    context: WordContext,
    word: Word,
    n: Count = 10,
    by: Ranking = "confidence",
    min_count: MinCount = 0,
    phrases: WithPhrases = None,
    details: Details = False,
) -> list[NeighbourRow] | query.Neighbours:
    """The terms nearest to a word or phrase."""
    return analogy(context, [word], [], n, by, min_count, phrases, details)


@router.query_route("fast", headers=HEADERS)
def analogy(
    context: WordContext,
    plus: Annotated[list[ShortText], Query(min_length=1, max_length=32)],
    minus: Annotated[list[ShortText], Query(max_length=32)] = [],  # noqa: B006 (never changed)
    n: Count = 10,
    by: Ranking = "confidence",
    min_count: MinCount = 0,
    phrases: WithPhrases = None,
    details: Details = False,
) -> list[NeighbourRow] | query.Neighbours:
    """The terms nearest to a sum of terms, such as king - man + woman."""
    answer = context.view.neighbours(
        plus,
        minus,
        n=n,
        by=by,
        min_count=min_count,
        phrases=phrases,
        guess=context.guess,
        thresholded=context.thresholded,
    )
    context.report_terms(answer.terms)
    if details:
        return answer
    rows = [NeighbourRow(word=it.word, score=it.score, count=it.count) for it in answer.neighbours]
    # Many long terms in each of many rows would make a huge answer.
    described = rows if len(answer.terms) <= MAX_REPEATED_TERMS else rows[:1]
    for row in described:
        row["terms"] = answer.terms
    if any(term.kind == "guess" for term in answer.terms):
        for row in rows:
            row["guess"] = True
    return rows


@router.query_route("fast", headers=HEADERS)
def similarity(context: WordContext, a: Word, b: Word) -> query.Similarity:
    """The cosine of two terms."""
    answer = context.view.similarity(a, b, guess=context.guess, thresholded=context.thresholded)
    context.report_terms(answer.terms)
    return answer


@router.query_route("fast", headers=HEADERS)
def vector(context: WordContext, word: Word) -> WordVector:
    """A term's vector."""
    found = context.view.vector(word, guess=context.guess, thresholded=context.thresholded)
    context.report_terms([found.term])
    return WordVector.of(found)


@router.query_route("batch", "POST", HEADERS)
def vectors(context: WordContext, body: Words) -> list[WordVector]:
    """Several terms' vectors, in order, with null for a term that has none."""
    found = context.view.vectors(
        body.words, guess=context.guess, thresholded=context.thresholded, progress=stop_if_abandoned
    )
    context.report_terms(each.term for each in found if each)
    return [
        WordVector.of(each) if each else WordVector(word)
        for word, each in zip(body.words, found, strict=True)
    ]


@router.query_route("fast")
def complete(context: SnapshotContext, prefix: Word, n: Count = 10) -> list[query.Completion]:
    """The most frequent words and phrases with this prefix."""
    return context.view.complete(prefix, n)


@router.query_route("fast")
def phrases(
    context: SnapshotContext,
    n: Count = 100,
    term: Annotated[ShortText | None, Query(description="List only phrases with it.")] = None,
) -> list[Phrase]:
    """The snapshot's phrases, the most frequent first."""
    return context.view.phrases(n, term)


@router.query_route("batch")
def corrections(
    context: SnapshotContext,
    text: Annotated[SearchText, Query(description="A word, a phrase or a search.")],
    n: Annotated[int, Query(ge=1, le=20, description="How many to give.")] = 3,
) -> list[str]:
    """The text with close spellings in place of its unknown words. Empty if there are none."""
    return context.view.corrections(text, n)


@router.query_route("batch")
def examples(context: SnapshotContext) -> Examples:
    """Words and analogies that this snapshot answers well. The page suggests them."""
    return context.view.examples()

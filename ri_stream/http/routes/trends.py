"""What changes over time."""

from dataclasses import replace
from typing import Annotated

from fastapi import Query

from ri_stream.http.auth import has_token
from ri_stream.http.errors import ApiError
from ri_stream.http.parameters import (
    Details,
    ShortText,
    Since,
    SnapshotContext,
    SnapshotName,
    Until,
    Word,
)
from ri_stream.http.pools import stop_if_abandoned
from ri_stream.http.routing import QueryRouter
from ri_stream.query.trends.drift import Change, Drift
from ri_stream.query.trends.history import History, Period
from ri_stream.query.trends.periods import PeriodSize
from ri_stream.query.trends.trending import Trend, Trending

router = QueryRouter()

MAX_WORDS = 200
WordCount = Annotated[int, Query(ge=1, le=MAX_WORDS, description="How many words to give.")]


@router.query_route("trends", headers=["Warning"])
def trending(
    context: SnapshotContext,
    since: Since = None,
    until: Until = None,
    near: Annotated[ShortText | None, Query(description="List only words near this one.")] = None,
    n: WordCount = 20,
    details: Details = False,
) -> list[Trend] | Trending:
    """The words that are new or rising in a span, against the time before it."""
    answer = context.view.trending(since, until, n, near, stop_if_abandoned, fresh=not context.name)
    if context.text_needs_token and not has_token(context.request):
        answer = replace(answer, words=[replace(each, example=None) for each in answer.words])
    context.set_header("Warning", answer.warning)
    return answer if details else answer.words


@router.query_route("trends", headers=["Term", "Dropped", "Warning"])
def history(
    context: SnapshotContext,
    word: Word,
    since: Since = None,
    until: Until = None,
    n: Annotated[int, Query(ge=1, le=20, description="Neighbours for each period.")] = 5,
    details: Details = False,
) -> list[Period] | History:
    """A word's count and neighbours in each period, oldest first."""
    answer = context.view.history(word, since, until, n, stop_if_abandoned, fresh=not context.name)
    context.set_header("Warning", answer.warning)
    context.set_header("Term", answer.term.term)
    context.set_header("Dropped", ",".join(answer.term.dropped))
    return answer if details else answer.periods


@router.query_route("slow", headers=["Before", "Warning"])
def drift(
    context: SnapshotContext,
    before: SnapshotName = None,
    since: Since = None,
    until: Until = None,
    n: WordCount = 20,
    details: Details = False,
) -> list[Change] | Drift:
    """The words whose use changed most: in a span, or since another snapshot."""
    if (before and since) or (until and not since):
        raise ApiError(400, "Drift takes either before, or since with an optional until.")
    view = context.view
    if since:
        answer = view.drift(
            since=since, until=until, n=n, progress=stop_if_abandoned, fresh=not context.name
        )
    else:
        name = view.snapshot.name
        views = context.backend.views
        earlier = views.named(before) if before else views.before(name)
        context.set_header("Before", earlier.snapshot.name)
        answer = view.drift(earlier.snapshot, n=n, progress=stop_if_abandoned)
    context.set_header("Warning", answer.warning)
    return answer if details else answer.changes


@router.query_route("search")
def periods(context: SnapshotContext) -> list[PeriodSize]:
    """The index's periods that have text, oldest first."""
    return context.view.periods(fresh=not context.name)

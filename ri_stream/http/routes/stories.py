"""What has happened lately."""

from typing import Annotated

from fastapi import Query

from ri_stream.http.parameters import Details, Filters, ServerContext, ShortText, Since, Until
from ri_stream.http.pools import stop_if_abandoned
from ri_stream.http.routing import QueryRouter
from ri_stream.query.stories.listing import Story
from ri_stream.query.stories.queries import StoryList

router = QueryRouter()

MAX_STORIES = 100
MAX_DOCUMENTS = 1000


@router.query_route("trends", headers=["Warning"])
def stories(
    context: ServerContext,
    since: Since = None,
    until: Until = None,
    filter: Filters = None,
    n: Annotated[int, Query(ge=1, le=MAX_STORIES, description="How many stories to give.")] = 10,
    details: Details = False,
) -> list[Story] | StoryList:
    """The groups of documents that are alike and new in a span, the most notable first."""
    context.require_text_access()
    answer = context.view.stories(since, until, n, filter, stop_if_abandoned)
    context.set_header("Warning", answer.warning)
    return answer if details else answer.stories


@router.query_route("trends")
def story(
    context: ServerContext,
    id: Annotated[ShortText, Query(description="As /v1/stories or an alert gave it.")],
    n: Annotated[int, Query(ge=1, le=MAX_DOCUMENTS, description="How many documents.")] = 10,
    offset: Annotated[int, Query(ge=0, description="How many documents to skip.")] = 0,
) -> Story:
    """One story over all its time, with its documents from the earliest on."""
    context.require_text_access()
    return context.view.story(id, n, offset, stop_if_abandoned)

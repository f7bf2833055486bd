"""Search and topics. Titles and text come from the index, which also knows what was deleted."""

from typing import Annotated

from fastapi import Query

from ri_stream.http.errors import ApiError
from ri_stream.http.parameters import (
    Count,
    Details,
    Filters,
    Offset,
    SearchText,
    ServerContext,
    ShortText,
    Since,
    SnapshotContext,
    Until,
)
from ri_stream.http.pools import stop_if_abandoned
from ri_stream.http.routing import QueryRouter
from ri_stream.query.documents import DocumentText, Hit
from ri_stream.query.fields import FieldValue
from ri_stream.query.search.answer import Ranking, SearchResult
from ri_stream.query.topics.model import MAX_TOPICS, Topic

router = QueryRouter()

TopicCount = Annotated[int, Query(ge=1, le=MAX_TOPICS, description="How many topics to find.")]
PageSize = Annotated[int, Query(ge=1, le=100, description="How many to give for a topic.")]


@router.query_route("search", headers=["Dropped"])
def search(
    context: SnapshotContext,
    q: Annotated[SearchText | None, Query(description="A text.")] = None,
    like: Annotated[ShortText | None, Query(description="A document's id.")] = None,
    n: Count = 10,
    offset: Offset = 0,
    by: Annotated[Ranking, Query(description="blend also ranks by keywords.")] = "blend",
    since: Since = None,
    until: Until = None,
    filter: Filters = None,
    details: Details = False,
) -> list[Hit] | SearchResult:
    """The documents that best match a text, or are nearest to another document."""
    if bool(q) == bool(like):
        raise ApiError(400, "A search takes either q or like. Give one of them.")
    context.require_text_access()
    result = context.view.search(
        q,
        like=like,
        n=n,
        offset=offset,
        by=by,
        since=since,
        until=until,
        filter=filter,
        fresh=context.name is None,
    )
    context.set_header("Dropped", ",".join(result.unknown))
    return result if details else result.hits


@router.query_route("search")
def document(context: SnapshotContext, id: Annotated[ShortText, Query()]) -> DocumentText:
    """A document's title, link, time and text."""
    context.require_text_access()
    return context.view.document(id)


@router.query_route("search")
def fields(context: ServerContext, n: Count = 100) -> list[FieldValue]:
    """The most frequent values of kept fields, in a sample of the latest documents."""
    context.require_text_access()
    return context.view.fields(n)


@router.query_route("slow")
def topics(
    context: SnapshotContext, k: TopicCount = 10, n: PageSize = 10, filter: Filters = None
) -> list[Topic]:
    """Groups of documents with their words, or of words where there are no documents."""
    if context.view.snapshot.info.documents:
        context.require_text_access()
    return context.view.topics(k, n, stop_if_abandoned, filter=filter)


@router.query_route("slow")
def topic(
    context: SnapshotContext,
    topic: Annotated[ShortText, Query(description="Its id, or its rank. The largest is 1.")],
    k: TopicCount = 10,
    n: PageSize = 10,
    offset: Offset = 0,
    filter: Filters = None,
) -> list[Hit]:
    """One topic's documents, the most typical first."""
    context.require_text_access()
    return context.view.topic(topic, k, n, offset, stop_if_abandoned, filter=filter)

"""Search and topics. Titles and text come from the index, which also knows what was deleted."""

from typing import Annotated

from fastapi import Query

from ri_stream.http.context import Context
from ri_stream.http.errors import ApiError
from ri_stream.http.parameters import Count, Details, ShortText, Since, SnapshotContext, Until
from ri_stream.http.pools import stop_if_abandoned
from ri_stream.http.routing import QueryRouter
from ri_stream.query.documents import DocumentText, Hit, read_document
from ri_stream.query.search import Ranking, SearchResult, find_documents
from ri_stream.query.topics import MAX_TOPICS, Topic, TopicModel

router = QueryRouter()

TopicCount = Annotated[int, Query(ge=1, le=MAX_TOPICS, description="How many topics to find.")]
PageSize = Annotated[int, Query(ge=1, le=100, description="How many to give for a topic.")]


@router.query_route("search", headers=["Dropped"])
def search(
    context: SnapshotContext,
    q: Annotated[str | None, Query(min_length=1, max_length=4096, description="A text.")] = None,
    like: Annotated[ShortText | None, Query(description="A document's id.")] = None,
    n: Count = 10,
    by: Annotated[Ranking, Query(description="blend also ranks by keywords.")] = "blend",
    since: Since = None,
    until: Until = None,
    details: Details = False,
) -> list[Hit] | SearchResult:
    """The documents that best match a text, or are nearest to another document."""
    if bool(q) == bool(like):
        raise ApiError(400, "A search takes either q or like. Give one of them.")
    snapshot = context.snapshot
    with context.state() as state:
        result = find_documents(snapshot, state, q, like, n, by, (since, until))
    context.set_header("Dropped", ",".join(result.unknown))
    return result if details else result.hits


@router.query_route("search")
def document(context: SnapshotContext, id: Annotated[ShortText, Query()]) -> DocumentText:
    """A document's title, link, time and text."""
    with context.index.read() as state:
        return read_document(state, id)


@router.query_route("slow")
def topics(context: SnapshotContext, k: TopicCount = 10, n: PageSize = 10) -> list[Topic]:
    """Groups of documents with their words, or of words where there are no documents."""
    model = _model(context, k)
    with context.state() as state:
        return model.topics(context.snapshot, n, state)


@router.query_route("slow")
def topic(
    context: SnapshotContext,
    topic: Annotated[int, Query(ge=1, le=MAX_TOPICS, description="The largest topic is 1.")],
    k: TopicCount = 10,
    n: PageSize = 10,
    offset: Annotated[int, Query(ge=0, le=100_000, description="How many to skip.")] = 0,
) -> list[Hit]:
    """One topic's documents, the most typical first."""
    model = _model(context, k)
    with context.state() as state:
        return model.documents(context.snapshot, topic, n, offset, state)


def _model(context: Context, k: int) -> TopicModel:
    """Only the grouping is cached, so that a deleted document is left out at once."""
    snapshot = context.snapshot
    return context.opened.cached(("topics", k), lambda: TopicModel(snapshot, k, stop_if_abandoned))

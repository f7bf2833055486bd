"""Vectors for texts."""

from typing import Annotated

from pydantic import Field

from ri_stream.http.parameters import SnapshotContext
from ri_stream.http.pools import stop_if_abandoned
from ri_stream.http.routing import QueryRouter
from ri_stream.http.validation import Body
from ri_stream.query.embed import Embedding

router = QueryRouter()


class Texts(Body):
    texts: list[Annotated[str, Field(max_length=200_000)]] = Field(max_length=256)


@router.query_route("batch", "POST")
def embed(context: SnapshotContext, body: Texts) -> list[Embedding]:
    """Several texts' vectors, in order, with null for a text that has no known word."""
    context.set_header("Space", context.view.snapshot.text_space)
    return context.view.embed(body.texts, stop_if_abandoned)

"""The parameters that several routes take, with their limits."""

from typing import Annotated

from fastapi import Depends, Query, Request
from pydantic import Field

from ri_stream.http.context import Context

ShortText = Annotated[str, Field(min_length=1, max_length=256)]
SearchText = Annotated[str, Field(min_length=1, max_length=4096)]
Word = Annotated[ShortText, Query(description="It goes through the index's tokeniser.")]
Count = Annotated[int, Query(ge=1, le=1000, description="How many to give.")]
Offset = Annotated[int, Query(ge=0, le=100_000, description="How many to skip.")]
Time = Annotated[str, Field(min_length=1, max_length=64)]
Since = Annotated[Time | None, Query(description="A date or time, or an age such as 7d or 3mo.")]
Until = Annotated[Time | None, Query(description="The same. The span ends before it.")]
Details = Annotated[bool, Query(description="Answer with an object that also explains the list.")]
Filters = Annotated[
    list[Annotated[str, Field(max_length=4096)]] | None,
    Query(
        max_length=32, description="FIELD=VALUE or FIELD!=VALUE, of a kept field. May be repeated."
    ),
]
SnapshotName = Annotated[
    str | None, Query(min_length=1, max_length=255, description="A kept snapshot's name.")
]


# These are async, since FastAPI would run a plain function in a thread.
async def _newest(request: Request) -> Context:
    return Context(request)


async def _chosen(request: Request, snapshot: SnapshotName = None) -> Context:
    return Context(request, snapshot)


async def _of_words(
    request: Request,
    snapshot: SnapshotName = None,
    thresholded: Annotated[bool, Query(description="Use the vectors of -1, 0 and +1.")] = False,
    guess: Annotated[bool, Query(description="Guess unknown words from their spelling.")] = False,
) -> Context:
    return Context(request, snapshot, thresholded, guess)


ServerContext = Annotated[Context, Depends(_newest)]
SnapshotContext = Annotated[Context, Depends(_chosen)]
WordContext = Annotated[Context, Depends(_of_words)]

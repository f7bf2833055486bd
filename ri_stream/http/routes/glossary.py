"""The glossary, decisions on it, and lists of terms from seeds."""

from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, Field

from ri_stream.glossary import decisions
from ri_stream.glossary.decisions import Decision, DecisionReport
from ri_stream.glossary.pairs import STATUSES, EntryKind, EntryStatus
from ri_stream.http.auth import require_token
from ri_stream.http.errors import ApiError
from ri_stream.http.parameters import Count, Details, ServerContext, ShortText, SnapshotContext
from ri_stream.http.pools import stop_if_abandoned
from ri_stream.http.routing import QueryRouter
from ri_stream.http.validation import Body
from ri_stream.query.glossary.entries import DECIDED, GlossaryEntry
from ri_stream.query.glossary.seeds import MAX_SEEDS, Expansion
from ri_stream.text.tokens import Tokenizer

router = QueryRouter()

MAX_ENTRIES = 1_000_000
MAX_DECISIONS = 1000


class DecisionBody(Body):
    terms: list[ShortText] = Field(min_length=2, max_length=2)
    status: EntryStatus = Field(description="proposed takes a decision back.")
    one_way: bool = Field(False, description="The first term stands for the second, only.")


class DecisionsBody(Body):
    decisions: list[DecisionBody] = Field(min_length=1, max_length=MAX_DECISIONS)


class GlossaryPage(BaseModel):
    entries: list[GlossaryEntry]
    totals: dict[str, int] = Field(
        description="How many entries of this kind and term have each status, and are decided."
    )


@router.query_route("slow")
def glossary(
    context: SnapshotContext,
    status: Annotated[EntryStatus | None, Query(description="List only these.")] = None,
    kind: Annotated[EntryKind | None, Query(description="List only these.")] = None,
    term: Annotated[ShortText | None, Query(description="List only entries with it.")] = None,
    decided: Annotated[bool, Query(description="List only what a person decided.")] = False,
    n: Annotated[int | None, Query(ge=1, le=MAX_ENTRIES, description="By default, all.")] = None,
    offset: Annotated[int, Query(ge=0, le=MAX_ENTRIES, description="How many to skip.")] = 0,
    examples: Annotated[bool, Query(description="Give sentences, which need the token.")] = True,
    details: Details = False,
) -> list[GlossaryEntry] | GlossaryPage:
    """Acronyms, spellings and synonyms: the accepted ones first, and each status's most useful."""
    view = context.view
    if examples and view.has_snapshot and view.snapshot.info.documents:
        context.require_text_access()
    entries = view.glossary(
        status=status,
        kind=kind,
        term=term,
        decided=decided,
        n=n,
        offset=offset,
        examples=examples,
        progress=stop_if_abandoned,
    )
    if not details:
        return entries
    every = view.glossary(kind=kind, term=term, examples=False, progress=stop_if_abandoned)
    totals: dict[str, int] = {name: sum(each.status == name for each in every) for name in STATUSES}
    totals[DECIDED] = sum(each.reason == DECIDED for each in every)
    return GlossaryPage(entries=entries, totals=totals)


@router.query_route("batch", "POST")
def decide(context: ServerContext, body: DecisionsBody) -> DecisionReport:
    """Accepts, rejects or adds pairs of terms: all of them, or none. It needs the token."""
    require_token(context.request)
    store = context.backend.store
    if store is None:
        raise ApiError(409, "This server has no index to keep decisions in. Send them to its own.")
    tokenizer = Tokenizer.of(store.settings)
    given = [
        Decision((each.terms[0], each.terms[1]), each.status, each.one_way)
        for each in body.decisions
    ]
    return decisions.decide(store.path, [decisions.tokenized(each, tokenizer) for each in given])


@router.query_route("batch", headers=["Dropped"])
def expand(
    context: SnapshotContext,
    seed: Annotated[
        list[ShortText],
        Query(min_length=1, max_length=MAX_SEEDS, description="A word or a phrase. Repeat it."),
    ],
    n: Count = 20,
    phrases: Annotated[bool, Query(description="False lists only words.")] = True,
) -> Expansion:
    """More terms of the same kind as a few seeds. An unknown seed is named and skipped."""
    answer = context.view.expand(seed, n, phrases=phrases)
    context.set_header("Dropped", ",".join(answer.unknown))
    return answer

"""Adding, replacing and deleting documents. The daemon's writer commits them."""

from typing import Annotated

from fastapi import Query, Request
from pydantic import BaseModel, Field

from ri_stream.errors import InputError, StoreError
from ri_stream.http.backend import Backend
from ri_stream.http.errors import ApiError
from ri_stream.http.parameters import ShortText
from ri_stream.http.routing import WriteRouter
from ri_stream.sources.records import BadRecord, checked_id
from ri_stream.writes.async_client import send_write_async
from ri_stream.writes.model import Outcome, Write
from ri_stream.writes.posted import (
    MAX_DOCUMENTS,
    BadDocument,
    BodyReader,
    PostedBatch,
    TooManyDocuments,
)

router = WriteRouter()

ANSWER_SECONDS = 120
# Parsing this much takes about as long as handing it to a thread does.
QUICK_BODY_BYTES = 64 << 10

# The body is read by `BodyReader`, and this only describes it.
DOCUMENT_SCHEMA = {
    "type": "object",
    "description": "It may also have the keys that the daemon's --keep-field names.",
    "required": ["id", "text"],
    "properties": {
        "id": {"type": ["string", "integer"], "description": "At most 256 bytes."},
        "text": {
            "type": ["string", "array"],
            "items": {"type": ["string", "integer"]},
            "description": "A blank text deletes the document. A list needs --preset items.",
        },
        "title": {"type": ["string", "null"]},
        "link": {"type": ["string", "null"]},
        "time": {
            "type": ["string", "number", "null"],
            "description": "In ISO 8601, or a number since 1970.",
        },
        "fields": {"type": ["object", "null"], "description": "Values to keep, for filters."},
    },
}
BODY_SCHEMA = {
    "type": "object",
    "required": ["documents"],
    "additionalProperties": False,
    "properties": {
        "documents": {
            "type": "array",
            "minItems": 1,
            "maxItems": MAX_DOCUMENTS,
            "items": DOCUMENT_SCHEMA,
        }
    },
}


class WriteResult(BaseModel):
    written: int = Field(description="How many documents were added, replaced or already there.")
    deleted: int = Field(description="How many were deleted.")
    expired: int = Field(description="How many the retention took out in the same commit.")
    unknown: list[str] = Field(description="The ids to delete that had no document.")


@router.write_route("POST", "/documents", BODY_SCHEMA)
async def put_documents(request: Request) -> WriteResult:
    """Adds or replaces documents, all or none, and answers once that is durable."""
    backend: Backend = request.app.state.backend
    async with request.app.state.write_queue.body_of(request) as body:
        if len(body) <= QUICK_BODY_BYTES:
            posted = _parse(backend, body)
        else:
            pool = request.app.state.pools["writes"]
            posted = await pool.run(lambda: _parse(backend, body), request)
        outcome = await _send(backend, posted.write)
    refusal = outcome.refusal
    if refusal and refusal.place is not None:
        name = posted.write.ids[refusal.place]
        error = BadDocument(posted.places[name], refusal.cause, refusal.remedy)
        raise ApiError(409, str(error), document=error.place)
    return _result(posted.write, outcome)


@router.write_route("DELETE", "/document")
async def delete_document(request: Request, id: Annotated[ShortText, Query()]) -> WriteResult:
    """Deletes a document, and answers once that is durable."""
    try:
        write = Write(deleted_ids=[checked_id(id)])
    except BadRecord as bad:
        raise ApiError(400, f"That cannot be a document: {bad.detail}.") from None
    with request.app.state.write_queue.place():
        outcome = await _send(request.app.state.backend, write)
    return _result(write, outcome)


def _parse(backend: Backend, body: bytes) -> PostedBatch:
    reader = BodyReader(backend.writable_store().settings, backend.kept_fields)
    try:
        return reader.read(body)
    except TooManyDocuments as error:
        raise ApiError(413, str(error)) from None
    except BadDocument as error:
        raise ApiError(400, str(error), document=error.place) from None
    except InputError as error:
        raise ApiError(400, str(error)) from None


async def _send(backend: Backend, write: Write) -> Outcome:
    try:
        return await send_write_async(backend.writable_store().path, write, ANSWER_SECONDS)
    except InputError as error:
        raise ApiError(413, str(error)) from None
    except StoreError as error:
        raise ApiError(503, str(error), headers={"Retry-After": "1"}) from None


def _result(write: Write, outcome: Outcome) -> WriteResult:
    if outcome.refusal:
        raise ApiError(409, str(outcome.refusal))
    written = len(write.edits) - outcome.expired
    deleted = len(write.deleted_ids) - len(outcome.unknown_ids)
    if outcome.expired and not written and not deleted:
        raise ApiError(409, "Every document has expired, by the index's retention. Check its time.")
    return WriteResult(
        written=written, deleted=deleted, expired=outcome.expired, unknown=outcome.unknown_ids
    )

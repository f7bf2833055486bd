"""Text vectors in OpenAI's protocol, for its clients and the tools that are built on them."""

import base64
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal, cast

import msgspec
from fastapi import Response
from pydantic import BaseModel, Field, WithJsonSchema

from ri_stream.http.errors import ApiError
from ri_stream.http.parameters import SnapshotContext
from ri_stream.http.pools import stop_if_abandoned
from ri_stream.http.routing import QueryRouter
from ri_stream.native.arrays import F32
from ri_stream.snapshot.reader import Snapshot

router = QueryRouter()

MODEL = "ri-stream"
# A model of this form names one text space, and is refused in any other.
PINNED_MODEL = re.compile(f"{MODEL}-[0-9a-f]{{16}}")
MAX_INPUTS = 2048  # as at OpenAI

_TEXT = {"type": "string", "minLength": 1}
_TEXTS = {"type": "array", "items": _TEXT, "minItems": 1, "maxItems": MAX_INPUTS}


class EmbeddingRequest(BaseModel):
    """Other fields, such as `user`, are ignored."""

    # `_texts` checks this, since its errors must name the cause.
    input: Annotated[Any, WithJsonSchema({"anyOf": [_TEXT, _TEXTS]})] = None
    model: str = Field(MODEL, max_length=256, description="Any name, or one from /v1/models.")
    encoding_format: Annotated[
        Literal["float", "base64"] | None, WithJsonSchema({"enum": ["float", "base64"]})
    ] = "float"
    dimensions: Annotated[Any, WithJsonSchema({"type": "integer"})] = None


@dataclass(frozen=True)
class IndexedEmbedding:
    index: int
    embedding: list[float] | str  # the latter is base64 of little-endian float32
    object: Literal["embedding"] = "embedding"


@dataclass(frozen=True)
class TokenUsage:
    prompt_tokens: int
    total_tokens: int


@dataclass(frozen=True)
class EmbeddingList:
    data: list[IndexedEmbedding]
    model: str
    usage: TokenUsage
    object: Literal["list"] = "list"


@dataclass(frozen=True)
class ModelCard:
    id: str
    created: int
    owned_by: str = MODEL
    object: Literal["model"] = "model"


@dataclass(frozen=True)
class ModelList:
    data: list[ModelCard]
    object: Literal["list"] = "list"


@router.query_route("batch", "POST", headers=["Warning"])
def embeddings(context: SnapshotContext, body: EmbeddingRequest) -> EmbeddingList:
    """Texts' vectors, as OpenAI gives them. A text that has no known word gets zeros."""
    texts = _texts(body.input)
    snapshot = context.view.snapshot
    context.set_header("Space", snapshot.text_space)
    _require_space(body, snapshot)
    encoded = context.view.encode(texts, stop_if_abandoned)
    zeros = len(texts) - int(encoded.vectors.any(axis=1).sum())
    if zeros:
        context.set_header("Warning", f"{zeros} of the texts have no known word, and get zeros.")
    is_base64 = body.encoding_format == "base64"
    rows = _as_base64(encoded.vectors) if is_base64 else encoded.vectors.tolist()
    data = [IndexedEmbedding(index, row) for index, row in enumerate(rows)]
    answer = EmbeddingList(data, body.model, TokenUsage(encoded.tokens, encoded.tokens))
    # FastAPI passes a response on as it is. Its own encoding would block the event loop.
    response = Response(msgspec.json.encode(answer), media_type="application/json")
    return cast(EmbeddingList, response)


@router.query_route("fast")
def models(context: SnapshotContext) -> ModelList:
    """Two names for /v1/embeddings. The second is refused once the text space has changed."""
    snapshot = context.view.snapshot
    context.set_header("Space", snapshot.text_space)
    created = int(datetime.fromisoformat(snapshot.info.created).timestamp())
    return ModelList([ModelCard(MODEL, created), ModelCard(_pinned_name(snapshot), created)])


def _texts(given: object) -> list[str]:
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, list) or not 1 <= len(texts) <= MAX_INPUTS:
        raise ApiError(400, f"input must be a text, or a list of 1 to {MAX_INPUTS} texts.")
    for index, text in enumerate(texts):
        if isinstance(text, int | list):
            raise ApiError(
                400,
                "input holds the ids of another model's tokens. Send texts. With LangChain's"
                " OpenAIEmbeddings, give check_embedding_ctx_length=False.",
            )
        if not isinstance(text, str) or not text:
            raise ApiError(400, f"input[{index}] is empty or is not a text. Leave it out.")
    return texts


def _require_space(body: EmbeddingRequest, snapshot: Snapshot) -> None:
    if PINNED_MODEL.fullmatch(body.model) and body.model != _pinned_name(snapshot):
        raise ApiError(
            404,
            f"The model {body.model} is of another text space. Encode your stored texts again,"
            f" with the model {_pinned_name(snapshot)}.",
        )
    dimensions = snapshot.text_encoder.dimensions
    if body.dimensions not in (None, dimensions):
        raise ApiError(
            400,
            f"These vectors have {dimensions} dimensions, and cannot be shortened. Leave"
            " dimensions out, or take a snapshot with another --document-rank.",
        )


def _pinned_name(snapshot: Snapshot) -> str:
    return f"{MODEL}-{snapshot.text_space}"


def _as_base64(vectors: F32) -> list[str]:
    return [base64.b64encode(vector.data).decode() for vector in vectors.astype("<f4")]

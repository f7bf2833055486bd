"""Refuses bad requests. Messages are made from the limits that the OpenAPI document states."""

import itertools
from collections import Counter
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, model_validator
from starlette.datastructures import MutableHeaders
from starlette.types import Message

from ri_stream.http.errors import ApiError

Schema = Mapping[str, Any]  # JSON Schema

MAX_BODY_BYTES = 256 * 1024
# LangChain sends 1,000 texts at once.
LARGER_BODY_BYTES = {"/v1/embeddings": 8 << 20}
MAX_BODY_KEYS = 8  # more than any body takes
MAX_PARAMETERS = 100
NOT_AN_OBJECT = "The body must be a JSON object."


class Body(BaseModel, extra="forbid"):
    @model_validator(mode="before")
    @classmethod
    def _first_keys(cls, body: object) -> object:
        """An error for each of thousands of unknown keys would block the event loop."""
        if not isinstance(body, dict):
            return body
        return dict(itertools.islice(body.items(), MAX_BODY_KEYS))


def with_json_body(request: Request) -> Request:
    """The request with a limit on its body, which is JSON even if `curl -d` calls it a form."""
    MutableHeaders(scope=request.scope)["Content-Type"] = "application/json"
    limit = LARGER_BODY_BYTES.get(request.scope["path"], MAX_BODY_BYTES)
    size = 0

    async def receive() -> Message:
        nonlocal size
        message = await request.receive()
        size += len(message.get("body", b""))
        if size > limit:
            raise ApiError(413, f"The body is longer than {limit} bytes. Send less.")
        return message

    return Request(request.scope, receive)


def check_query_string(request: Request) -> None:
    """FastAPI would ignore a misspelt or repeated parameter, and replace invalid UTF-8."""
    query = request.scope["query_string"].decode()
    if query.count("&") >= MAX_PARAMETERS:
        raise ApiError(400, f"The URL has more than {MAX_PARAMETERS} parameters. Ask for less.")
    try:
        pairs = parse_qsl(query, keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise ApiError(400, "The URL is not UTF-8. Percent-encode the text's UTF-8.") from None
    schemas = _schemas(request, "query")
    for name, times in Counter(name for name, _ in pairs).items():
        if name not in schemas:
            raise _unknown("URL", name, schemas)
        if times > 1 and schemas[name]["type"] != "array":
            raise ApiError(400, f"{name} is given {times} times. Give it once.")


def explain(request: Request, error: RequestValidationError) -> ApiError:
    # A misspelt name is the cause of the missing one, so it comes first.
    misspelt = [each for each in error.errors() if each["type"] == "extra_forbidden"]
    first = misspelt[0] if misspelt else error.errors()[0]
    if len(first["loc"]) < 2 or first["type"] == "json_invalid":
        return ApiError(400, NOT_AN_OBJECT)
    place, name = first["loc"][:2]
    schemas = _schemas(request, place)
    if name not in schemas:
        return _unknown("body", name, schemas)
    problem = "is missing. Give" if first["type"] == "missing" else "must be"
    return ApiError(400, f"{name} {problem} {_describe(schemas[name])}.")


def _schemas(request: Request, place: str) -> dict[str, Schema]:
    document = request.app.state.openapi
    method = "get" if request.method == "HEAD" else request.method.lower()
    operation = document["paths"][request.scope["path"]][method]
    if place == "body":
        reference = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"]
        model = reference.split("/")[-1]
        return dict(document["components"]["schemas"][model]["properties"])
    parameters = operation.get("parameters", ())
    return {each["name"]: _without_null(each["schema"]) for each in parameters}


def _without_null(schema: Schema) -> Schema:
    """An optional parameter is described as any of its own type and null."""
    choices: list[Schema] = schema.get("anyOf", [schema])
    return choices[0]


def _unknown(place: str, name: str, known: Mapping[str, Schema]) -> ApiError:
    takes = ", ".join(known) or "none"
    return ApiError(400, f"The {place} has the unknown parameter {name[:64]!r}. It takes {takes}.")


def _describe(schema: Schema) -> str:
    match schema:
        case {"enum": choices}:
            return " or ".join(choices)
        case {"type": "integer", "minimum": low, "maximum": high}:
            return f"a whole number from {low:.0f} to {high:.0f}"
        case {"type": "string", "maxLength": high}:
            return f"a text of {schema.get('minLength', 0)} to {high} characters"
        case {"type": "array", "items": item, "maxItems": high}:
            return f"{schema.get('minItems', 0)} to {high} values, each {_describe(item)}"
    return "true or false"

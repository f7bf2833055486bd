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
MAX_PARAMETERS = 100
NOT_AN_OBJECT = "The body must be a JSON object."


class Body(BaseModel, extra="forbid"):
    @model_validator(mode="before")
    @classmethod
    def _first_keys(cls, body: object) -> object:
        """An error for each of thousands of unknown keys would block the event loop."""
        return dict(itertools.islice(body.items(), 8)) if isinstance(body, dict) else body


def with_json_body(request: Request) -> Request:
    """The request with a limit on its body, which is JSON even if `curl -d` calls it a form."""
    MutableHeaders(scope=request.scope)["Content-Type"] = "application/json"
    size = 0

    async def receive() -> Message:
        nonlocal size
        message = await request.receive()
        if (size := size + len(message.get("body", b""))) > MAX_BODY_BYTES:
            raise ApiError(413, f"The body is longer than {MAX_BODY_BYTES} bytes. Send less.")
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
    # A misspelt name is the cause of the missing one.
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    if len(first["loc"]) < 2 or first["type"] == "json_invalid":
        return ApiError(400, NOT_AN_OBJECT)
    place, name = first["loc"][:2]
    if name not in (schemas := _schemas(request, place)):
        return _unknown("body", name, schemas)
    problem = "is missing. Give" if first["type"] == "missing" else "must be"
    return ApiError(400, f"{name} {problem} {_describe(schemas[name])}.")


def _schemas(request: Request, place: str) -> dict[str, Schema]:
    document = request.app.state.openapi
    (operation,) = document["paths"][request.scope["path"]].values()
    if place == "body":
        reference = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"]
        return dict(document["components"]["schemas"][reference.split("/")[-1]]["properties"])
    schemas = {each["name"]: each["schema"] for each in operation.get("parameters", ())}
    return {name: schema.get("anyOf", [schema])[0] for name, schema in schemas.items()}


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

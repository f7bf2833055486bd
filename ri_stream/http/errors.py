"""A request that cannot be answered: its status, and a sentence with the cause and the remedy."""

from collections.abc import Mapping, Sequence

from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

# These routes follow OpenAI's protocol, whose clients expect its form of error.
OPENAI_PATHS = ("/v1/embeddings", "/v1/models")


class ErrorBody(BaseModel):
    error: str = Field(description="The cause and the remedy.")
    word: str | None = Field(None, description="The word that has no vector, as it was sent.")
    suggestions: list[str] = Field([], description="Its close spellings.")
    document: int | None = Field(None, description="The refused document's place, from 0.")


class OpenAiError(BaseModel):
    message: str = Field(description="The cause and the remedy.")
    type: str
    param: None = None
    code: str | None = None


class OpenAiErrorBody(BaseModel):
    error: OpenAiError


class ApiError(HTTPException):
    def __init__(
        self,
        status: int,
        message: str,
        *,
        word: str | None = None,
        suggestions: Sequence[str] = (),
        document: int | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(status, message, headers)
        self.body = ErrorBody(
            error=message, word=word, suggestions=list(suggestions), document=document
        )

    def __str__(self) -> str:
        return self.body.error

    def response(self, path: str) -> JSONResponse:
        """`path` is the request's."""
        if path.startswith(OPENAI_PATHS):
            body = self._openai_body().model_dump()
        else:
            body = self.body.model_dump(exclude_defaults=True)
        return JSONResponse(body, self.status_code, self.headers)

    def _openai_body(self) -> OpenAiErrorBody:
        kind = "server_error" if self.status_code >= 500 else "invalid_request_error"
        code = "invalid_api_key" if self.status_code == 401 else None
        return OpenAiErrorBody(error=OpenAiError(message=self.body.error, type=kind, code=code))


def too_busy() -> ApiError:
    message = "Too many such requests are waiting. Try again in a moment."
    return ApiError(429, message, headers={"Retry-After": "1"})


def client_left() -> ApiError:
    return ApiError(499, "The client closed the connection.")

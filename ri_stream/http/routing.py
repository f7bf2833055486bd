"""What every route under /v1 shares: a thread pool, the errors, the headers and the metrics."""

import contextlib
import functools
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from typing import Any, TypeVar, cast

from fastapi import APIRouter, Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

from ri_stream.errors import RiStreamError, SnapshotError, StoreError
from ri_stream.http import validation
from ri_stream.http.auth import require_token
from ri_stream.http.context import HEADERS, Context
from ri_stream.http.errors import OPENAI_PATHS, ApiError, ErrorBody, OpenAiErrorBody
from ri_stream.http.metrics import RouteMetrics
from ri_stream.http.pools import PoolName
from ri_stream.query.documents import NotSearchable
from ri_stream.query.view.base import NeedsIndex
from ri_stream.snapshot.store import NoSnapshot
from ri_stream.snapshot.vectors import UnknownWord

Handler = TypeVar("Handler", bound=Callable[..., object])

ERROR = {"model": ErrorBody, "description": "Why there is no answer."}
OPENAI_ERROR = {**ERROR, "model": OpenAiErrorBody}


class QueryRouter(APIRouter):
    def __init__(self) -> None:
        # This only documents the token. The middleware checks it, for unknown paths too.
        token = Depends(HTTPBearer(scheme_name="token", auto_error=False))
        super().__init__(prefix="/v1", route_class=_QueryRoute, dependencies=[token])

    def query_route(
        self, pool: PoolName, method: str = "GET", headers: Sequence[str] = ()
    ) -> Callable[[Handler], Handler]:
        """Adds a blocking function at /v1/ITS_NAME. Its `context` comes from a dependency."""
        described = {
            f"Ri-Stream-{name}": {"description": HEADERS[name], "schema": {"type": "string"}}
            for name in ("Snapshot", "Space", *headers)
        }

        def add(handler: Handler) -> Handler:
            @functools.wraps(handler)
            async def in_pool(context: Context, **parameters: object) -> object:
                def work() -> object:
                    with _as_api_errors(context):
                        return handler(context, **parameters)

                # A guess scans the vocabulary, so it must not hold up plain queries.
                threads = context.request.app.state.pools["batch" if context.guess else pool]
                return await threads.run(work, context.request)

            path = f"/{handler.__name__}"
            error = OPENAI_ERROR if self.prefix + path in OPENAI_PATHS else ERROR
            self.add_api_route(
                path,
                in_pool,
                methods=[method],
                operation_id=handler.__name__,
                responses={200: {"headers": described}, "4XX": error, 503: error},
                openapi_extra={"security": [{}]},  # on loopback the token is optional
            )
            if method == "GET":
                self.add_api_route(path, in_pool, methods=["HEAD"], include_in_schema=False)
            return handler

        return add


class WriteRouter(APIRouter):
    def __init__(self) -> None:
        super().__init__(prefix="/v1", route_class=_WriteRoute)

    def write_route(
        self, method: str, path: str, body: Mapping[str, object] | None = None
    ) -> Callable[[Handler], Handler]:
        """Adds a coroutine that reads its own body, whose JSON Schema is `body`."""
        described: dict[str, object] = {"security": [{"token": []}]}
        if body:
            content = {"application/json": {"schema": body}}
            described["requestBody"] = {"required": True, "content": content}

        def add(handler: Handler) -> Handler:
            self.add_api_route(
                path,
                handler,
                methods=[method],
                operation_id=handler.__name__,
                responses={"4XX": ERROR, 503: ERROR},
                openapi_extra=described,
            )
            return handler

        return add


class _Route(APIRoute, ABC):
    @abstractmethod
    def admit(self, request: Request) -> Request:
        """The request as the route's function is to get it. Raises ApiError to refuse it."""

    @abstractmethod
    def metrics(self, request: Request) -> RouteMetrics: ...

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def respond(request: Request) -> Response:
            started = time.perf_counter()
            status = 500
            request.state.headers = {}
            try:
                response = await handle(self.admit(request))
            except (HTTPException, RequestValidationError) as error:
                response = _explain(request, error).response(request.scope["path"])
                status = response.status_code
            else:
                status = 200
            finally:
                self.metrics(request).observe(self.name, status, time.perf_counter() - started)
            response.headers.update(request.state.headers)
            return response

        return respond


class _QueryRoute(_Route):
    def admit(self, request: Request) -> Request:
        validation.check_query_string(request)
        return validation.with_json_body(request)

    def metrics(self, request: Request) -> RouteMetrics:
        return cast(RouteMetrics, request.app.state.metrics.queries)


class _WriteRoute(_Route):
    def admit(self, request: Request) -> Request:
        # This comes first, since a server that takes no writes may have no token.
        request.app.state.backend.writable_store()
        require_token(request)
        validation.check_query_string(request)
        return request

    def metrics(self, request: Request) -> RouteMetrics:
        return cast(RouteMetrics, request.app.state.metrics.writes)


def _explain(request: Request, error: Exception) -> ApiError:
    if isinstance(error, RequestValidationError):
        return validation.explain(request, error)
    # The only HTTPException of FastAPI's own here is for a body that it cannot parse.
    return error if isinstance(error, ApiError) else ApiError(400, validation.NOT_AN_OBJECT)


@contextlib.contextmanager
def _as_api_errors(context: Context) -> Iterator[None]:
    """Runs in the query's thread, since finding close spellings would block the event loop."""
    without_path = context.backend.views.without_path
    try:
        yield
    except UnknownWord as error:
        message = error.args[0] if error.reason else f"{error.args[0]} Try a more frequent word."
        raise ApiError(404, message, word=error.word, suggestions=error.close) from None
    except NoSnapshot:
        raise context.backend.why_no_snapshot() from None
    except (SnapshotError, StoreError) as error:
        raise ApiError(503, without_path(str(error))) from None
    except (NotSearchable, NeedsIndex) as error:
        raise ApiError(404, without_path(str(error))) from None
    except RiStreamError as error:
        raise ApiError(400, without_path(str(error))) from None

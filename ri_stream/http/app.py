"""The application: the routes, the probes and the page, behind access control."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.routing import APIRoute
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from ri_stream.delivery.metrics import SnapshotCollector
from ri_stream.http.auth import PROBES, AuthMiddleware
from ri_stream.http.backend import Backend
from ri_stream.http.errors import ApiError
from ri_stream.http.metrics import HttpMetrics
from ri_stream.http.options import HttpOptions
from ri_stream.http.pools import SIZES, BoundedThreadPool
from ri_stream.http.routes import ROUTERS
from ri_stream.http.routing import QueryRouter, WriteRouter
from ri_stream.http.write_queue import WriteQueue
from ri_stream.http.writer_status import Answer

Endpoint = Callable[[Request], Awaitable[Response]]

PAGE = Path(__file__).with_name("page")
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def build_app(backend: Backend, options: HttpOptions) -> ASGIApp:
    app = FastAPI(
        title="ri-stream",
        version="1",
        description="Word vectors and documents, learnt from a stream.",
        docs_url=None,  # these two pages load their scripts from other hosts
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers={HTTPException: _error_response, 500: _error_response},
    )
    for router in ROUTERS:
        app.include_router(router)
    app.state.openapi = app.openapi()  # each call would walk all routes again
    # A daemon's writer reports on the snapshots itself.
    snapshots = None if backend.writer else SnapshotCollector(backend.views.snapshots.index)
    metrics = HttpMetrics(_route_names(QueryRouter), _route_names(WriteRouter), snapshots)
    app.state.backend = backend
    app.state.options = options
    app.state.metrics = metrics
    app.state.pools = {name: BoundedThreadPool(*size) for name, size in SIZES.items()}
    app.state.write_queue = WriteQueue()
    for path in PROBES:
        app.add_route(path, _probe(path, backend, metrics))
    files = {f"/page/{file.relative_to(PAGE)}": file for file in PAGE.rglob("*.*")}
    files["/"] = PAGE / "index.html"
    for path, file in files.items():
        app.add_route(path, _static(file))
    return AuthMiddleware(app, options, {*files, "/openapi.json"})


def _route_names(kind: type[APIRouter]) -> list[str]:
    routes = [route for router in ROUTERS if isinstance(router, kind) for route in router.routes]
    return [route.name for route in routes if isinstance(route, APIRoute)]


def _probe(path: str, backend: Backend, metrics: HttpMetrics) -> Endpoint:
    """Concurrent requests share one check, in its own thread, so a probe never has a queue."""
    thread = ThreadPoolExecutor(1, path)
    check: asyncio.Future[Answer] | None = None

    def answer() -> Answer:
        status, media_type, body = backend.probe(path)
        if path == "/metrics" and status == 200:
            return status, CONTENT_TYPE_PLAIN_0_0_4, body + metrics.render()
        return status, media_type, body

    async def endpoint(_: Request) -> Response:
        nonlocal check
        if check is None or check.done():
            check = asyncio.wrap_future(thread.submit(answer))
        status, media_type, body = await asyncio.shield(check)
        return Response(body, status, media_type=media_type)

    return endpoint


def _static(file: Path) -> Endpoint:
    """Serves from memory, so that no client can use up threads or file descriptors."""
    content = file.read_bytes()

    async def endpoint(_: Request) -> Response:
        return Response(content, media_type=MEDIA_TYPES.get(file.suffix))

    return endpoint


async def _error_response(request: Request, error: Exception) -> Response:
    path = request.scope["path"]
    if not isinstance(error, HTTPException):
        return ApiError(500, "The server failed. Its log says why.").response(path)
    message = f"{error.detail}. /openapi.json lists the paths and their methods."
    return ApiError(error.status_code, message, headers=error.headers).response(path)

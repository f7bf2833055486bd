"""The state of the server: its snapshots, its index and the daemon."""

import contextlib
from dataclasses import dataclass

from pydantic import BaseModel, Field

from ri_stream.errors import RiStreamError
from ri_stream.http.auth import has_token
from ri_stream.http.errors import ApiError
from ri_stream.http.parameters import ServerContext
from ri_stream.http.routing import QueryRouter
from ri_stream.http.views import ViewCache
from ri_stream.http.writer_status import NO_ANSWER_TEXT, DaemonStatus
from ri_stream.snapshot.format.manifest import Manifest, Movement
from ri_stream.snapshot.store import NoSnapshot

router = QueryRouter()

STALL_SECONDS = 15


class Score(BaseModel):
    name: str
    kind: str
    score: float | None
    covered: int
    total: int


@dataclass(frozen=True)
class SnapshotInfo:
    name: str
    created: str
    space: str
    movement: Movement | None
    preset: str
    min_count: int
    dimensions: int
    words: int
    phrases: int
    samples: int
    tokens: int
    documents: int
    scores: list[Score]


@dataclass(frozen=True)
class IndexInfo:
    period: str | None
    samples: int
    tokens: int
    documents: int
    fields: list[str]  # the names of the kept ones


class Status(BaseModel):
    snapshot: SnapshotInfo | None
    problem: str | None = Field(description="Why there is no snapshot to query.")
    live_words: bool
    index: IndexInfo | None
    daemon: DaemonStatus | None
    warnings: list[str] = Field(description="What is wrong with the daemon.")
    notice: str | None = Field(description="What a reader should know of this server's text.")
    has_token: bool = Field(description="Whether this request had the server's token.")
    reads_text: bool = Field(description="Whether such a request may read kept text.")


@router.query_route("status")
def status(context: ServerContext) -> Status:
    """The newest snapshot, and how the daemon is doing."""
    backend = context.backend
    newest = None
    problem = None
    try:
        snapshot = context.view.snapshot
        newest = _describe(backend.views, snapshot.name, snapshot.info)
    except NoSnapshot:
        problem = str(backend.why_no_snapshot())
    except (ApiError, RiStreamError) as error:
        problem = backend.views.without_path(str(error))
    daemon = backend.writer.status() if backend.writer else None
    index = None
    if backend.store is not None:
        with backend.store.read() as state:
            fields = sorted(state.kept_field_names())
            index = IndexInfo(state.settings.period, *state.totals.size, fields)
    warnings = _warnings(daemon) if backend.writer else []
    is_authorized = has_token(context.request)
    return Status(
        snapshot=newest,
        problem=problem,
        live_words=backend.store is not None,
        index=index,
        daemon=daemon,
        warnings=[backend.views.without_path(warning) for warning in warnings],
        notice=context.options.notice,
        has_token=is_authorized,
        reads_text=is_authorized or not context.text_needs_token,
    )


@router.query_route("status")
def snapshots(context: ServerContext) -> list[SnapshotInfo]:
    """The kept snapshots with their scores, oldest first."""
    with contextlib.suppress(ApiError, RiStreamError):
        _ = context.view  # which names the newest in the headers
    views = context.backend.views
    return [_describe(views, name, manifest) for name, manifest in views.manifests().items()]


def _warnings(daemon: DaemonStatus | None) -> list[str]:
    if daemon is None:
        return [f"{NO_ANSWER_TEXT} No new text is being read."]
    if daemon.problem:
        return [daemon.problem, *daemon.warnings]
    if daemon.stalled_seconds > STALL_SECONDS:
        stall = f"Ingest has made no progress for {daemon.stalled_seconds:.0f} s."
        return [stall, *daemon.warnings]
    return list(daemon.warnings)


def _describe(views: ViewCache, name: str, manifest: Manifest) -> SnapshotInfo:
    return SnapshotInfo(
        name=name,
        created=manifest.created,
        space=manifest.space,
        movement=manifest.movement,
        preset=manifest.settings["preset"],
        min_count=manifest.options.min_count,
        dimensions=manifest.dimensions,
        words=manifest.words,
        phrases=manifest.phrases,
        samples=manifest.samples,
        tokens=manifest.tokens,
        documents=manifest.documents.count if manifest.documents else 0,
        scores=[Score.model_validate(score) for score in views.snapshots.load_scores(name)],
    )

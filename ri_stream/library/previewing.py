"""`preview`."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ri_stream.index.base import PathLike, settings_for
from ri_stream.sources.files.finding import source_name
from ri_stream.sources.options import resolve
from ri_stream.sources.plan import SourceLike, SourcePlan
from ri_stream.sources.preview import preview_files, preview_topic
from ri_stream.sources.records import BadRecord, Sample
from ri_stream.store.ids import KAFKA
from ri_stream.store.policy import StorageOptions
from ri_stream.store.store import Store, is_index
from ri_stream.sums.settings import Settings
from ri_stream.text.tokens import FIELD_BREAK, Tokenizer
from ri_stream.times import format_time


@dataclasses.dataclass(frozen=True)
class SourcePreview:
    formats: list[str]
    fields: list[str]
    records: list[dict[str, Any]]  # as `ri-stream preview --json` prints them
    seen: int  # how many records were read to find them
    filtered: int  # how many of those `where` left out
    problem: str | None  # why no more could be read


def preview(
    *sources: SourceLike,
    n: int = 5,
    index: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    **options: Any,
) -> SourcePreview:
    """Shows how a source's first records would be read, as `ri-stream preview` does.

    It writes nothing. The result has the source's `formats`, its `fields` and the `records`. If
    reading stopped early, `problem` says why.

    Args:
        sources: Paths, or one `Kafka`.
        n: How many records to show.
        index: Use the settings of the index at this path, and the options that it remembers.
        settings: The settings of a new index, as `{"period": "day"}`.
        options: Those of `Index.ingest`.

    >>> _ = Path("posts.csv").write_text("id,body\\n7,A bus needs fuel.\\n")
    >>> shown = ri_stream.preview("posts.csv", text_field="body")
    >>> shown.fields, shown.records[0]["tokens"]
    (['id', 'body'], ['a', 'bus', 'needs', 'fuel'])
    """
    source = SourcePlan.of(sources, options)
    path = None if index is None else Path(index).expanduser()
    return preview_plan(source, n, path, settings_for(path, settings or {}, StorageOptions()))


def preview_plan(
    source: SourcePlan, n: int, index: Path | None, settings: Settings
) -> SourcePreview:
    """`preview`, for a source whose options have been parsed."""
    options = resolve("", source.read, _remembered_options(source, index), change=True)
    if source.paths:
        found = preview_files(source.paths, options, settings, n)
    else:
        options = source.kafka.config().with_registry(options)
        found = preview_topic(source.kafka.first_records(), options, settings, n)
    tokenizer = Tokenizer.of(settings)
    return SourcePreview(
        formats=list(found.formats),
        fields=list(found.fields),
        records=[_described(place, record, tokenizer) for place, record in found.records],
        seen=found.seen,
        filtered=found.filtered,
        problem=found.problem or None,
    )


def _remembered_options(source: SourcePlan, index: Path | None) -> dict[str, Any] | None:
    """Those of the first file, folder or topic."""
    if index is None or not is_index(index):
        return None
    if source.paths:
        first = source.paths[0]
        name = source_name("folder" if first.is_dir() else "file", str(first.resolve()))
    else:
        name = KAFKA + source.kafka.topics[0]
    with Store(index) as store, store.read() as state:
        return state.options(name)


def _described(place: str, record: Sample | BadRecord, tokenizer: Tokenizer) -> dict[str, Any]:
    if isinstance(record, BadRecord):
        return {"place": place, "rejected": record.reason, "detail": record.detail}
    text = record.text or b""
    described: dict[str, Any] = {
        "place": place,
        "id": record.id,
        "time": None if record.time is None else format_time(record.time),
        "title": record.title,
        "link": record.link,
        "text": text.replace(FIELD_BREAK, b"\n").decode() or None,
        "tokens": tokenizer.words(text),
    }
    if record.fields:
        described["kept"] = record.fields
    if record.truncates:
        described["truncates"] = record.table
    return described

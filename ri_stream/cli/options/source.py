"""The options that name a source and say how its records are read."""

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from ri_stream.cli.options.core import (
    PATH,
    Decorator,
    dataclass_options,
    given,
    option,
    option_group,
    together,
)
from ri_stream.cli.options.kafka import (
    CONNECTION_PARAMETERS,
    SOURCE_PARAMETERS,
    kafka_source_options,
)
from ri_stream.errors import UsageError
from ri_stream.sources.kafka.options import Kafka
from ri_stream.sources.options import ReadOptions
from ri_stream.sources.plan import FLAGS, SourcePlan
from ri_stream.sources.s3.paths import SourcePath, parse_path
from ri_stream.store.store import is_index

FILES_ONLY = ("sample_per", "encoding", "add_changed_files", "count_copies")
KAFKA_ONLY = ("schema_registry", "schema_registry_ca", "schema_registry_cert")
# How a posted document is read, in the terms of a source's options.
AS_POSTED = {
    "format": "json",
    "text_field": ("text",),
    "id_field": "id",
    "time_field": "time",
    "title_field": "title",
    "link_field": "link",
}


def _plan(paths: tuple[SourcePath, ...], kafka: Kafka, **values: Any) -> SourcePlan:
    """Also refuses the flags that belong to the other kind of source."""
    if paths:
        kafka_only: tuple[str, ...] = KAFKA_ONLY + SOURCE_PARAMETERS
        if not _publishes_to_kafka():
            kafka_only += CONNECTION_PARAMETERS
        _refuse_typed(kafka_only, "is for Kafka, and the source is files")
    elif kafka.requested:
        _refuse_typed(FILES_ONLY, "is for files, and the source is Kafka")
    return SourcePlan(paths=paths, kafka=kafka, **values)


def _optional_plan(
    paths: tuple[SourcePath, ...], kafka: Kafka, read: dict[str, Any], **flags: Any
) -> SourcePlan:
    # Brokers that serve for nothing else mean that the topic was forgotten.
    reads_kafka = kafka.topics or (kafka.brokers and not _publishes_to_kafka())
    if paths or reads_kafka:
        plan = _plan(paths, kafka, read=read, **flags)
        plan.check_following()
        return plan
    unused = [*SOURCE_PARAMETERS, *FLAGS]
    if not _publishes_to_kafka():
        unused += CONNECTION_PARAMETERS
    for option_field in dataclasses.fields(ReadOptions):
        name = option_field.name
        if name != "keep_field" and read.get(name) != AS_POSTED.get(name):
            unused.append(name)
    why = "is for a source, and none was given. A posted document has an `id` and a `text`"
    _refuse_typed(tuple(unused), why, "Leave it out, or name a source.")
    return SourcePlan(read=read, kafka=kafka, is_empty=True)


def _publishes_to_kafka() -> bool:
    parameters = click.get_current_context().params
    return any(map(parameters.get, ("publish_topic", "publish_documents", "alert_topic")))


def _refuse_typed(names: tuple[str, ...], why: str, remedy: str = "Leave one of them out.") -> None:
    """Variables and the TOML file serve many commands, so only flags must fit this source."""
    context = click.get_current_context()
    for name in names:
        if context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise UsageError(f"--{name.replace('_', '-')} {why}.", remedy)


class _SourceType(click.Path):
    """A path, a dash, or an address in S3."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = parse_path(value)
        return super().convert(path, param, ctx) if isinstance(path, Path) else path


_PATH_OR_DASH = _SourceType(path_type=Path, allow_dash=True)
_reading_options: Decorator[Any] = together(
    option_group("read", given, dataclass_options(ReadOptions)),
    option("--skip-bad-records", is_flag=True, help="Record bad records as rejects, and continue."),
    option(
        "--change-source-options",
        is_flag=True,
        help="Continue with other options than those that the index remembers.",
    ),
    option(
        "--add-changed-files",
        is_flag=True,
        help="Count a changed file without ids as new text, on top of what it held.",
    ),
    option(
        "--count-copies",
        is_flag=True,
        help="Count a file even if its text was already read under another name.",
    ),
    kafka_source_options,
)

source_plan_options = option_group(
    "source",
    _plan,
    click.argument("paths", nargs=-1, metavar="[SOURCE]...", type=_PATH_OR_DASH),
    _reading_options,
)


@dataclass(frozen=True)
class Destination:
    """The index that a command writes, and the source that it reads."""

    index: Path
    source: SourcePlan


def _index_and_plan(
    plan: Callable[..., SourcePlan],
    index: Path | None,
    paths: tuple[SourcePath, ...],
    **values: Any,
) -> Destination:
    context = click.get_current_context()
    is_typed = context.get_parameter_source("index") is ParameterSource.COMMANDLINE
    # A variable or a config file serves many commands, so an index that is typed overrides it.
    first = paths[0] if paths and not is_typed else None
    if isinstance(first, Path) and (is_index(first) or (index is None and _is_free(first))):
        index = first
        paths = paths[1:]
    if index is None:
        raise click.UsageError(
            "Missing option '--index'. Name the index's directory with it, or before the source."
        )
    return Destination(index, plan(paths=paths, **values))


def _is_free(path: Path) -> bool:
    """A file or a folder of text must never become a new index, even if its name is mistyped."""
    if path.is_dir():
        return not any(path.iterdir())
    return not path.exists() and not path.suffix and str(path) != "-"


def _destination_options(plan: Callable[..., SourcePlan]) -> Decorator[Any]:
    return option_group(
        "destination",
        functools.partial(_index_and_plan, plan),
        option("--index", type=PATH, metavar="DIR", help="The index's directory."),
        click.argument("paths", nargs=-1, metavar="[SOURCE]...", type=_PATH_OR_DASH),
        _reading_options,
    )


index_and_source_options = _destination_options(_plan)
index_and_optional_source_options = _destination_options(_optional_plan)

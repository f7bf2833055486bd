"""The options that name a source and say how its records are read."""

import dataclasses
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from ri_stream.cli.options.core import Decorator, dataclass_options, given, option, option_group
from ri_stream.cli.options.kafka import (
    CONNECTION_PARAMETERS,
    SOURCE_PARAMETERS,
    KafkaOptions,
    kafka_source_options,
)
from ri_stream.errors import UsageError
from ri_stream.sources.files.finding import is_pipe
from ri_stream.sources.files.reader import require_times, with_format
from ri_stream.sources.files.samples import name_of
from ri_stream.sources.files.source import FileSource
from ri_stream.sources.options import TOPIC_FORMATS, ReadOptions, resolve
from ri_stream.sources.protocol import Source
from ri_stream.store.store import Store
from ri_stream.sums.settings import Settings

FILES_ONLY = ("sample_per", "encoding", "add_changed_files", "count_copies")
KAFKA_ONLY = ("key_ids", "schema_registry", "schema_registry_ca", "schema_registry_cert")


@dataclasses.dataclass(frozen=True)
class SourcePlan:
    """A source that is checked as far as it can be without its index."""

    paths: tuple[Path, ...]
    read: dict[str, Any]  # the read options that were given
    kafka: KafkaOptions
    skip_bad_records: bool = False
    change_source_options: bool = False
    add_changed_files: bool = False
    count_copies: bool = False

    def __post_init__(self) -> None:
        options = resolve("", self.read, None, change=False)
        if self.paths:
            self._check_files(options)
        elif self.kafka.requested:
            if options.format and options.format not in TOPIC_FORMATS:
                raise UsageError(
                    f"A topic's records cannot be {options.format}.", "Name another --format."
                )
            _refuse_typed(FILES_ONLY, "is for files, and the source is Kafka")
            self.kafka.check()
        else:
            raise UsageError(
                "No source was given.",
                "Name files, a folder or - for standard input, or give -b HOST:PORT -t TOPIC.",
            )

    def open(self, index: Store, *, follow: bool) -> Source:
        skip_bad, change = self.skip_bad_records, self.change_source_options
        how = {"follow": follow, "skip_bad": skip_bad, "change": change}
        if self.paths:
            return FileSource(
                self.paths,
                self.read,
                index,
                add_changed=self.add_changed_files,
                count_copies=self.count_copies,
                **how,
            )
        return self.kafka.open(self.read, index, **how)

    def check_new_index(self, settings: Settings) -> None:
        """So that a mistake in the command leaves no index behind."""
        options = resolve("", self.read, None, change=False)
        for path in self.paths:
            is_folder = not is_pipe(path) and path.is_dir()
            named = options if is_folder else with_format(name_of(path), options)
            require_times(name_of(path), named, settings)

    def shard(self, index: Store) -> str | None:
        return None if self.paths else self.kafka.shard_of(index)

    def describe(self) -> str:
        """For the log, so it holds no secret."""
        if not self.paths:
            return f"Kafka topic {', '.join(self.kafka.topics)}"
        more = f" and {len(self.paths) - 3:,} more" if len(self.paths) > 3 else ""
        return ", ".join(map(str, self.paths[:3])) + more

    def _check_files(self, options: ReadOptions) -> None:
        if options.id_from_key:
            raise UsageError(
                "Files have no keys, so --id-from-key cannot be used.", "Use --id-field."
            )
        publishes = click.get_current_context().params.get("publish_topic")
        kafka_only = KAFKA_ONLY + SOURCE_PARAMETERS + (() if publishes else CONNECTION_PARAMETERS)
        _refuse_typed(kafka_only, "is for Kafka, and the source is files")
        for path in self.paths:
            if is_pipe(path) or not path.is_dir():
                with_format(str(path), options)


def _refuse_typed(names: tuple[str, ...], why: str) -> None:
    """Variables and the TOML file serve many commands, so only flags must fit this source."""
    context = click.get_current_context()
    for name in names:
        if context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise UsageError(f"--{name.replace('_', '-')} {why}.", "Leave one of them out.")


def read_options_group(*names: str) -> Decorator[Any]:
    """Gives a command `read`: those of the named read options, or of all, that were given."""
    return option_group("read", given, dataclass_options(ReadOptions, *names))


source_plan_options = option_group(
    "source",
    SourcePlan,
    click.argument(
        "paths", nargs=-1, metavar="[SOURCE]...", type=click.Path(path_type=Path, allow_dash=True)
    ),
    read_options_group(),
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

"""Which source to read and how, checked as far as it can be without an index."""

import dataclasses
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

from ri_stream.errors import UsageError
from ri_stream.sources.file_errors import naming_unreadable_files
from ri_stream.sources.files.finding import is_folder
from ri_stream.sources.files.pieces import PieceSupply
from ri_stream.sources.files.reader import require_times, with_format
from ri_stream.sources.files.samples import name_of
from ri_stream.sources.files.source import FileSource
from ri_stream.sources.kafka.options import Kafka
from ri_stream.sources.options import TOPIC_FORMATS, ReadOptions, require_companions, resolve
from ri_stream.sources.protocol import Source, SourceStatus
from ri_stream.sources.s3.paths import S3Path, SourcePath, parse_path
from ri_stream.store.model import Batch
from ri_stream.store.store import Store
from ri_stream.sums.settings import Settings

SourceLike: TypeAlias = str | os.PathLike[str] | Kafka

FLAGS = ("skip_bad_records", "change_source_options", "add_changed_files", "count_copies")
MAX_NAMED_PATHS = 3


class NoSource:
    """For a daemon that takes only direct writes. Its ingest loop still applies the retention."""

    exhausted = False
    status = SourceStatus()

    def poll(self, seconds: float) -> list[Batch]:
        time.sleep(min(seconds, 0.25))
        return []

    def committed(self, batches: list[Batch]) -> None:
        pass

    def close(self) -> None:
        pass


@dataclass(frozen=True)
class SourcePlan:
    paths: tuple[SourcePath, ...] = ()
    read: Mapping[str, Any] = field(default_factory=dict)  # the read options that were given
    kafka: Kafka = field(default_factory=Kafka)
    skip_bad_records: bool = False
    change_source_options: bool = False
    add_changed_files: bool = False
    count_copies: bool = False
    is_empty: bool = False  # There is no source, on purpose. `kafka` may still be published to.

    @classmethod
    def of(cls, sources: Sequence[SourceLike], options: Mapping[str, Any]) -> Self:
        """From the library's arguments: paths or one `Kafka`, and options named as the flags."""
        known = {option.name for option in dataclasses.fields(ReadOptions) if option.metadata}
        unknown = options.keys() - known - set(FLAGS)
        if unknown:
            raise UsageError(
                f"There is no option {min(unknown)} for reading.", "See docs/commands.md."
            )
        flags = {name: value for name, value in options.items() if name in FLAGS}
        read = {name: value for name, value in options.items() if name not in FLAGS}
        paths = tuple(parse_path(each) for each in sources if not isinstance(each, Kafka))
        clusters = [each for each in sources if isinstance(each, Kafka)]
        if clusters and len(sources) > 1:
            raise UsageError("A source is files, or else one Kafka cluster.", "Read them in turn.")
        kafka = clusters[0] if clusters else Kafka()
        return cls(paths, read, kafka, **flags)

    def __post_init__(self) -> None:
        options = self._given_options()
        if self.is_empty:
            return
        if self.paths:
            self._check_files(options)
        elif self.kafka.requested:
            self._check_topics(options)
        else:
            raise UsageError(
                "No source was given.",
                "Name files, a folder or - for standard input, or give -b HOST:PORT -t TOPIC.",
            )

    def open(self, store: Store, *, follow: bool, pieces: PieceSupply | None = None) -> Source:
        if self.is_empty:
            return NoSource()
        how = {
            "follow": follow,
            "skip_bad": self.skip_bad_records,
            "change": self.change_source_options,
        }
        if not self.paths:
            return self.kafka.open(self.read, store, **how)
        return FileSource(
            self.paths,
            self.read,
            store,
            pieces,
            add_changed=self.add_changed_files,
            count_copies=self.count_copies,
            **how,
        )

    def check_new_index(self, settings: Settings) -> None:
        """So that a mistake in the command leaves no index behind."""
        if self.is_empty:
            return
        options = self._given_options()
        require_companions(options)
        for path in self.paths:
            name = name_of(path)
            named = options if is_folder(path) else with_format(name, options)
            require_times(name, named, settings)

    def check_following(self) -> None:
        """Refuses a source that a daemon cannot follow."""
        for path in self.paths:
            if isinstance(path, S3Path):
                raise UsageError(
                    f"A daemon cannot follow {path}, since a bucket does not say what is new.",
                    "Run `ri-stream ingest` on it now and then. Each run reads only what is new.",
                )

    @property
    def kept_fields(self) -> tuple[str, ...] | None:
        """Those that --keep-field names, or None if it was not given."""
        return self._given_options().keep_field if "keep_field" in self.read else None

    def shard(self, store: Store) -> str | None:
        return None if self.paths else self.kafka.shard_of(store)

    def describe(self) -> str:
        """For the log, so it holds no secret."""
        if self.is_empty:
            return "none, so it takes its text at POST /v1/documents"
        if not self.paths:
            return f"Kafka topic {', '.join(self.kafka.topics)}"
        named = ", ".join(map(str, self.paths[:MAX_NAMED_PATHS]))
        others = len(self.paths) - MAX_NAMED_PATHS
        return f"{named} and {others:,} more" if others > 0 else named

    def _given_options(self) -> ReadOptions:
        return resolve("", self.read, None, change=False)

    @naming_unreadable_files()
    def _check_files(self, options: ReadOptions) -> None:
        if options.id_from_key:
            raise UsageError(
                "Files have no keys, so --id-from-key cannot be used.", "Use --id-field."
            )
        for path in self.paths:
            if not is_folder(path):
                with_format(str(path), options)

    def _check_topics(self, options: ReadOptions) -> None:
        if options.format and options.format not in TOPIC_FORMATS:
            raise UsageError(
                f"A topic's records cannot be {options.format}.", "Name another --format."
            )
        self.kafka.check()

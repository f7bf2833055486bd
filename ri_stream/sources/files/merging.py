"""The merge that users get: the store's own, with the checks that need the sources' knowledge."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from ri_stream.errors import StoreError
from ri_stream.progress import Progress, silent
from ri_stream.sources.options import FREE_TO_CHANGE, ReadOptions
from ri_stream.sources.overlap import require_distinct_files
from ri_stream.store import metadata, operations
from ri_stream.store.operations.merge import Input
from ri_stream.store.state import State


def merge_indexes(
    out: Path,
    paths: Sequence[Path],
    progress: Progress = silent,
    *,
    partial: bool = False,
    count_copies: bool = False,
    in_order: bool = False,
) -> None:
    """Writes the index that one reader of all their text would have made, or refuses.

    It refuses indexes with different settings, with different options for one source, or that
    have counted the same text. `partial` allows a missing shard or missing offsets, and
    `count_copies` allows copies of one file. `in_order` says that one process would have read the
    indexes' files in the order of `paths`, which decides between records of the same time.
    """

    def check_sources(inputs: Sequence[Input]) -> None:
        _require_same_options([state for _, state in inputs])
        if not count_copies:
            require_distinct_files([store for store, _ in inputs])

    operations.merge(
        out, paths, progress, partial=partial, in_order=in_order, check_sources=check_sources
    )


def _require_same_options(states: Sequence[State]) -> None:
    """Options are compared as they are parsed, since a default is not stored."""
    first: dict[str, tuple[Path, ReadOptions]] = {}
    for state in states:
        for source, stored in metadata.all_options(state.txn).items():
            options = ReadOptions.from_dict(stored)
            other_path, other = first.setdefault(source, (state.txn.path, options))
            differing = _differences(other, options)
            if differing:
                raise StoreError(
                    f"{other_path} and {state.txn.path} read {source} in different ways:"
                    f" {', '.join(differing)}.",
                    "Give every shard the same options.",
                )


def _differences(one: ReadOptions, other: ReadOptions) -> list[str]:
    """The flags of the options that can give other samples."""
    # The order of filters does not matter.
    one = dataclasses.replace(one, where=tuple(sorted(one.where)))
    other = dataclasses.replace(other, where=tuple(sorted(other.where)))
    names = [field.name for field in dataclasses.fields(ReadOptions)]
    return [
        "--" + name.replace("_", "-")
        for name in names
        if name not in FREE_TO_CHANGE and getattr(one, name) != getattr(other, name)
    ]

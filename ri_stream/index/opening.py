"""Opens the index that a source is to be read into."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from ri_stream.index.base import IndexBase
from ri_stream.sources.plan import SourcePlan
from ri_stream.store.policy import StorageOptions
from ri_stream.store.store import is_index
from ri_stream.store.writer import new_settings

Kind = TypeVar("Kind", bound=IndexBase)


def open_for_source(
    kind: type[Kind],
    path: Path,
    source: SourcePlan,
    settings: Mapping[str, Any],
    storage: StorageOptions,
) -> Kind:
    """Creates the index if there is none, unless the source could not be read into it."""
    if not is_index(path):
        source.check_new_index(new_settings(settings, storage))
    return kind(path, **vars(storage), **settings)

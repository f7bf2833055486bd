"""Word vectors from a stream of text, by Random Indexing."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ri_stream.errors import RiStreamError
    from ri_stream.library import Index
    from ri_stream.snapshot.drift import drift
    from ri_stream.snapshot.reader import Snapshot
    from ri_stream.snapshot.search import search, search_like
    from ri_stream.snapshot.topics import topics

__all__ = ["Index", "RiStreamError", "Snapshot", "drift", "search", "search_like", "topics"]

# Imported on first use: every command starts by importing this package.
_MODULES = {
    "Index": "library",
    "RiStreamError": "errors",
    "Snapshot": "snapshot.reader",
    "drift": "snapshot.drift",
    "search": "snapshot.search",
    "search_like": "snapshot.search",
    "topics": "snapshot.topics",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'ri_stream' has no attribute {name!r}")
    return getattr(importlib.import_module(f"ri_stream.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

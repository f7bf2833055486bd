"""Word vectors from a stream of text, by Random Indexing."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ri_stream.errors import RiStreamError as RiStreamError
    from ri_stream.index.index import Index as Index
    from ri_stream.library.evaluating import evaluate as evaluate
    from ri_stream.library.previewing import preview as preview
    from ri_stream.library.producing import produce as produce
    from ri_stream.library.serving import run as run
    from ri_stream.library.serving import serve as serve
    from ri_stream.query.view import View as View
    from ri_stream.shortcuts import drift as drift
    from ri_stream.shortcuts import embed as embed
    from ri_stream.shortcuts import history as history
    from ri_stream.shortcuts import neighbours as neighbours
    from ri_stream.shortcuts import search as search
    from ri_stream.shortcuts import search_documents as search_documents
    from ri_stream.shortcuts import search_like as search_like
    from ri_stream.shortcuts import top_phrases as top_phrases
    from ri_stream.shortcuts import topics as topics
    from ri_stream.shortcuts import trending as trending
    from ri_stream.snapshot.reader import Snapshot as Snapshot
    from ri_stream.sources.kafka.options import Kafka as Kafka

# Imported on first use: every command starts by importing this package.
_MODULES = {
    "Index": "index.index",
    "View": "query.view",
    "Snapshot": "snapshot.reader",
    "Kafka": "sources.kafka.options",
    "RiStreamError": "errors",
    "preview": "library.previewing",
    "produce": "library.producing",
    "run": "library.serving",
    "serve": "library.serving",
    "evaluate": "library.evaluating",
    "drift": "shortcuts",
    "embed": "shortcuts",
    "history": "shortcuts",
    "neighbours": "shortcuts",
    "search": "shortcuts",
    "search_documents": "shortcuts",
    "search_like": "shortcuts",
    "top_phrases": "shortcuts",
    "topics": "shortcuts",
    "trending": "shortcuts",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'ri_stream' has no attribute {name!r}")
    return getattr(importlib.import_module(f"ri_stream.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

"""Functions that ask one question of a snapshot or an index, and give the plain list.

Each is one call to a `View`, whose method of the same name describes the options.
"""

from __future__ import annotations

import copy
import logging
import os
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from ri_stream.errors import UsageError
from ri_stream.query.view import View
from ri_stream.snapshot.reader import Snapshot

if TYPE_CHECKING:
    from ri_stream.query.embed import Embedding
    from ri_stream.query.neighbours import Neighbours
    from ri_stream.query.phrases import Phrase
    from ri_stream.query.search.answer import Ranking, SearchResult
    from ri_stream.query.spans import Time
    from ri_stream.query.topics.model import Topic
    from ri_stream.query.trends.drift import Change
    from ri_stream.query.trends.history import Period
    from ri_stream.query.trends.trending import Trend
    from ri_stream.snapshot.vectors import WordVectors

log = logging.getLogger(__name__)

_views: weakref.WeakKeyDictionary[Snapshot, View] = weakref.WeakKeyDictionary()


class HasPath(Protocol):
    @property
    def path(self) -> Path: ...


IndexLike: TypeAlias = str | os.PathLike[str] | HasPath


def neighbours(
    vectors: WordVectors,
    plus: str | Sequence[str],
    minus: str | Sequence[str] = (),
    index: IndexLike | None = None,
    **options: Any,
) -> Neighbours:
    """`View.neighbours`. New words come from `index`, or else from the snapshot's own.

    >>> ri_stream.neighbours(vectors, "cat", n=1).neighbours[0].word
    'dog'
    """
    view = View.of(vectors) if index is None else View(vectors, _path_of(index))
    return view.neighbours(plus, minus, **options)


def top_phrases(snapshot: Snapshot, n: int = 100) -> list[Phrase]:
    """`View.phrases`."""
    return View.of(snapshot).phrases(n)


def embed(snapshot: Snapshot, texts: Sequence[str]) -> list[Embedding]:
    """`View.embed`."""
    return View.of(snapshot).embed(texts)


def search_documents(snapshot: Snapshot, text: str | None = None, **options: Any) -> SearchResult:
    """`View.search`."""
    return _lasting_view(snapshot).search(text, **options)


def search(
    snapshot: Snapshot, query: str, n: int = 10, by: Ranking = "blend"
) -> list[tuple[str, float]]:
    """The id and the cosine of the `n` documents that best match a text, the best first.

    >>> ri_stream.search(vectors, "truck")[0][0]
    'b'
    """
    hits = search_documents(snapshot, query, n=n, by=by, snippets=False).hits
    return [(hit.id, hit.score) for hit in hits]


def search_like(snapshot: Snapshot, id: str, n: int = 10) -> list[tuple[str, float]]:
    """The same for the documents nearest to one, which is itself left out."""
    hits = search_documents(snapshot, like=id, n=n, snippets=False).hits
    return [(hit.id, hit.score) for hit in hits]


def topics(snapshot: Snapshot, k: int = 10, n: int = 10) -> list[Topic]:
    """`View.topics`."""
    return _lasting_view(snapshot).topics(k, n)


def trending(
    index: IndexLike, since: Time = None, until: Time = None, n: int = 20, near: str | None = None
) -> list[Trend]:
    """The terms of `View.trending`.

    >>> ri_stream.trending(news, since="2026-03-02")[0].word
    'storm'
    """
    return View.open(_path_of(index)).trending(since, until, n, near).words


def history(
    index: IndexLike, word: str, since: Time = None, until: Time = None, n: int = 5
) -> list[Period]:
    """The periods of `View.history`."""
    return View.open(_path_of(index)).history(word, since, until, n).periods


def drift(
    before: Snapshot | IndexLike,
    after: Snapshot | None = None,
    n: int = 20,
    *,
    since: Time = None,
    until: Time = None,
) -> list[Change]:
    """The changes of `View.drift`. Give two snapshots, or an index and `since`."""
    if isinstance(before, Snapshot) and after is not None and since is None and until is None:
        found = View.of(after).drift(before, n=n)
    elif not isinstance(before, Snapshot) and after is None and since is not None:
        found = View.open(_path_of(before)).drift(since=since, until=until, n=n)
    else:
        raise UsageError("drift() takes two Snapshot objects, or an index and `since`.")
    if found.warning:
        log.warning("%s", found.warning)
    return found.changes


def _lasting_view(snapshot: Snapshot) -> View:
    """It lasts as long as the snapshot, so that newer documents are not read for each search."""
    if not snapshot.path.exists():  # then its index may be gone too
        return View.of(snapshot)
    if snapshot not in _views:
        # The copy shares the files. A view of the snapshot itself would keep that alive for ever.
        _views[snapshot] = View.of(copy.copy(snapshot))
    return _views[snapshot]


def _path_of(index: IndexLike) -> Path:
    if isinstance(index, str | os.PathLike):
        return Path(index).expanduser()
    return index.path

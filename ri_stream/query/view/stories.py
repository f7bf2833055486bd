"""The view's queries about stories."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ri_stream.progress import Progress, silent
from ri_stream.query.filters import Filter, FilterLike
from ri_stream.query.view.base import ViewBase

if TYPE_CHECKING:
    from ri_stream.query.spans import Time
    from ri_stream.query.stories.listing import Story
    from ri_stream.query.stories.queries import StoryList


class StoryQueries(ViewBase):
    def stories(
        self,
        since: Time = None,
        until: Time = None,
        n: int = 10,
        filter: FilterLike = None,
        progress: Progress = silent,
    ) -> StoryList:
        """The groups of documents that are alike and new in a span, the most notable first.

        They need an index with periods and documents, but no snapshot.

        Args:
            since: The span's start: ISO 8601, a date, or an age such as "7d". By default the span
                is the last day, or the last 500 documents if those go back further.
            until: The span's end, which is left out.
            n: How many stories to give.
            filter: Only the documents with these kept fields, as "country=de", a list of such
                conditions, or a mapping.

        Raises:
            RiStreamError: The index has no periods or no documents.

        >>> towns = ri_stream.Index("towns", period="day")
        >>> towns.put({n: f"town{n} has sun{n}" for n in range(100)}, times="2026-03-01")
        >>> texts = ["storm floods roads", "trains stop as storm floods line", "floods after storm"]
        >>> towns.put(dict(zip("abc", texts)), times="2026-03-02")
        >>> towns.put({"d": "storm: floods shut two schools"}, times="2026-03-02")
        >>> [story.terms for story in towns.view().stories().stories]
        [['storm', 'floods']]
        """
        from ri_stream.query.stories.queries import find_stories

        with self._store() as store:
            return find_stories(store, since, until, n, Filter.parse(filter), progress)

    def story(self, id: str, n: int = 10, offset: int = 0, progress: Progress = silent) -> Story:
        """One story over all its time, with its documents from the earliest on.

        Args:
            id: As `stories` or an alert gave it.
            n: How many documents to give.
            offset: How many to skip.

        Raises:
            RiStreamError: There is no such story.

        >>> towns = ri_stream.Index("towns", period="day")
        >>> towns.put({n: f"town{n} has sun{n}" for n in range(100)}, times="2026-03-01")
        >>> towns.put({n: f"storm floods a{n} b{n}" for n in range(5)}, times="2026-03-02")
        >>> first = towns.view().stories().stories[0]
        >>> towns.view().story(first.id, n=2).documents
        ['0', '1']
        """
        from ri_stream.query.stories.queries import open_story

        with self._store() as store:
            return open_story(store, id, n, offset, progress)

"""The view's queries about documents."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from ri_stream.progress import Progress, silent
from ri_stream.query.filters import Filter, FilterLike
from ri_stream.query.view.glossary import GlossaryQueries
from ri_stream.store.store import Store
from ri_stream.text.tokens import Tokenizer

if TYPE_CHECKING:
    from ri_stream.query.documents import DocumentText, Hit
    from ri_stream.query.fields import FieldValue
    from ri_stream.query.search.answer import Ranking, SearchResult
    from ri_stream.query.search.collection import DocumentCollection
    from ri_stream.query.search.fresh import FreshCollection
    from ri_stream.query.spans import Time
    from ri_stream.query.topics.model import Topic, TopicModel


class DocumentQueries(GlossaryQueries):
    _fresh: FreshCollection | None = None

    def search(
        self,
        text: str | None = None,
        *,
        like: str | None = None,
        n: int = 10,
        offset: int = 0,
        by: Ranking = "blend",
        since: Time = None,
        until: Time = None,
        filter: FilterLike = None,
        fresh: bool | None = None,
        snippets: bool = True,
    ) -> SearchResult:
        """The documents that best match a text, or that are nearest to another document.

        Args:
            text: The query.
            like: A document's id, in place of a text.
            n: How many documents to give.
            offset: How many to skip, for a later page.
            by: "blend" ranks by meaning and keywords together, and "cosine" by meaning alone.
            since: Only documents from this time on: ISO 8601, or an age such as "7d".
            until: Only documents before this time.
            filter: Only documents with these kept fields, as "country=de", a list of such texts,
                or a mapping.
            fresh: Whether documents that are newer than the snapshot are found too. They are,
                unless the view was opened by a snapshot's name or path.
            snippets: Whether each hit gets a snippet. A long list is much quicker without.

        Raises:
            RiStreamError: There are no documents, or none has a word of the text.

        >>> view.search("truck").hits[0].id
        'b'
        >>> index.put({"c": {"text": "two zeppelins", "fields": {"country": "de"}}})
        >>> [hit.id for hit in view.search("zeppelin", filter="country=de").hits]
        ['c']
        """
        from ri_stream.query.search.answer import SearchRequest, find_documents

        segment = Filter.parse(filter)
        request = SearchRequest(text, like, n, offset, by, since, until, segment, snippets)
        if self._index is None:
            collection = self._snapshot_collection
            self._require_any(collection)
            return find_documents(collection, None, request, self.equivalents)
        if fresh is None:
            fresh = not self._is_named
        with self._store() as store:
            if fresh and self._tokenizes_as(store):
                collection = self._fresh_collection(store).current(store)
            else:
                collection = self._snapshot_collection
            with store.read() as state:
                self._require_any(collection)
                segment.require_kept(state.kept_field_names())
                return find_documents(collection, state, request, self.equivalents)

    def document(self, id: str) -> DocumentText:
        """A document's title, link, time and text, as the index has them now.

        Raises:
            RiStreamError: The index has no such document.

        >>> view.document("a").text
        'the cat eats fish'
        """
        from ri_stream.query.documents import read_document

        with self._store() as store, store.read() as state:
            return read_document(state, id)

    def fields(self, n: int = 100) -> list[FieldValue]:
        """The `n` most frequent values of kept fields, in a sample of the latest documents.

        >>> index.put({"c": {"text": "two zeppelins", "fields": {"country": "de"}}})
        >>> [(each.field, each.value) for each in view.fields()]
        [('country', 'de')]
        """
        from ri_stream.query.fields import common_values

        with self._store() as store, store.read() as state:
            return common_values(state, n)

    def topics(
        self, k: int = 10, n: int = 10, progress: Progress = silent, *, filter: FilterLike = None
    ) -> list[Topic]:
        """Groups of documents, the largest first. Without documents, it groups frequent words.

        Args:
            k: How many groups to find. There are fewer only if there is too little to group.
            n: How many words and documents to give for each.
            filter: Group only the documents with these kept fields, as in `search`.

        >>> sorted(topic.documents for topic in view.topics(k=2))
        [['a'], ['b']]
        """
        model = self._topic_model(k, Filter.parse(filter), progress)
        with self._state() as state:
            return model.topics(n, state)

    def topic(
        self,
        topic: int | str,
        k: int = 10,
        n: int = 10,
        offset: int = 0,
        progress: Progress = silent,
        *,
        filter: FilterLike = None,
    ) -> list[Hit]:
        """One of `k` topics' documents, the most typical first.

        Args:
            topic: The topic's id, or its rank. The largest is 1.
            n: How many documents to give.
            offset: How many to skip.
            filter: The one that the topics were listed with.

        >>> len(view.topic(1, k=2))
        1
        """
        model = self._topic_model(k, Filter.parse(filter), progress)
        with self._state() as state:
            return model.documents(topic, n, offset, state)

    def _topic_model(self, k: int, segment: Filter, progress: Progress) -> TopicModel:
        """Only the grouping is cached, so that a deleted document is left out at once."""
        from ri_stream.query.topics.model import TopicModel

        with self._state() as state:
            if state is not None:
                segment.require_kept(state.kept_field_names())
        key = "topics", k, segment
        return self._cached(key, lambda: TopicModel(self.snapshot, k, progress, segment))

    @functools.cached_property
    def _snapshot_collection(self) -> DocumentCollection:
        from ri_stream.query.search.fresh import collection_of

        return collection_of(self.snapshot, self.snapshot.settings)

    def _fresh_collection(self, store: Store) -> FreshCollection:
        from ri_stream.query.search.fresh import FreshCollection

        if self._fresh is None:
            self._fresh = FreshCollection(self._snapshot_if_any, store.settings)
        return self._fresh

    def _tokenizes_as(self, store: Store) -> bool:
        """A snapshot that was copied in may split text otherwise than the index does."""
        return not self.has_snapshot or self.snapshot.tokenizer == Tokenizer.of(store.settings)

    def _require_any(self, collection: DocumentCollection) -> None:
        from ri_stream.query.documents import NotSearchable

        if not collection.segments:
            raise NotSearchable(
                f"The snapshot {self.snapshot.name} has no documents.",
                "Ingest with --id-field, --id-from-key or --id-from-text.",
            )

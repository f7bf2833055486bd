"""The view's queries about documents."""

from ri_stream.progress import Progress, silent
from ri_stream.query.documents import DocumentText, Hit, read_document
from ri_stream.query.search import Ranking, SearchResult, find_documents
from ri_stream.query.topics import Topic, TopicModel
from ri_stream.query.view.base import ViewBase


class DocumentQueries(ViewBase):
    def search(
        self,
        text: str | None = None,
        *,
        like: str | None = None,
        n: int = 10,
        by: Ranking = "blend",
        since: str | None = None,
        until: str | None = None,
    ) -> SearchResult:
        """The documents that best match a text, or that are nearest to another document.

        Args:
            text: The query.
            like: A document's id, in place of a text.
            n: How many documents to give.
            by: "blend" ranks by meaning and keywords together, and "cosine" by meaning alone.
            since: Only documents from this time on: ISO 8601, or an age such as "7d".
            until: Only documents before this time.

        Raises:
            RiStreamError: There are no documents, or none has a word of the text.

        >>> view.search("truck").hits[0].id
        'b'
        """
        snapshot = self.snapshot
        with self._state() as state:
            return find_documents(snapshot, state, text, like, n, by, (since, until))

    def document(self, id: str) -> DocumentText:
        """A document's title, link, time and text, as the index has them now.

        Raises:
            RiStreamError: The index has no such document.

        >>> view.document("a").text
        'the cat eats fish'
        """
        with self._store() as store, store.read() as state:
            return read_document(state, id)

    def topics(self, k: int = 10, n: int = 10, progress: Progress = silent) -> list[Topic]:
        """Groups of documents, the largest first. Without documents, it groups frequent words.

        Args:
            k: How many groups to find. There are fewer only if there is too little to group.
            n: How many words and documents to give for each.

        >>> sorted(topic.documents for topic in view.topics(k=2))
        [['a'], ['b']]
        """
        model = self._topic_model(k, progress)
        with self._state() as state:
            return model.topics(self.snapshot, n, state)

    def topic(
        self, topic: int, k: int = 10, n: int = 10, offset: int = 0, progress: Progress = silent
    ) -> list[Hit]:
        """One of `k` topics' documents, the most typical first.

        Args:
            topic: The topic's number. The largest is 1.
            n: How many documents to give.
            offset: How many to skip.

        >>> len(view.topic(1, k=2))
        1
        """
        model = self._topic_model(k, progress)
        with self._state() as state:
            return model.documents(self.snapshot, topic, n, offset, state)

    def _topic_model(self, k: int, progress: Progress) -> TopicModel:
        """Only the grouping is cached, so that a deleted document is left out at once."""
        return self._cached(("topics", k), lambda: TopicModel(self.snapshot, k, progress))

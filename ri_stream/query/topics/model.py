"""A snapshot's topics, with their words and their most typical documents."""

from dataclasses import dataclass

import numpy as np

from ri_stream.errors import UsageError
from ri_stream.progress import Progress, silent
from ri_stream.query.documents import Documents, Hit, NotSearchable
from ri_stream.query.filters import Filter
from ri_stream.query.search.ranking import RankedRows
from ri_stream.query.topics.grouping import centres_of, cluster, document_centres, word_points
from ri_stream.query.topics.history import COMPARED_WORDS, SavedTopics, TopicHistory
from ri_stream.query.topics.naming import telling_words, typical_words, with_phrases
from ri_stream.snapshot.linalg.dense import normalize
from ri_stream.snapshot.reader import Snapshot
from ri_stream.store.state import State

MAX_TOPICS = 200
NAME_WORDS = 4
MARKED_WORDS = 10
# Words give way to phrases, so this many are found for each term that is listed.
WORDS_A_TERM = 3


@dataclass(frozen=True)
class Topic:
    size: int  # how many documents it has in the snapshot, or else words
    words: list[str]  # and phrases, the most telling first
    documents: list[str]  # the ids of `hits`
    name: str
    hits: list[Hit]  # its most typical documents
    id: str  # it lasts from one snapshot to the next, for one number of topics and one filter


class TopicModel:
    """The slow part of finding topics. It holds no document, so a view can cache it."""

    def __init__(
        self,
        snapshot: Snapshot,
        k: int = 10,
        progress: Progress = silent,
        segment: Filter | None = None,
    ) -> None:
        if not 1 <= k <= MAX_TOPICS:
            raise UsageError(f"There cannot be {k} topics.", f"Ask for 1 to {MAX_TOPICS}.")
        segment = segment or Filter()
        self._snapshot = snapshot
        self._last_words: tuple[int, list[list[str]]] | None = None
        if snapshot.info.documents or segment:
            documents = Documents(snapshot)
            points = documents.vectors
            rows = np.flatnonzero(documents.matching(segment))
        else:
            points = word_points(snapshot)
            rows = np.arange(len(points))

        history = TopicHistory(snapshot, k, segment)
        saved = history.nearest()
        if saved is not None and saved.is_of(snapshot):
            self._groups = cluster(points, rows, saved.centres, progress)
            self._ids = [saved.ids[at] for at in self._groups.centre_numbers]
            return

        earlier = None if saved is None else saved.centres_for(snapshot)
        if snapshot.info.documents:
            centres = document_centres(points, rows, earlier, k, progress)
        else:
            centres = centres_of(points, earlier, k, progress)
        self._groups = cluster(points, rows, centres, progress)
        used_centres = centres[self._groups.centre_numbers]
        new = SavedTopics.of(snapshot, self._words(COMPARED_WORDS), used_centres, saved)
        self._ids = new.ids
        if new.ids:
            history.add(new)

    def topics(self, n: int, state: State | None) -> list[Topic]:
        """The groups, largest first, each with up to n words and documents."""
        documents = Documents(self._snapshot) if self._snapshot.info.documents else None
        topics = []
        for label, terms in enumerate(self._terms(n)):
            hits = []
            if documents is not None:
                hits = self._hits(documents, label, slice(0, n), terms, state)
            topic = Topic(
                size=int(self._groups.sizes[label]),
                words=terms[:n],
                documents=[hit.id for hit in hits],
                name=", ".join(terms[:NAME_WORDS]),
                hits=hits,
                id=self._ids[label],
            )
            topics.append(topic)
        return topics

    def documents(self, topic: int | str, n: int, offset: int, state: State | None) -> list[Hit]:
        """A page of one topic's documents, the most typical first. `topic` is an id or a rank."""
        documents = Documents(self._snapshot)
        label = self._label_of(str(topic).strip())
        terms = self._terms(MARKED_WORDS)[label]
        return self._hits(documents, label, slice(offset, offset + n), terms, state)

    def _terms(self, n: int) -> list[list[str]]:
        """For each group, enough words and phrases to list n, and to mark its documents."""
        lists = self._words(WORDS_A_TERM * max(n, MARKED_WORDS))
        return with_phrases(self._snapshot, lists) if self._snapshot.info.documents else lists

    def _words(self, n: int) -> list[list[str]]:
        """Finding them reads every word's row, so the last answer is kept."""
        last = self._last_words
        if last is not None and last[0] == n:
            return last[1]
        if self._snapshot.info.documents:
            lists = telling_words(Documents(self._snapshot).terms, self._groups, n)
        else:
            lists = typical_words(self._snapshot, self._groups, n)
        self._last_words = n, lists
        return lists

    def _label_of(self, topic: str) -> int:
        if topic in self._ids:
            return self._ids.index(topic)
        if not topic.removeprefix("-").isdecimal():
            raise NotSearchable(
                f"There is no topic {topic[:40]!r}.",
                "It may have ended, or be among another number of topics, or of another filter.",
            )
        ranks = [str(rank) for rank in range(1, len(self._ids) + 1)]
        if topic not in ranks:
            raise UsageError(f"There is no topic {topic[:40]}.", f"There are {len(ranks)}.")
        return ranks.index(topic)

    def _hits(
        self, documents: Documents, label: int, page: slice, terms: list[str], state: State | None
    ) -> list[Hit]:
        marked = {word for term in terms[:MARKED_WORDS] for word in (term, *term.split(" "))}
        centre = normalize(self._groups.sums[label])
        ranked = RankedRows.of(self._groups.scores(label))
        return documents.hits(ranked, centre, page, marked, state)

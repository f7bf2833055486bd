"""Groups of documents with their telling words, or of words where there are no documents."""

import hashlib
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from crc32c import crc32c

from ri_stream.errors import UsageError
from ri_stream.native.arrays import F32, I64
from ri_stream.progress import Progress, silent
from ri_stream.query.documents import Documents, Hit, NotSearchable
from ri_stream.query.filters import Filter
from ri_stream.query.topics.history import SavedTopics, TopicHistory
from ri_stream.snapshot.linalg.dense import normalize, spans, top_k
from ri_stream.snapshot.linalg.kmeans import assign, fit_centres, group_sums, refit_centres
from ri_stream.snapshot.reader import Snapshot
from ri_stream.store.state import State

MAX_TOPICS = 200
MAX_POINTS = 10_000  # the words or documents that the groups are fitted to
NAME_WORDS = 4
MARKED_WORDS = 10
# Function words are the most widespread terms, so those weigh less: half at this rank.
HALF_WEIGHT_RANK = 300
MIN_PHRASE_SHARE = 0.25
# A topic continues an earlier one if both have this share of their most telling words.
COMPARED_WORDS = 30
MIN_SHARED_WORDS = 0.3
ID_DIGITS = 7


@dataclass(frozen=True)
class Topic:
    size: int  # how many documents it has in the snapshot, or else words
    words: list[str]  # and phrases, the most telling first
    documents: list[str]  # the ids of `hits`
    name: str
    hits: list[Hit]  # its most typical documents
    id: str  # it lasts from one snapshot to the next, for one number of topics and one filter


class TopicModel:
    """The slow part of finding topics. It does not hold its snapshot, so it can be cached."""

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
        has_documents = bool(snapshot.info.documents or segment)
        if has_documents:
            documents = Documents(snapshot)
            points = documents.vectors
            rows = np.flatnonzero(documents.matching(segment))
        else:
            points = _word_points(snapshot)
            rows = np.arange(len(points))

        history = TopicHistory(snapshot, k, segment)
        saved = history.nearest()
        if saved is not None and saved.is_of(snapshot):
            order = self._group(points, rows, saved.centres, progress)
            self._ids = [saved.ids[at] for at in order]
            return
        earlier = None if saved is None else saved.centres_for(snapshot)
        if has_documents:
            centres = _document_centres(points, rows, earlier, k, progress)
        else:
            centres = _centres(points, earlier, k, progress)
        order = self._group(points, rows, centres, progress)
        words = self._compared_words(snapshot)
        checksums = [{crc32c(word.encode()) for word in each} for each in words]
        ids = {} if saved is None else _inherited_ids(checksums, saved)
        for label, telling in enumerate(words):
            if label not in ids:
                ids[label] = _new_id("".join(telling[:1]), ids.values())
        self._ids = [ids[label] for label in range(len(order))]
        if self._ids:
            history.add(SavedTopics.of(snapshot, self._ids, checksums, centres[order]))

    def topics(self, snapshot: Snapshot, n: int = 10, state: State | None = None) -> list[Topic]:
        """The groups, largest first, each with up to n words and documents."""
        count = max(n, MARKED_WORDS)
        if not snapshot.info.documents:
            lists = [self._typical_words(snapshot, label, count) for label in range(len(self._ids))]
            return [self._topic(label, words, n, []) for label, words in enumerate(lists)]
        documents = Documents(snapshot)
        weights = _term_weights(documents)
        phrases = _PhraseNames(snapshot)
        found = []
        for label in range(len(self._ids)):
            words = phrases.joined(self._telling(documents, weights, label, 3 * count))
            hits = self._hits(documents, label, slice(0, n), words, state)
            found.append(self._topic(label, words, n, hits))
        return found

    def documents(
        self,
        snapshot: Snapshot,
        topic: int | str,
        n: int = 10,
        offset: int = 0,
        state: State | None = None,
    ) -> list[Hit]:
        """A page of one topic's documents, the most typical first. `topic` is an id or a rank."""
        documents = Documents(snapshot)
        label = self._label_of(str(topic).strip())
        words = self._telling(documents, _term_weights(documents), label, MARKED_WORDS)
        return self._hits(documents, label, slice(offset, offset + n), words, state)

    def _group(self, points: F32, rows: I64, centres: F32, progress: Progress) -> list[int]:
        """Assigns the rows. Returns the centres that got any, in the order of the new labels."""
        labels = np.full(len(points), -1, np.int64)
        for span in spans(len(rows), max(points.shape[1], len(centres))):
            progress("Assigning", span.start, len(rows))
            labels[rows[span]] = assign(points[rows[span]], centres)
        sizes = np.bincount(labels[labels >= 0], minlength=len(centres))
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        self._sizes = sizes[order]
        self._sums = group_sums(points, labels, len(centres))[order]
        # The last is for the points without a group.
        new_labels = np.full(len(centres) + 1, -1, np.int16)
        new_labels[order] = np.arange(len(order))
        self._labels = new_labels[labels]

        self._cosines = np.zeros(len(points), np.float32)  # of each point with its group's mean
        if len(order):
            means = normalize(self._sums)
            for span in spans(*points.shape):
                self._cosines[span] = np.einsum("ij,ij->i", points[span], means[self._labels[span]])
        used: list[int] = order.tolist()
        return used

    def _compared_words(self, snapshot: Snapshot) -> list[list[str]]:
        labels = range(len(self._sizes))
        if not snapshot.info.documents:
            return [self._typical_words(snapshot, label, COMPARED_WORDS) for label in labels]
        documents = Documents(snapshot)
        weights = _term_weights(documents)
        return [self._telling(documents, weights, label, COMPARED_WORDS) for label in labels]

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

    def _topic(self, label: int, words: list[str], n: int, hits: list[Hit]) -> Topic:
        return Topic(
            size=int(self._sizes[label]),
            words=words[:n],
            documents=[hit.id for hit in hits],
            name=", ".join(words[:NAME_WORDS]),
            hits=hits,
            id=self._ids[label],
        )

    def _typical_words(self, snapshot: Snapshot, label: int, n: int) -> list[str]:
        typical = top_k(self._scores(label), min(n, int(self._sizes[label])))
        return [snapshot.index_to_key[at] for at in typical]

    def _scores(self, label: int) -> F32:
        return np.where(self._labels == label, self._cosines, np.float32(-np.inf))

    def _hits(
        self, documents: Documents, label: int, page: slice, words: list[str], state: State | None
    ) -> list[Hit]:
        marked = {word for term in words[:MARKED_WORDS] for word in (term, *term.split(" "))}
        centre = normalize(self._sums[label])
        return documents.hits(self._scores(label), centre, page, marked, state)

    def _telling(self, documents: Documents, weights: F32, label: int, n: int) -> list[str]:
        """The terms that weigh more in this group than in the rest."""
        own = self._sums[label]
        size = int(self._sizes[label])
        rest = (self._sums.sum(axis=0) - own) / max(int(self._sizes.sum()) - size, 1)
        scores = documents.terms.affinities(own / size - rest) * weights
        best = [at for at in top_k(scores, 2 * n).tolist() if scores[at] > 0]
        best.sort(key=lambda at: _tells_little(documents.terms.words[at], float(weights[at])))
        return [documents.terms.words[at] for at in best[:n]]


def _document_centres(
    vectors: F32, rows: I64, earlier: F32 | None, k: int, progress: Progress
) -> F32:
    size = min(len(rows), MAX_POINTS)
    sample = vectors[np.sort(np.random.default_rng(0).choice(rows, size, replace=False))]
    # k topics lie in the k leading directions of exact LSI, and in the 2k of a sketch.
    _, directions = np.linalg.eigh(sample.T @ sample)
    leading = directions[:, ::-1][:, : 2 * k]
    if earlier is not None:
        earlier = normalize(earlier @ leading)
    centres: F32 = _centres(normalize(sample @ leading), earlier, k, progress) @ leading.T
    return centres


def _centres(points: F32, earlier: F32 | None, k: int, progress: Progress) -> F32:
    if earlier is None:
        return fit_centres(points, k, progress)
    return refit_centres(points, earlier, k, progress)


def _inherited_ids(words: list[set[int]], saved: SavedTopics) -> dict[int, str]:
    """By label. The pairs of a new and an earlier topic that share most are matched first."""
    shares = np.zeros((len(words), len(saved.ids)))
    for label, own in enumerate(words):
        shares[label] = [len(own & old) / max(len(own), len(old), 1) for old in saved.words]
    ids = {}
    while shares.max(initial=0) >= MIN_SHARED_WORDS:
        label, earlier = divmod(int(shares.argmax()), len(saved.ids))
        ids[label] = saved.ids[earlier]
        shares[label, :] = 0
        shares[:, earlier] = 0
    return ids


def _new_id(word: str, taken: Collection[str]) -> str:
    """It follows from the topic's first word, so it often comes again if the history is lost.

    It begins with a letter, so that it is never taken for a rank.
    """
    digest = hashlib.sha256(word.encode()).hexdigest()
    id = f"t{digest[:ID_DIGITS]}"
    return _new_id(digest, taken) if id in taken else id


def _word_points(snapshot: Snapshot) -> F32:
    points = snapshot.unit_rows(slice(MAX_POINTS))
    return normalize(points - points.mean(axis=0)) if len(points) > 1 else points


def _term_weights(documents: Documents) -> F32:
    idf = documents.terms.idf
    ranks = np.searchsorted(np.sort(idf), idf, "right")
    half = min(HALF_WEIGHT_RANK, len(idf) / 50)
    weights: F32 = (ranks**2 / (ranks**2 + half**2)).astype(np.float32)
    return weights


def _tells_little(word: str, weight: float) -> bool:
    """A contraction, a bare number, or a word that is both short and widespread, as "she" is."""
    return "'" in word or word.isdecimal() or (len(word) <= 3 and weight < 0.75)


class _PhraseNames:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._phrases = snapshot.phrases
        self._by_first_word: dict[str, list[int]] = defaultdict(list)
        for at in range(len(self._phrases)):
            self._by_first_word[self._phrases.words(at)[0]].append(at)

    def joined(self, words: list[str]) -> list[str]:
        """Two telling words that are often the ends of a phrase give way to that phrase."""
        phrases = self._phrases
        ranks = {word: at for at, word in enumerate(words)}
        replaced: dict[str, str] = {}
        # Phrases are numbered by their counts, so the most frequent has the first choice.
        for at in sorted(at for word in words for at in self._by_first_word.get(word, ())):
            first, *_, last = phrases.words(at)
            if last in ranks and first not in replaced and last not in replaced:
                best = self._snapshot.key_to_index[min(first, last, key=ranks.__getitem__)]
                if phrases.counts[at] >= MIN_PHRASE_SHARE * self._snapshot.counts[best]:
                    replaced[first] = replaced[last] = phrases.keys[at]
        return list(dict.fromkeys(replaced.get(word, word) for word in words))

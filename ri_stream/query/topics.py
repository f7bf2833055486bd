"""Groups of documents with their telling words, or of words where there are no documents."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from ri_stream.errors import UsageError
from ri_stream.native.arrays import F32, I64
from ri_stream.progress import Progress, silent
from ri_stream.query.documents import Documents, Hit
from ri_stream.snapshot.linalg.dense import normalize, spans, top_k
from ri_stream.snapshot.linalg.kmeans import assign, fit_centres, group_sums
from ri_stream.snapshot.reader import Snapshot
from ri_stream.store.state import State

MAX_TOPICS = 200
MAX_POINTS = 10_000  # the words or documents that the groups are fitted to
NAME_WORDS = 4
MARKED_WORDS = 10
# Function words are the most widespread terms, so those weigh less: half at this rank.
HALF_WEIGHT_RANK = 300
MIN_PHRASE_SHARE = 0.25


@dataclass(frozen=True)
class Topic:
    size: int  # how many documents it has in the snapshot, or else words
    words: list[str]  # and phrases, the most telling first
    documents: list[str]  # the ids of `hits`
    name: str
    hits: list[Hit]  # its most typical documents


class TopicModel:
    """The slow part of finding topics. It does not hold its snapshot, so it can be cached."""

    def __init__(self, snapshot: Snapshot, k: int = 10, progress: Progress = silent) -> None:
        if not 1 <= k <= MAX_TOPICS:
            raise UsageError(f"There cannot be {k} topics.", f"Ask for 1 to {MAX_TOPICS}.")
        if snapshot.info.documents:
            points = Documents(snapshot).vectors
            labels = _label_documents(points, k, progress)
        else:
            points = _word_points(snapshot)
            labels = assign(points, fit_centres(points, k, progress))
        sizes = np.bincount(labels[labels >= 0], minlength=k)
        order = top_k(sizes.astype(np.float32), int(np.count_nonzero(sizes)))
        new_labels = np.full(k + 1, -1, np.int16)
        new_labels[order] = np.arange(len(order))
        self._sizes, self._sums = sizes[order], group_sums(points, labels, k)[order]
        self._labels = new_labels[labels]
        self._cosines = np.zeros(len(points), np.float32)  # of each point with its group's mean
        centres = normalize(self._sums)
        for span in spans(*points.shape) if len(order) else ():
            self._cosines[span] = np.einsum("ij,ij->i", points[span], centres[self._labels[span]])

    def topics(self, snapshot: Snapshot, n: int = 10, state: State | None = None) -> list[Topic]:
        """The groups, largest first, each with up to n words and documents."""
        documents = Documents(snapshot) if snapshot.info.documents else None
        weights = _term_weights(documents) if documents else None
        found, phrases = [], _PhraseNames(snapshot)
        for label, size in enumerate(self._sizes.tolist()):
            count, hits = max(n, MARKED_WORDS), []
            if documents is None or weights is None:
                typical = top_k(self._scores(label), min(count, size))
                words = [snapshot.index_to_key[at] for at in typical]
            else:
                words = phrases.joined(self._telling(documents, weights, label, 3 * count))
                hits = self._hits(documents, label, slice(0, n), words, state)
            ids, name = [hit.id for hit in hits], ", ".join(words[:NAME_WORDS])
            found.append(Topic(size, words[:n], ids, name, hits))
        return found

    def documents(
        self,
        snapshot: Snapshot,
        topic: int,
        n: int = 10,
        offset: int = 0,
        state: State | None = None,
    ) -> list[Hit]:
        """A page of one topic's documents, the most typical first. The largest topic is 1."""
        documents = Documents(snapshot)
        if not 1 <= topic <= len(self._sizes):
            raise UsageError(f"There is no topic {topic}.", f"There are {len(self._sizes)}.")
        words = self._telling(documents, _term_weights(documents), topic - 1, MARKED_WORDS)
        return self._hits(documents, topic - 1, slice(offset, offset + n), words, state)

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
        own, size = self._sums[label], int(self._sizes[label])
        rest = (self._sums.sum(axis=0) - own) / max(int(self._sizes.sum()) - size, 1)
        scores = documents.terms.affinities(own / size - rest) * weights
        best = [at for at in top_k(scores, 2 * n).tolist() if scores[at] > 0]
        best.sort(key=lambda at: _tells_little(documents.terms.words[at], float(weights[at])))
        return [documents.terms.words[at] for at in best[:n]]


def _label_documents(vectors: F32, k: int, progress: Progress) -> I64:
    size = min(len(vectors), MAX_POINTS)
    sample = vectors[np.sort(np.random.default_rng(0).choice(len(vectors), size, replace=False))]
    # k topics lie in the k leading directions of exact LSI, and in the 2k of a sketch.
    leading = np.linalg.eigh(sample.T @ sample)[1][:, ::-1][:, : 2 * k]
    centres = fit_centres(normalize(sample @ leading), k, progress) @ leading.T
    labels = np.empty(len(vectors), np.int64)
    for span in spans(len(vectors), max(vectors.shape[1], k)):
        progress("Assigning documents", span.start, len(vectors))
        labels[span] = assign(vectors[span], centres)
    return labels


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
        self._snapshot, self._phrases = snapshot, snapshot.phrases
        self._by_first_word: dict[str, list[int]] = defaultdict(list)
        for at in range(len(self._phrases)):
            self._by_first_word[self._phrases.words(at)[0]].append(at)

    def joined(self, words: list[str]) -> list[str]:
        """Two telling words that are often the ends of a phrase give way to that phrase."""
        phrases, ranks = self._phrases, {word: at for at, word in enumerate(words)}
        replaced: dict[str, str] = {}
        # Phrases are numbered by their counts, so the most frequent has the first choice.
        for at in sorted(at for word in words for at in self._by_first_word.get(word, ())):
            first, *_, last = phrases.words(at)
            if last in ranks and first not in replaced and last not in replaced:
                best = self._snapshot.key_to_index[min(first, last, key=ranks.__getitem__)]
                if phrases.counts[at] >= MIN_PHRASE_SHARE * self._snapshot.counts[best]:
                    replaced[first] = replaced[last] = phrases.keys[at]
        return list(dict.fromkeys(replaced.get(word, word) for word in words))

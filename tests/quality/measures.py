"""Measures of quality on the demo's text. Each is from 0 to 1, and higher is better."""

import itertools
import zlib

import numpy as np

import ri_stream
from ri_stream import evaluation
from ri_stream.evaluation.word_tests import Analogies
from ri_stream.query.view import View
from ri_stream.sources.docstrings import docstrings
from ri_stream.store.store import Store
from tests.quality.word_lists import KINDS, PHRASES

MIN_WORDS_TO_SPLIT = 40


class Corpus:
    """An index of the docstrings, from which the first halves of some are held out as queries."""

    def __init__(self, folder):
        self.documents = {}
        self.queries = {}
        for docstring in docstrings():
            words = docstring.text.split()
            if len(words) >= MIN_WORDS_TO_SPLIT and zlib.crc32(docstring.id.encode()) % 3 == 0:
                half = len(words) // 2
                self.queries[docstring.id] = " ".join(words[:half])
                words = words[half:]
            self.documents[docstring.id] = " ".join(words)
        self.index = ri_stream.Index(folder)
        self.index.put(self.documents)
        self.snapshot = self.index.snapshot()


def kinds(corpus, thresholded=False):
    """The mean reciprocal rank of a word's nearest word of its kind."""
    vectors = corpus.snapshot.view(thresholded)
    reciprocals = []
    for kind in KINDS:
        for word in filter(vectors.__contains__, kind):
            nearest = [other for other, _ in vectors.most_similar(word, topn=20)]
            ranks = [rank for rank, other in enumerate(nearest, 1) if other in kind]
            reciprocals.append(1 / ranks[0] if ranks else 0)
    return np.mean(reciprocals)


def thresholded_neighbours(corpus):
    """The share of the top 10 that thresholded vectors have in common with real ones."""
    real = corpus.snapshot
    thresholded = real.view(True)
    shares = []
    for word in real.index_to_key[:3000:6]:
        lists = [dict(vectors.most_similar(word)) for vectors in (real, thresholded)]
        shares.append(len(lists[0].keys() & lists[1].keys()) / 10)
    return np.mean(shares)


def inflections(corpus):
    """Analogies such as `file` is to `files` as `key` is to `keys`."""
    vectors = corpus.snapshot
    questions = []
    for ending in ("s", "ed", "ing"):
        stems = [word for word in vectors.index_to_key[:2000] if len(word) > 3]
        pairs = [[stem, stem + ending] for stem in stems if stem + ending in vectors.key_to_index]
        questions += [one + other for one, other in itertools.permutations(pairs[:40], 2)]
    test = Analogies("inflections", questions, [""] * len(questions))
    return evaluation.evaluate(vectors, test).score


def modules(corpus):
    """The share of a word's top 10 that belong to the same module as it does."""
    vectors = corpus.snapshot
    counts = {}
    for id, text in corpus.documents.items():
        for word in vectors.tokenizer.words(text):
            counts.setdefault(word, []).append(module_of(id))
    homes = {}
    for word, places in counts.items():
        names, times = np.unique(places, return_counts=True)
        if word in vectors.key_to_index and times.max() >= 0.8 * len(places):
            homes[word] = names[times.argmax()]
    shares = []
    for word in sorted(homes)[::2]:
        nearest = [homes.get(other) for other, _ in vectors.most_similar(word)]
        shares.append(nearest.count(homes[word]) / 10)
    return np.mean(shares)


def spread(corpus):
    """One less the mean cosine of two frequent words. Without centring, all words are alike."""
    rows = corpus.snapshot.vectors[:1000]
    return 1 - np.mean(rows @ rows.T)


def phrases(corpus):
    """The share of well-known phrases that were found, and have one of their words nearby."""
    vectors = corpus.snapshot
    found = []
    for phrase in PHRASES:
        nearest = {}
        if phrase in vectors:
            nearest = dict(vectors.similar_by_vector(vectors[phrase]))
        found.append(any(word in nearest for word in phrase.split()))
    return np.mean(found)


def live_words(corpus):
    """The median cosine of a word's vector with the one that a live word with its row gets."""
    vectors = corpus.snapshot
    words = vectors.index_to_key[:2000:10]
    with Store(corpus.index.path) as store, store.read() as state:
        placed = [vectors.place(state.row(word)) for word in words]
    return np.median((vectors[words] * placed).sum(axis=1))


def search(corpus, by):
    """The mean reciprocal rank of a docstring's second half, when asked for with its first."""
    view = View.of(corpus.snapshot)
    reciprocals = []
    for id, query in list(corpus.queries.items())[::2]:
        found = [hit.id for hit in view.search(query, n=20, by=by).hits]
        reciprocals.append(1 / (found.index(id) + 1) if id in found else 0)
    return np.mean(reciprocals)


def text_vectors(corpus):
    """How often the nearest of the held-out texts is from the same module."""
    homes = np.array([module_of(id) for id in corpus.queries])
    rows = corpus.snapshot.text_vectors(corpus.queries.values())
    cosines = rows @ rows.T
    np.fill_diagonal(cosines, -1)
    return np.mean(homes[cosines.argmax(axis=1)] == homes)


def module_of(id):
    """Its first two parts, as `numpy.linalg`."""
    module, _, _ = id.partition("#")
    return ".".join(module.split(".")[:2])

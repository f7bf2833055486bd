"""The three claims of Hsu's slides on word embedding models, on generated corpora."""

import numpy as np
import pytest

from ri_stream.query.documents import Documents
from ri_stream.store.store import Store
from tests.planted import snapshot_of, topic_of, topical

K = 5
seeds = pytest.mark.parametrize("seed", range(3))


def overlap(first, second):
    """The cosine of the widest angle between the spans of two sets of columns."""
    bases = np.linalg.qr(first)[0], np.linalg.qr(second)[0]
    return np.linalg.svd(bases[0].T @ bases[1], compute_uv=False).min()


def sums_of(path, words):
    with Store(path) as index, index.read() as state:
        matrix = np.zeros((len(words), index.settings.dimensions))
        for row, word in zip(matrix, words, strict=True):
            cells = state.row(word)
            row[cells.columns] = cells.values
    return matrix


@seeds
def test_top_k_directions_recover_k_planted_clusters(tmp_path, seed):
    documents = Documents(snapshot_of(tmp_path / "index", topical(seed, K, 60), rank=8))
    planted = np.array([topic_of(documents.ids[at]) for at in range(K * 60)])
    characteristic = np.eye(K)[planted]
    assert overlap(documents.vectors[:, :K], characteristic) > 0.98
    assert overlap(documents.vectors[:, K : 2 * K], characteristic) < 0.1


@seeds
def test_rank_2k_after_a_random_projection_is_about_as_good_as_the_best_rank_k(tmp_path, seed):
    """The sums of a `samples` index are the terms-by-documents matrix, randomly projected."""
    texts = topical(seed, K, 200)
    settings = {"preset": "samples", "dimensions": 100, "seed": seed}
    words = snapshot_of(tmp_path / "index", texts, settings, min_count=1).index_to_key
    tokens = [text.split() for text in texts.values()]
    exact = np.array([[document.count(word) for document in tokens] for word in words], float)

    def error(matrix, rank):
        basis = np.linalg.svd(matrix, full_matrices=False)[0][:, :rank]
        return np.square(exact - basis @ (basis.T @ exact)).sum()

    sketch = sums_of(tmp_path / "index", words)
    assert error(sketch, 2 * K) < 1.05 * error(exact, K)
    assert error(sketch, K - 2) > 1.2 * error(exact, K)


@seeds
def test_cooccurrences_of_a_latent_bag_of_words_model_reveal_the_span_of_its_topics(tmp_path, seed):
    random = np.random.default_rng(seed)
    words = [f"w{number}" for number in range(80)]
    # Unlike planted clusters, these topics share all their words.
    topics, unrelated = random.dirichlet(np.full(len(words), 0.5), (2, K))
    texts = [
        " ".join(text) for topic in topics for text in random.choice(words, (1500, 12), p=topic)
    ]
    snapshot = snapshot_of(tmp_path / "index", texts, {"seed": seed}, rank=8)
    assert snapshot.settings.preset == "wide"
    sums = sums_of(tmp_path / "index", words)
    left, singular, _ = np.linalg.svd(sums[:, sums.any(axis=0)], full_matrices=False)
    assert overlap(left[:, :K], topics.T) > 0.99
    assert overlap(left[:, :K], unrelated.T) < 0.5
    assert singular[K - 1] > 5 * singular[K]

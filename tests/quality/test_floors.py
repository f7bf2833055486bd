"""Floors under the quality of vectors, on real text that every machine has.

The text differs a little between versions of Python and of NumPy. Each floor lies a little below
the lowest score on Python 3.11 to 3.14.
"""

import functools

import pytest
from threadpoolctl import threadpool_limits

import ri_stream
from ri_stream.snapshot import weighting
from ri_stream.snapshot.builder import reduction, reuse, subspace, subwords
from ri_stream.snapshot.linalg import svd
from tests.quality import measures

FLOORS = {
    "kinds": (measures.kinds, 0.42),
    "inflections": (measures.inflections, 0.4),
    "modules": (measures.modules, 0.265),
    "spread": (measures.spread, 0.98),
    "thresholded": (measures.thresholded_neighbours, 0.81),
    "phrases": (measures.phrases, 0.7),
    "live words": (measures.live_words, 0.9),
    "search": (functools.partial(measures.search, by="blend"), 0.28),
    "search by cosine": (functools.partial(measures.search, by="cosine"), 0.175),
    "text vectors": (measures.text_vectors, 0.4),
}


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """Threads that wait for each other make small products slow on a busy machine."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return measures.Corpus(tmp_path_factory.mktemp("quality") / "index")


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=pytest.mark.slow if "search" in name else ()) for name in FLOORS],
)
def test_quality_is_above_its_floor(corpus, name):
    measure, floor = FLOORS[name]
    assert measure(corpus) >= floor


def test_a_little_more_text_moves_the_vectors_little(corpus, tmp_path):
    texts = list(corpus.documents.values())
    index = ri_stream.Index(tmp_path / "index")
    index.add(text for number, text in enumerate(texts) if number % 100)
    before = index.snapshot()
    index.add(texts[::100])
    after = index.snapshot()
    assert after.space == before.space
    assert after.info.movement.median_cosine >= 0.99


@pytest.mark.slow
def test_a_chain_of_snapshots_that_reuse_vectors_keeps_the_floors(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(reuse, "MIN_CELLS", 0)
    monkeypatch.setattr(subspace, "MAX_NEW_COLUMNS", 1)  # which so small a text would pass
    texts = list(corpus.documents.values())
    steps = 5
    index = ri_stream.Index(tmp_path / "index")
    index.add(text for number, text in enumerate(texts) if number % 100 >= steps)
    index.snapshot()
    for step in range(steps):
        index.add(texts[step::100])
        last = index.snapshot()
    assert (last.array(reuse.WORD_COUNTS) < last.counts).any()
    monkeypatch.setattr(corpus, "snapshot", last)
    for name in ("kinds", "inflections", "modules", "spread", "thresholded", "phrases"):
        measure, floor = FLOORS[name]
        assert measure(corpus) >= floor, name


def counts_without_pmi(self, block):
    return block._replace(columns=self.numbers[block.columns], values=block.values**0.5)


BREAKAGES = [
    (weighting.Weighting, "apply", counts_without_pmi, "modules"),
    (svd, "SKETCH_SHIFTS", (), "kinds"),
    (subwords, "blend", lambda *_: None, "inflections"),
    (reduction, "_centre", lambda *_: None, "spread"),
]


@pytest.mark.slow
@pytest.mark.parametrize(("owner", "step", "broken", "name"), BREAKAGES)
def test_a_floor_catches_a_broken_step(corpus, owner, step, broken, name, monkeypatch, tmp_path):
    index = ri_stream.Index(tmp_path / "index")
    index.add(corpus.documents.values())
    monkeypatch.setattr(owner, step, broken)
    monkeypatch.setattr(corpus, "snapshot", index.snapshot())
    measure, floor = FLOORS[name]
    assert measure(corpus) < floor

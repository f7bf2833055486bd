"""A table's versions stay in one space, however many there are."""

import numpy as np
import pytest

from ri_stream.snapshot.builder import alignment
from ri_stream.snapshot.builder.alignment import (
    NamedVectors,
    TableReference,
    VectorTable,
    align,
    median_cosine,
)
from ri_stream.snapshot.linalg.dense import normalize

DIMENSIONS = 40
WORDS = [f"w{number}" for number in range(400)]


def noise(seed, count=400):
    return np.random.default_rng(seed).standard_normal((count, DIMENSIONS)).astype(np.float32)


class Versions:
    """Aligns each version to the earlier ones, after turning it at random as an SVD would."""

    def __init__(self):
        self.reference = TableReference.empty()
        self.count = 0

    def add(self, vectors, names=WORDS, is_catching_up=False):
        self.count += 1
        turn, _ = np.linalg.qr(noise(10_000 + self.count, DIMENSIONS))
        turned = vectors @ turn
        table = VectorTable(names, np.arange(len(names)), turned.__getitem__)
        self.last = align(table, self.reference, DIMENSIONS, is_catching_up)
        aligned = normalize(turned @ self.last.rotation)
        self.reference = TableReference(self.last.anchors, NamedVectors(names, aligned))
        return aligned


def test_the_same_table_gets_the_same_vectors_after_many_others():
    def window(start):
        return sum(noise((start + offset) % 12) for offset in range(3))

    versions = Versions()
    first = versions.add(window(0))
    for start in range(1, 60):
        versions.add(window(start))
        assert versions.last.why_incomparable is None
    assert median_cosine(versions.add(window(0)), first) > 0.999


def test_a_table_that_stays_the_same_does_not_creep_after_a_large_change():
    versions = Versions()
    versions.add(noise(0)[:100], WORDS[:100])
    changed = noise(0) + noise(1)
    before = versions.add(changed)
    np.testing.assert_allclose(versions.add(changed), before, atol=1e-3)


def test_a_first_table_of_few_words_leaves_no_direction_free_for_long():
    versions = Versions()
    first = versions.add(noise(0)[:5], WORDS[:5])
    second = versions.add(noise(0))
    third = versions.add(noise(0) + 0.1 * noise(1))
    assert median_cosine(second[:5], first) > 0.99
    assert median_cosine(third, second) > 0.99


def test_rotation_changes_no_cosine():
    versions = Versions()
    versions.add(noise(0))
    given = normalize(noise(0) + noise(1))
    aligned = versions.add(given)
    np.testing.assert_allclose(aligned @ aligned.T, given @ given.T, atol=1e-4)


def test_anchors_name_only_present_words_and_are_bounded(monkeypatch):
    monkeypatch.setattr(alignment, "FREQUENT_WORDS", 60)
    versions = Versions()
    for start in range(0, 400, 20):
        order = np.roll(np.arange(400), -start)
        versions.add(noise(0)[order], [WORDS[at] for at in order])
    assert len(versions.last.anchors.names) == 270
    versions.add(noise(0)[::2], WORDS[::2])
    assert set(versions.last.anchors.names) <= set(WORDS[::2])


@pytest.mark.parametrize(
    ("vectors", "names", "cause"),
    [
        (noise(0), [*WORDS[:20], *(f"other{number}" for number in range(380))], "too few"),
        (noise(1), WORDS, "used quite otherwise"),
    ],
    ids=["other words", "other meanings"],
)
def test_a_table_that_cannot_be_compared_starts_new_anchors(vectors, names, cause):
    versions = Versions()
    versions.add(noise(0))
    aligned = versions.add(vectors, names)
    assert cause in versions.last.why_incomparable
    anchors = versions.last.anchors
    own = aligned[[names.index(name) for name in anchors.names]]
    np.testing.assert_allclose(normalize(anchors.vectors), own, atol=1e-4)


def test_a_copy_is_outgrown_by_many_small_steps_as_by_one_large():
    versions = Versions()
    versions.add(noise(0)[:200], WORDS[:200])
    causes = []
    for count in (220, 240, 260):
        versions.add(noise(0)[:count], WORDS[:count], is_catching_up=True)
        causes.append(versions.last.why_incomparable)
    assert causes == [None, None, alignment.OUTGROWN]

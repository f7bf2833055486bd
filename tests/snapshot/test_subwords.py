"""What the blend of spelling does for words."""

import hashlib
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ri_stream import parallel
from ri_stream.snapshot.builder import grams, subwords
from ri_stream.snapshot.linalg.dense import normalize
from ri_stream.snapshot.linalg.products import Quantized

WIDTH = 200


@pytest.fixture
def blend(tmp_path):
    def blend(vectors, counts, step=1):
        """From a dict of vectors, and one of the counts that are not 5. `step` skips words."""
        words = sorted(vectors)
        matrix = normalize(np.array([vectors[word] for word in words]))
        seen = np.array([counts.get(word, 5) for word in words])
        chosen = np.arange(0, len(words), step)
        blended = matrix[chosen]
        subwords.blend(words, seen, Quantized.of(matrix), chosen, blended, tmp_path)
        return dict(zip(words[::step], normalize(blended), strict=True))

    return blend


def directions(count, seed=0):
    return normalize(np.random.default_rng(seed).normal(size=(count, WIDTH)))


def forms(noise):
    """Four forms of one stem, each its meaning plus so much noise, and that meaning."""
    meaning, *errors = directions(5)
    words = "wander", "wanders", "wandered", "wandering"
    return {
        word: meaning + noise * error for word, error in zip(words, errors, strict=True)
    }, meaning


def test_rare_form_borrows_from_the_other_forms_and_a_frequent_one_hardly_does(blend):
    vectors, meaning = forms(1.5)
    before = normalize(vectors["wandered"]) @ meaning
    assert blend(vectors, {})["wandered"] @ meaning > before + 0.1
    assert blend(vectors, {"wandered": 10**6})["wandered"] @ meaning < before + 0.02


def test_word_that_is_spelt_like_no_other_keeps_its_vector(blend):
    vectors = {**forms(1)[0], "sky": directions(1, 9)[0], "q": np.zeros(WIDTH)}
    blended = blend(vectors, {})
    assert blended["sky"] @ vectors["sky"] == pytest.approx(1, abs=1e-5)
    assert not blended["q"].any()


def test_name_is_not_drawn_to_its_look_alikes_once_its_contexts_are_known(blend):
    vectors, meaning = forms(0.5)
    name = directions(1, 9)[0]
    vectors["wanda"] = name - (name @ meaning) * meaning
    unsure, sure = (blend(vectors, {"wanda": count})["wanda"] @ meaning for count in (5, 400))
    assert unsure > 0.3
    assert sure < 0.1


def test_ending_strengthens_an_inflection_but_gives_none_to_a_name(blend):
    plural, name, *meanings = directions(62)
    stems = [hashlib.sha1(bytes(at)).hexdigest()[:5] for at in range(60)]
    vectors = {f"{stem}s": own + plural / 2 for stem, own in zip(stems, meanings, strict=True)}
    vectors["paris"] = name - (name @ plural) * plural
    blended, word = blend(vectors, dict.fromkeys(vectors, 1000)), f"{stems[0]}s"
    assert blended[word] @ plural > normalize(vectors[word]) @ plural + 0.08
    assert abs(blended["paris"] @ plural) < 0.05


def test_blend_is_the_same_in_parts_of_any_size_and_under_a_rotation(blend, monkeypatch):
    draw = np.random.default_rng(0)
    words = {"".join(draw.choice(list("aé𐍈"), draw.integers(1, 12))) for _ in range(400)}
    vectors = dict(zip(sorted(words), directions(len(words)), strict=True))
    whole = blend(vectors, {})
    rotation = np.linalg.qr(directions(WIDTH, 1))[0]
    monkeypatch.setattr(grams, "PART_ENTRIES", 500)
    monkeypatch.setattr(grams, "BLOCK_WORDS", 30)
    in_parts = blend({word: vector @ rotation for word, vector in vectors.items()}, {})
    assert min(whole[word] @ rotation @ in_parts[word] for word in words) > 0.9999


def plain_blend(words, counts, vectors, step):
    """The blend as its description has it, a word at a time."""
    marked = [f"<{word}>" for word in words]

    def gate(agreement, count):
        trust = count / (count + subwords.HALF_TRUSTED_COUNT)
        return 1 - trust + trust * np.clip(agreement, 0, 1)

    for word, count, vector in zip(marked[::step], counts[::step], vectors[::step], strict=True):
        others, relatives, ending = np.zeros((3, WIDTH))
        own = 0
        for gram in {word[at : at + n] for n in (4, 5, 6) for at in range(len(word) - n + 1)}:
            rest = vectors[[gram in other and other != word for other in marked]]
            size = len(rest) + 1
            weight = (subwords.PREFIX_WEIGHT if gram[0] == "<" else 1) / size**0.5
            own, others = own + weight, others + weight * rest.sum(axis=0)
            if size <= subwords.MAX_RELATIVES:
                relatives += np.maximum(rest @ vector, 0) @ rest / size
        for n in range(2, min(5, len(word) + 1)):
            alike = vectors[[other.endswith(word[-n:]) for other in marked]]
            ending += alike.mean(axis=0) / 3 * (len(alike) > subwords.MIN_ENDING_WORDS)
        cosine = normalize(ending) @ vector
        grams_gate = gate((normalize(others) @ vector + cosine) / subwords.GRAMS_AGREEMENT, count)
        spelling = subwords.GRAMS_WEIGHT * grams_gate * normalize(others + own * vector)
        evidence = np.linalg.norm(relatives) + subwords.HALF_EVIDENCE
        spelling += subwords.RELATIVES_WEIGHT * relatives / evidence
        fading = (subwords.FADING_COUNT / (subwords.FADING_COUNT + count)) ** 0.5
        ending_gate = gate(cosine / subwords.ENDING_AGREEMENT, count)
        yield normalize(normalize(vector + fading * spelling) + ending_gate * ending)


@pytest.mark.parametrize("step", [1, 37])
def test_blend_of_all_words_or_of_some_equals_its_plain_version(blend, step):
    draw = np.random.default_rng(0)
    words = sorted({"".join(draw.choice(list("ab"), draw.integers(1, 14))) for _ in range(500)})
    counts, vectors = draw.integers(5, 500, len(words)), directions(len(words))
    vectors = normalize(vectors + directions(3, 1)[draw.integers(3, size=len(words))])
    count_of = dict(zip(words, counts, strict=True))
    found = blend(dict(zip(words, vectors, strict=True)), count_of, step)
    for word, expected in zip(found, plain_blend(words, counts, vectors, step), strict=True):
        assert found[word] @ expected > 0.9999


@given(st.lists(st.text("aé𐍈", min_size=1, max_size=8), min_size=1, unique=True))
def test_each_gram_lists_the_words_that_contain_it(tmp_path_factory, words):
    marked, scratch = [f"<{word}>" for word in words], tmp_path_factory.getbasetemp()
    every = {
        word[at : at + size]
        for word in marked
        for size in (3, 4)
        for at in range(len(word) - size + 1)
    }
    for only_last, wanted in (
        (False, every),
        (True, [gram for gram in every if gram[-1] == ">"]),
    ):
        expected = [
            (gram[0] == "<", [at for at, word in enumerate(marked) if gram in word])
            for gram in wanted
        ]
        found = [
            (bool(key & 1), values[start:end].tolist())
            for keys, starts, values in grams.find_grams(words, range(3, 5), scratch, only_last)
            for key, start, end in zip(keys, starts, starts[1:], strict=False)
        ]
        assert sorted(found) == sorted(expected)


def test_memory_for_long_random_tokens_does_not_follow_their_number(tmp_path, monkeypatch):
    monkeypatch.setattr(grams, "PART_ENTRIES", 20_000)
    monkeypatch.setattr(grams, "BLOCK_WORDS", 100)
    # Each thread holds a block, so with several the peak depends on how they overlap.
    monkeypatch.setattr(parallel, "MAX_THREADS", 1)

    def peak(count):
        words = [hashlib.sha256(b"%d" % at).hexdigest() for at in range(count)]
        vectors, counts = directions(count)[:, :4].copy(), np.full(count, 5)
        unblended = Quantized.of(vectors)
        tracemalloc.start()
        try:
            subwords.blend(words, counts, unblended, np.arange(count), vectors, tmp_path)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(10)  # loads the kernels
    assert peak(2500) - peak(500) < 2000 * 400

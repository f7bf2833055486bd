import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ri_stream.errors import UsageError
from ri_stream.sums.settings import Settings
from ri_stream.sums.vectors import EITHER, LEFT, SAMPLE, index_vectors
from ri_stream.text.tokens import Tokenizer
from tests import reference
from tests.strategies import SETTINGS


def test_the_reference_hashes_give_their_published_values():
    assert reference.fnv("foobar") == 0x85944171F73967E8
    assert reference.mix(reference.GOLDEN) == 0xE220A8397B1DCDAF


@pytest.mark.parametrize(
    ("settings", "context", "side", "columns"),
    [
        (Settings.of("wide"), "cat", EITHER, [6988]),
        (Settings.of("wide", seed=1), "हिन्दी", LEFT, [19894]),
        (Settings.of("samples"), "42", SAMPLE, [957, 217, 1139, 798, 655, 725, 264, 1576]),
    ],
)
def test_index_vectors_never_change(settings, context, side, columns):
    assert index_vectors(settings, [context], side)[0].tolist() == [columns]


@given(SETTINGS, st.text(), st.integers(0, 3))
def test_index_vectors_follow_the_specification(settings, context, side):
    (columns,), signs = index_vectors(settings, [context], side)
    expected = reference.index_vector(settings, reference.fnv(context), side)
    assert list(zip(columns, signs, strict=True)) == list(expected.items())


def test_similar_contexts_spread_evenly_over_the_columns():
    columns, _ = index_vectors(Settings.of("window"), [f"word{n}" for n in range(45_000)])
    seen = np.bincount(columns.ravel(), minlength=1_800)
    chi_squared = ((seen - 200) ** 2 / 200).sum()
    assert 1_550 < chi_squared < 2_050


@pytest.mark.parametrize(
    ("wanted", "cause"),
    [
        ({"preset": "narrow"}, "preset cannot be 'narrow'"),
        ({"dimensions": 1}, "dimensions cannot be 1"),
        ({"seed": "1"}, "seed cannot be '1'"),
        ({"preset": "window", "nonzeros": 3}, "even number"),
        ({"dimensions": 4, "nonzeros": 5}, "larger than dimensions"),
        ({"preset": "samples", "window": 2}, "has no window"),
        ({"window": 0}, "needs a window"),
        ({"period": "minute"}, "period cannot be 'minute'"),
        ({"language": "turkish"}, "two-letter code"),
        ({"language": "tr", "tokenizer": "words"}, "no rules for languages"),
        ({"tokenizer": "words", "tokenizer_version": 2}, "has no version 2"),
        ({"preset": "items", "truncate": 8}, "never truncated"),
        ({"preset": "samples", "phrases": ["a b"]}, "Phrases need words and a window"),
        ({"phrases": ["new_york"]}, "None of the phrases has two words"),
        ({"phrases": ["a b c d e f g h i"]}, "over 8 words"),
        ({"width": 9}, "no setting width"),
    ],
)
def test_impossible_settings_are_named(wanted, cause):
    with pytest.raises(UsageError, match=cause):
        Settings.of(**wanted)


def test_settings_that_are_not_set_stay_out_of_the_digest():
    released = {
        "preset": "wide", "seed": 0, "dimensions": 65_536, "nonzeros": 1, "window": 5,
        "weighting": "linear", "directed": 1, "truncate": 0, "tokenizer": "words",
    }  # fmt: skip
    assert Settings(**released).as_dict() == released
    full = Settings.of(period="day", language="tr", phrases=["Işık Yılı"])
    assert Settings(**json.loads(json.dumps(full.as_dict()))) == full
    assert full.phrases == ("ışık yılı",)
    assert Settings.of().differences(full) == (
        "language is unset, not tr, period is unset, not day,"
        " the phrases differ in 1, such as 'ışık yılı'"
    )


def test_stored_settings_keep_their_tokenizer_and_new_ones_get_the_newest():
    stored = Settings.of(tokenizer_version=1).as_dict()
    assert "tokenizer_version" not in stored
    old, new = Settings(**stored), Settings.of(tokenizer="standard")
    assert Tokenizer.of(old).words("R&D") == ["r", "d"]
    assert Tokenizer.of(new).words("R&D") == ["r&d"]
    assert Settings(**new.as_dict()) == new
    assert not old.differences({"tokenizer": "standard"})
    assert "version 2, not 1 (--tokenizer-version" in new.differences(old)
    assert "tokenizer_version" not in Settings.of("items").as_dict()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_of_phrases_is_read_as_people_save_it(encoding, tmp_path):
    path = tmp_path / "phrases.txt"
    path.write_text("New  York\t120\r\n\r\nCOVID-19\r\nparis\r\nnew york", encoding)
    settings = Settings.of(phrases=path)
    assert settings.phrases == ("covid 19", "new york")
    assert not settings.differences({"phrases": path})

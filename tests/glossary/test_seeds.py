"""Lists from seeds."""

import json

import pytest

from ri_stream import RiStreamError, View
from tests.glossary.corpus import SUBJECTS, command, index_of, text_of

GRAINS = ["wheat", "barley", "oats", "rye", "maize", "millet"]


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    """Grains follow "of". Words of the same subject but of another kind do not."""
    uses = [(f"of {grain} and", 0, 120) for grain in [*GRAINS, "wheats"]]
    uses += [(f"who {verb} the", 0, 200) for verb in ("harvest", "plough")]
    return index_of(tmp_path_factory.mktemp("seeds") / "index", text_of(*uses))


def test_the_list_has_the_seeds_kind_and_names_unknown_seeds(farm):
    seeds = ["Wheat", "barley", "wheat", "spelt", "spelt wheat"]
    answer = json.loads(command("expand", farm.path, *seeds, "-n", 4, "--json"))
    assert {term["word"] for term in answer["terms"]} == set(GRAINS[2:])
    assert [seed["term"] for seed in answer["seeds"]] == ["wheat", "barley"]
    assert answer["unknown"] == ["spelt", "spelt wheat"]


@pytest.mark.parametrize(
    ("seeds", "message"),
    [(["spelt"], "No seed has a vector: 'spelt'"), ([], "from 1 to"), (["a"] * 101, "from 1 to")],
)
def test_without_usable_seeds_there_is_an_error(farm, seeds, message):
    with pytest.raises(RiStreamError, match=message):
        farm.view().expand(seeds)


def test_a_word2vec_file_gives_a_list_too(farm, tmp_path):
    farm.view().export(tmp_path / "vectors.txt", "word2vec", phrases=False)
    answer = View.open(tmp_path / "vectors.txt").expand(SUBJECTS[5][:3], n=5)
    assert {term.word for term in answer.terms} < set(SUBJECTS[5])

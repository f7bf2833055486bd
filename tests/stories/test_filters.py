import pytest

from ri_stream.errors import UsageError
from ri_stream.query.filters import Filter

FIELDS = {"country": ["de", "at"], "stars": ["5"], "paid": ["true"], "url": ["/a?b=c"]}


@pytest.mark.parametrize(
    ("given", "is_accepted"),
    [
        (None, True),
        ("country=at", True),
        (" country == at ", True),
        ("country=AT", False),
        ("url=/a?b=c", True),
        (["country=fr", "country=de"], True),
        (["country=de", "stars=4"], False),
        ("country!=at", False),
        ("plan!=free", True),
        ("plan=free", False),
        ({"country": ["fr", "de"], "stars": 5, "paid": True}, True),
        ({"paid": False}, False),
    ],
)
def test_any_value_of_a_field_will_do_and_every_field_must_match(given, is_accepted):
    assert Filter.parse(given).accepts(FIELDS) == is_accepted


def test_equal_filters_are_equal_however_they_are_written():
    one = Filter.parse(["b=2", "a=1", "b=1"])
    assert one == Filter.parse({"a": 1, "b": [1, 2]})
    assert one.conditions() == ["a=1", "b=1", "b=2"]
    assert one and not Filter.parse([])
    assert not one.accepts(None)


@pytest.mark.parametrize(
    "given", ["country", "=de", "country=", {"a": []}, {"a": None}, [f"a={n}" for n in range(101)]]
)
def test_a_malformed_filter_is_refused(given):
    with pytest.raises(UsageError, match="filter"):
        Filter.parse(given)


def test_a_field_that_is_not_kept_is_named_with_those_that_are():
    Filter.parse("country=xx").require_kept(FIELDS)
    with pytest.raises(UsageError, match=r"'contry'. They have country, paid.*--keep-field"):
        Filter.parse("contry=de").require_kept(FIELDS)

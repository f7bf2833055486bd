"""What trending, history and drift share: as-of snapshots, empty spans, and later words."""

import pytest

from ri_stream import Index
from ri_stream.errors import InputError, UsageError
from tests.http.serving import OWN_TOKEN, serving
from tests.planted import topical
from tests.support import cli

EMPTY = "The span holds no text. The index has text from 2024-01-01 until 2024-01-05."
# Each day from the second on has a new name for a frequent word of the first subject.
NAMES = ["t0w0", "second", "third", "fourth"]


def add_day(index, number):
    texts = topical(number, 3, 60, words=30)
    documents = {
        f"{number}/{id}": " ".join(NAMES[number] if it == "t0w0" else it for it in text.split())
        for id, text in texts.items()
    }
    index.put(documents, times=f"2024-01-0{number + 1}" if index.settings.period else None)


def grown(path, period):
    """The index, and the name of the snapshot that followed each day."""
    index = Index(path, period=period)
    names = []
    for number in range(len(NAMES)):
        add_day(index, number)
        names.append(index.snapshot(rank=10, document_rank=8, subwords=False).name)
    return index, names


@pytest.fixture(scope="module")
def dated(tmp_path_factory):
    return grown(tmp_path_factory.mktemp("dated") / "index", "day")


@pytest.fixture(scope="module")
def undated(tmp_path_factory):
    return grown(tmp_path_factory.mktemp("undated") / "index", None)


def words_of(trending):
    return [each.word for each in trending.words]


def test_a_named_snapshot_leaves_out_the_later_periods_and_says_so(dated):
    index, names = dated
    view = index.view(names[2])
    for found in view.trending(), view.trending("12h"):
        assert words_of(found) == ["third"]
        assert "from 2024-01-04 on is left out" in found.warning
    assert len(view.history("t1w0").periods) == len(view.periods()) == 3
    drift = view.drift(since="2024-01-03")
    assert drift.after.until == "2024-01-04T00:00:00Z"
    assert names[2] in drift.warning
    with pytest.raises(InputError, match="begins after the text of snapshot"):
        view.trending("2024-01-04")

    assert words_of(view.trending(fresh=True)) == ["fourth"]
    assert view.drift(since="2024-01-03", fresh=True).after.until is None
    assert index.view(names[3]).trending() == index.view().trending()


def test_the_routes_follow_a_named_snapshot_and_give_examples_only_with_the_token(dated):
    index, names = dated
    with serving(index.path, has_public_text=False) as api:
        older = api.get("/v1/trending", params={"snapshot": names[2]})
        assert [(each["word"], each["example"]) for each in older.json()] == [("third", None)]
        assert names[2] in older.headers["Ri-Stream-Warning"]
        for path in "/v1/periods?", "/v1/history?word=t1w0&":
            assert len(api.get(f"{path}snapshot={names[2]}").json()) == 3
        drift = api.get(f"/v1/drift?since=2024-01-03&details=true&snapshot={names[2]}").json()
        assert drift["after"]["until"] == "2024-01-04T00:00:00Z"
        assert api.get("/v1/history?word=t1w0&since=2030").json()["error"] == EMPTY

        [newest] = api.get("/v1/trending", headers={"Authorization": f"Bearer {OWN_TOKEN}"}).json()
        assert "fourth" in newest["example"]["snippet"]


def test_without_periods_a_named_snapshot_ends_the_span_exactly(undated):
    index, names = undated
    found = index.view(names[2]).trending()
    assert words_of(found) == ["third"]
    assert "fourth" not in found.words[0].neighbours
    assert "no periods" in found.compared
    assert found.compared.index(names[1]) < found.compared.index(names[2])
    assert len(index.view(names[2]).history("t1w0").periods) == 3
    assert words_of(index.view().trending()) == ["fourth"]


def test_neighbours_have_no_word_of_a_later_time(dated, monkeypatch):
    view = dated[0].view()
    assert {"third", "fourth"} <= {each.word for each in view.neighbours("second", n=40).neighbours}
    monkeypatch.setattr("ri_stream.query.trends.trending.NEIGHBOURS", 40)
    [trend] = view.trending("2024-01-02", "2024-01-03").words
    assert len(trend.neighbours) == 40
    assert set(NAMES).intersection(trend.neighbours) == {"t0w0"}
    for number, period in enumerate(view.history("t0w9", n=40).periods):
        assert len(period.neighbours) == 40
        assert set(NAMES).intersection(period.neighbours) == set(NAMES[: number + 1])


def test_each_trend_has_an_example_from_its_span(dated, undated):
    [earlier] = dated[0].view().trending("2024-01-02", "2024-01-03").words
    [latest] = undated[0].view().trending().words
    for trend, day in (earlier, "1/"), (latest, "3/"):
        start, end = trend.example.marks[0]
        assert trend.example.snippet[start:end] == trend.word
        assert trend.example.id.startswith(day)
    assert (
        f"  {earlier.example.id}: "
        in cli("trending", dated[0].path, "--since", "2024-01-02", "--until", "2024-01-03").stdout
    )


def test_an_example_is_found_deep_in_a_long_document_and_leaves_with_it(tmp_path):
    index = Index(tmp_path / "index", period="day")
    texts = list(topical(1, 3, 60, words=30).values())
    index.add(texts * 20, times="2024-01-01")
    long = {n: " ".join([*texts[n : n + 40], "storm surge", texts[0]]) for n in range(100)}
    index.put(long, times="2024-01-02")

    def example():
        [found] = [each for each in index.view().trending().words if each.word == "storm surge"]
        return found.example

    first = example()
    assert "storm surge" in first.snippet
    index.forget(first.id)
    assert example().id != first.id


def test_an_empty_span_is_called_empty(dated):
    index, _ = dated
    view = index.view()
    assert view.trending("2030").warning == EMPTY
    with pytest.raises(KeyError) as raised:
        view.history("t0w1", "2030")
    assert str(raised.value) == EMPTY
    for command in "trending", "drift":
        done = cli(command, index.path, "--since", "2030")
        assert done.stdout == ""
        assert EMPTY in done.stderr
        assert "Compared" not in done.stderr


def test_drift_says_when_it_compared_nothing(dated):
    found = dated[0].view().drift(since="2024-01-01")
    assert (found.compared, found.changes) == (0, [])
    assert "no text before the span" in found.warning


def test_a_word_that_a_span_lacks_is_not_said_to_lack_a_vector(dated):
    with pytest.raises(KeyError) as raised:
        dated[0].view().history("fourth", until="2024-01-03")
    assert str(raised.value) == "'fourth' was not seen in this span."


@pytest.mark.parametrize(
    ("until", "message"), [("2024-01-02", "ends before it begins"), ("2024-01-03", "is empty")]
)
def test_a_span_must_end_after_it_begins(dated, until, message):
    view = dated[0].view()
    for query in view.trending, view.drift, view.stories:
        with pytest.raises(UsageError, match=message):
            query(since="2024-01-03", until=until)

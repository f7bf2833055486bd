import json
import random
import shutil

import pytest
from click.testing import CliRunner

from ri_stream import Index, RiStreamError
from ri_stream.cli.main import group
from ri_stream.query.stories import following, reading
from ri_stream.query.stories.database import StoryDatabase
from ri_stream.store.periods import DAY, HOUR
from ri_stream.times import format_time
from tests.http.serving import OWN_TOKEN, serving
from tests.stories.messages import (
    FLOOD,
    LAST_DAY,
    OUTAGE,
    START,
    chatter,
    event,
    index_of,
    put,
    words,
)

EVER = "2000-01-01"
FLOOD_DAY = START + 5 * DAY


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """An outage on the last day, and a smaller flood four days before it."""
    messages = chatter() + event() + event(FLOOD, 8, FLOOD_DAY + HOUR)
    return index_of(tmp_path_factory.mktemp("stories") / "index", messages)


@pytest.fixture
def index(original, tmp_path):
    return Index(shutil.copytree(original.path, tmp_path / "index"))


def stories(index, *span, **options):
    return index.view().stories(*span, **options).stories


def notable(index, *span, **options):
    return [each for each in stories(index, *span, **options) if each.score > 8]


def ids_of(messages):
    return [each["id"] for each in messages]


def test_a_story_has_its_documents_terms_and_course(index):
    digest = index.status(digest=True)["digest"]
    (story,) = notable(index)
    texts = {each["id"]: each["text"] for each in event()}
    assert set(story.terms[:4]) == set(OUTAGE)
    assert (story.count, story.total, len(story.documents)) == (12, 12, 10)
    assert story.title == texts[story.documents[0]]
    assert story.first_seen == "2024-01-10T12:00:00Z"
    assert [step.count for step in story.series] == [1, 0, 0, 0, 0] * 11 + [1]
    assert all(hit.marks and hit.snippet == texts[hit.id] for hit in story.hits)
    assert index.view().story(story.id, n=3, offset=2).documents == list(texts)[2:5]
    assert index.status(digest=True)["digest"] == digest


def test_any_past_span_has_its_own_stories_whatever_was_asked_before(index, original, tmp_path):
    (flood,) = notable(index, "2024-01-06", "2024-01-07")
    assert set(flood.terms[:4]) == set(FLOOD)
    assert not notable(index, "2024-01-07", "2024-01-10")
    other = Index(shutil.copytree(original.path, tmp_path / "other"))
    both = notable(other, EVER)
    assert [each.id for each in notable(index, EVER)] == [each.id for each in both]
    assert both[1].id == flood.id and both[0].score > both[1].score


def test_an_id_lasts_while_the_story_grows_and_across_a_snapshot(index):
    (before,) = notable(index)
    index.snapshot()
    tomorrow = LAST_DAY + DAY
    put(index, chatter(150, tomorrow, DAY) + event(count=30, start=tomorrow, first=12))
    put(index, event(count=1, start=LAST_DAY + 11 * HOUR, first=100))  # a late one, and the first
    (after,) = notable(index, format_time(tomorrow))
    assert (after.id, after.count) == (before.id, 30)
    assert after.total >= 42


def test_a_story_goes_on_when_it_is_no_longer_new_among_the_last_documents(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "HISTORY", reading.ReadLimit(600, 1 << 20))
    monkeypatch.setattr(reading, "CHUNK", reading.ReadLimit(300, 1 << 20))
    began = START + 3 * HOUR
    outage = event(count=300, start=began, length=12 * HOUR)
    index = index_of(tmp_path / "index", chatter(4500, START, 15 * HOUR) + outage)
    (story,) = notable(index, EVER)
    assert 290 <= story.total <= 305
    assert stories(index, format_time(began + 11 * HOUR))[0].id == story.id


@pytest.mark.parametrize("period", ["hour", "year"])
def test_the_period_makes_no_difference(index, tmp_path, period):
    messages = chatter() + event() + event(FLOOD, 8, FLOOD_DAY + HOUR)
    assert stories(index_of(tmp_path / period, messages, period=period)) == stories(index)


def test_times_may_be_dates_of_which_each_has_more_documents_than_a_chunk(tmp_path, monkeypatch):
    messages = [{**each, "time": each["time"] // DAY * DAY} for each in chatter() + event(count=40)]
    (story,) = notable(index_of(tmp_path / "small", messages))
    assert story.count == 40 and len(story.series) == 1

    monkeypatch.setattr(reading, "CHUNK", reading.ReadLimit(60, 1 << 20))
    monkeypatch.setattr(reading, "TIE", reading.ReadLimit(20, 1 << 20))
    (story,) = notable(index_of(tmp_path / "large", messages))
    assert story.count == 40


def test_copies_make_no_story_and_hide_none(index):
    spam = "congratulations {} click here now to claim your free voucher {} before midnight"
    draw = random.Random(0)
    texts = [spam.format("winner", "today")] * 2000
    texts += [spam.format(*words(draw, 1), number) for number in range(300)]
    copies = [
        {"id": f"spam-{number}", "time": LAST_DAY + number * 30_000, "text": text}
        for number, text in enumerate(texts)
    ]
    found = stories(put(index, copies), format_time(LAST_DAY))
    assert found[0].count == 12
    assert not any("voucher" in story.terms for story in found)


def test_reports_that_come_together_every_day_make_no_story(index):
    draw = random.Random(0)
    form = "{} {} quarterly profit {} cents versus {} cents revenue {} million dividend unchanged"
    reports = [
        {
            "id": f"report-{day}-{number}",
            "time": START + day * DAY + 9 * HOUR + number * 1000,
            "text": form.format(*words(draw, 2), *draw.sample(range(99), 3)),
        }
        for day in range(10)
        for number in range(80 if day == 9 else 15)
    ]
    found = stories(put(index, reports), EVER)
    assert found and not any("quarterly" in story.terms for story in found)


def test_shuffled_times_give_nothing_notable(tmp_path):
    messages = chatter() + event(count=40) + event(FLOOD, 40, FLOOD_DAY)
    times = [each["time"] for each in messages]
    random.Random(0).shuffle(times)
    mixed = [{**each, "time": time} for each, time in zip(messages, times, strict=True)]
    assert not notable(index_of(tmp_path / "index", mixed), EVER)


def test_a_filter_finds_what_is_new_only_in_its_segment(tmp_path):
    usual = event(count=200, start=START, length=10 * DAY, first=1000, country="us")
    german = chatter(seed=1, country=["de", "at"]) + event(country="de")
    index = index_of(tmp_path / "index", chatter(country="us") + usual + german)
    (story,) = notable(index, EVER, filter="country=de")
    assert story.count == 12
    assert not notable(index, EVER, filter={"country": ["us", "at"]})
    assert story.id not in [each.id for each in stories(index, EVER)]
    with pytest.raises(RiStreamError, match="no kept field 'land'"):
        stories(index, filter="land=de")

    put(index, event(count=2, length=HOUR // 6, country="fr"))
    assert notable(index, EVER, filter="country=de")[0].count == 10


def test_only_the_latest_filters_are_remembered(tmp_path, monkeypatch):
    monkeypatch.setattr(following, "MAX_SCOPES", 2)
    index = index_of(tmp_path / "index", chatter(400, country="de") + event(country="de"))
    for number in range(5):
        assert notable(index, filter=f"country!={number}")
    with StoryDatabase.of(index.path).transaction() as connection:
        assert connection.execute("SELECT count(DISTINCT segment) FROM members").fetchone() == (2,)


@pytest.mark.parametrize("applied_changes", [1000, 0], ids=["one by one", "all anew"])
def test_deleted_and_edited_documents_leave_at_once(index, monkeypatch, applied_changes):
    monkeypatch.setattr(following, "MIN_APPLIED_CHANGES", applied_changes)
    (before,) = notable(index)
    if not applied_changes:
        with StoryDatabase.of(index.path).transaction() as connection:
            connection.execute("UPDATE progress SET documents = 0")
    messages = event()
    gone = before.documents[0]
    edited, resent, *_ = (each for each in messages if each["id"] != gone)
    index.forget(gone)
    put(index, [{**edited, "text": "all is well"}, {**resent, "title": "A title"}])
    (after,) = notable(index)
    assert (after.id, after.count) == (before.id, 10)
    assert after.title != before.title
    assert {gone, edited["id"]}.isdisjoint(index.view().story(after.id, n=20).documents)

    index.forget(*ids_of(messages)[2:])
    assert before.id not in [each.id for each in stories(index)]
    with pytest.raises(RiStreamError, match="There is no story"):
        index.view().story(before.id)
    kept = b"".join(file.read_bytes() for file in (index.path / "stories").iterdir())
    assert not any(word.encode() in kept for word in OUTAGE)


def test_expired_documents_leave_at_once(index):
    assert len(notable(index, EVER)) == 2
    shortened = Index(index.path, retention="2d", shorten_retention=True)
    assert [each.count for each in notable(shortened, EVER)] == [12]


def test_a_lost_or_damaged_record_is_built_again(index):
    before = stories(index)
    shutil.rmtree(index.path / "stories")
    assert stories(index) == before
    (index.path / "stories/stories.db").write_bytes(b"damage" * 1000)
    assert stories(index) == before


def test_a_reader_that_may_not_write_gets_the_same_answer(index, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("os.geteuid", lambda: (index.path / "data.mdb").stat().st_uid + 1)
        found = stories(index)
    assert not (index.path / "stories").exists()
    assert found == stories(index)


def test_an_index_or_a_span_that_cannot_have_stories_says_why(index, tmp_path):
    plain = Index(tmp_path / "plain")
    plain.put({"a": "some words"})
    with pytest.raises(RiStreamError, match=r"has no periods.*--period"):
        stories(plain)
    dated = Index(tmp_path / "dated", period="day")
    assert dated.view().stories().warning == "The index has no documents yet."
    dated.add("some words", times="2024-01-01")
    with pytest.raises(RiStreamError, match=r"have no ids.*--id-from-text"):
        stories(dated)
    assert "has documents from 2024-01-01" in index.view().stories("2025-01-01").warning
    with pytest.raises(RiStreamError, match="ends before it begins"):
        stories(index, "2024-01-05", "2024-01-02")


def test_the_command_keeps_text_as_text_and_the_route_needs_the_token(index):
    put(index, [{**each, "title": "Down &amp; \x1b[31mout"} for each in event()])

    def run(*arguments):
        return CliRunner().invoke(group, ["stories", str(index.path), *arguments]).stdout

    first, *_ = listed = json.loads(run("--json"))
    assert f"{first['id']}  Down & \\x1b[31mout\n" in run()
    assert "checkout-0 " in run("--open", first["id"])
    with serving(index.path, has_public_text=False) as api:
        assert api.get("/v1/stories").status_code == 401
        api.headers["Authorization"] = f"Bearer {OWN_TOKEN}"
        assert api.get("/v1/stories").json() == listed
        opened = api.get("/v1/story", params={"id": first["id"]}).json()
        assert opened == json.loads(run("--open", first["id"], "--json"))
        assert api.get("/v1/story?id=unknown").status_code == 404
        assert api.get("/v1/stories?filter=country").status_code == 400

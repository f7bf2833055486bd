"""Periods, spans, an index's "now", and retention."""

import random
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ri_stream.errors import StoreError, UsageError
from ri_stream.store import keys
from ri_stream.store.lsm import rollups, runs
from ri_stream.store.model import Batch, Edit
from ri_stream.store.operations import merge, split, subtract
from ri_stream.store.periods import period_end, period_start
from ri_stream.store.policy import StorageOptions
from ri_stream.store.store import Store
from ri_stream.store.writer import Writer
from ri_stream.sums.settings import PERIODS, Settings
from ri_stream.times import format_time, to_milliseconds
from tests import reference
from tests.store.helpers import (
    DAY,
    backed_up,
    command,
    daily_digest,
    daily_rows,
    day,
    edits,
    keyed,
    midnight,
    records,
    samples,
    status,
    write,
)  # fmt: skip
from tests.strategies import as_table

DAILY = Settings.of(period="day")


def ten(number):
    return samples(*[f"day{number} again"] * 10, time=day(number))


def days_held(path):
    with Store(path) as store, store.read() as state:
        return [(each.start - midnight(day(0))) // DAY for each in state.periods()]


def keys_under(path, prefix):
    with Store(path) as store, store.read() as state:
        return [key for key, _ in state.txn.items(prefix)]


def set_clock(monkeypatch, time):
    monkeypatch.setattr("ri_stream.store.timeline.time.time_ns", lambda: time * 1_000_000)


@given(st.datetimes(datetime(2, 2, 1), datetime(9998, 1, 1), timezones=st.just(UTC)))
def test_periods_follow_the_calendar(moment):
    hour = moment.replace(minute=0, second=0, microsecond=0)
    date = hour.replace(hour=0)
    monday, month = date - timedelta(date.weekday()), date.replace(day=1)
    expected = {
        "hour": (hour, hour + timedelta(hours=1)),
        "day": (date, date + timedelta(1)),
        "week": (monday, monday + timedelta(7)),
        "month": (month, (month + timedelta(31)).replace(day=1)),
        "year": (month.replace(month=1), month.replace(month=1, year=month.year + 1)),
    }
    for period in PERIODS:
        found = (
            period_start(period, to_milliseconds(moment)),
            period_end(period, to_milliseconds(moment)),
        )
        assert found == tuple(map(to_milliseconds, expected[period]))


@pytest.mark.parametrize("fold", [False, True])
def test_any_span_is_the_sum_of_its_periods(tmp_path, fold, monkeypatch):
    monkeypatch.setattr(rollups, "ROLLUP_PERIODS", 2)
    monkeypatch.setattr(rollups, "MIN_PERIODS", 4)
    chance = random.Random(0)
    dated = [
        (day(chance.randrange(-18_265, -18_258)), " ".join(chance.choices("abcdef", k=3)))
        for _ in range(30)
    ]  # on both sides of 1970
    write(tmp_path, *(samples(text, time=at) for at, text in dated[:20]), fold=fold, period="day")
    write(tmp_path, *(samples(text, time=at) for at, text in dated[20:]))
    tables = daily_rows(DAILY, dated)
    with Store(tmp_path) as store, store.read() as state:
        assert state.digest() == daily_digest(DAILY, dated)
        assert any(run.parts for run in runs.listed(state.txn)) == fold
        assert state.period_range() == (min(tables), max(tables))
        for since, until in (None, 0), (0, None), (-DAY, DAY), (-DAY + 1, DAY + 1), (DAY, 0):
            texts = [
                text
                for at, text in dated
                if (since is None or midnight(at) + DAY > since)
                and (until is None or midnight(at) < until)
            ]
            span = state.span(since, until)
            assert as_table(span.rows()) == reference.rows(DAILY, texts)
            assert span.counts_of(["b", "z"]).tolist() == ["".join(texts).count("b"), 0]
            assert span.totals.size == (len(texts), 3 * len(texts), 0)
        starts, rows = state.history("a")
        assert starts == [start for start in tables if "a" in tables[start]]
        assert rows.counts.tolist() == [tables[start]["a"][0] for start in starts]
        assert rows.values.tolist() == [v for at in starts for v in tables[at]["a"][1].values()]


def test_a_rollup_follows_late_records_compaction_and_expiry(tmp_path, monkeypatch):
    monkeypatch.setattr(rollups, "ROLLUP_PERIODS", 3)
    monkeypatch.setattr(rollups, "MIN_PERIODS", 6)
    dated, seen = [], set()
    for numbers in range(10), *[[1]] * 6, [11] * 10, [14] * 10:
        dated += (new := [(day(number), f"w{number} a") for number in numbers])
        write(tmp_path, *(samples(text, time=at) for at, text in new), fold=True, retention="10d")
        with Store(tmp_path) as store, store.read() as state:
            texts = [text for at, text in dated if at >= (state.cutoff or 0)]
            assert as_table(state.rows()) == reference.rows(DAILY, texts)
            seen |= {run.number for run in runs.listed(state.txn) if run.parts}
    assert len(seen) > 4
    command("check", tmp_path)


def test_a_document_is_in_the_period_of_its_winning_version(tmp_path):
    write(tmp_path, edits(day(0), a="same text", b="stays"), period="day")
    with Store(write(tmp_path, edits(day(3), a="same text"))) as store, store.read() as state:
        dated = {"a": (day(3), "same text"), "b": (day(0), "stays")}
        assert state.digest() == daily_digest(DAILY, [], dated)
        assert list(state.span(day(1), None).documents()) == [("a", b"same text")]
        assert state.span(None, day(1)).document("a") is None


def test_an_index_without_periods_has_no_spans_and_no_retention(tmp_path):
    with Store(write(tmp_path)) as store, store.read() as state:
        assert state.span(None, None) is state
        with pytest.raises(UsageError, match="no periods"):
            state.span(0, None)
    with pytest.raises(UsageError, match="no periods"):
        write(tmp_path, retention="90d")


def test_a_sample_without_a_time_is_refused(tmp_path):
    for batch in samples("when"), edits(a="when"):
        with pytest.raises(StoreError, match="needs a time"):
            write(tmp_path, batch, period="day")


def test_old_periods_leave_and_late_and_expired_records_are_counted(tmp_path):
    write(tmp_path, *map(ten, range(6)), retention="2d")
    write(tmp_path, samples("late", time=day(3)), samples("too late", time=day(2)), fold=True)
    found = status(tmp_path)
    assert days_held(tmp_path) == [3, 4, 5]
    assert [found[name] for name in ("samples", "late", "expired", "samples_expired")] == [
        31,
        1,
        1,
        30,
    ]
    assert found["time"]["cutoff"] == format_time(midnight(day(3)))
    assert b"day2" not in b"".join(keys_under(tmp_path, keys.ROWS))
    assert "2d, since 2020-01-04T00:00:00Z" in command("status", tmp_path)


def test_nine_wrong_times_or_one_document_sent_often_move_nothing(tmp_path):
    write(tmp_path, ten(0), retention="2d")
    write(tmp_path, samples(*["stray"] * 8, time=day(900)))
    write(tmp_path, *(edits(day(900 + n), stray=f"version {n}") for n in range(12)))
    assert days_held(tmp_path) == [0, 900, 911]


def test_a_jump_of_the_clock_empties_nothing_and_the_cutoff_never_moves_back(tmp_path, monkeypatch):
    write(tmp_path, ten(0), ten(5), retention="2d")
    for time in day(9_000), day(-9_000):
        set_clock(monkeypatch, time)
        write(tmp_path, samples("expired", time=day(2)), samples("on time", time=day(5)))
        assert days_held(tmp_path) == [5]


@pytest.mark.parametrize("old", ["30d", "forever"])
def test_shortening_the_retention_says_what_it_deletes_and_needs_a_flag(tmp_path, old):
    write(tmp_path, *map(ten, range(6)), period="day", retention=old)
    message = "30 of its 60 samples, in the 3 periods before 2020-01-04.*--shorten-retention"
    with pytest.raises(UsageError, match=message):
        write(tmp_path, retention="2d")
    assert len(days_held(tmp_path)) == 6
    Writer(tmp_path, {}, StorageOptions("2d", shorten_retention=True)).close()
    assert days_held(write(tmp_path, retention="1y")) == [3, 4, 5]
    assert days_held(write(tmp_path, ten(0), ten(20))) == [3, 4, 5, 20]


@pytest.mark.parametrize("typed", ["90", "6m", "0d", "-1d", "a week", "9999999y", 90])
def test_a_retention_that_may_be_a_slip_is_refused(typed):
    with pytest.raises(UsageError, match="retention cannot be"):
        StorageOptions(typed)


def test_an_expired_version_still_deletes_the_one_before(tmp_path):
    write(
        tmp_path,
        ten(5),
        edits(day(5), a="local"),
        keyed(0, 0, day(5), "k", "kafka", day(5)),
        retention="2d",
    )
    write(tmp_path, edits(day(0), a="old"), keyed(1, 0, day(6), "k", "old", day(0)))
    assert status(tmp_path)["digest"] == daily_digest(DAILY, [(day(5), "day5 again")] * 10)


def test_a_tombstone_stays_while_an_older_version_could_count(tmp_path):
    # These documents are dated five days after their Kafka timestamps.
    write(
        tmp_path,
        keyed(0, 0, day(-5), "a", "x", day(0)),
        keyed(0, 1, day(1), "k", None),
        retention="2d",
    )
    write(tmp_path, ten(6), keyed(1, 0, day(0), "k", "deleted already", day(5)))
    assert status(tmp_path)["documents"] == 0
    assert keys_under(write(tmp_path, ten(10)), keys.DOCUMENT) == []


def test_expired_documents_are_gone_at_once_and_deleted_a_few_with_each_commit(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("ri_stream.store.writer.EXPIRIES_A_COMMIT", 2)
    monkeypatch.setattr("ri_stream.store.documents.DOCUMENTS_A_TRANSACTION", 2)
    write(tmp_path, edits(day(0), **dict.fromkeys("abcdefghijklmn", "old")), retention="2d")
    write(tmp_path, ten(2), ten(4))
    assert len(keys_under(tmp_path, keys.DOCUMENT)) == 12
    write(tmp_path, edits(day(5), n="back again"))
    samples_left = [(day(n), f"day{n} again") for n in (2, 4)] * 10
    expected = daily_digest(DAILY, samples_left, {"n": (day(5), "back again")})
    assert status(tmp_path)["digest"] == expected
    command("check", tmp_path)
    assert keys_under(write(tmp_path, fold=True), keys.DOCUMENT) == [b"n"]


def test_a_steady_stream_stays_level(tmp_path):
    chance, sizes = random.Random(0), []
    with Writer(tmp_path, {}, StorageOptions("5d")) as writer:
        for number in range(60):
            texts = [
                " ".join(f"w{number}x{chance.randrange(500)}" for _ in range(60)) for _ in range(20)
            ]
            batch = keyed(0, number, day(number), "", None)
            batch.edits = [
                Edit(f"{number}-{n}", text.encode(), number, day(number), day(number))
                for n, text in enumerate(texts)
            ]
            writer.commit([batch])
            writer.fold()
            with writer.store.read() as state:
                sizes.append(sum(len(key) + len(value) for key, value in state.txn.items(b"")))
        assert len(keys_under(tmp_path, keys.DOCUMENT)) == 6 * 20
        assert max(sizes[15:]) < 1.1 * sizes[15]
        assert writer.store.size_bytes() < sum(sizes[15::6])  # freed pages are used again


def test_merge_takes_the_latest_cutoff_and_the_longest_retention(tmp_path):
    slow = write(tmp_path / "slow", ten(0), edits(day(1), a="old"), ten(4), retention="30d")
    merge(tmp_path / "out", [slow, write(tmp_path / "fast", ten(2), ten(5), retention="2d")])
    survivors = [(day(n), f"day{n} again") for n in (4, 5)] * 10
    found = status(tmp_path / "out")
    assert found["digest"] == daily_digest(DAILY, survivors)
    assert (found["time"]["retention"], found["samples_expired"]) == ("30d", 21)
    command("check", tmp_path / "out")


def test_the_shards_of_a_split_do_not_count_a_stray_time_once_each(tmp_path):
    stray = records(0, 0, *["stray"] * 3, time=day(900))
    parts = split(tmp_path / "parts", 4, write(tmp_path / "whole", ten(0), stray, retention="2d"))
    merge(tmp_path / "out", parts)
    assert days_held(tmp_path / "out") == [0, 900]


def test_subtract_keeps_periods_and_refuses_a_span_in_which_some_expired(tmp_path):
    early = backed_up(live := write(tmp_path / "live", ten(0), retention="2d"), tmp_path / "early")
    write(live, samples("late", time=day(0)), edits(day(1), a="new"))
    subtract(tmp_path / "span", live, early)
    expected = daily_digest(DAILY, [(day(0), "late")], {"a": (day(1), "new")})
    assert status(tmp_path / "span")["digest"] == expected
    command("check", tmp_path / "span")
    with pytest.raises(StoreError, match="Periods expired"):
        subtract(tmp_path / "out", write(live, ten(3)), early)


def test_a_retracted_sample_whose_period_has_expired_changes_nothing(tmp_path):
    before = status(write(tmp_path, samples("half", time=day(0)), ten(5), retention="2d"))
    assert (
        status(write(tmp_path, Batch(retracted=[b"half"], retracted_times=[day(0)])))["digest"]
        == before["digest"]
    )

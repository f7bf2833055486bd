import email.utils
from datetime import UTC, date, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ri_stream.errors import UsageError
from ri_stream.times import (
    BadTime,
    TimeFormat,
    format_time,
    parse_bound,
    parse_duration,
    parse_time,
    parse_times,
)

NOON = "2024-03-01T12:00:00Z"


@pytest.mark.parametrize(
    "value",
    [
        *(NOON, "2024-03-01 12:00", "2024-03-01t13:00:00.000+01:00", "20240301T120000"),
        *("2024-03-01 12:00:00 UTC", "2024/03/01 12:00:00", " 2024-03-01T12:00:00.000000001Z "),
        *("2024-03-01 13:00:00 +0100", "2024-03-01 13:00:00.0001 +0100 CET", "2024-03-01_12:00"),
        *("2024-03-01T13:00+01:00[Europe/Paris]", "2024.3.1 12:00", "2024年3月1日 12:00"),
        *("2024-03-01 12:00:00 PM", "2024-03-01 01:00:00.000000 PM +01:00", "20240301120000"),
        *("Fri, 01 Mar 2024 07:00:00 -0500", "1 Mar 2024 12:00 GMT", "1 Mar 2024 06:00 CST"),
        *("Fri, 01 Mar 2024 01:00:00 PM +0100", "Fri, 1 Mar 2024 13:00:00 +0100 (CET)"),
        *("Mar 1, 2024 7:00 AM EST", "March 1st, 2024 at 12 p.m.", "Mar 2, 2024 12:00 AM +12"),
        *("Fri Mar 01 21:00:00 JST 2024", "Fri Mar  1 13:00:00 CET 2024", "1 Mar 2024, 12:00"),
        *("Fri Mar 01 12:00:00 +0000 2024", "01/Mar/2024:17:30:00 +0530", "01-MAR-2024 12:00"),
        "Fri Mar 01 2024 13:00:00 GMT+0100 (Central European Standard Time)",
        *("Fri,01 Mar 2024 12:00:00 GMT", "20240301_120000", "20240301T1300 +0100"),
        "Mar 1, 2024, 12:00:00\u202fPM",
        *(1709294400, 1709294400.25, "1709294400", 1709294400000, "1709294400000.0"),
        *(1709294400 * 10**6, 1709294400 * 10**9, 20240301120000),
    ],
)
def test_a_time_is_taken_as_people_write_it(value):
    assert format_time(parse_time(value)) == NOON


@pytest.mark.parametrize(
    "value",
    ["1790-01-01", "1790", "1790-01", "17900101", "Jan 1790", "1 January 1790", date(1790, 1, 1)],
)
def test_a_date_is_its_first_moment(value):
    assert format_time(parse_time(value)) == "1790-01-01T00:00:00Z"


@given(st.datetimes(datetime(1000, 1, 1), datetime(9000, 1, 1)), st.integers(-12 * 60, 14 * 60))
def test_what_pythons_writers_give_is_read_back(moment, offset):
    moment = moment.replace(microsecond=0, tzinfo=timezone(timedelta(minutes=offset)))
    written = [
        moment.isoformat(),
        email.utils.format_datetime(moment),
        moment.strftime("%B %d, %Y %I:%M:%S %p %z"),
        moment.strftime("%a %b %d %H:%M:%S %z %Y"),
    ]
    assert {parse_time(text) for text in written} == {moment.timestamp() * 1000}


@pytest.mark.parametrize(
    ("cause", "values"),
    [
        ("missing", [None, " "]),
        ("day first", ["01/02/2024", "1.2.24", "31.12.2026", "12/31/2026 10:00"]),
        ("ambiguous number", [2024, 0, 20240301, 45352.5, float("nan"), 5 * 10**10, 10**400]),
        ("ambiguous number", ["010320261230"]),
        ("digits could be a date", ["202603011230", 202603011230, "2099030112", 9903011230]),
        ("not ISO", ["yesterday", "1 Mar 24 1:00", "1 Mai 2024", "2024-03-01T09.30", "Mar 1"]),
        ("does not exist", ["2024-13-01", "30 Feb 2024", "1 Mar 2024 13:00 PM"]),
        ("zone", ["1 Mar 2024 12:00 IST", "Fri Mar 01 12:00:00 CST 2024", "2024-03-01 12:00 BST"]),
        ("year 0, 1 or 9999", ["9999-12-31", "0001-01-01", "0000-00-00 00:00:00", date.max]),
        ("neither", [True]),
    ],
)
def test_a_time_is_never_guessed(cause, values):
    for value in values:
        with pytest.raises(BadTime, match=cause):
            parse_time(value)


def test_a_date_in_digits_is_noticed_among_many_numbers():
    with pytest.raises(BadTime):
        parse_times([10**11, 202603011230, 10**12])


@pytest.mark.parametrize(
    ("format", "value"),
    [
        ("%d.%m.%Y %H:%M", "1.3.2024 12:00"),
        ("%m/%d/%y %I:%M %p", " 03/01/24 12:00 PM"),
        ("%Y%m%d%H", 2024030112),
        ("%Y%m%d%H%M", 202403011200.0),
        ("%F %T %Z", "2024-03-01 21:30:00 ACST"),
        ("%-d %b %Y %R %Z", "1 Mar 2024 07:00 EST"),
        ("%d.%m.%Y", datetime(2024, 3, 1, 12, tzinfo=UTC)),
        ("days", 19783.5),
        ("excel", "45352.5"),
        ("%s", "1709294400"),
        ("nanoseconds", 1709294400 * 10**9),
    ],
)
def test_a_named_format_settles_the_meaning(format, value):
    assert format_time(TimeFormat(format).parse(value)) == NOON


@pytest.mark.parametrize(
    ("format", "value", "cause"),
    [
        ("%d.%m.%Y", "12/31/2026", "does not match"),
        ("%F %T %Z", "2024-03-01 12:00:00 IST", "does not match"),
        ("%Y%m%d%H%M%S", "202603011230", "fewer digits"),
        ("%d.%m.%Y", "31.12.9999", "9999"),
        ("%d.%m.%Y", None, "missing"),
        ("days", 1709294400, "out of range"),
        ("days", "soon", "not a number"),
    ],
)
def test_a_value_must_fit_the_named_format(format, value, cause):
    with pytest.raises(BadTime, match=cause):
        TimeFormat(format).parse(value)


@pytest.mark.parametrize("format", ["dd.MM.yyyy", "%d.%m", "%Y %Q", "%Y %Y", "%F %I", "%F %H %p"])
def test_a_format_that_would_misread_is_refused(format):
    with pytest.raises(UsageError):
        TimeFormat(format)


@pytest.mark.parametrize(
    ("bound", "expected"),
    [
        ("36h", "2024-05-30T00:00:00Z"),
        ("30min", "2024-05-31T11:30:00Z"),
        ("3mo", "2024-02-29T12:00:00Z"),
        ("12 months ago", "2023-05-31T12:00:00Z"),
        ("99999mo", "0001-01-01T00:00:00Z"),
        ("Jan 2019", "2019-01-01T00:00:00Z"),
        ("2019", "2019-01-01T00:00:00Z"),
        ("1 Sept 2019, 14:30 UTC", "2019-09-01T14:30:00Z"),
    ],
)
def test_a_span_ends_at_a_date_or_an_age(bound, expected):
    assert format_time(parse_bound(bound, parse_time("2024-05-31T12:00"))) == expected


@pytest.mark.parametrize(("bound", "advice"), [("3m", "3mo.*3min"), ("3M", "3mo"), ("soon", "7d")])
def test_an_unclear_end_of_a_span_is_refused_with_the_choices(bound, advice):
    with pytest.raises(UsageError, match=advice):
        parse_bound(bound, 0)


def test_in_a_duration_m_is_minutes():
    texts = ["10m", "10min", "600", "5ms", "3mo", "x"]
    assert list(map(parse_duration, texts)) == [600, 600, 600, 0.005, None, None]

"""Converts between Python's dates and milliseconds since 1970."""

from datetime import UTC, date, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)
PLACEHOLDER = 'is in the year 0, 1 or 9999, which databases use for "unknown" and "never"'


class BadTime(ValueError):
    """Its message is a clause about the value, such as "is missing", and never quotes it."""


def to_milliseconds(moment: date) -> int:
    """A date means its first moment, and a time without a zone is in UTC."""
    if not isinstance(moment, datetime):
        moment = datetime(moment.year, moment.month, moment.day)
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=UTC)
    return (moment - EPOCH) // MILLISECOND


def checked_milliseconds(moment: date) -> int:
    """As `to_milliseconds`, but raises BadTime for a date that stands for no date."""
    if not 1 < moment.year < 9999:
        raise BadTime(PLACEHOLDER)
    return to_milliseconds(moment)


def to_datetime(milliseconds: int) -> datetime:
    return EPOCH + milliseconds * MILLISECOND


def format_time(milliseconds: int) -> str:
    """ISO 8601 to the second, such as 2026-03-01T12:00:00Z."""
    text = to_datetime(milliseconds).isoformat(timespec="seconds")
    return text.replace("+00:00", "Z")

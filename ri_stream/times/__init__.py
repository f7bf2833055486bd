"""Times and durations as people write them. A time is kept as milliseconds since 1970, in UTC."""

from ri_stream.times.durations import UNIT_SECONDS, parse_bound, parse_duration
from ri_stream.times.epoch import BadTime, format_time, to_datetime, to_milliseconds
from ri_stream.times.formats import TimeFormat
from ri_stream.times.parsing import parse_time, parse_times

__all__ = [
    "UNIT_SECONDS",
    "BadTime",
    "TimeFormat",
    "format_time",
    "parse_bound",
    "parse_duration",
    "parse_time",
    "parse_times",
    "to_datetime",
    "to_milliseconds",
]

"""The options that queries share."""

from typing import Any

import click

from ri_stream.cli.options.core import Decorator, Line, option, together

span_options: Decorator[Any] = together(
    option("--since", metavar="T", help="From this time on: ISO 8601, or an age such as 7d."),
    option("--until", metavar="T", help="Up to this time, which is left out."),
)
filter_option: Decorator[Any] = option(
    "--filter",
    type=Line(),
    multiple=True,
    metavar="FIELD=VALUE",
    help="Only documents whose kept field has this value, or with != lacks it. May be repeated.",
)


def number_option(default: int, meaning: str) -> Decorator[Any]:
    return option("-n", "--number", "n", type=click.IntRange(1), default=default, help=meaning)

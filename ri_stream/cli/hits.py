"""Documents on a terminal: a line with the title, and below it the snippet and the link."""

import sys

import click

from ri_stream.cli.output import printable
from ri_stream.query.documents import Hit


def print_hits(hits: list[Hit]) -> None:
    width = max((len(printable(hit.id)) for hit in hits), default=0)
    # A pipe gets one line for each document.
    separator = "\n    " if sys.stdout.isatty() else "  "
    for hit in hits:
        heading = [printable(hit.id).ljust(width), f"{hit.score:z6.3f}"]
        title = printable(" ".join((hit.title or "").split()))
        if title:
            heading.append(click.style(title, bold=True))
        if hit.time:
            heading.append(hit.time[:10])
        lines = ["  ".join(heading), _marked_snippet(hit), printable(hit.link or "")]
        click.echo(separator.join(line for line in lines if line))


def _marked_snippet(hit: Hit) -> str:
    """Click leaves the styles out where the output is no terminal."""
    text = hit.snippet or ""
    parts = []
    done = 0
    for start, end in hit.marks:
        parts.append(printable(text[done:start]))
        parts.append(click.style(printable(text[start:end]), bold=True, fg="green"))
        done = end
    parts.append(printable(text[done:]))
    return "".join(parts)

"""Results on standard output, and progress on a terminal. Users' text stays text in both."""

import contextlib
import dataclasses
import json
import sys
from collections.abc import Iterator, Sequence

import click

from ri_stream.progress import Progress, silent

# They are part of the spelling of emoji and of Persian words.
JOINERS = "\u200c\u200d"


def printable(text: str) -> str:
    """Escapes what a terminal or a log reader would act on."""
    return "".join(map(_printable_character, text))


def _printable_character(character: str) -> str:
    if character.isprintable() or character in JOINERS:
        return character
    return ascii(character).strip("'")


def print_json(value: object) -> None:
    click.echo(json.dumps(value, allow_nan=False, default=dataclasses.asdict))


def print_table(rows: Sequence[Sequence[object]]) -> None:
    from rich.cells import cell_len, set_cell_size

    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo("  ".join(map(set_cell_size, row, widths)).rstrip())


@contextlib.contextmanager
def progress_bar() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import console, progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    terminal = console.Console(stderr=True)
    with progress.Progress(
        *columns, console=terminal, transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("Starting", total=None)

        def show(stage: str, done: float, total: float | None) -> None:
            bar.update(task, description=printable(stage), completed=done, total=total)

        yield show

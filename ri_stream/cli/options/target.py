"""A command's index or snapshot, and its output. Each is an argument, or else an option."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click
from click.core import ParameterSource

from ri_stream.cli.options.core import PATH, Decorator, option, option_group


class Target(NamedTuple):
    path: Path
    arguments: tuple[str, ...]  # those after the path


def target_options(
    usage: str,
    minimum: int = 0,
    maximum: int | None = 0,
    *,
    has_out: bool = False,
    is_target: Callable[[Path], bool] = Path.exists,
) -> Decorator[Any]:
    """Gives a command a `target`. `usage` is like "SNAP WORD...", and the bounds leave SNAP out.

    With `has_out`, the last argument is the output, for which --out may stand. `is_target` tells a
    typed path from the first of the other arguments, where a configured index could be meant.
    """
    name, _, rest = usage.partition(" ")

    def is_path(arguments: tuple[str, ...]) -> bool:
        if maximum is not None and len(arguments) > maximum:
            return True
        try:
            return len(arguments) > minimum and is_target(Path(arguments[0]))
        except OSError:  # such as a query that is too long for a file name
            return False

    def lacks_out(index: Path | None, arguments: tuple[str, ...]) -> bool:
        if len(arguments) != minimum:
            return len(arguments) < minimum
        return index is None or (not _is_typed("index") and Path(arguments[0]).is_dir())

    def build(index: Path | None, arguments: tuple[str, ...], out: str | None = None) -> Target:
        if out is not None and (_is_typed("out") or lacks_out(index, arguments)):
            arguments = (*arguments, out)
        # A variable or a config file serves many commands, so a path that is typed overrides it.
        if arguments and (index is None or (is_path(arguments) and not _is_typed("index"))):
            index = Path(arguments[0])
            arguments = arguments[1:]
        if index is None:
            raise click.UsageError(f"Missing argument '{name}'. Give a path, or --index.")
        if len(arguments) < minimum:
            raise click.UsageError(f"Missing argument '{rest}'.")
        if maximum is not None and len(arguments) > maximum:
            raise click.UsageError(f"Got unexpected extra argument ({arguments[maximum]}).")
        return Target(index, arguments)

    options: list[Decorator[Any]] = [
        click.argument("arguments", nargs=-1, metavar=f"[{name}] {rest}".strip()),
        option("--index", type=PATH, metavar="DIR", help=f"The index, in place of {name}."),
    ]
    if has_out:
        options.append(option("--out", metavar="PATH", help="In place of OUT."))
    return option_group("target", build, *options)


def _is_typed(name: str) -> bool:
    context = click.get_current_context()
    return context.get_parameter_source(name) is ParameterSource.COMMANDLINE

"""An option is declared once. Its flag, its variable and its TOML key follow from that."""

import dataclasses
import difflib
import functools
import tomllib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, TypeVar

import click

from ri_stream.cli import logs
from ri_stream.errors import UsageError
from ri_stream.times import parse_duration

Function = TypeVar("Function", bound=Callable[..., Any])
Decorator = Callable[[Function], Function]

PATH = click.Path(path_type=Path)


def key_of(flags: tuple[str, ...] | list[str]) -> str:
    """The TOML key: the first long flag, without its dashes."""
    flag = next(flag for flag in flags if flag.startswith("--"))
    positive = flag.partition("/")[0]  # of --name/--no-name
    return positive.removeprefix("--")


def option(*flags: str, **details: Any) -> Decorator[Any]:
    variable = "RI_STREAM_" + key_of(flags).upper().replace("-", "_")
    return click.option(*flags, envvar=variable, **{"show_default": True, **details})


def together(*decorators: Decorator[Any]) -> Decorator[Any]:
    def decorate(function: Function) -> Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def option_group(
    name: str, build: Callable[..., object], *options: Decorator[Any]
) -> Decorator[Any]:
    """Gives a command one typed argument, `name`, which `build` makes from these options.

    The options are passed to `build` by keyword. Groups can be nested.
    """

    @functools.wraps(build, updated=())
    def call_build(**values: Any) -> object:
        return build(**values)

    builder = together(*options)(call_build)
    parameters = builder.__click_params__

    def decorate(function: Callable[..., object]) -> Callable[..., object]:
        @functools.wraps(function)
        def with_group(**values: Any) -> object:
            own = {each.name: values.pop(each.name) for each in parameters}
            return function(**values, **{name: builder(**own)})

        vars(with_group)["__click_params__"] = [
            *getattr(function, "__click_params__", ()),
            *parameters,
        ]
        return with_group

    return decorate


def given(**values: object) -> dict[str, Any]:
    """A group's options that were given, for those that an index remembers or a preset fills in."""
    return {name: value for name, value in values.items() if value is not None and value != ()}


def dataclass_options(declared: Any, *names: str) -> Decorator[Any]:
    """An option for each field, or for the named ones.

    A field's metadata has `help`, and may have `allowed`, `type`, `metavar` and `multiple`. A field
    without `help` is no option.
    """
    options: list[Decorator[Any]] = []
    for field in dataclasses.fields(declared):
        if "help" not in field.metadata or (names and field.name not in names):
            continue
        allowed = field.metadata.get("allowed")
        kind = field.metadata.get("type", type(field.default))
        if isinstance(allowed, range):
            kind = click.IntRange(allowed[0], allowed[-1])
        elif allowed:
            kind = click.Choice(allowed)
        elif field.metadata.get("multiple"):
            kind = Line()
        name = field.name.replace("_", "-")
        flag = f"--{name}/--no-{name}" if kind is bool else f"--{name}"
        details = {key: field.metadata.get(key) for key in ("help", "metavar", "multiple")}
        options.append(option(flag, type=kind, default=None, **details))
    return together(*options)


class Line(click.types.StringParamType):
    """For an option that may be repeated: its variable holds a value a line, not a value a word."""

    envvar_list_splitter = "\n"


class Duration(click.ParamType[float]):
    """Seconds, from text such as 90, 30s, 10m, 2h or 1d."""

    name = "duration"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        seconds = parse_duration(str(value))
        if seconds is None:
            self.fail(f"{value!r} is not a duration such as 30s, 10m, 2h or 1d.", param, ctx)
        return seconds


json_option = option("--json", "as_json", is_flag=True, help="Print one JSON value.")


def command(name: str) -> Callable[[Callable[..., None]], click.Command]:
    """A command, with the options that every command has."""
    common: Decorator[Any] = together(
        option(
            "--config",
            type=PATH,
            metavar="FILE",
            is_eager=True,
            expose_value=False,
            callback=_read_config,
            help="A TOML file of options.",
        ),
        option(
            "--log-format",
            type=click.Choice(["text", "json"]),
            default="text",
            expose_value=False,
            callback=_set_log_format,
            help="How logs are written.",
        ),
    )

    def decorate(function: Callable[..., None]) -> click.Command:
        # Click would cut the summary to the width of one line.
        summary = (function.__doc__ or "").partition("\n")[0]
        built: click.Command = common(click.command(name, short_help=summary)(function))
        return built

    return decorate


def _set_log_format(context: click.Context, _: click.Parameter, style: str) -> None:
    is_daemon = context.command.name in ("run", "serve")
    logs.configure("timed" if style == "text" and is_daemon else style)


def _read_config(context: click.Context, _: click.Parameter, path: Path | None) -> None:
    """Keys at the top serve every command that has the option; a table serves one command."""
    if path is None:
        return
    try:
        config = tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"{path} is not TOML in UTF-8: {error}.", "Correct it.") from None
    own = _options(context.command)
    tables = {key: config.pop(key) for key in list(config) if isinstance(config[key], dict)}
    shared = _dashed(config)
    specific = _dashed(tables.get(str(context.command.name), {}))
    unknown = _unknown_keys(context, tables.keys(), shared.keys() - own.keys())
    unknown |= specific.keys() - own.keys()
    if unknown:
        key = min(unknown)
        raise UsageError(f"{path} has the unknown key {key}.", _key_advice(key, own))
    context.default_map = {
        str(own[key].name): _as_typed(value, own[key].multiple)
        for key, value in {**shared, **specific}.items()
        if key in own
    }


def _unknown_keys(context: click.Context, tables: Collection[str], keys: set[str]) -> set[str]:
    """The tables that name no command, and the keys that no command has."""
    root = context.find_root().command
    assert isinstance(root, click.Group)
    names = root.list_commands(context)
    for name in names:
        if not keys:  # importing a command takes time
            break
        other = root.get_command(context, name)
        assert other is not None
        keys = keys - _options(other).keys()
    return keys | (set(tables) - set(names))


def _key_advice(key: str, known: Collection[str]) -> str:
    if key.startswith("no-"):
        return f"Write `{key.removeprefix('no-')} = false`."
    close = difflib.get_close_matches(key, known, 1)
    return f"Did you mean {close[0]}?" if close else "A key is a long flag without its dashes."


def _as_typed(value: Any, multiple: bool) -> Any:
    """A TOML value as it would be typed, so that it meets the same checks as a flag."""
    if not multiple:
        return str(value)
    items = value if isinstance(value, list) else [value]
    return [str(item) for item in items]


def _dashed(table: dict[str, Any]) -> dict[str, Any]:
    return {key.replace("_", "-"): value for key, value in table.items()}


def _options(of: click.Command) -> dict[str, click.Option]:
    return {key_of(param.opts): param for param in of.params if isinstance(param, click.Option)}

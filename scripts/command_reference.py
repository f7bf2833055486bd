"""Writes docs/commands.md from the declarations: python -m scripts.command_reference"""

import inspect
from collections import defaultdict
from pathlib import Path

import click

from ri_stream.cli.main import COMMANDS, group

PAGE = Path(__file__).parent.parent / "docs" / "commands.md"

INTRODUCTION = """\
# Commands

<!-- Written by `python -m scripts.command_reference`. Change the declarations, not this page. -->

Results go to standard output, and progress and logs to standard error. The exit status is 0 when
done, 1 after a failure and 2 for wrong usage.

An option has three spellings, and the first one found wins:

| Flag | Variable | TOML, with `--config FILE` |
|---|---|---|
| `--min-count 10` | `RI_STREAM_MIN_COUNT=10` | `min-count = 10` |
| `--eval a --eval b` | `RI_STREAM_EVAL=a:b` | `eval = ["a", "b"]` |
| `--json` | `RI_STREAM_JSON=true` | `json = true` |

A key at the top of the TOML file serves every command that has the option. A key in a table such
as `[run]` serves that command, and wins. An unknown key is an error. In a variable, several paths
are separated by colons, fields and conditions by line breaks, and other values by spaces.
"""


def render() -> str:
    root = click.Context(group, info_name="ri-stream")
    contexts = {
        name: click.Context(group.get_command(root, name), root, name, terminal_width=10_000)
        for name in COMMANDS
    }
    users = defaultdict(list)
    for name, context in contexts.items():
        for param in context.command.params:
            if isinstance(param, click.Option) and not param.hidden:
                users[_row(param, context)].append(name)
    groups = defaultdict(list)
    for row, names in users.items():
        groups[tuple(names)].append(row)
    # A table of its own is worth it for options that are many, or that every command has.
    shared = [
        names
        for names, rows in groups.items()
        if len(names) > 1 and (len(rows) > 2 or names == COMMANDS)
    ]
    parts = [INTRODUCTION]
    for name, context in contexts.items():
        own = [row for row, names in users.items() if name in names and tuple(names) not in shared]
        parts.append(_section(context, own, [of for of in shared if name in of and of != COMMANDS]))
    parts += [f"## {_title(names)}\n\n{_table(groups[names])}" for names in shared]
    return "\n".join(parts)


def _section(context, rows, shared):
    usage = " ".join([context.command_path, *context.command.collect_usage_pieces(context)])
    text = inspect.cleandoc(context.command.help).replace("\b\n", "")
    parts = [f"## {context.info_name}\n", f"`{usage}`\n", f"{text}\n"]
    if rows:
        parts.append(_table(rows))
    if shared:
        links = (f"[{_listed(names)}](#{_anchor(_title(names))})" for names in shared)
        parts.append(f"It also has the options of {'; of '.join(links)}.\n")
    return "\n".join(parts)


def _row(option, context):
    flags, _ = option.get_help_record(context)
    default = option.get_help_extra(context).get("default")
    meaning = f"{option.help} Required." if option.required else option.help
    cells = (f"`{flags}`", f"`{default}`" if default else "", meaning)
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"


def _table(rows):
    return "| Option | Default | Meaning |\n|---|---|---|\n" + "".join(rows)


def _listed(names):
    return f"{', '.join(names[:-1])} and {names[-1]}"


def _title(names):
    return f"Options of {'every command' if names == COMMANDS else _listed(names)}"


def _anchor(title):
    return title.lower().replace(",", "").replace(" ", "-")


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")

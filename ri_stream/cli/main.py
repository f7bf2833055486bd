"""The `ri-stream` command. Expected failures are printed here, and nowhere else."""

import atexit
import gc
import importlib
import logging
import os
import sys

import click

from ri_stream.allocator import collect_seldom, share_one_arena
from ri_stream.cli import logs
from ri_stream.errors import RiStreamError, UsageError, cause_of

# In the order of `--help`. Each is a module in commands/, with a `main`.
COMMANDS = (
    "demo",
    "run",
    "ingest",
    "preview",
    "produce",
    "status",
    "check",
    "rejects",
    "snapshot",
    "serve",
    "similar",
    "expand",
    "phrases",
    "glossary",
    "search",
    "topics",
    "stories",
    "trending",
    "history",
    "drift",
    "eval",
    "export",
    "forget",
    "backup",
    "merge",
    "split",
    "subtract",
)
# Click's `obj` when the process runs one command and nothing else.
OWN_PROCESS = object()


class LazyGroup(click.Group):
    """Imports only the command that is asked for, so that each starts fast."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"ri_stream.cli.commands.{cmd_name}").main
        if ctx.obj is OWN_PROCESS:
            gc.freeze()  # the modules' objects stay, so the collector need not go over them
        return command


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ri-stream", prog_name="ri-stream")
def group() -> None:
    """Word vectors from a stream of text, by Random Indexing."""


def main() -> None:
    collect_seldom()
    atexit.register(gc.freeze)  # or it goes over every module's objects on the way out
    # Otherwise OpenBLAS's idle threads spin, from numpy's import on, on the cores that we need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    share_one_arena()
    logs.configure("text")
    try:
        group(prog_name="ri-stream", obj=OWN_PROCESS)
    except RiStreamError as error:
        logging.getLogger(__name__).error("%s", error)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        advice = "Check the path, its permissions and the disk."
        logging.getLogger(__name__).error("%s. %s", cause_of(error), advice)
        sys.exit(1)

import logging
from pathlib import Path

import click

from ri_stream.cli.options.core import command, index_option
from ri_stream.store.store import Store
from ri_stream.store.writer import Writer

log = logging.getLogger(__name__)


@command("forget")
@index_option
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
def main(index: Path, ids: tuple[str, ...]) -> None:
    """Delete documents. The index then equals one that never saw them."""
    Store(index).close()  # A writer would create what is not there.
    with Writer(index) as writer:
        unknown = writer.forget(ids)
    for name in unknown:
        log.warning("The index has no document with the id %r, so that changed nothing.", name)
    click.echo(f"Forgot {len(set(ids)) - len(unknown):,} of {len(set(ids)):,} documents.")

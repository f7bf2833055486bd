import logging

import click

from ri_stream.cli.options.core import command
from ri_stream.cli.options.target import Target, target_options
from ri_stream.index.index import Index
from ri_stream.store.store import is_index

log = logging.getLogger(__name__)


@command("forget")
@target_options("INDEX ID...", minimum=1, maximum=None, is_target=is_index)
def main(target: Target) -> None:
    """Delete documents. The index then equals one that never saw them.

    It works beside a running daemon.
    """
    ids = list(dict.fromkeys(target.arguments))
    unknown = Index.open(target.path).forget(*ids)
    for name in unknown:
        log.warning("The index has no document with the id %r, so that changed nothing.", name)
    click.echo(f"Forgot {len(ids) - len(unknown):,} of {len(ids):,} documents.")

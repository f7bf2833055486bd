from pathlib import Path

import click

from ri_stream.cli.options.core import command, option
from ri_stream.cli.options.target import Target, target_options
from ri_stream.cli.output import progress_bar
from ri_stream.index.copies import MAX_SHARDS
from ri_stream.index.index import Index


@command("split")
@target_options("INDEX OUT", minimum=1, maximum=1, has_out=True)
@option(
    "--shards", type=click.IntRange(1, MAX_SHARDS), required=True, help="How many shards to make."
)
def main(target: Target, shards: int) -> None:
    """Make shards of an index, without reading its topic again.

    OUT is a new directory, for shard-0, shard-1 and so on.
    """
    out = Path(target.arguments[0])
    with progress_bar() as progress:
        made = Index.open(target.path).split(shards, out, progress)
    for shard in made:
        click.echo(out / shard.path.name)

import click

from ri_stream.cli.options.core import command
from ri_stream.cli.options.target import Target, target_options
from ri_stream.cli.output import progress_bar
from ri_stream.index.index import Index


@command("subtract")
@target_options("LATER EARLIER OUT", minimum=2, maximum=2, has_out=True)
def main(target: Target) -> None:
    """Make the index of what arrived between two backups of one index.

    OUT is a new directory.
    """
    earlier, out = target.arguments
    with progress_bar() as progress:
        Index.open(target.path).subtract(earlier, out, progress)
    click.echo(out)

import click

from ri_stream.cli.options.core import command
from ri_stream.cli.options.target import Target, target_options
from ri_stream.cli.output import progress_bar
from ri_stream.delivery.location import parse_location
from ri_stream.index.index import Index


@command("backup")
@target_options("INDEX OUT", minimum=1, maximum=1, has_out=True)
def main(target: Target) -> None:
    """Copy an index, even a live one, to OUT. The copy is an index.

    To restore a backup, name it as INDEX. Either may be a directory, or s3://BUCKET/PREFIX.
    """
    out = parse_location(target.arguments[0])
    with progress_bar() as progress:
        Index.restore(target.path, out, progress)
    click.echo(out)

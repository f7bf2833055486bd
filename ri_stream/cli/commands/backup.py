import click

from ri_stream.cli.options.core import command, option
from ri_stream.cli.options.delivery import LOCATION
from ri_stream.cli.output import progress_bar
from ri_stream.delivery.backups import back_up, fetched
from ri_stream.delivery.location import Location
from ri_stream.store.store import Store


@command("backup")
@option(
    "--index",
    type=LOCATION,
    required=True,
    metavar="DIR",
    help="The index, or a backup to restore, which may be at s3://BUCKET/PREFIX.",
)
@click.argument("out", type=LOCATION)
def main(index: Location, out: Location) -> None:
    """Copy an index, even a live one, to OUT. The copy is an index.

    OUT is a new directory, or s3://BUCKET/PREFIX.
    """
    with fetched(index, near=out) as path, Store(path) as opened, progress_bar() as progress:
        back_up(opened, out, progress)
    click.echo(out)

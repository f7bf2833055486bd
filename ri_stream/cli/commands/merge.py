from pathlib import Path

import click

from ri_stream.cli.options.core import PATH, command, option
from ri_stream.cli.output import progress_bar
from ri_stream.errors import UsageError
from ri_stream.index.index import Index


@command("merge")
@click.argument("indexes", nargs=-1, required=True, metavar="INDEX... OUT")
@option("--out", type=PATH, metavar="DIR", help="In place of OUT.")
@option("--partial", is_flag=True, help="Merge even if a shard or some offsets are missing.")
@option("--count-copies", is_flag=True, help="Merge even if two indexes read copies of one file.")
def main(indexes: tuple[str, ...], out: Path | None, partial: bool, count_copies: bool) -> None:
    """Add indexes into a new one, which equals one that read all their text.

    An INDEX is a directory, or a backup at s3://BUCKET/PREFIX. OUT is a new directory.
    """
    if out is None:
        out = Path(indexes[-1])
        if len(indexes) < 2 or "://" in indexes[-1]:
            raise UsageError("OUT is missing.", "Name a new directory after the indexes.")
        indexes = indexes[:-1]
    with progress_bar() as progress:
        Index.merge(indexes, out, partial=partial, count_copies=count_copies, progress=progress)
    click.echo(out)

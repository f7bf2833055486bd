import logging

import click

from ri_stream.cli.options.core import command, json_option
from ri_stream.cli.options.target import Target, target_options
from ri_stream.cli.output import print_json, progress_bar
from ri_stream.index.index import Index
from ri_stream.store.checksum import DamagedIndex

log = logging.getLogger(__name__)


@command("check")
@target_options("INDEX")
@json_option
def main(target: Target, as_json: bool) -> None:
    """Verify all of an index, and exit with 1 if it is damaged. Works beside a running daemon."""
    try:
        with progress_bar() as progress:
            report = Index.open(target.path).check(progress)
    except DamagedIndex as damage:
        if as_json:
            print_json({"ok": False, "damage": str(damage)})
        raise
    if report["format"] == 1:
        log.info("In format 1, only the rows have checksums. The next write upgrades the index.")
    if as_json:
        print_json({"ok": True, "damage": None, **report})
    else:
        click.echo(
            f"No damage found in {report['values']:,} values ({report['bytes'] / 1e6:,.1f} MB):"
            f" {report['samples']:,} samples, {report['tokens']:,} tokens and"
            f" {report['documents']:,} documents agree with the totals."
        )

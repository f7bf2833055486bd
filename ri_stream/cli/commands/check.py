import dataclasses
import logging

import click

from ri_stream.cli.options.core import command, json_option
from ri_stream.cli.options.target import Target, target_options
from ri_stream.cli.output import print_json, progress_bar
from ri_stream.store.check import check
from ri_stream.store.checksum import DamagedIndex
from ri_stream.store.store import Store

log = logging.getLogger(__name__)


@command("check")
@target_options("INDEX")
@json_option
def main(target: Target, as_json: bool) -> None:
    """Verify all of an index, and exit with 1 if it is damaged. Works beside a running daemon."""
    try:
        with Store(target.path) as index, progress_bar() as progress:
            report = check(index, progress)
    except DamagedIndex as damage:
        if as_json:
            print_json({"ok": False, "damage": str(damage)})
        raise
    if report.format == 1:
        log.info("In format 1, only the rows have checksums. The next write upgrades the index.")
    if as_json:
        print_json({"ok": True, "damage": None, **dataclasses.asdict(report)})
    else:
        click.echo(
            f"No damage found in {report.values:,} values ({report.bytes / 1e6:,.1f} MB):"
            f" {report.samples:,} samples, {report.tokens:,} tokens and"
            f" {report.documents:,} documents agree with the totals."
        )

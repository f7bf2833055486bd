"""`ri-stream preview`."""

from pathlib import Path
from typing import Any

import click

from ri_stream.cli.options.core import PATH, command, json_option, option
from ri_stream.cli.options.settings import IndexOptions, index_options
from ri_stream.cli.options.source import source_plan_options
from ri_stream.cli.output import print_json, printable
from ri_stream.library.previewing import SourcePreview, preview_plan
from ri_stream.sources.plan import SourcePlan

SHOWN_CHARACTERS = 300


@command("preview")
@source_plan_options
@option("-n", "--number", type=click.IntRange(1, 10_000), default=5, help="How many to show.")
@option(
    "--index",
    type=PATH,
    metavar="DIR",
    help="Use this index's settings, and the options that it remembers for the source.",
)
@index_options
@json_option
def main(
    source: SourcePlan, number: int, index: Path | None, index_options: IndexOptions, as_json: bool
) -> None:
    """Show how a source's first records would be read, and which fields they have.

    It takes the options of `ingest`, and writes nothing.
    """
    settings = index_options.settings_for(index)
    preview = preview_plan(source, number, index, settings)
    if as_json:
        print_json(
            {
                "format": preview.formats[0] if preview.formats else None,
                "fields": preview.fields,
                "records": preview.records,
                "filtered": preview.filtered,
                "problem": preview.problem,
            }
        )
    else:
        _print(preview)


def _print(preview: SourcePreview) -> None:
    if preview.formats:
        click.echo(f"Format: {', '.join(preview.formats)}")
    if preview.fields:
        click.echo(printable(f"Fields: {', '.join(preview.fields)}"))
    for record in preview.records:
        click.echo(f"\n{printable(record['place'])}")
        for label, value in _lines(record).items():
            if value:
                cut = "..." if len(value) > SHOWN_CHARACTERS else ""
                click.echo(f"  {label:<6}  {printable(value[:SHOWN_CHARACTERS])}{cut}")
    if preview.filtered:
        counts = f"{preview.filtered:,} of the first {preview.seen:,}"
        click.echo(f"\n--where left out {counts} records.")
    if preview.problem:
        click.echo(f"\n{printable(preview.problem)}")
    elif not preview.records and not preview.filtered:
        click.echo("No record with text was found.")


def _lines(record: dict[str, Any]) -> dict[str, str | None]:
    """What to show of a record, by label."""
    if "rejected" in record:
        return {"reject": f"{record['detail']} ({record['rejected']})"}
    if "truncates" in record:
        return {"text": "(none: a truncate, so all the documents of its table are deleted)"}
    lines = {label: record[label] for label in ("id", "time", "title", "link")}
    kept = record.get("kept", {})
    lines["kept"] = ", ".join(f"{name}={value}" for name in kept for value in kept[name])
    lines["text"] = record["text"] or "(none, so the document is deleted)"
    lines["tokens"] = " | ".join(record["tokens"])
    return lines

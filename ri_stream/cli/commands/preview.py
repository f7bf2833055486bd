"""`ri-stream preview`."""

from pathlib import Path
from typing import Any

import click

from ri_stream.cli.options.core import PATH, command, json_option, option
from ri_stream.cli.options.settings import IndexOptions, index_options
from ri_stream.cli.options.source import source_plan_options
from ri_stream.cli.output import print_json, printable
from ri_stream.sources.files.finding import source_name
from ri_stream.sources.options import resolve
from ri_stream.sources.plan import SourcePlan
from ri_stream.sources.preview import Preview, preview_files, preview_topic
from ri_stream.sources.records import BadRecord, Sample
from ri_stream.store.store import Store, is_index
from ri_stream.text.tokens import FIELD_BREAK, Tokenizer
from ri_stream.times import format_time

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
    options = resolve("", source.read, _remembered_options(source, index), change=True)
    if source.paths:
        preview = preview_files(source.paths, options, settings, number)
    else:
        options = source.kafka.config().with_registry(options)
        preview = preview_topic(source.kafka.first_records(), options, settings, number)
    tokenizer = Tokenizer.of(settings)
    records = [_described(place, record, tokenizer) for place, record in preview.records]
    if as_json:
        print_json(
            {
                "format": next(iter(preview.formats), None),
                "fields": list(preview.fields),
                "records": records,
                "filtered": preview.filtered,
                "problem": preview.problem or None,
            }
        )
    else:
        _print(preview, records)


def _remembered_options(source: SourcePlan, index: Path | None) -> dict[str, Any] | None:
    """Those of the first file, folder or topic."""
    if index is None or not is_index(index):
        return None
    if source.paths:
        first = source.paths[0]
        name = source_name("folder" if first.is_dir() else "file", str(first.resolve()))
    else:
        name = f"kafka:{source.kafka.topics[0]}"
    with Store(index) as store, store.read() as state:
        return state.options(name)


def _described(place: str, record: Sample | BadRecord, tokenizer: Tokenizer) -> dict[str, Any]:
    if isinstance(record, BadRecord):
        return {"place": place, "rejected": record.reason, "detail": record.detail}
    text = record.text or b""
    described: dict[str, Any] = {
        "place": place,
        "id": record.id,
        "time": None if record.time is None else format_time(record.time),
        "title": record.title,
        "link": record.link,
        "text": text.replace(FIELD_BREAK, b"\n").decode() or None,
        "tokens": tokenizer.words(text),
    }
    if record.fields:
        described["kept"] = record.fields
    if record.truncates:
        described["truncates"] = record.table
    return described


def _print(preview: Preview, records: list[dict[str, Any]]) -> None:
    if preview.formats:
        click.echo(f"Format: {', '.join(preview.formats)}")
    if preview.fields:
        click.echo(printable(f"Fields: {', '.join(preview.fields)}"))
    for record in records:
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
    elif not records and not preview.filtered:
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

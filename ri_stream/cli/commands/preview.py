from pathlib import Path
from typing import Any

import click

from ri_stream.cli.options.core import PATH, command, json_option, option
from ri_stream.cli.options.settings import IndexOptions, index_options
from ri_stream.cli.options.source import source_plan_options
from ri_stream.cli.output import print_json, printable
from ri_stream.sources.files.finding import source_name
from ri_stream.sources.options import ReadOptions, resolve
from ri_stream.sources.plan import SourcePlan
from ri_stream.sources.preview import Preview, preview_files, preview_topic
from ri_stream.sources.records import BadRecord, Sample
from ri_stream.store.store import Store, is_index
from ri_stream.text.tokens import FIELD_BREAK, Tokenizer
from ri_stream.times import format_time

SHOWN_CHARACTERS = 300


@command("preview")
@source_plan_options
@option("-n", "--records", type=click.IntRange(1, 10_000), default=5, help="How many to show.")
@option(
    "--index",
    type=PATH,
    metavar="DIR",
    help="Use this index's settings, and the options that it remembers for the source.",
)
@index_options
@json_option
def main(
    source: SourcePlan, records: int, index: Path | None, index_options: IndexOptions, as_json: bool
) -> None:
    """Show how a source's first records would be read, and which fields they have.

    It takes the options of `ingest`, and writes nothing.
    """
    settings, options = index_options.settings_for(index), _read_options(source, index)
    if source.paths:
        preview = preview_files(source.paths, options, settings, records)
    else:
        options = source.kafka.config().with_registry(options)
        preview = preview_topic(source.kafka.first_records(), options, settings, records)
    tokenizer = Tokenizer.of(settings)
    shown = [{"place": place} | _described(record, tokenizer) for place, record in preview.records]
    if as_json:
        print_json(
            {
                "format": next(iter(preview.formats), None),
                "fields": list(preview.fields),
                "records": shown,
                "filtered": preview.filtered,
                "problem": preview.problem or None,
            }
        )
    else:
        _print(preview, shown)


def _read_options(source: SourcePlan, index: Path | None) -> ReadOptions:
    remembered = None
    if index and is_index(index):
        if source.paths:
            first = source.paths[0]
            name = source_name("folder" if first.is_dir() else "file", str(first.resolve()))
        else:
            name = f"kafka:{source.kafka.topics[0]}"
        with Store(index) as opened, opened.read() as state:
            remembered = state.options(name)
    return resolve("", source.read, remembered, change=True)


def _described(record: Sample | BadRecord, tokenizer: Tokenizer) -> dict[str, Any]:
    if isinstance(record, BadRecord):
        return {"rejected": record.reason, "detail": record.detail}
    return {
        "id": record.id,
        "time": None if record.time is None else format_time(record.time),
        "title": record.title,
        "link": record.link,
        "text": record.text and record.text.replace(FIELD_BREAK, b"\n").decode(),
        "tokens": tokenizer.words(record.text or b""),
    }


def _print(preview: Preview, records: list[dict[str, Any]]) -> None:
    if preview.formats:
        click.echo(f"Format: {', '.join(preview.formats)}")
    if preview.fields:
        click.echo(printable(f"Fields: {', '.join(preview.fields)}"))
    for record in records:
        click.echo(f"\n{printable(record['place'])}")
        if "rejected" in record:
            lines = {"reject": f"{record['detail']} ({record['rejected']})"}
        else:
            lines = {name: record[name] for name in ("id", "time", "title", "link")}
            lines["text"] = record["text"] or "(none, so the document is deleted)"
            lines["tokens"] = " | ".join(record["tokens"])
        for name, value in lines.items():
            if value:
                cut = "..." if len(value) > SHOWN_CHARACTERS else ""
                click.echo(f"  {name:<6}  {printable(value[:SHOWN_CHARACTERS])}{cut}")
    if preview.filtered:
        click.echo(
            f"\n--where left out {preview.filtered:,} of the first {preview.seen:,} records."
        )
    if preview.problem:
        click.echo(f"\n{printable(preview.problem)}")
    elif not records and not preview.filtered:
        click.echo("No record with text was found.")

import time

import click

from ri_stream.allocator import keep_freed_memory
from ri_stream.backfill.options import WorkerOptions
from ri_stream.cli.options.core import command, json_option
from ri_stream.cli.options.settings import IndexOptions, index_options
from ri_stream.cli.options.source import Destination, index_and_source_options
from ri_stream.cli.options.workers import worker_group
from ri_stream.cli.output import print_json, progress_bar
from ri_stream.cli.signals import stop_on_signals
from ri_stream.errors import SourceError
from ri_stream.index.opening import open_for_source
from ri_stream.index.summary import IngestSummary
from ri_stream.index.writing import Writing


@command("ingest")
@index_and_source_options
@index_options
@worker_group
@json_option
def main(
    destination: Destination, index_options: IndexOptions, workers: WorkerOptions, as_json: bool
) -> None:
    """Ingest a source up to its present end.

    SOURCE is files, folders, s3://BUCKET/PREFIX, or - for standard input. For Kafka, give -b and
    -t in its place.
    """
    keep_freed_memory()
    stop = stop_on_signals()
    began = time.monotonic()
    # The rest of `Index` is not needed here, and takes long to import.
    index = open_for_source(
        Writing,
        destination.index,
        destination.source,
        index_options.settings,
        index_options.storage,
    )
    with progress_bar() as progress:
        summary = index.ingest_plan(destination.source, progress, stop, workers)
    if as_json:
        print_json(summary)
    else:
        _print(summary, time.monotonic() - began)
    if not summary.complete:
        raise SourceError(
            "Stopped before the source's end.",
            "All that was counted is committed. The same command continues a file or a topic.",
        )


def _print(summary: IngestSummary, seconds: float) -> None:
    click.echo(
        f"Added {summary.samples_added:,} samples and {summary.tokens_added:,} tokens in"
        f" {seconds:.1f} s. The index holds {summary.samples:,} samples and"
        f" {summary.tokens:,} tokens."
    )
    if summary.samples_removed:
        click.echo(f"Samples replaced or deleted: {summary.samples_removed:,}.")
    if summary.documents_replaced:
        click.echo(
            f"Documents replaced by a later text with the same id: {summary.documents_replaced:,}."
            " If the ids only number each file's rows, use --id-from-text."
        )
    if summary.outdated:
        click.echo(f"Records that lost to a newer version of their id: {summary.outdated:,}.")
    if summary.tokens_dropped:
        click.echo(f"Tokens dropped for their length: {summary.tokens_dropped:,}.")
    if summary.filtered:
        click.echo(f"Records left out by --where: {summary.filtered:,}.")
    if summary.expired:
        click.echo(f"Records older than the retention: {summary.expired:,}.")
    if summary.rejected:
        click.echo(f"Records rejected: {summary.rejected:,}. `ri-stream rejects` lists them.")

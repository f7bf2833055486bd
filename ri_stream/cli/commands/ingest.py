import contextlib
import time
from pathlib import Path
from typing import NamedTuple

import click

from ri_stream.allocator import keep_freed_memory
from ri_stream.cli.options.core import command, index_option, json_option
from ri_stream.cli.options.settings import IndexOptions, index_options
from ri_stream.cli.options.source import SourcePlan, source_plan_options
from ri_stream.cli.output import print_json, progress_bar
from ri_stream.cli.signals import stop_on_signals
from ri_stream.errors import SourceError
from ri_stream.ingest import ingest
from ri_stream.store.store import Store, is_index


class Summary(NamedTuple):
    """What an index has counted, or with `since`, what one run has."""

    samples_added: int
    tokens_added: int
    samples_removed: int
    tokens_dropped: int
    rejected: int
    filtered: int
    expired: int
    samples: int
    tokens: int

    @classmethod
    def of(cls, index: Store) -> "Summary":
        with index.read() as state:
            totals, rejected = state.totals, sum(state.rejected().values())
        return cls(
            *(totals.samples_added, totals.tokens_added, totals.samples_removed),
            *(totals.dropped_tokens, rejected, totals.filtered, totals.expired),
            *(totals.samples, totals.tokens),
        )

    def since(self, before: "Summary") -> "Summary":
        change = Summary(*(max(0, now - then) for now, then in zip(self, before, strict=True)))
        return change._replace(samples=self.samples, tokens=self.tokens)

    def in_words(self, seconds: float) -> str:
        lines = [
            f"Added {self.samples_added:,} samples and {self.tokens_added:,} tokens in"
            f" {seconds:.1f} s."
            f" The index holds {self.samples:,} samples and {self.tokens:,} tokens."
        ]
        counts = {
            "Samples replaced or deleted: {:,}.": self.samples_removed,
            "Tokens dropped for their length: {:,}.": self.tokens_dropped,
            "Records left out by --where: {:,}.": self.filtered,
            "Records older than the retention: {:,}.": self.expired,
            "Records rejected: {:,}. `ri-stream rejects` lists them.": self.rejected,
        }
        return "\n".join(lines + [line.format(count) for line, count in counts.items() if count])


@command("ingest")
@index_option
@source_plan_options
@index_options
@json_option
def main(index: Path, source: SourcePlan, index_options: IndexOptions, as_json: bool) -> None:
    """Ingest a source up to its present end.

    SOURCE is files, folders, or - for standard input. For Kafka, give -b and -t in its place.
    """
    keep_freed_memory()
    stop, began = stop_on_signals(), time.monotonic()
    if not is_index(index):
        source.check_new_index(index_options.settings_for(None))
    with index_options.open(index) as writer, progress_bar() as progress:
        before = Summary.of(writer.store)
        with contextlib.closing(source.open(writer.store, follow=False)) as opened:

            def show(_: object) -> None:
                progress("Reading", opened.status.done, opened.status.total)

            ingest(opened, writer, stop, on_iteration=show)
        if opened.exhausted:
            progress("Compacting", 0, None)
            writer.fold()
        summary = Summary.of(writer.store).since(before)
    if as_json:
        print_json(summary._asdict() | {"complete": opened.exhausted})
    else:
        click.echo(summary.in_words(time.monotonic() - began))
    if not opened.exhausted:
        raise SourceError(
            "Stopped before the source's end.",
            "All that was counted is committed. The same command continues a file or a topic.",
        )

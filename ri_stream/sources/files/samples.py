"""Reads from the beginning and keeps no position: for pipes, `produce` and `preview`."""

import contextlib
import io
import logging
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ri_stream.errors import InputError
from ri_stream.sources.files.content import Content, open_content
from ri_stream.sources.files.dating import in_order
from ri_stream.sources.files.finding import (
    STDIN,
    Folder,
    FoundFile,
    is_folder,
    is_pipe,
    source_name,
    walk,
)
from ri_stream.sources.files.open_file import OpenFile
from ri_stream.sources.files.reader import (
    ALL_FILTERED,
    FileReader,
    OnBad,
    StepSummary,
    require_times,
    with_format,
)
from ri_stream.sources.options import ReadOptions, resolve
from ri_stream.sources.s3.paths import SourcePath, parse_path
from ri_stream.store.model import Batch
from ri_stream.sums.settings import Settings

log = logging.getLogger(__name__)

# `produce` needs no other kernel, and loading the first takes as long as decoding many records.
MIN_SENT_BULK_RECORDS = 500


def read_batches(path: Path, given: Mapping[str, Any], skip_bad: bool = False) -> Iterator[Batch]:
    """Of a file or a folder, about a megabyte at a time. Rejects are logged."""
    options = resolve("", given, None, change=False)
    on_bad: OnBad = "skip" if skip_bad else "stop"
    for file in files_in([path], options):
        with opened(file, options, Settings(), on_bad) as (reader, chunks):
            reader.min_bulk_records = MIN_SENT_BULK_RECORDS
            for batch in _read_whole(reader, chunks):
                for reject in batch.rejects:
                    log.warning("Left out %s, record %d: %s.", file, reject.offset, reject.detail)
                yield batch


def files_in(paths: Sequence[SourcePath], options: ReadOptions) -> list[SourcePath]:
    """Each once, with a folder's files in its place."""
    by_real_path: dict[str, SourcePath] = {}
    folder = Folder("", options.as_dict(), time.time_ns())
    for path in paths:
        if not is_folder(path):
            by_real_path.setdefault(str(path.resolve()), path)
            continue
        readable = [found for found in walk(path, folder) if folder.includes(found.name)]
        for found in in_order(readable):
            by_real_path.setdefault(found.real, parse_path(found.name))
    return list(by_real_path.values())


def read_pipe(
    path: SourcePath, options: ReadOptions, settings: Settings, on_bad: OnBad
) -> Iterator[Batch]:
    summary = StepSummary()
    has_filtered = False
    try:
        with opened(path, options, settings, on_bad) as (reader, chunks):
            for batch in _read_whole(reader, chunks):
                summary = summary.with_batch(batch)
                if batch.filtered:
                    has_filtered = True
                yield batch
    except InputError as error:
        if not summary.has_samples:
            raise
        remedy = "What came before it is counted, so send only the rest again."
        raise InputError(str(error), remedy) from None
    if has_filtered and not summary.has_samples:
        raise InputError(ALL_FILTERED)


def name_of(path: SourcePath) -> str:
    return "standard input" if path == STDIN else str(path)


@contextlib.contextmanager
def opened(
    path: SourcePath, options: ReadOptions, settings: Settings, on_bad: OnBad
) -> Iterator[tuple[FileReader, Iterator[bytes]]]:
    """A reader for the file or pipe, and the chunks of its content."""
    name = name_of(path)
    options = with_format(name, options)
    require_times(name, options, settings)
    stream = "stdin" if path == STDIN else source_name("pipe", name)
    with contextlib.ExitStack() as stack:
        if is_pipe(path):
            pipe = stack.enter_context(io.FileIO(os.dup(0) if path == STDIN else name))
            chunks, unit = open_content(name, io.BufferedReader(pipe), options, options.encoding)
        else:
            content = Content(stack.enter_context(OpenFile(FoundFile.at(name))), options)
            chunks = content.chunks()
            unit = content.unit
        yield FileReader(name, stream, options, settings, unit, on_bad), chunks


def _read_whole(reader: FileReader, chunks: Iterator[bytes]) -> Iterator[Batch]:
    """Nothing is read again, so no reject is held back."""
    last_reported = 0
    for step in reader.read(chunks):
        batch = step.batch
        rejects = batch.rejects + batch.held
        batch.rejects = [reject for reject in rejects if reject.offset > last_reported]
        batch.held = []
        if batch.rejects:
            last_reported = batch.rejects[-1].offset
        yield batch

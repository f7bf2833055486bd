"""Reads from the beginning and keeps no position: for pipes, `produce` and `preview`."""

import contextlib
import io
import itertools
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
    require_times,
    with_format,
)
from ri_stream.sources.options import ReadOptions, resolve
from ri_stream.sources.records import Sample
from ri_stream.sources.s3.paths import SourcePath, parse_path
from ri_stream.store.model import Batch
from ri_stream.sums.settings import Settings

log = logging.getLogger(__name__)


def read_samples(
    paths: Sequence[Path],
    given: Mapping[str, Any],
    *,
    skip_bad: bool = False,
    settings: Settings | None = None,
) -> Iterator[list[Sample]]:
    """About a megabyte at a time. A sample with an id and no text deletes its document."""
    options = resolve("", given, None, change=False)
    on_bad: OnBad = "skip" if skip_bad else "stop"
    for path in files_in(paths, options):
        for batch in _read_whole(path, options, settings or Settings(), on_bad):
            for reject in batch.rejects:
                log.warning("Left out %s, record %d: %s.", path, reject.offset, reject.detail)
            times = batch.times or itertools.repeat(None)
            samples = list(map(Sample, batch.texts, itertools.repeat(None), times))
            yield samples + list(map(Sample.of_edit, batch.edits))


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
    has_samples = False
    has_filtered = False
    try:
        for batch in _read_whole(path, options, settings, on_bad):
            # A filtered record with an id is an edit too.
            if batch.texts or len(batch.edits) > batch.filtered or _has_documents(batch):
                has_samples = True
            if batch.filtered:
                has_filtered = True
            yield batch
    except InputError as error:
        if not has_samples:
            raise
        remedy = "What came before it is counted, so send only the rest again."
        raise InputError(str(error), remedy) from None
    if has_filtered and not has_samples:
        raise InputError(ALL_FILTERED)


def _has_documents(batch: Batch) -> bool:
    return any(edit.text for edit in batch.edits)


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


def _read_whole(
    path: SourcePath, options: ReadOptions, settings: Settings, on_bad: OnBad
) -> Iterator[Batch]:
    """Nothing is read again, so no reject is held back."""
    with opened(path, options, settings, on_bad) as (reader, chunks):
        last_reported = 0
        for step in reader.read(chunks):
            batch = step.batch
            rejects = batch.rejects + batch.held
            batch.rejects = [reject for reject in rejects if reject.offset > last_reported]
            batch.held = []
            if batch.rejects:
                last_reported = batch.rejects[-1].offset
            yield batch

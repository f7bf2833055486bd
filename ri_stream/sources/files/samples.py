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
from ri_stream.sources.files.finding import (
    STDIN,
    Folder,
    FoundFile,
    in_order,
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
    options, settings = resolve("", given, None, change=False), settings or Settings()
    for path in files_in(paths, options):
        for batch in _read_whole(path, options, settings, "skip" if skip_bad else "stop"):
            for reject in batch.rejects:
                log.warning("Left out %s, record %d: %s.", path, reject.offset, reject.detail)
            times = batch.times or itertools.repeat(None)
            samples = list(map(Sample, batch.texts, itertools.repeat(None), times))
            yield samples + [Sample(e.text, e.id, e.time, e.title, e.link) for e in batch.edits]


def files_in(paths: Sequence[Path], options: ReadOptions) -> list[Path]:
    """Each once, with a folder's files in its place."""
    files: dict[str, Path] = {}
    folder = Folder("", options.as_dict(), time.time_ns())
    for path in paths:
        if is_pipe(path) or not path.is_dir():
            files.setdefault(str(path.resolve()), path)
            continue
        for found in in_order(each for each in walk(path, folder) if folder.includes(each.name)):
            files.setdefault(found.real, Path(found.name))
    return list(files.values())


def read_pipe(
    path: Path, options: ReadOptions, settings: Settings, on_bad: OnBad
) -> Iterator[Batch]:
    has_samples = has_filtered = False
    try:
        for batch in _read_whole(path, options, settings, on_bad):
            has_samples |= bool(batch.texts) or len(batch.edits) > batch.filtered
            has_filtered |= bool(batch.filtered)
            yield batch
    except InputError as error:
        remedy = "What came before it is counted, so send only the rest again."
        raise InputError(str(error), remedy * has_samples) from None
    if has_filtered and not has_samples:
        raise InputError(ALL_FILTERED)


def name_of(path: Path) -> str:
    return "standard input" if path == STDIN else str(path)


@contextlib.contextmanager
def opened(
    path: Path, options: ReadOptions, settings: Settings, on_bad: OnBad
) -> Iterator[tuple[FileReader, Iterator[bytes]]]:
    name = name_of(path)
    require_times(name, options := with_format(name, options), settings)
    stream = "stdin" if path == STDIN else source_name("pipe", name)
    if is_pipe(path):
        with io.FileIO(os.dup(0) if path == STDIN else path) as pipe:
            chunks, unit = open_content(name, io.BufferedReader(pipe), options, options.encoding)
            yield FileReader(name, stream, options, settings, unit, on_bad), chunks
    else:
        with OpenFile(FoundFile.at(name)) as file:
            content = Content(file, options)
            yield (
                FileReader(name, stream, options, settings, content.unit, on_bad),
                content.chunks(),
            )


def _read_whole(
    path: Path, options: ReadOptions, settings: Settings, on_bad: OnBad
) -> Iterator[Batch]:
    """Nothing is read again, so no reject is held back."""
    with opened(path, options, settings, on_bad) as (reader, chunks):
        reported = 0
        for step in reader.read(chunks):
            batch = step.batch
            batch.rejects = [each for each in batch.rejects + batch.held if each.offset > reported]
            reported, batch.held = max([reported, *(each.offset for each in batch.rejects)]), []
            yield batch

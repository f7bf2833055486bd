"""Reads the wanted columns of a Parquet file as JSON Lines, a few rows at a time.

pyarrow is an extra, so it is imported only where it is used.
"""

import io
from collections.abc import Iterator
from typing import Any

import msgspec

from ri_stream.errors import InputError
from ri_stream.extras import require_extra
from ri_stream.sources.files.formats.folders import partition_fields
from ri_stream.sources.files.signatures import Truncated
from ri_stream.sources.options import ReadOptions
from ri_stream.sources.records import MAX_CONTAINERS, MAX_RECORD_BYTES
from ri_stream.sources.records.events import feeds_of_columns
from ri_stream.sources.records.feeds import outer_keys

MAGIC = b"PAR1"
ENCRYPTED_MAGIC = b"PARE"
BUFFER_BYTES = 1 << 20
MAX_BATCH_ROWS = 4096
BYTES_PER_VALUE = 16  # what a value takes beside its data, roughly


def json_lines(name: str, stream: io.BufferedReader, options: ReadOptions) -> Iterator[bytes]:
    if not stream.peek():
        return
    file = _open(name, stream)
    import pyarrow

    columns = _wanted_columns(name, file.schema_arrow.names, options)
    encoder = msgspec.json.Encoder(enc_hook=str)  # pandas has its own class for nested times.
    try:
        for group in range(file.num_row_groups):
            rows = _rows_per_batch(name, file.metadata.row_group(group), columns)
            for batch in file.iter_batches(rows, [group], columns, use_threads=False):
                for part in _parts(name, batch):
                    yield encoder.encode_lines(_portable(part).to_pylist())
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise _unreadable(name, error) from None


def column_names(name: str, stream: io.BufferedReader) -> list[str]:
    """With dots for the fields of a struct."""
    table = _open(name, stream).schema_arrow.empty_table()
    while table.flatten().column_names != table.column_names:
        table = table.flatten()
    return list(table.column_names)


def _open(name: str, stream: io.BufferedReader) -> Any:
    require_extra("parquet", f"The Parquet file {name}")
    import pyarrow.parquet

    if not stream.seekable():
        raise InputError("Parquet cannot be read from a pipe.", "Save it as a file first.")
    if _is_cut_short(stream):
        raise Truncated(name, "its Parquet data")
    try:
        schema = pyarrow.parquet.read_metadata(stream).schema
        # A value that many rows share is kept once, where Arrow would repeat it for each.
        texts = [
            column.path
            for column in schema
            if column.physical_type == "BYTE_ARRAY" and column.path == column.name
        ]
        return pyarrow.parquet.ParquetFile(
            stream, read_dictionary=texts, buffer_size=BUFFER_BYTES, pre_buffer=False
        )
    except (pyarrow.ArrowException, OSError) as error:
        raise _unreadable(name, error) from None


def _is_cut_short(stream: io.BufferedReader) -> bool:
    """Whether it begins as Parquet does, but does not end so."""
    if not stream.peek().startswith(MAGIC):
        return False
    size = stream.seek(0, io.SEEK_END)
    stream.seek(size - len(MAGIC))
    return stream.read() not in (MAGIC, ENCRYPTED_MAGIC)


def _wanted_columns(name: str, present: list[str], options: ReadOptions) -> list[str]:
    feeds = feeds_of_columns(present, options.text_field[0])
    # A field may also be in the folders' names, or in the row that an event's column holds.
    elsewhere = partition_fields(name, options)
    has_envelope = any(feed.row for feed in feeds)
    wanted = []
    for field in options.fields:
        bare = field.removesuffix("?")
        found = [key for key in (field, bare, bare.partition(".")[0]) if key in present]
        if found:
            wanted.append(found[0])
        elif not (field.endswith("?") or field in elsewhere or has_envelope):
            raise InputError(
                f"{name} has no column {field}.",
                "Name the right field. `ri-stream preview` lists the columns.",
            )
    for feed in feeds:
        # The column `id` helps to tell a deleted row's key from its padding.
        wanted += [column for column in present if column in outer_keys(feed) or column == "id"]
    for column in wanted:
        if present.count(column) > 1:
            raise InputError(f"{name}: two columns are named {column}.", "Rename one of them.")
    return list(dict.fromkeys(wanted))


def _rows_per_batch(name: str, group: Any, columns: list[str]) -> int:
    """As many of a row group's rows as fill the buffer, on average."""
    prefixes = tuple(f"{column}." for column in columns)
    chunks = [group.column(at) for at in range(group.num_columns)]
    chunks = [chunk for chunk in chunks if f"{chunk.path_in_schema}.".startswith(prefixes)]
    rows = max(group.num_rows, 1)
    bytes_per_row = sum(chunk.total_uncompressed_size for chunk in chunks) // rows
    values_per_row = sum(chunk.num_values for chunk in chunks) // rows
    if bytes_per_row > 2 * MAX_RECORD_BYTES or values_per_row > MAX_CONTAINERS:
        raise _too_large(name)
    fitting: int = BUFFER_BYTES // (bytes_per_row + BYTES_PER_VALUE * values_per_row + 1)
    return min(max(fitting, 1), MAX_BATCH_ROWS)


def _parts(name: str, batch: Any) -> Iterator[Any]:
    """Slices that stay small when their shared values are repeated."""
    import pyarrow.compute

    largest_row = 0
    for column in batch.columns:
        if pyarrow.types.is_dictionary(column.type):
            sizes = pyarrow.compute.binary_length(column.dictionary).take(column.indices)
            largest_row += pyarrow.compute.max(sizes).as_py() or 0
    if largest_row > 4 * MAX_RECORD_BYTES:
        raise _too_large(name)
    rows = max(MAX_RECORD_BYTES // 4 // (largest_row + 1), 1)
    for start in range(0, batch.num_rows, rows):
        yield batch.slice(start, rows)


def _portable(batch: Any) -> Any:
    """With types that JSON and Python's own datetime can hold."""
    import pyarrow

    types = pyarrow.types
    columns = []
    for column in batch.columns:
        if types.is_dictionary(column.type):
            column = column.dictionary_decode()
        if types.is_binary(column.type) or types.is_large_binary(column.type):
            column = column.cast(pyarrow.large_string())
        elif types.is_timestamp(column.type):
            column = column.cast(pyarrow.timestamp("us"), safe=False)  # in UTC
        columns.append(column)
    return pyarrow.record_batch(columns, names=batch.schema.names)


def _too_large(name: str) -> InputError:
    return InputError(
        f"{name} has rows that are larger than {MAX_RECORD_BYTES >> 20} MiB.",
        "Split them into smaller samples.",
    )


def _unreadable(name: str, error: Exception) -> InputError:
    return InputError(
        f"{name} cannot be read as Parquet ({str(error).strip().rstrip('.')}).",
        "Check --format, or get an undamaged copy.",
    )

"""Reads the wanted columns of a Parquet file as JSON Lines, a few rows at a time."""

import io
from collections.abc import Iterator
from typing import Any

import msgspec

from ri_stream.errors import InputError, UsageError
from ri_stream.sources.files.signatures import Truncated
from ri_stream.sources.options import ReadOptions
from ri_stream.sources.records import MAX_CONTAINERS, MAX_RECORD_BYTES

MAGIC = b"PAR1"
BUFFER_BYTES = 1 << 20
MAX_BATCH_ROWS = 4096


def json_lines(name: str, stream: io.BufferedReader, options: ReadOptions) -> Iterator[bytes]:
    if not stream.peek():
        return
    file = _open(name, stream)
    import pyarrow

    columns = _columns(name, file.schema_arrow.names, options)
    encoder = msgspec.json.Encoder(enc_hook=str)  # pandas has its own class for nested times
    try:
        for group in range(file.num_row_groups):
            rows = _batch_rows(name, file.metadata.row_group(group), columns)
            for batch in file.iter_batches(rows, [group], columns, use_threads=False):
                for part in _parts(name, batch):
                    yield encoder.encode_lines(_portable(part).to_pylist())
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise _unreadable(name, error) from None


def column_names(name: str, stream: io.BufferedReader) -> list[str]:
    """With dots for the fields of a struct."""
    table = _open(name, stream).schema_arrow.empty_table()
    while (flat := table.flatten()).column_names != table.column_names:
        table = flat
    return list(table.column_names)


def _open(name: str, stream: io.BufferedReader) -> Any:
    try:
        import pyarrow.parquet
    except ImportError:
        raise UsageError(
            f"{name} is Parquet, which needs pyarrow.",
            "Install it: pip install 'ri-stream[parquet]'",
        ) from None
    if not stream.seekable():
        raise InputError("Parquet cannot be read from a pipe.", "Save it as a file first.")
    is_begun = stream.peek().startswith(MAGIC)
    stream.seek(max(stream.seek(0, io.SEEK_END) - len(MAGIC), 0))
    if is_begun and stream.read() not in (MAGIC, b"PARE"):  # the second is for encrypted files
        raise Truncated(name, "its Parquet data")
    try:
        schema = pyarrow.parquet.read_metadata(stream).schema
        # A value that many rows share is kept once, where Arrow would repeat it for each.
        shared = [
            each.path
            for each in schema
            if each.physical_type == "BYTE_ARRAY" and each.path == each.name
        ]
        return pyarrow.parquet.ParquetFile(
            stream, read_dictionary=shared, buffer_size=BUFFER_BYTES, pre_buffer=False
        )
    except (pyarrow.ArrowException, OSError) as error:
        raise _unreadable(name, error) from None


def _columns(name: str, present: list[str], options: ReadOptions) -> list[str]:
    wanted = []
    for field in options.fields:
        bare = field.removesuffix("?")
        found = [each for each in (field, bare, bare.partition(".")[0]) if each in present]
        if not found and bare == field:
            raise InputError(
                f"{name} has no column {field}.",
                "Name the right field. `ri-stream preview` lists the columns.",
            )
        wanted += found[:1]
    return list(dict.fromkeys(wanted))


def _batch_rows(name: str, group: Any, columns: list[str]) -> int:
    prefixes = tuple(f"{column}." for column in columns)
    chunks = [group.column(at) for at in range(group.num_columns)]
    chunks = [chunk for chunk in chunks if f"{chunk.path_in_schema}.".startswith(prefixes)]
    rows = max(group.num_rows, 1)
    size = sum(chunk.total_uncompressed_size for chunk in chunks) // rows
    values = sum(chunk.num_values for chunk in chunks) // rows
    if size > 2 * MAX_RECORD_BYTES or values > MAX_CONTAINERS:
        raise _too_large(name)
    return int(min(max(BUFFER_BYTES // (size + 16 * values + 1), 1), MAX_BATCH_ROWS))


def _parts(name: str, batch: Any) -> Iterator[Any]:
    """Slices that stay small when their shared values are repeated."""
    import pyarrow.compute

    sizes = [
        pyarrow.compute.binary_length(column.dictionary).take(column.indices).fill_null(0)
        for column in batch.columns
        if pyarrow.types.is_dictionary(column.type)
    ]
    largest = sum(pyarrow.compute.max(each).as_py() or 0 for each in sizes)
    if largest > 4 * MAX_RECORD_BYTES:
        raise _too_large(name)
    rows = max(MAX_RECORD_BYTES // 4 // (largest + 1), 1)
    return (batch.slice(start, rows) for start in range(0, batch.num_rows, rows))


def _portable(batch: Any) -> Any:
    """With types that JSON and Python's own datetime can hold."""
    import pyarrow

    types = pyarrow.types
    columns = []
    for column in batch.columns:
        column = column.dictionary_decode() if types.is_dictionary(column.type) else column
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

"""Parquet, JSON arrays, one-line corpora, tables without a header, and what is not text at all."""

import datetime
import gzip
import io
import json
import lzma
import pickle
import random
import sqlite3
import tarfile
import zipfile

import pyarrow
import pyarrow.parquet
import pytest
import zstandard

from ri_stream.errors import InputError, UsageError
from ri_stream.sources.files import layouts
from ri_stream.sources.files.formats import text as text_layouts
from ri_stream.store.writer import Writer
from tests.sources.files.reading import (
    append,
    counts,
    digest_of,
    ingest_files,
    rejects,
    samples_in,
    saved,
    source_of,
    texts_in,
)

TEXTS = ["the otter's [café], open", 'a "naïve" {plan}', "last words"]
ROWS = [{"id": number, "text": text} for number, text in enumerate(TEXTS)]
DAY = datetime.datetime(2026, 1, 31, 12)


def parquet(path, columns, **options):
    pyarrow.parquet.write_table(pyarrow.table(columns), path, **options)
    return path


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(ROWS),
        json.dumps(ROWS, indent=2, ensure_ascii=False).replace("\n", "\r\n").encode("utf-16"),
        "[\n" + ",\n".join(map(json.dumps, ROWS)) + ",\n]\n",
        json.dumps(ROWS[:1]) + "\n" + json.dumps(ROWS[1:]),
        "\n".join(json.dumps(row, indent=1) for row in ROWS),
        json.dumps([row | {"score": float("nan")} for row in ROWS]),
        json.dumps(TEXTS),
        "\n".join(map(json.dumps, TEXTS)),
    ],
    ids=["array", "windows", "last comma", "pages", "jq", "nan", "strings", "a string a line"],
)
def test_json_is_read_however_it_is_laid_out(tmp_path, content):
    assert texts_in(saved(tmp_path / "a.json", content)) == TEXTS


def test_a_list_on_each_line_is_a_sample_of_items(tmp_path, index):
    path = saved(tmp_path / "a.json", '["aB", "c"]\n["aB"]\n')
    ingest_files(index, path, settings={"preset": "items"})
    assert counts(index) == {"aB": 2, "c": 1}


def test_an_array_that_is_saved_with_more_elements_goes_on(tmp_path, index, clean):
    path = saved(tmp_path / "a.json", json.dumps([ROWS[0], {"text": 5}], indent=2))
    ingest_files(index, path, skip_bad=True)
    saved(path, json.dumps([ROWS[0], {"text": 5}, *ROWS[1:]], indent=2))
    assert (ingest_files(index, path), rejects(index)) == (
        digest_of(clean, *TEXTS),
        [(2, "not_text")],
    )


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (pyarrow.string(), {}),
        (pyarrow.large_string(), {"compression": "zstd", "row_group_size": 2}),
        (pyarrow.binary(), {"use_dictionary": False, "compression": "gzip"}),
        (pyarrow.dictionary(pyarrow.int8(), pyarrow.string()), {"data_page_version": "2.0"}),
    ],
    ids=["string", "large", "binary", "category"],
)
def test_parquet_gives_the_digest_of_its_rows(tmp_path, index, clean, kind, options):
    texts = pyarrow.array([*TEXTS, None]).cast(kind)
    path = parquet(tmp_path / "a.parquet", {"id": [0.0, 1.0, 2.0, 3.0], "text": texts}, **options)
    expected = digest_of(clean, **{str(number): text for number, text in enumerate(TEXTS)})
    assert ingest_files(index, path, id_field="id") == expected


@pytest.mark.parametrize(
    "time",
    [
        pyarrow.array([DAY], pyarrow.timestamp("ns")),
        pyarrow.array([DAY], pyarrow.timestamp("ms", "Asia/Tokyo")),
        pyarrow.array([DAY.isoformat()]),
    ],
    ids=["nanoseconds", "zone", "text"],
)
def test_parquet_has_nested_fields_times_and_filters(tmp_path, time):
    columns = {"post": [{"body": "one"}], "at": time, "tags": [["a", "b"]], "image": [b"\xff"]}
    path = parquet(tmp_path / "a.parquet", columns)
    (sample,) = samples_in(path, text_field="post.body", time_field="at", where="tags=b")
    assert (sample.text, sample.time) == (
        b"one",
        DAY.replace(tzinfo=datetime.UTC).timestamp() * 1000,
    )


def test_a_wrong_column_or_a_cut_file_of_parquet_is_named(tmp_path):
    path = parquet(tmp_path / "a.parquet", {"body": TEXTS})
    with pytest.raises(InputError, match=r"no column text.*preview"):
        texts_in(path)
    with pytest.raises(InputError, match=r"ends in the middle of its Parquet data"):
        texts_in(saved(path, path.read_bytes()[:-9]), text_field="body")


def test_a_line_too_long_for_a_sample_is_cut_at_spaces(tmp_path, index, clean, monkeypatch):
    monkeypatch.setattr(layouts, "MAX_RECORD_BYTES", 3000)
    monkeypatch.setattr(text_layouts, "MAX_RECORD_BYTES", 3000)
    monkeypatch.setattr(text_layouts, "PIECE_BYTES", 100)
    monkeypatch.setattr("ri_stream.sources.files.content.CHUNK_BYTES", 700)
    line = " ".join(f"w{number % 50}" for number in range(5000))
    short = line[:2500].rstrip()
    path = saved(tmp_path / "a.txt", f"{short}\n{line}\n{short}\n")
    first, *pieces, last = texts_in(path)
    assert (first, " ".join(pieces), last) == (short, line, short)
    assert max(map(len, pieces)) <= 100
    saved(path, f"{short}\n{line[:9001]}")
    ingest_files(index, path)
    append(path, f"{line[9001:]}\n{short}\n")
    assert ingest_files(index, path) == digest_of(clean, first, *pieces, last)


def test_zstd_with_a_long_window_is_read(tmp_path):
    parameters = zstandard.ZstdCompressionParameters(window_log=31, write_content_size=False)
    stream = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
    content = stream.compress("\n".join(TEXTS).encode()) + stream.flush()
    assert zstandard.get_frame_parameters(content).window_size == 1 << 31
    assert texts_in(saved(tmp_path / "RC_2021-01.zst", content)) == TEXTS


def test_a_window_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("ri_stream.sources.files.formats.compression.MAX_XZ_BYTES", 2 << 20)
    small, large = (lzma.compress(b"one\n", preset=preset) for preset in (0, 6))
    assert texts_in(saved(tmp_path / "a.xz", small + bytes(4) + small + bytes(4))) == ["one"] * 2
    for name, content in {"b.xz": small + large, "c.zst": b"\x28\xb5\x2f\xfd\0\xb0\1\0\0"}.items():
        with pytest.raises(InputError, match="window past the limit"):
            texts_in(saved(tmp_path / name, content))


def test_compression_is_known_without_its_extension(tmp_path):
    assert texts_in(saved(tmp_path / "download", gzip.compress(b"one two"))) == ["one two"]


@pytest.mark.parametrize(
    ("content", "given", "expected"),
    [
        ('"7","a, b"\n"8","c"\n', {"text_field": "2", "id_field": "1"}, ["7 a, b", "8 c"]),
        ("7;a, b\n8;c\n9;d\n", {"text_field": "2", "id_field": "1"}, ["7 a, b", "8 c", "9 d"]),
        ("1,2,a\n2,2,b\n", {"text_field": "3", "id_field": "1"}, ["1 a", "2 b"]),
        ("a, b\nc\nd\n", {"text_field": "1"}, ["None a, b", "None c", "None d"]),
        (",body\n7,a\n", {"text_field": "body", "id_field": "1"}, ["7 a"]),
        ("0,1\nx,a\n", {"text_field": "1", "id_field": "0"}, ["x a"]),
        ("id,text\n1.0,a\n1.5,b\n01.0,c\n", {"id_field": "id"}, ["1 a", "1.5 b", "01.0 c"]),
        ('n,doc\n1,"{""text"": ""a""}"\n', {"text_field": "doc.text"}, ["None a"]),
        ("kind,text\npost,a\nlike,b\n", {"where": "kind=post"}, ["None a"]),
    ],
)
def test_columns_are_found_by_number_or_name(tmp_path, content, given, expected):
    samples = samples_in(saved(tmp_path / "a.csv", content), **given)
    assert [f"{each.id} {each.text.decode()}" for each in samples] == expected


def test_times_are_needed_and_reach_their_periods(tmp_path, index):
    path = saved(tmp_path / "in" / "a.jsonl", '{"text": "a", "at": "2026-01-31"}\n')
    with (
        Writer(index, {"period": "month"}) as writer,
        pytest.raises(UsageError, match=r"has periods.*--time-field"),
    ):
        source_of(writer, path.parent)
    with pytest.raises(UsageError, match=r"has periods.*--time-field"):
        ingest_files(index, path)
    ingest_files(index, path, time_field="at")
    with Writer(index) as writer, writer.store.read() as state:
        assert [each.start for each in state.periods()] == [1_767_225_600_000]


def tar():
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.txt"))
    return file.getvalue()


def zipped(name):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, "text")
    return file.getvalue()


def database():
    (connection := sqlite3.connect(":memory:")).execute("create table a (text)")
    return connection.serialize()


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a.tar.gz", tar(), "a tar archive"),
        ("a.tgz", tar(), "a tar archive"),
        ("a.zip", zipped("a.txt"), "a zip archive"),
        ("a.csv", zipped("[Content_Types].xml"), "an office document"),
        ("a.db", database(), "an SQLite database"),
        ("a.pkl", pickle.dumps(TEXTS), "a Python pickle"),
        ("a.gz", gzip.compress(gzip.compress(b"text")), "compressed twice"),
        ("part-0", b"PAR1\x15\x04", "a Parquet file.*--format parquet"),
        ("a.bin", random.Random(0).randbytes(4000), "binary data"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_binary_file_is_named_for_what_it_is(tmp_path, name, content, kind):
    with pytest.raises(InputError, match=kind) as error:
        texts_in(saved(tmp_path / name, content))
    assert "--encoding" not in str(error.value)

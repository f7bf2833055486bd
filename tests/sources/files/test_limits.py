"""The limits hold in a process whose memory is capped, far below what the input would take."""

import bz2
import gzip
import lzma
import subprocess
import sys

import pyarrow
import pyarrow.parquet
import pytest
import zstandard

from ri_stream.sources.files.samples import read_batches
from ri_stream.sources.records import MAX_RECORD_BYTES
from tests.sources.files.reading import ingest_files, rejects, saved, texts_in

CAPPED = """
import resource, sys
from pathlib import Path
import psutil
from ri_stream.errors import InputError
from ri_stream.sources.files.samples import read_batches

cap = psutil.Process().memory_info().vms + (200 << 20)
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for name in sys.argv[2:]:
    try:
        batches = read_batches(Path(name), {}, skip_bad=bool(sys.argv[1]))
        print([len(text) for batch in batches for text in batch.texts])
    except InputError as error:
        print(error)
"""
ROOM = MAX_RECORD_BYTES - 100


def capped(*paths, skip_bad=False):
    command = [sys.executable, "-c", CAPPED, "skip" * skip_bad, *paths]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_a_line_of_gigabytes_is_refused_whatever_compresses_it(tmp_path):
    run = b"a" * (20 << 20)
    streams = {
        "gz": gzip.compress(run),
        "bz2": bz2.compress(run),
        "xz": lzma.compress(run, preset=0),
        "zst": zstandard.compress(run * 16),
    }
    paths = [saved(tmp_path / f"a.{suffix}", stream * 500) for suffix, stream in streams.items()]
    assert ["line 1: it is larger than 16 MiB" in line for line in capped(*paths)] == [True] * 4


def test_an_oversize_line_is_skipped_without_being_held(tmp_path):
    parts = [b"before\n", *[b"a" * (10 << 20)] * 30, b"\nafter it\n"]
    path = saved(tmp_path / "a.txt.zst", b"".join(map(zstandard.compress, parts)))
    assert capped(path, skip_bad=True) == ["[6, 8]"]


def test_a_record_within_the_size_limit_cannot_take_the_memory(tmp_path):
    claim = b"\xdd" + (ROOM // 2).to_bytes(4, "big")
    cases = {
        "arrays.jsonl": (b'{"a":[' + b"[[]]," * (ROOM // 5) + b"0]}", "maps and arrays"),
        "deep.json": (b"[" * 100_000 + b"]" * 100_000, "32 levels"),
        "string.json": (b'[{"text": "' + b"a" * (2 * ROOM) + b'"}]', "larger than 16 MiB"),
        "maps.msgpack": (claim + b"\x80" * (ROOM // 2), "maps and arrays"),
        "claims.msgpack": (claim * 1000 + b"\xc0" * (ROOM // 2), "not a whole msgpack value"),
        "deep.jsonl": (b'{"a":' * 100_000, "32 levels"),
        "deep.msgpack": (b"\x91" * ROOM, "32 levels"),
        "quote.csv": (b'id,text\n1,"open\n' + b"2,row\n" * (ROOM // 5), "Close its quote"),
    }
    outcomes = capped(*(saved(tmp_path / name, content) for name, (content, _) in cases.items()))
    for (_, expected), outcome in zip(cases.values(), outcomes, strict=True):
        assert expected in outcome


def test_parquet_does_not_repeat_a_shared_text_in_memory(tmp_path):
    text = pyarrow.array(["word " * (ROOM // 50)])
    column = pyarrow.DictionaryArray.from_arrays(pyarrow.array([0] * 4000, pyarrow.int32()), text)
    path = tmp_path / "a.parquet"
    pyarrow.parquet.write_table(
        pyarrow.table({"text": column}), path, store_schema=False, dictionary_pagesize_limit=ROOM
    )
    first = next(read_batches(path, {})).texts
    assert 0 < len(first) < 10
    assert pyarrow.default_memory_pool().max_memory() < 200 << 20


def test_the_largest_record_of_each_format_is_read(tmp_path):
    text = b"word " * (ROOM // 5)
    paths = [
        saved(tmp_path / "a.jsonl", b'{"text": "%b"}' % text),
        saved(tmp_path / "a.msgpack", b"\x81\xa4text\xdb" + len(text).to_bytes(4, "big") + text),
        saved(tmp_path / "a.csv", b'id,text\n1,"%b"' % text),
    ]
    assert capped(*paths) == [f"[{len(text)}]"] * 3


def test_the_limit_does_not_count_the_line_break(tmp_path):
    path = saved(tmp_path / "a.txt", b"a" * MAX_RECORD_BYTES + b"\r\nb")
    assert list(map(len, texts_in(path))) == [MAX_RECORD_BYTES, 1]


@pytest.mark.parametrize("excess", [1, 3 << 20])
@pytest.mark.parametrize("sample_per", ["line", "paragraph"])
def test_an_oversize_record_is_one_reject_and_later_lines_keep_their_numbers(
    tmp_path, sample_per, excess
):
    path = saved(tmp_path / "a.txt", b"ok\n\n" + b"a" * (MAX_RECORD_BYTES + excess) + b"\n\n\xff")
    ingest_files(tmp_path / "index", path, sample_per=sample_per, skip_bad=True)
    assert rejects(tmp_path / "index") == [(3, "too_large"), (5, "encoding")]

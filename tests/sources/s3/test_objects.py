"""Objects in a real S3 server are read as the same files are."""

import gzip
import io
import json
import lzma

import msgpack
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ri_stream
from ri_stream.errors import InputError, SourceError, UsageError
from ri_stream.sources.options import ReadOptions
from ri_stream.sources.plan import SourcePlan
from ri_stream.sources.preview import preview_files
from ri_stream.sources.s3 import client, objects
from ri_stream.sources.s3.paths import parse_path
from ri_stream.sums.settings import Settings
from tests.sources.files.reading import counts, digest, saved
from tests.support import cli

pytestmark = pytest.mark.slow


class Bucket:
    def __init__(self, server):
        self.server = server
        self.name = server.create_bucket()
        self.url = f"s3://{self.name}"

    def put(self, key, content):
        body = content.encode() if isinstance(content, str) else content
        self.server.client.put_object(Bucket=self.name, Key=key, Body=body)
        return f"{self.url}/{key}"


@pytest.fixture
def bucket(s3):
    return Bucket(s3)


@pytest.fixture
def index(tmp_path):
    return ri_stream.Index(tmp_path / "index")


def every_format():
    def records(kind):
        return [{"text": f"{kind} number n{number} of many"} for number in range(300)]

    def json_lines(kind):
        return "".join(json.dumps(record) + "\n" for record in records(kind)).encode()

    parquet = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(records("parquet")), parquet, row_group_size=100)
    return {
        "plain text+ü.txt": "plain words\nin two lines\n".encode("utf-16"),
        "deep/er/a.jsonl": json_lines("lines"),
        "a.jsonl.gz": gzip.compress(json_lines("gzip")),
        "a.jsonl.xz": lzma.compress(json_lines("xz")),
        "a.json": json.dumps(records("array"), indent=1).encode(),
        "a.csv": b'id,text\n1,"a cell\nof two lines"\n',
        "a.tsv": b"text\tid\ntabbed words\t1\n",
        "a.parquet": parquet.getvalue(),
        "a.msgpack": b"".join(map(msgpack.packb, records("packed"))),
        "a.eml": b"From: a@example.org\nSubject: hello\n\nmailed words\n",
        "_temporary/0/a.txt": b"a failed attempt\n",
        ".hidden.txt": b"hidden words\n",
        "empty.txt": b"",
    }


def test_a_prefix_gives_the_index_of_the_same_folder(bucket, index, tmp_path, monkeypatch):
    monkeypatch.setattr(objects, "BLOCK_BYTES", 3000)
    for name, content in every_format().items():
        bucket.put(f"in/{name}", content)
        saved(tmp_path / "in" / name, content)
    bucket.put("in/deep/", b"")
    bucket.put("inside.txt", "beside the prefix\n")
    assert index.ingest(f"{bucket.url}/in").samples == 6 * 300 + 5
    ri_stream.Index(tmp_path / "local").ingest(tmp_path / "in")
    assert digest(index.path) == digest(tmp_path / "local")

    for name in "a.parquet", "a.csv", "deep":
        shown, expected = (
            preview_files([path], ReadOptions(), Settings(), 3)
            for path in (parse_path(f"{bucket.url}/in/{name}"), tmp_path / "in" / name)
        )
        assert shown.fields == expected.fields
        assert [sample for _, sample in shown.records] == [each for _, each in expected.records]
        assert shown.records


def test_a_second_run_downloads_only_what_is_new(bucket, index, monkeypatch):
    bucket.put("a.txt", "first words\n")
    bucket.put("b.txt", "second words\n")
    index.ingest(bucket.url)
    downloaded = set()
    download = client.download

    def noting(url, *arguments):
        downloaded.add(url)
        return download(url, *arguments)

    monkeypatch.setattr(client, "download", noting)
    new = {
        bucket.put("b.txt", "second words\nand more\n"),
        bucket.put("c.txt", "third words\n"),
        bucket.put("copy.txt", "first words\n"),
    }
    assert index.ingest(f"{bucket.url}/").samples_added == 2
    assert downloaded == new
    assert counts(index.path)["words"] == 3

    bucket.put("c.txt", "other words\n")
    with pytest.raises(SourceError, match=r"c\.txt has changed"):
        index.ingest(bucket.url)


def test_a_replaced_object_with_ids_is_an_edit(bucket, index):
    url = bucket.put("a.csv", "id,text\n1,old words\n2,kept words\n")
    index.ingest(url, id_field="id")
    bucket.put("a.csv", "id,text\n1,new words\n2,kept words\n")
    assert index.ingest(url).documents_replaced == 1
    assert counts(index.path) == {"new": 1, "kept": 1, "words": 2}


def test_an_object_that_is_replaced_while_it_is_read_is_refused(bucket):
    listed = client.describe(bucket.put("a.txt", "first words\n"))
    bucket.put("a.txt", "other words\n")
    with pytest.raises(SourceError, match="was replaced while it was read"):
        objects.S3Object(listed).read_into(memoryview(bytearray(5)), 0)


def test_mistakes_are_named(bucket, index, monkeypatch):
    url = bucket.put("a.jsonl", '{"text": "good"}\n{bad\n')
    with pytest.raises(InputError, match=f"{url}, line 2"):
        index.ingest(url)
    with pytest.raises(InputError, match="No such object"):
        index.ingest(f"{bucket.url}/a.json")
    with pytest.raises(SourceError, match="NoSuchBucket"):
        index.ingest("s3://no-such-bucket/a")
    with pytest.raises(UsageError, match="not of the form") as raised:
        index.ingest("s3://key:secret@bucket/a")
    assert "secret@" not in str(raised.value)
    with pytest.raises(UsageError, match="A daemon cannot follow"):
        SourcePlan.of([url], {}).check_following()
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(SourceError, match="Check the bucket, its permissions"):
        index.ingest(url)


def test_the_commands_take_an_address(bucket, tmp_path):
    url = bucket.put("in/a.jsonl", '{"text": "words from a bucket"}\n')
    assert "words from a bucket" in cli("preview", url).stdout
    assert "Added 1 samples" in cli("ingest", tmp_path / "new", f"{bucket.url}/in").stdout

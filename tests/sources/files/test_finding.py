import gzip
import os

import pytest

from ri_stream.errors import UsageError
from ri_stream.sources.files.finding import format_of
from tests.sources.files.reading import digest_of, ingest_files, samples_in, saved, texts_in


def test_a_folder_is_read_in_order_and_each_file_by_its_extension(tmp_path):
    saved(tmp_path / "a", "first")
    saved(tmp_path / "b.jsonl.gz", gzip.compress(b'{"text": "second"}'))
    saved(tmp_path / "below" / "c.csv", "n,text\n1,third")
    (tmp_path / "below" / "loop").symlink_to(tmp_path)
    assert texts_in(tmp_path) == ["first", "second", "third"]


def test_a_folder_never_gives_hidden_or_passing_files_or_the_index(tmp_path):
    folder = tmp_path / "texts"
    for name in (".hidden.txt", ".git/config", "a.txt~", "b.txt.part"):
        saved(folder / name, "unwanted")
    ingest_files(folder / "index", saved(folder / "a.txt", "wanted text"))
    (folder / "link.txt").symlink_to(
        saved(folder / "index" / "snapshots" / "words.txt", "unwanted")
    )
    expected = digest_of(tmp_path / "clean", "wanted text")
    assert ingest_files(folder / "index", folder, format="text") == expected
    with pytest.raises(UsageError, match="belongs to the index"):
        ingest_files(folder / "index", folder / "index")


def test_files_of_unknown_kinds_are_named_and_read_once_a_format_is(tmp_path, caplog):
    folder = saved(tmp_path / "texts" / "a.txt", "known").parent
    saved(folder / "b.001", "unknown")
    assert ingest_files(tmp_path / "index", folder) == digest_of(tmp_path / "one", "known")
    assert "b.001" in caplog.text
    expected = digest_of(tmp_path / "both", "known", "unknown")
    assert ingest_files(tmp_path / "index", folder, format="text") == expected


def test_a_new_file_inherits_its_folders_options(tmp_path):
    folder = saved(tmp_path / "texts" / "a.txt", "one\ntwo").parent
    ingest_files(tmp_path / "index", folder, sample_per="file")
    saved(folder / "b.txt", "three\n\nfour")
    expected = digest_of(tmp_path / "clean", "one two", "three four")
    assert ingest_files(tmp_path / "index", folder) == expected


def test_a_path_may_be_long_and_in_no_encoding(tmp_path):
    folder = tmp_path.joinpath(*["long" * 50] * 4)
    saved(folder / os.fsdecode(b"caf\xe9.txt"), "one two")
    ingest_files(tmp_path / "index", folder)
    assert ingest_files(tmp_path / "index", folder) == digest_of(tmp_path / "clean", "one two")


def test_samples_can_be_read_without_an_index(tmp_path):
    path = saved(tmp_path / "a.csv", "id,text\n7,one two\n8,\n")
    assert [(each.text, each.id) for each in samples_in(path, id_field="id")] == [
        (b"one two", "7"),
        (None, "8"),
    ]


@pytest.mark.parametrize(
    ("name", "format"),
    [
        *[("app.log.1", "text"), ("app.jsonl.12.gz", "json"), ("app.csv-20260131.xz", "csv")],
        *[
            ("app.log.2026-01-31_10", "text"),
            ("syslog.2", "text"),
            ("b.001", None),
            ("a.tar.gz", None),
        ],
    ],
)
def test_rotation_does_not_hide_a_files_format(name, format):
    assert format_of(name) == format

"""Folders as Spark, Hive and the lakehouse formats leave them."""

from pathlib import Path

import pytest

from ri_stream.errors import InputError
from ri_stream.sources.files.finding import Folder, walk
from ri_stream.times import format_time
from tests.sources.files.reading import samples_in, saved, texts_in
from tests.sources.inputs.examples import BADGERS, HERONS, OTTERS, written

LEFT_OUT = [
    *("_SUCCESS", "_started_77", "_committed_77", "_metadata", "_common_metadata", "year_$folder$"),
    *("_temporary/0/attempt_1/part-0", "_spark_metadata/0", "part-1._COPYING_", "__MACOSX/a.txt"),
]
TABLES = {
    "Delta Lake": "_delta_log/00000000000000000000.json",
    "Hudi": ".hoodie/hoodie.properties",
    "Iceberg": "metadata/00001-9c12.metadata.json",
    "Paimon": "snapshot/snapshot-1",
}


def test_a_jobs_markers_and_failed_attempts_are_left_out_but_not_every_underscore(tmp_path):
    for name in LEFT_OUT:
        saved(tmp_path / name, "unwanted")
    for name in ("part-0", "_posts/a.md", "_index.md", "metadata/notes.txt"):
        saved(tmp_path / name, "wanted")
    assert texts_in(tmp_path) == texts_in(tmp_path, format="text") == ["wanted"] * 4


@pytest.mark.parametrize("kind", TABLES)
def test_a_table_with_a_log_is_refused_by_its_name(tmp_path, kind):
    saved(tmp_path / "posts" / TABLES[kind], "{}")
    written(tmp_path / "posts" / "data" / "part-0.jsonl", [{"text": OTTERS}])
    with pytest.raises(InputError, match=f"posts cannot be read: it is .*{kind} table"):
        texts_in(tmp_path)


def test_a_daemon_goes_on_without_such_a_table_and_ignores_changes_inside_it(tmp_path):
    for name in ("a.txt", "posts/part-0", f"posts/{TABLES['Hudi']}", "_temporary/part-0"):
        saved(tmp_path / name, "text")
    errors = []

    def found(below=""):
        files = walk(tmp_path, Folder("", {}, 0), on_error=errors.append, below=Path(below))
        return [Path(file.name).name for file in files]

    assert found() == found("a.txt") == ["a.txt"]
    assert found("posts/part-0") == found("_temporary/part-0") == []
    assert ["Hudi" in error.strerror for error in errors] == [True]


@pytest.mark.parametrize("extension", ["jsonl", "csv", "parquet"])
def test_a_partitions_folder_gives_its_field_to_every_record(tmp_path, extension):
    for folder, text in {
        "day=2026-03-01/lang=en%2Fgb": OTTERS,
        "day=2026-03-02/lang=de": BADGERS,
        "day=2026-03-03/lang=__HIVE_DEFAULT_PARTITION__": HERONS,
    }.items():
        written(tmp_path / folder / f"part-0.{extension}", [{"n": 1, "text": text}] * 20)
    assert set(texts_in(tmp_path, where="lang!=de")) == {OTTERS, HERONS}
    assert set(texts_in(tmp_path, where="lang")) == {OTTERS, BADGERS}
    samples = samples_in(tmp_path, where="lang=en/gb", time_field="day")
    assert {(each.text.decode(), format_time(each.time)) for each in samples} == {
        (OTTERS, "2026-03-01T00:00:00Z")
    }

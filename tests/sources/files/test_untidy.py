"""Files as people save them give the clean file's digest, or a message that names the cause."""

import bz2
import gzip
import json
import lzma
import unicodedata

import msgpack
import pytest
import zstandard

from ri_stream.errors import InputError, UsageError
from tests.sources.files.reading import digest_of, ingest_files, rejects, saved, texts_in

TEXTS = ["The café isn't open, she said", 'a "naïve" plan; it works', "last words"]
TEXT = "".join(f"{text}\n" for text in TEXTS)
JSON = "".join(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in TEXTS)
CSV = 'id,text\n1,"The café isn\'t open, she said"\n2,"a ""naïve"" plan; it works"\n3,last words\n'
TSV = "id\ttext\n" + "".join(f"{number}\t{text}\n" for number, text in enumerate(TEXTS))
COMPRESS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": zstandard.compress,
}

HABITS = {
    "clean": lambda text: text,
    "bom": lambda text: text.encode("utf-8-sig"),
    "notepad": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n\n"),
    "no last newline": lambda text: text.rstrip(),
    "nfd": lambda text: unicodedata.normalize("NFD", text),
    "curly": lambda text: text.replace("'", "’"),
}
TABLES = {
    "semicolons": "id;text\n1;The café isn't open, she said\n"
    '2;"a naïve plan; it works"\n3;last words',
    "sep line": "sep=,\n" + CSV,
    "title": "Export of May,\n,\n" + CSV,
    "header case": CSV.replace("id,text", '"ID", Text '),
    "quoted break": CSV.replace("open, she", "open,\r\n\r\nshe"),
    "empty rows and columns": CSV.replace("\n", ",,\n,,,\n"),
    "space after comma": CSV.replace(',"', ', "'),
    "joined exports": CSV.replace("\n3,", "\nid,text\n3,"),
    "one column": "text\n" + TEXT,
    "tabs": TSV,
}


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return digest_of(tmp_path_factory.mktemp("clean"), *TEXTS)


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("kind", ["txt", "jsonl", "csv", "tsv"])
def test_a_habit_of_saving_changes_no_digest(tmp_path, expected, kind, habit):
    content = HABITS[habit]({"txt": TEXT, "jsonl": JSON, "csv": CSV, "tsv": TSV}[kind])
    assert ingest_files(tmp_path / "index", saved(tmp_path / f"a.{kind}", content)) == expected


@pytest.mark.parametrize("table", TABLES)
def test_a_spreadsheets_habit_changes_no_digest(tmp_path, expected, table):
    assert ingest_files(tmp_path / "index", saved(tmp_path / "A.CSV", TABLES[table])) == expected


@pytest.mark.parametrize("suffix", COMPRESS)
def test_compressed_streams_are_read_through_their_joins(tmp_path, expected, suffix):
    content = COMPRESS[suffix](JSON.encode()[:20]) + COMPRESS[suffix](JSON.encode()[20:])
    assert (
        ingest_files(tmp_path / "index", saved(tmp_path / f"a.jsonl.{suffix}", content)) == expected
    )


@pytest.mark.parametrize("suffix", COMPRESS)
def test_a_cut_download_is_named_and_the_whole_one_goes_on(tmp_path, suffix):
    lines = [f"line {number} of many" for number in range(20_000)]
    whole = COMPRESS[suffix]("\n".join(lines).encode())
    path = saved(tmp_path / f"a.txt.{suffix}", whole[:-40])
    with pytest.raises(InputError, match="ends in the middle of its compressed data"):
        ingest_files(tmp_path / "index", path)
    assert ingest_files(tmp_path / "index", saved(path, whole)) == digest_of(tmp_path / "b", *lines)


@pytest.mark.parametrize("suffix", COMPRESS)
def test_a_file_that_only_claims_to_be_compressed_is_named(tmp_path, suffix):
    with pytest.raises(InputError, match=f"cannot be decompressed as .{suffix}"):
        texts_in(saved(tmp_path / f"a.{suffix}", TEXT))


def test_msgpack_values_follow_each_other(tmp_path, expected):
    content = b"".join(msgpack.packb({"n": 10, "text": text}) for text in TEXTS)
    assert ingest_files(tmp_path / "index", saved(tmp_path / "a.msgpack", content)) == expected


def test_a_legacy_encoding_is_asked_for_and_the_run_goes_on_with_it(tmp_path):
    path = saved(tmp_path / "a.txt", ("plain start\n" + TEXT).encode("cp1252"))
    with pytest.raises(InputError, match=r"line 2: it is not UTF-8.*--encoding"):
        ingest_files(tmp_path / "index", path)
    expected = digest_of(tmp_path / "clean", "plain start", *TEXTS)
    assert ingest_files(tmp_path / "index", path, encoding="cp1252") == expected


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_an_encoding_for_one_file_of_a_folder_does_not_garble_another(
    tmp_path, index, clean, names
):
    contents = {
        "a": "id,text\na,café one\n".encode(),
        "b": "id,text\nb,café two\n".encode("cp1252"),
    }
    for number, name in enumerate(names):
        folder = saved(tmp_path / "in" / f"{number}.csv", contents[name]).parent
    with pytest.raises(InputError, match="--encoding"):
        ingest_files(index, folder, id_field="id")
    digest = ingest_files(index, folder, id_field="id", encoding="cp1252")
    assert digest == digest_of(clean, a="café one", b="café two")
    saved(folder / "2.csv", "id,text\nc,да\n".encode("cp1251"))
    assert ingest_files(index, folder, encoding="cp1251") == digest_of(clean, c="да")


def test_a_bom_outranks_the_named_encoding(tmp_path):
    assert texts_in(saved(tmp_path / "a.txt", TEXT.encode("utf-16")), encoding="cp1252") == TEXTS


def test_bytes_outside_the_named_encoding_spoil_only_their_line(tmp_path):
    path = saved(tmp_path / "a.txt", b"good\nbad \x81\ngood\n")
    ingest_files(tmp_path / "index", path, encoding="cp1252", skip_bad=True)
    assert rejects(tmp_path / "index") == [(2, "encoding")]


def test_quotes_in_plain_tsv_swallow_no_row(tmp_path):
    texts = ['"Unclosed, he said', "between", 'five inches"', '"Yes" she said']
    path = saved(tmp_path / "a.tsv", "id\ttext\n" + "".join(f"1\t{text}\n" for text in texts))
    assert texts_in(path) == texts


def test_a_stray_quote_in_csv_costs_only_its_row(tmp_path):
    path = saved(tmp_path / "a.csv", 'id,text\n1,"two\nlines"\n2,"open\n3,kept\n4,"kept, too"\n')
    expected = digest_of(tmp_path / "clean", "two lines", "kept", "kept too")
    assert ingest_files(tmp_path / "index", path, skip_bad=True) == expected
    assert rejects(tmp_path / "index") == [(4, "csv")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "no mark".encode("utf-16-le"), "line 1: it holds NUL.*--encoding"),
        ("a.csv", CSV.encode("utf-16-le"), "NUL.*--encoding"),
        ("a.txt", JSON, "line 1: it is JSON.*--format json"),
        ("a.txt", json.dumps("caf\xe9\nau lait") + "\n", "line 1: it is JSON.*--format json"),
        ("a.json", json.dumps([{"text": "a"}, {}], indent=2), "value 2: it has no field text"),
        ("a.jsonl", '{"text": "a",}\n', "line 1: it is not JSON .trailing comma in object"),
        ("a.json", '// notes\n[{"text": "a"}]', "line 1: it is not JSON .it begins with a comment"),
        ("a.json", json.dumps([{"text": "a"}])[:-1], "ends in the middle of its JSON"),
        (
            "a.jsonl",
            JSON + '{"body": "a"}\n',
            "line 4: it has no field text.*--text-field.*--where.*preview",
        ),
        ("a.csv", "id,body\n1,a\n", "no header with the column text.*--text-field"),
        ("a.csv", "text,text\na,b\n", "two columns are named text"),
        ("a.csv", "id,text\n1,one, two\n", "line 2: it has 3 cells and the header 2.*quotes"),
        ("a.csv", "id,text\n1,broken\nline\n", "line 3: it ends before the column text"),
        ("a.msgpack", msgpack.packb({"text": "a"}) + b"\x81", "record 2: it is not a whole"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_what_cannot_be_read_is_named_with_its_remedy(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        texts_in(saved(tmp_path / name, content))


def test_a_table_named_txt_is_not_indexed_whole_when_a_column_was_asked_for(tmp_path):
    with pytest.raises(UsageError, match=r"a.txt is read as text.*--format"):
        texts_in(saved(tmp_path / "a.txt", CSV), id_field="id")

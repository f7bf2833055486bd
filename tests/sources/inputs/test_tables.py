"""What databases, spreadsheets and Spark do to a table's ids, cells and header."""

import pyarrow
import pyarrow.parquet
import pytest

from ri_stream.errors import InputError
from ri_stream.times import format_time
from tests.sources.files.reading import samples_in, saved, texts_in

# Enough rows that the fast path is tried first.
GOOD_ROWS = "".join(f"{number},some words\n" for number in range(20))


@pytest.mark.parametrize(
    ("id", "cause"),
    [
        *((id, "rounded") for id in ("1.23457E+18", '"1,23457E+11"', "1E+15", "1.2345678e18")),
        ("1234567890123456768.0", "rounded"),
        *((id, "missing value") for id in ("NULL", "\\N", "None", "nan", "NA", "#N/A", "#REF!")),
    ],
)
def test_an_id_that_many_rows_may_share_is_refused(tmp_path, id, cause):
    path = saved(tmp_path / "a.csv", f"id,text\n{GOOD_ROWS}{id},otters\n")
    with pytest.raises(InputError, match=f"line 22: .*{cause}"):
        samples_in(path, id_field="id")


@pytest.mark.parametrize("id", ["1234567890123456789", "1e+05", "4e18", "1.5", '"NA"', "nullify"])
def test_an_id_that_only_resembles_those_is_kept(tmp_path, id):
    path = saved(tmp_path / "a.csv", f"id,text\n{GOOD_ROWS}{id},otters\n")
    assert samples_in(path, id_field="id")[-1].id == id.strip('"')


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (r"Hands.\nBadgers\twait.\r\n", "Hands.\nBadgers\twait.\r\n"),
        (r"in C:\\new, see\nbelow", "in C:\\new, see\nbelow"),
        *((cell, cell) for cell in (r"C:\new\table", r"$a \times b$", r"\d and \n")),
        *((cell, None) for cell in (r"\N", "NULL")),
    ],
)
@pytest.mark.parametrize("others", [0, 20])
def test_copys_escapes_are_undone_where_they_can_be_nothing_else(tmp_path, cell, text, others):
    path = saved(tmp_path / "a.tsv", "7\tsome words\n" * others + f"1\t{cell}\n")
    sample = samples_in(path, text_field="2", id_field="1")[-1]
    assert (sample.id, sample.text) == ("1", text and text.encode())


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (r'"said \"sleep\" and left"', 'said "sleep" and left'),
        (r'"5\", long"', '5", long'),
        ('"a \\"two\nline\\" cell"', 'a "two\nline" cell'),
        (r'"ends in \""', 'ends in "'),
        (r'"C:\dir\"', "C:\\dir\\"),
    ],
)
def test_a_quote_may_be_escaped_as_spark_does(tmp_path, cell, text):
    path = saved(tmp_path / "a.csv", f'id,text,lang\n1,{cell},en\n2,"next, row",en\n')
    assert texts_in(path) == [text, "next, row"]


@pytest.mark.parametrize(
    ("first_row", "is_header"),
    [
        ("id,name,id,text", True),
        ("Author no,Name,Post no,Said", True),
        ("1,Keeper,9,text", False),
        ("a1,Keeper,b9,this row is a whole sentence", False),
    ],
)
def test_columns_given_by_number_may_still_have_a_header(tmp_path, first_row, is_header):
    path = saved(tmp_path / "a.csv", f"{first_row}\n1,Keeper,10,otters\n")
    ids = [sample.id for sample in samples_in(path, id_field="3", text_field="4")]
    assert ids == (["10"] if is_header else [first_row.split(",")[2], "10"])


def test_a_repeated_column_is_refused_only_if_it_is_wanted(tmp_path):
    table = pyarrow.table([[1], [10], ["otters"]], names=["id", "id", "text"])
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    for path in (tmp_path / "a.parquet", saved(tmp_path / "a.csv", "id,id,text\n1,10,otters\n")):
        assert texts_in(path) == ["otters"]
        with pytest.raises(InputError, match="two columns are named id"):
            samples_in(path, id_field="id")


def test_only_the_missing_column_is_named(tmp_path):
    path = saved(tmp_path / "a.csv", "Export\nid;text;title\n1;a;b\n")
    with pytest.raises(InputError, match=r"a.csv has no column when\. "):
        samples_in(path, id_field="id", time_field="when", title_field="title")


def test_a_date_in_numbers_asks_for_its_format_and_is_read_with_it(tmp_path):
    path = saved(tmp_path / "a.csv", "at;text\n31.12.2026;otters\n")
    with pytest.raises(InputError, match=r"ambiguous.*--time-format"):
        samples_in(path, time_field="at")
    (sample,) = samples_in(path, time_field="at", time_format="%d.%m.%Y")
    assert format_time(sample.time) == "2026-12-31T00:00:00Z"


@pytest.mark.parametrize("id", ["7", "7.0", '"NA"'])
def test_a_table_gives_the_same_titles_links_and_times_in_bulk(tmp_path, monkeypatch, id):
    row = f"{id},otters,2026-03-01T12:00Z, A title ,\\N\n8,herons,1772366400,,https://example.org\n"
    path = saved(tmp_path / "a.csv", "id,text,at,title,link\n" + row * 20)
    fields = {"id_field": "id", "time_field": "at", "title_field": "title", "link_field": "link"}
    monkeypatch.setattr("ri_stream.sources.files.content.CHUNK_BYTES", 200)
    one_by_one = samples_in(path, **fields)
    monkeypatch.setattr("ri_stream.sources.files.samples.MIN_SENT_BULK_RECORDS", 1)
    assert samples_in(path, **fields) == one_by_one
    assert (one_by_one[-2].title, one_by_one[-2].link) == ("A title", None)

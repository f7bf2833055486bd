"""The block-wise reader against plain readers of a whole file, wherever the blocks are cut."""

import csv
import io
import itertools
import json
import random
import re

import msgpack
import pytest
import xxhash
from hypothesis import given
from hypothesis import strategies as st

from ri_stream.sources.files.formats import json_values
from ri_stream.sources.files.layouts import Ending
from ri_stream.sources.files.reader import FileReader
from ri_stream.sources.options import ReadOptions
from ri_stream.sources.records import BadRecord, Decoder
from ri_stream.sums.settings import Settings


def joined(*parts):
    return st.lists(st.sampled_from(parts), max_size=25).map(b"".join)


prose = joined(b"a", b"b c", b" ", b"\n", b"\n", b"\r\n", "é".encode())
untidy = joined(
    *(b"a", b" ", b"\n", b"\n", b"\r", b"\r\n", b"\xff", b"\0", b'{"a":1}', b"{", b"\x1c"),
    *(char.encode() for char in "é\u00a0\u1680\u2003\u3000\ufeff\x85"),
)
cuts = st.lists(st.integers(0, 80), max_size=8)
cells = st.text('ab ,;\t"\né', max_size=6).map(lambda text: "x" + text)


def pieces(data, cuts):
    return (data[low:high] for low, high in itertools.pairwise([0, *sorted(cuts), None]))


def read(data, cuts=(), start=None, on_bad="skip", ending=Ending.FINAL, **given):
    options = ReadOptions(**{"format": "text"} | given)
    reader = FileReader("a", "a", options, Settings(), on_bad=on_bad, ending=ending)
    return list(reader.read(pieces(data[start.offset if start else 0 :], cuts), start, data))


def words(steps):
    return [text.split() for step in steps for text in step.batch.texts]


def rejects(steps):
    held = steps[-1].batch.held if steps else []
    return [reject for step in steps for reject in step.batch.rejects] + held


def hashes(steps):
    return [each for step in steps for each in step.hashes]


@given(untidy, cuts)
def test_lines_in_bulk_are_the_lines_one_by_one(data, cuts):
    data = b"start\n" + data
    decoder, texts, bad_lines = Decoder(ReadOptions("text"), Settings()), [], []
    for number, line in enumerate(data.splitlines(), 1):
        try:
            texts.append(decoder.decode(line.rstrip())[0].text)
        except BadRecord as bad:
            bad_lines.append((number, bad.reason))
    steps = read(data, cuts)
    assert words(steps) == [text.split() for text in texts if text]
    assert [(each.offset, each.reason) for each in rejects(steps)] == bad_lines
    assert hashes(steps) == hashes(read(data))


@given(prose, cuts)
def test_paragraphs_are_what_blank_lines_part(data, cuts):
    paragraphs = re.split(rb"\n\s*\n", data)
    expected = [paragraph.split() for paragraph in paragraphs if paragraph.strip()]
    assert words(read(data, cuts, sample_per="paragraph")) == expected


@pytest.mark.parametrize(("format", "delimiter"), [("csv", ","), ("csv", ";"), ("tsv", "\t")])
@given(texts=st.lists(cells, max_size=6), cuts=cuts, quoting=st.sampled_from([0, csv.QUOTE_ALL]))
def test_a_table_gives_back_what_the_csv_module_wrote(format, delimiter, texts, cuts, quoting):
    file = io.StringIO()
    writer = csv.writer(file, delimiter=delimiter, quoting=quoting)
    writer.writerows([("id", "text", "note"), *((n, text, "x") for n, text in enumerate(texts))])
    steps = read(file.getvalue().encode(), cuts, format=format, id_field="id")
    edits = [(edit.id, edit.text.decode()) for step in steps for edit in step.batch.edits]
    assert edits == [(str(number), text) for number, text in enumerate(texts)]


def test_random_tsv_with_tabs_and_breaks_in_its_cells_reads_as_csv_reads_it():
    chance = random.Random(0)
    for _ in range(3000):
        texts = ["x" + "".join(chance.choices('ab \t\t\n\n"', k=8)) for _ in range(3)]
        file = io.StringIO()
        csv.writer(file, delimiter="\t").writerows([("id", "text"), *enumerate(texts)])
        steps = read(file.getvalue().encode(), format="tsv")
        assert [text.decode() for step in steps for text in step.batch.texts] == texts


@given(rows=joined(b"a", b'"', b'"', b",", b"\t", b"\n", b"\r\n", b" "), cuts=cuts)
def test_even_a_broken_table_reads_the_same_wherever_it_is_cut(rows, cuts):
    cut, whole = (
        read(b"id,text\n" + rows, cuts, format="csv"),
        read(b"id,text\n" + rows, format="csv"),
    )
    assert (words(cut), rejects(cut)) == (words(whole), rejects(whole))


@pytest.mark.parametrize("format", ["json", "msgpack", "csv"])
@given(texts=st.lists(cells, min_size=1, max_size=6), cuts=cuts)
def test_every_step_ends_where_reading_can_go_on(format, texts, cuts):
    data = {
        "json": "".join(json.dumps({"text": text}) + "\n" for text in texts).encode(),
        "msgpack": b"".join(msgpack.packb({"text": text}) for text in texts),
        "csv": (
            "n,text\n" + "".join('1,"{}"\n'.format(text.replace('"', '""')) for text in texts)
        ).encode(),
    }[format]
    steps = read(data, cuts, format=format)
    for done in range(1, len(steps) + 1):
        both = steps[:done] + read(data, cuts[::2], steps[done - 1].end, format=format)
        assert words(both) == [text.encode().split() for text in texts]
        assert (hashes(both), both[-1].end.hash.digest()) == (
            hashes(steps),
            xxhash.xxh3_128_digest(data),
        )


@given(lines=joined(b"good\n", b"\xff\n", b"\n"), cuts=cuts)
def test_holding_rejects_loses_and_doubles_none(lines, cuts):
    data = b"good\n" + lines
    held, skipped = read(data, cuts, on_bad="hold"), read(data)
    assert (words(held), rejects(held)) == (words(skipped), rejects(skipped))
    first_held = data.find(b"\xff", data.rindex(b"good"))
    assert held[-1].end.offset == (first_held if first_held >= 0 else len(data))


json_texts = st.text('a"\\[]{},: \né', max_size=5)
any_json = st.recursive(
    json_texts | st.integers() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(json_texts, inner, max_size=3),
    max_leaves=6,
)


@given(st.lists(any_json, max_size=5), cuts, st.sampled_from([None, 2]))
def test_an_array_gives_the_elements_that_json_finds_in_it(values, cuts, indent):
    data = json.dumps(values, indent=indent).encode()
    lines = b"".join(json_values.json_lines("a", pieces(data, cuts)))
    assert list(map(json.loads, lines.splitlines())) == values
    assert lines == b"".join(json_values.json_lines("a", iter([data])))

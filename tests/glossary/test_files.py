"""The CSV files of decisions, and the synonyms for Solr."""

import csv
import io
import subprocess

import pytest

from ri_stream import Index, RiStreamError
from ri_stream.glossary.decisions import read_decisions
from tests.glossary.corpus import accepted, command
from tests.maven import fetch_jars

SHEET = "term,equivalent,decision\ncafé,coffee shop,accept\nup,down,reject\nleft,blank,\n"
AWKWARD = [
    ("#rust", "c#"),
    ("1,000th", "a=>b"),
    ("back\\slash", "end\\"),
    ("new york", "北京"),
    ("=1+1", "don't"),
    ("@sum(a1)", "-2"),
    ("007", "sept2"),
    ("true", "'tis"),
    ('say"so', "a;b"),
]
# Prints each mapping that Lucene's parser makes of a file.
PARSER = """
import java.io.*;
import java.nio.file.*;
import org.apache.lucene.analysis.core.WhitespaceAnalyzer;
import org.apache.lucene.analysis.synonym.SolrSynonymParser;
import org.apache.lucene.util.CharsRef;

public class Parse {
    public static void main(String[] arguments) throws Exception {
        var out = new PrintStream(System.out, true, "UTF-8");
        var parser = new SolrSynonymParser(true, true, new WhitespaceAnalyzer()) {
            @Override
            public void add(CharsRef from, CharsRef to, boolean keep) {
                out.println((from + "\\t" + to).replace('\\0', ' '));
                super.add(from, to, keep);
            }
        };
        parser.parse(Files.newBufferedReader(Path.of(arguments[0])));
        parser.build();
    }
}
"""


def decided(index):
    found = read_decisions(index.path).values()
    return {(*each.terms, each.status, each.one_way) for each in found}


def from_sheet(tmp_path, content):
    (tmp_path / "sheet.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    index = Index(tmp_path / "index")
    index.decide(file=tmp_path / "sheet.csv")
    return decided(index)


@pytest.fixture
def awkward(tmp_path):
    index = Index(tmp_path / "awkward", tokenizer="whitespace")
    index.decide(accept=[*AWKWARD, "teh => the"], reject="up = down")
    return index


@pytest.mark.parametrize(
    "content",
    [
        SHEET,
        SHEET.replace("\n", "\r\n").encode("utf-8-sig"),
        SHEET.replace(",", "\t").encode("utf-16"),
        "sep=;\n" + SHEET.replace(",", ";"),
        "Our review,,\n,,\n" + SHEET.replace(",", " , ").upper() + ",,\n",
        SHEET.partition("\n")[2],
        SHEET + SHEET,
        ',Decision,Term 1,Term 2,Note\n0,yes,café,coffee shop,"a\nb"\n1,FALSE,up,down,\n',
        "terms,status\ncafé = coffee shop,accepted\nup = down,rejected\nin = out,proposed\n",
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(tmp_path, content):
    expected = {("café", "coffee shop", "accepted", False), ("up", "down", "rejected", False)}
    assert from_sheet(tmp_path, content) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SHEET + "a,b,maybe\n", "line 5: 'maybe' is no decision"),
        (SHEET + "a,,accept\n", "line 5: The term '' holds no word"),
        (SHEET + "1,000,thousand,accept\n", "line 5: It has more cells"),
        (SHEET + "down,up,accept\n", "two different decisions on 'down' and 'up'"),
        (SHEET + '"open,b,accept\nc,d,accept\n', "line 6"),
        ("a,b,acept\nc,d,accept\n", "line 1: 'acept' is no decision"),
        (SHEET.encode("cp1252"), "Save it as CSV UTF-8"),
        ("colour,color\n", "no column of decisions"),
        ("", "no column of decisions"),
    ],
)
def test_a_bad_sheet_is_refused_whole(tmp_path, content, message):
    with pytest.raises(RiStreamError, match=message):
        from_sheet(tmp_path, content)
    assert decided(Index(tmp_path / "index")) == set()


def test_exported_decisions_are_text_to_a_spreadsheet_and_read_back(awkward, tmp_path):
    out = tmp_path / "decisions.csv"
    command("glossary", awkward.path, "--export-decisions", out)
    cells = {cell for row in csv.reader(io.StringIO(out.read_text("utf-8-sig"))) for cell in row}
    assert {"'=1+1", "'@sum(a1)", "'-2", "'007", "'sept2", "'true", "''tis", "new york"} <= cells
    other = Index(tmp_path / "other", tokenizer="whitespace")
    command("glossary", other.path, "--decisions", out)
    assert decided(other) == decided(awkward)


def test_a_review_sheet_decides_only_what_is_filled_in(index, tmp_path):
    sheet = command("glossary", index.path, "--csv")
    path = tmp_path / "review.csv"
    path.write_bytes(sheet.encode())
    assert index.decide(file=path).given == 0
    path.write_bytes(sheet.replace("pd,programmed death,", "pd,programmed death,yes").encode())
    assert index.decide(file=path).given == 1
    assert "pd = programmed death" in accepted(index)


def test_the_export_has_only_accepted_entries_in_order(index, tmp_path):
    def exported(*options):
        command("export", index.path, tmp_path / "out", "--to", "solr-synonyms", *options)
        return (tmp_path / "out").read_text().splitlines()[1:]

    index.decide(accept="film = unseen", reject="lng = liquefied natural gas")
    assert exported() == [
        "colour, color",
        "e mail, email",
        "film, unseen",
        "goverment => government",
        "imf, international monetary fund",
    ]
    assert exported("--words-only") == ["colour, color", "film, unseen", "goverment => government"]
    assert exported("--min-score", 1) == ["film, unseen"]


def test_lucenes_parser_reads_every_term_back(awkward, tmp_path):
    jars = fetch_jars("org.apache.lucene:lucene-analysis-common:9.12.3")
    awkward.add(["a b c"] * 5)
    awkward.snapshot()
    awkward.view().export(tmp_path / "synonyms.txt", "solr-synonyms")
    (tmp_path / "Parse.java").write_text(PARSER)
    java = ["java", "-cp", f"{jars}/*", "Parse.java", "synonyms.txt"]
    done = subprocess.run(java, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    parsed = {tuple(line.split("\t")) for line in done.stdout.splitlines()}
    assert parsed == {*AWKWARD, *(pair[::-1] for pair in AWKWARD), ("teh", "the")}

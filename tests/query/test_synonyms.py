import subprocess

from ri_stream.query.synonyms import SynonymPair, write_solr_synonyms
from tests.maven import fetch_jars
from tests.planted import snapshot_of
from tests.snapshot import toy
from tests.support import cli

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
AWKWARD = [
    "#rust",
    "c#",
    "1,000th",
    "a=>b",
    "back\\slash",
    "end\\",
    "new york",
    "北京",
    "=x",
    "don't",
]


def test_only_clear_pairs_that_replace_each_other_are_listed(tmp_path):
    alike = [
        *(["film", "movie", "films"], ["hot dog", "sausage"], ["walk", "walked"], ["12", "13"]),
        *(
            ["red", "green", "blue", "yellow"],
            ["gold or silver", "silver or gold"],
            ["able", "unable"],
        ),
    ]
    texts = toy.samples() + [f"{word} hot {word} {word} dog {word}" for word in toy.GROUPS[9] * 5]
    for number, terms in enumerate(alike):
        contexts = toy.samples(60, number, [toy.GROUPS[number]])
        texts += [f"{text[:26]} {term} {text[27:53]}" for text in contexts for term in terms]
    snapshot_of(tmp_path / "index", texts, {"phrases": ["hot dog"]}, rank=100, subwords=False)
    cli("export", tmp_path / "index", tmp_path / "out", "--to", "solr-synonyms")
    pairs = [set(line.split(", ")) for line in (tmp_path / "out").read_text().splitlines()[1:]]
    planted = [pair - {"film", "films"} for pair in pairs if not pair & set().union(*toy.GROUPS)]
    assert sorted(planted, key=len) == [{"movie"}, {"hot dog", "sausage"}]


def test_lucenes_parser_reads_every_term_back(tmp_path):
    jars = fetch_jars("org.apache.lucene:lucene-analysis-common:9.12.3")
    pairs = list(zip(AWKWARD[::2], AWKWARD[1::2], strict=True))
    with (tmp_path / "synonyms.txt").open("wb") as file:
        write_solr_synonyms([SynonymPair(*pair, 1) for pair in pairs], file)
    (tmp_path / "Parse.java").write_text(PARSER)
    command = ["java", "-cp", f"{jars}/*", "Parse.java", "synonyms.txt"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    parsed = {tuple(line.split("\t")) for line in done.stdout.splitlines()}
    assert parsed == {*pairs, *(pair[::-1] for pair in pairs)}

"""`eval` on labelled texts."""

import csv
import gzip
import io
import json

import numpy as np
import pytest
from click.testing import CliRunner

import ri_stream
from ri_stream import evaluation
from ri_stream.cli.main import group
from ri_stream.evaluation import labelled
from ri_stream.snapshot.linalg.dense import normalize
from ri_stream.snapshot.vectors import WordVectors
from tests.planted import topic_of
from tests.text_vectors.test_space import UNSEEN

TEXTS = ['one, "two"\nthree', "café; 4", "#five\tsix", "7"]
LABELS = ["0", "0", "b", "b"]
RECORDS = [{"id": 1, "text": text, "label": y} for text, y in zip(TEXTS, LABELS, strict=True)]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def table(separator, encoding="utf-8", header=("", "Label", "Text")):
    file = io.StringIO(newline="")
    rows = zip(range(4), LABELS, TEXTS, strict=True)
    csv.writer(file, delimiter=separator).writerows([header, *rows, ["", "", ""]])
    return file.getvalue().encode(encoding)


FILES = {
    "set.jsonl": lines(RECORDS),
    "set.jsonl.gz": gzip.compress(lines(RECORDS)),
    "set.json": json.dumps([{**RECORDS[0], "label": 0}, *RECORDS[1:]], indent=1).encode(),
    "set.csv": table(","),
    "set.CSV": table(";", "utf-8-sig", ("id", "intent", "utterance")),
    "set.txt": table("\t", "utf-16"),
}


@pytest.mark.parametrize("name", FILES)
def test_file_is_read_however_it_was_saved(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    assert evaluation.load(tmp_path / name) == labelled.LabelledTexts("set", TEXTS, LABELS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lines([*RECORDS, {"text": "a"}]), "line 5, lacks a text or a single label"),
        (lines([{"text": "a", "label": ["x", "y"]}]), "line 1, lacks a text or a single label"),
        (lines(RECORDS) + b"{", "line 5, is not valid JSON"),
        (lines(RECORDS[:3]), "too few texts"),
        (b"text,label\na, b,c\n", "line 2, is not a row"),
        (b'text,label\n"a,b\nc,d\n', "is not a row"),
        (b"a,b\nc,d\n", "no header"),
        (table(",", "cp1252"), "not text in UTF-8"),
        (gzip.compress(lines(RECORDS), mtime=0)[:-20], "Cannot read"),
    ],
)
def test_bad_file_names_the_cause(tmp_path, content, message):
    (tmp_path / "set").write_bytes(content)
    with pytest.raises(ri_stream.RiStreamError, match=message):
        evaluation.load(tmp_path / "set", "labelled")


def test_measures_are_those_of_scikit_learn():
    linear_model = pytest.importorskip("sklearn.linear_model")
    neighbors = pytest.importorskip("sklearn.neighbors")
    random = np.random.default_rng(0)
    # No label has more texts than the classifier takes, so every draw is the same.
    known_labels = np.repeat([0, 2, 5, 6], [8, 8, 3, 6])
    tested_labels = random.choice(known_labels, 200)
    known = normalize(random.standard_normal((25, 7)) + np.eye(7)[known_labels])
    tested = normalize(random.standard_normal((200, 7)) + np.eye(7)[tested_labels])
    split = known, known_labels, tested, tested_labels
    predicted = linear_model.RidgeClassifier().fit(known, known_labels).predict(tested)
    assert labelled.classified(*split).tolist() == (predicted == tested_labels).tolist()
    _, nearest = neighbors.NearestNeighbors(n_neighbors=10).fit(known).kneighbors(tested)
    alike = (known_labels[nearest] == tested_labels[:, None]).mean(axis=1)
    assert labelled.neighbours_alike(*split) == pytest.approx(alike)


def test_command_tells_true_labels_from_random_ones(shared_index, tmp_path):
    true = [{"text": text, "label": topic_of(id)} for id, text in UNSEEN.items()]
    (tmp_path / "true").write_bytes(lines(true + [{"text": "unheard", "label": "x"}] * 3))
    shuffled = [{**record, "label": at % 4} for at, record in enumerate(true)]
    (tmp_path / "random").write_bytes(lines(shuffled))
    arguments = ["eval", shared_index.path, tmp_path / "true", tmp_path / "random", "--json"]
    printed = CliRunner().invoke(group, map(str, arguments), catch_exceptions=False).stdout
    good, bad = json.loads(printed)
    assert (good["kind"], good["covered"], good["total"]) == ("labelled", 32, 33)
    assert min(good["score"], good["parts"][0]["score"]) > 0.95
    assert max(bad["score"], bad["parts"][0]["score"]) < 0.4


def test_word2vec_file_is_scored_by_the_mean_of_its_words():
    vectors = WordVectors(["a", "b"], np.eye(2))
    test = labelled.LabelledTexts(
        "set", ["a a b", "b", "", "a", "b b a", "c"] * 5, list("xyzxyz") * 5
    )
    score = test.score(vectors)
    assert (score.score, score.covered, score.total) == (1, 6, 9)
    assert labelled.LabelledTexts("set", ["c"] * 4, LABELS).score(vectors).score is None

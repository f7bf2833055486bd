import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ri_stream.errors import InputError
from ri_stream.evaluation import evaluate, load
from ri_stream.evaluation.retrieval import average_precision
from tests.planted import GARAGE, snapshot_of

QUERIES = "".join(
    json.dumps({"_id": id, "text": text}) + "\n"
    for id, text in enumerate(["Zebra!", "dough", "unheard", "violin", "unjudged"])
)
QRELS = "0\tzebra\t1\n0\tcar\t0\n1\tbread\t2\n1\toven\t1\n1\tgone\t1\n2\tcar\t1\n3\tgone\t1\n"


def folder_of(path, qrels=QRELS, queries=QUERIES, name="qrels.tsv"):
    (path / "test" / name).parent.mkdir(parents=True)
    (path / "test" / name).write_text(qrels)
    (path / "test" / "queries.jsonl").write_text(queries, "utf-8-sig")
    return path / "test"


@given(st.lists(st.booleans()), st.integers(1, 3))
def test_average_precision_is_the_mean_precision_at_each_relevant_document(ranking, missing):
    plain = sum(sum(ranking[: at + 1]) / (at + 1) for at, hit in enumerate(ranking) if hit)
    relevant = sum(ranking) + missing
    assert average_precision(ranking, relevant) == pytest.approx(plain / relevant)


def test_score_is_the_mean_over_queries_with_a_known_word_and_a_present_document(tmp_path):
    score = evaluate(snapshot_of(tmp_path / "index", GARAGE), load(folder_of(tmp_path)))
    assert (score.name, score.kind, score.covered, score.total) == ("test", "retrieval", 2, 4)
    assert score.score == pytest.approx((1 + 2 / 3) / 2)
    assert score.overall == pytest.approx((1 + 2 / 3) / 4)


def test_snapshot_without_documents_has_a_null_score(tmp_path):
    snapshot = snapshot_of(tmp_path / "index", list(GARAGE.values()))
    score = evaluate(snapshot, load(folder_of(tmp_path)))
    assert (score.score, score.covered, score.total) == (None, 0, 4)


@pytest.mark.parametrize(
    ("qrels", "name"),
    [
        ("query-id\tcorpus-id\tscore\n0\tzebra\t1\n", "qrels/test.tsv"),
        ("Score;Note;Corpus ID;Query ID\n1,0;x;zebra;0\n", "qrels.tsv"),
        ("0 zebra 1", "qrels.tsv"),
    ],
)
def test_judgments_read_the_same_however_they_were_saved(tmp_path, qrels, name):
    assert load(folder_of(tmp_path, qrels, name=name)).queries == [("Zebra!", {"zebra"})]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"name": "other.tsv"}, "a folder without queries.jsonl and qrels.tsv"),
        ({"qrels": "0\tzebra\t1\n0\tcar\tyes\n"}, "line 2, is not a query's id"),
        ({"qrels": "0 0 17 1\n"}, "line 1, is not a query's id"),
        ({"qrels": "9\tzebra\t1\n"}, "line 1, has the id '9', which queries.jsonl lacks"),
        ({"qrels": "0\tzebra\t0\n"}, "no relevant document"),
        ({"queries": QUERIES + '{"_id": "7"}'}, "line 6, is not a JSON object"),
        ({"queries": QUERIES + "[" * 100_000}, "line 6, is not a JSON object"),
        ({"queries": QUERIES + '{"_id": "0", "text": ""}'}, "line 6, repeats an id"),
    ],
)
def test_broken_folder_is_refused_with_the_cause(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        load(folder_of(tmp_path, **files))

import pickle
import subprocess
import sys
import threading
from datetime import date

import numpy as np
import pytest

import ri_stream
from tests import reference
from tests.store.helpers import command, command_json, daily_digest, day


def test_adding_replacing_and_forgetting_give_the_reference_digest(tmp_path):
    index = ri_stream.Index(tmp_path / "index", preset="samples")
    index.add("one sample")
    index.add(text for text in ["another", " "])
    index.put({42: "first version", "b": "to be forgotten"})
    index.put([("42", "second version")])
    assert index.forget("b", "nobody") == ["nobody"]
    expected = reference.digest(index.settings, ["one sample", "another"], {"42": "second version"})
    assert index.status(digest=True)["digest"] == expected
    assert command_json("status", "--index", index.path, "--digest") == index.status(digest=True)


def test_opening_again_as_a_notebook_cell_does_keeps_the_index(tmp_path):
    first = ri_stream.Index(tmp_path, seed=5)
    first.add("a b")
    ri_stream.Index(tmp_path, seed=5).add("c")
    assert first.status()["tokens"] == 3
    with pytest.raises(ri_stream.RiStreamError, match="seed is 5, not 6"):
        ri_stream.Index(tmp_path, seed=6)


@pytest.mark.parametrize(
    "bad",
    [b"bytes", ["a", None], None, "x" * (2**24 + 1)],
    ids=lambda bad: repr(bad)[:9],
)
def test_a_bad_item_is_named_and_those_before_it_are_kept(tmp_path, bad):
    index = ri_stream.Index(tmp_path)
    with pytest.raises(ri_stream.RiStreamError, match="Item 1 is refused"):
        index.add(["good text", bad, "later"])
    assert index.status()["tokens"] == 2


def test_lists_of_tokens_count_as_their_texts_do(tmp_path):
    index = ri_stream.Index(tmp_path / "words")
    index.add([["the", "cat"], ("a", "dog"), np.array(["an", "owl"]), []])
    index.put({np.int64(1): ["some", "tokens"]})
    expected = reference.digest(
        index.settings, ["the cat", "a dog", "an owl"], {"1": "some tokens"}
    )
    assert index.status(digest=True)["digest"] == expected
    baskets = ri_stream.Index(tmp_path / "items", preset="items")
    baskets.add([["Whole Milk", "SKU-7"], np.array([7, 8])])
    assert sorted(baskets.snapshot(min_count=1).index_to_key) == ["7", "8", "SKU-7", "Whole Milk"]


def test_times_are_given_for_all_for_each_or_with_a_document(tmp_path):
    index = ri_stream.Index(tmp_path, retention="90d")
    index.add(["a", "b"], times="2020-01-01")
    index.add(iter("cde"), times=[date(2020, 1, 2), np.datetime64("2020-01-03T05", "ns"), day(3)])
    index.put({"x": {"text": "f", "time": "2020-01-05", "title": "F"}, "y": "g"}, times=day(5))
    texts = [(day(number), text) for number, text in zip([0, 0, 1, 2, 3], "abcde", strict=True)]
    documents = {"x": (day(4), "f"), "y": (day(5), "g")}
    assert index.status(digest=True)["digest"] == daily_digest(index.settings, texts, documents)
    assert pickle.loads(pickle.dumps(index)).check()["samples"] == 7


@pytest.mark.parametrize(
    ("period", "times", "cause"),
    [
        ("day", None, "Item 0 is refused: its time is missing"),
        ("day", [np.datetime64("NaT", "s")], "its time is missing"),
        ("day", "1/2/2020", "its time is ambiguous"),
        ("day", [day(0), day(1)], "1 items and 2 times"),
        (None, "2020-01-01", "has no periods"),
    ],
)
def test_times_that_do_not_fit_are_refused(tmp_path, period, times, cause):
    index = ri_stream.Index(tmp_path, period=period)
    with pytest.raises(ri_stream.RiStreamError, match=cause):
        index.add(["text"], times=times)
    assert index.status()["samples"] == 0


def test_a_restored_backup_keeps_the_space_and_no_erased_word(tmp_path):
    index = ri_stream.Index(tmp_path / "index")
    index.add(["the cat eats fish", "the dog eats fish", "a car needs fuel"] * 5)
    index.put({"secret": "the zyzzyva eats fish " * 6, "public": "the cat needs fish"})
    first = index.snapshot(rank=4)
    assert "zyzzyva" in first and index.forget("secret") == []
    command("backup", "--index", index.path, tmp_path / "copy")
    files = [path for path in (tmp_path / "copy").rglob("*") if path.is_file()]
    assert not any(b"zyzzyva" in path.read_bytes() for path in files)
    second = ri_stream.Index(tmp_path / "copy").snapshot()
    assert (second.space, second.vector_size) == (first.space, 4)


def test_a_span_has_its_own_snapshot_in_the_same_space(tmp_path):
    index = ri_stream.Index(tmp_path / "index", period="year")
    index.add(["the cat eats fish", "the dog eats fish"] * 5, times="2019")
    index.add(["the car needs fuel", "the bus needs fuel"] * 5, times="2020")
    whole, span = index.snapshot(), index.snapshot(tmp_path / "span", since=date(2020, 1, 1))
    assert ("cat" in span, "car" in span) == (False, True)
    assert span.space == whole.space
    assert index.snapshot(new_space=True).space != whole.space
    assert index.snapshot(align_to=whole).space == whole.space


def test_a_slow_add_holds_up_only_other_writes_to_its_own_index(tmp_path):
    def slowly():
        has_begun.set()
        assert may_end.wait(60)
        yield "slow"

    has_begun, may_end = threading.Event(), threading.Event()
    busy, other = ri_stream.Index(tmp_path / "busy"), ri_stream.Index(tmp_path / "other")
    threads = [threading.Thread(target=busy.add, args=[slowly()])]
    threads[0].start()
    assert has_begun.wait(60)
    threads.append(threading.Thread(target=ri_stream.Index(busy.path).add, args=["queued"]))
    threads[1].start()
    other.add("not held up")
    assert (other.status()["samples"], busy.status()["samples"]) == (1, 0)
    may_end.set()
    for thread in threads:
        thread.join()
    assert busy.status()["samples"] == 2


def test_a_script_without_a_main_guard_takes_and_queries_a_snapshot(tmp_path):
    (tmp_path / "script.py").write_text(
        "import ri_stream\n"
        "index = ri_stream.Index('index')\n"
        "index.add(['the cat eats fish', 'the dog eats fish', 'a car needs fuel'] * 5)\n"
        "print(index.snapshot().most_similar('cat', topn=1)[0][0])\n"
    )
    assert (
        subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True) == "dog\n"
    )


def test_half_a_surrogate_pair_separates_words(tmp_path):
    halved, spaced = ri_stream.Index(tmp_path / "halved"), ri_stream.Index(tmp_path / "spaced")
    halved.add("half\ud83dpair")
    spaced.add("half pair")
    assert halved.status(digest=True)["digest"] == spaced.status(digest=True)["digest"]


def test_files_are_read_and_merged_with_the_checks_of_the_commands(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text("the cat eats fish\nthe dog eats fish\n")
        assert ri_stream.Index(tmp_path / name).ingest(tmp_path / f"{name}.txt").samples_added == 2
    both = [tmp_path / "a", tmp_path / "b"]
    with pytest.raises(ri_stream.RiStreamError, match="twice"):
        ri_stream.Index.merge(both, tmp_path / "whole")
    merged = ri_stream.Index.merge(both, tmp_path / "whole", count_copies=True)
    assert merged.status()["samples"] == 4
    with pytest.raises(ri_stream.RiStreamError, match="no option text_feild"):
        merged.ingest(tmp_path / "a.txt", text_feild="body")


def test_events_of_one_item_each_are_named_as_the_cause(tmp_path, caplog):
    clicks = tmp_path / "clicks.csv"
    clicks.write_text("user,item\n" + "".join(f"u{n % 40},i{n % 3}\n" for n in range(200)))
    index = ri_stream.Index(tmp_path / "index", preset="items")
    index.ingest(clicks, id_field="user", text_field="item")
    assert "one item" in caplog.text
    with pytest.raises(ri_stream.RiStreamError, match=r"one item.*session or basket"):
        index.snapshot()

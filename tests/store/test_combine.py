import random
import re
import shutil
import signal
import string
import subprocess
import sys

import msgpack
import pytest

from ri_stream.errors import InputError, SourceError, StoreError
from ri_stream.store.model import Batch, NamedTable, StoredTopic
from ri_stream.store.operations import draft, merge, split, subtract
from ri_stream.store.writer import Writer
from ri_stream.sums.settings import Settings
from tests import reference
from tests.store.helpers import (
    backed_up,
    command,
    edits,
    filed,
    keyed,
    records,
    samples,
    status,
    write,
)
from tests.strategies import PRESETS


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("fold", [False, True])
def test_a_backup_holds_no_word_of_a_deleted_document(tmp_path, preset, fold):
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_lowercase, k=12)) for _ in range(12_000)]
    secret, public = words[:4_000], words[4_000:]
    live = tmp_path / "live"
    write(
        live,
        edits(secret=" ".join(secret[:2_000] + public), public=" ".join(public)),
        preset=preset,
    )
    write(live, keyed(0, 0, 1, "k", " ".join(secret[2_000:])), fold=fold)
    write(live, keyed(0, 1, 2, "k", None), edits(secret=None))

    def held(path):
        found = b" ".join(re.findall(rb"[a-z]{12,}", (path / "data.mdb").read_bytes())).decode()
        return {found[at : at + 12] for at in range(len(found))}

    assert held(live) >= set(secret)
    copy = backed_up(live, tmp_path / "copy")
    assert held(copy) >= set(public)
    assert not held(copy) & set(secret)
    assert status(copy) | {"bytes": 0} == status(live) | {"bytes": 0}


def test_a_merge_remembers_the_tables_of_a_change_feed(tmp_path):
    with_text = filed(1, a="a post")
    with_text.feed.tables.add(NamedTable("posts", "source.table", deletes_by_key=False))
    foreign_delete = filed(2, a=None)
    foreign_delete.feed.tables.add(NamedTable("users", "source.table", deletes_by_key=True))
    parts = [write(tmp_path / "posts", with_text), write(tmp_path / "other", samples("some text"))]
    merge(tmp_path / "whole", parts)
    with pytest.raises(SourceError, match="by their key alone"):
        write(tmp_path / "whole", foreign_delete)


def test_the_commands_back_up_a_live_index_then_subtract_split_and_merge(tmp_path):
    live, early, late = tmp_path / "live", tmp_path / "early", tmp_path / "late"
    with Writer(live) as writer:
        writer.commit([records(0, 0, "old news"), edits(a="old paper")])
        command("backup", "--index", live, early)
        writer.commit([records(0, 1, "new news"), records(1, 0, "more"), edits(b="new paper")])
        command("backup", "--index", live, late)
    command("subtract", "--out", tmp_path / "span", late, early)
    span = status(tmp_path / "span")
    assert span["digest"] == reference.digest(
        Settings.of(), ["new news", "more"], {"b": "new paper"}
    )
    assert (span["samples"], span["tokens"], span["documents"], span["words"]) == (3, 5, 1, 4)
    shards = command(
        "split", "--out", tmp_path / "shards", "--shards", 2, tmp_path / "span"
    ).split()
    assert [status(shard)["positions"] for shard in shards] == [{"kafka:t:0": 2}, {"kafka:t:1": 1}]
    command("merge", "--out", tmp_path / "again", early, *shards)
    for key in "digest", "positions", "samples", "tokens", "documents":
        assert status(tmp_path / "again")[key] == status(late)[key]


def test_merge_refuses_what_would_count_twice_and_leaves_nothing(tmp_path):
    one = write(tmp_path / "one", records(0, 0, "a", "b", "c"))
    piped = write(tmp_path / "piped", samples("from standard input"))
    merge(tmp_path / "both", [one, piped])
    parts = split(tmp_path / "parts", 2, write(tmp_path / "odd", records(1, 0, "a")))
    refusals = [
        ([one, one], "same index"),
        ([piped, backed_up(piped, tmp_path / "copy")], "same index"),
        ([one, write(tmp_path / "overlap", records(0, 2, "c", "d"))], "kafka:t:0@id, from 2 to 3"),
        ([tmp_path / "both", piped], "same earlier index"),
        ([parts[0], write(tmp_path / "again", records(1, 0, "a"))], "kafka:t:1"),
        ([one, write(tmp_path / "seeded", seed=9)], "seed is 9, not 0"),
        (
            [write(tmp_path / "x", filed(5, a="x")), write(tmp_path / "y", filed(5, a="y"))],
            "document 'a'",
        ),
    ]
    before = set(tmp_path.iterdir())
    for indexes, cause in refusals:
        with pytest.raises(StoreError, match=cause):
            merge(tmp_path / "out", indexes)
    with pytest.raises(StoreError, match="already exists"):
        merge(one, [piped])
    with pytest.raises(StoreError, match="is a shard"):
        split(tmp_path / "out", 3, parts[0])
    assert set(tmp_path.iterdir()) == before


def test_a_killed_merge_leaves_no_index_and_the_next_clears_up(tmp_path):
    one, out = write(tmp_path / "one", samples("a b")), tmp_path / "out"
    program = (
        "import os, sys, pathlib; from ri_stream.store.operations import merge;"
        "out, one = map(pathlib.Path, sys.argv[1:]);"
        "merge(out, [one], lambda *_: os.kill(os.getpid(), 9))"
    )
    assert subprocess.run([sys.executable, "-c", program, out, one]).returncode == -signal.SIGKILL
    assert not out.exists()
    merge(out, [one])
    assert set(tmp_path.iterdir()) == {one, out}
    assert status(out)["digest"] == status(one)["digest"]


def test_many_contested_documents_merge_in_several_steps(tmp_path, monkeypatch):
    monkeypatch.setattr(draft, "WAITING_BYTES", 2_000)
    for side in 0, 1:
        batches = [keyed(side, n, (n + side) % 2, f"d{n}", f"side{side} w{n}") for n in range(40)]
        write(tmp_path / str(side), *batches)
    merge(tmp_path / "out", [tmp_path / "0", tmp_path / "1"])
    winners = {f"d{n}": f"side{1 - n % 2} w{n}" for n in range(40)}
    assert status(tmp_path / "out")["digest"] == reference.digest(Settings.of(), [], winners)


def test_subtract_refuses_what_is_not_an_earlier_state(tmp_path):
    live = write(tmp_path / "live", samples("a b"))
    early = backed_up(live, tmp_path / "early")
    write(live, samples("c d"))
    fork = write(shutil.copytree(early, tmp_path / "fork"), samples("c d"))
    twin, empty = write(tmp_path / "twin", samples("a b")), write(tmp_path / "empty")
    for later, earlier in (early, live), (live, fork), (live, twin), (live, empty):
        with pytest.raises(StoreError, match="not an earlier state"):
            subtract(tmp_path / "out", later, earlier)


@pytest.mark.parametrize("text", ["changed", None])
def test_subtract_refuses_a_span_in_which_a_document_changed(tmp_path, text):
    live = write(tmp_path / "live", edits(a="first"))
    early = backed_up(live, tmp_path / "early")
    with pytest.raises(StoreError, match="'a' was replaced or deleted"):
        subtract(tmp_path / "out", write(live, edits(a=text)), early)
    assert not (tmp_path / "out").exists()


def shard(folder, name, *batches):
    return write(
        folder / name.replace("/", "-"), Batch(topics={"kafka:t": StoredTopic(name)}), *batches
    )


def test_merge_names_a_missing_shard_unless_a_part_is_wanted(tmp_path, caplog):
    zero, one = (shard(tmp_path, f"{n}/3", records(n, 0, f"w{n}", shard=f"{n}/3")) for n in (0, 1))
    with pytest.raises(StoreError, match=r"would lack shard 2/3 of kafka:t\..*--partial"):
        command("merge", "--out", tmp_path / "out", zero, one)
    command("merge", "--out", tmp_path / "part", "--partial", zero, one)
    assert "lacks shard 2/3" in caplog.text
    with pytest.raises(StoreError, match="shard 2/3"):
        merge(tmp_path / "out", [tmp_path / "part"])
    # A shard counts as there even if the topic has no partition for it.
    merge(tmp_path / "out", [tmp_path / "part", shard(tmp_path, "2/3")])
    assert status(tmp_path / "out")["digest"] == reference.digest(Settings.of(), ["w0", "w1"])
    assert status(tmp_path / "out")["shard"] is None


def test_merge_notices_that_shard_0_was_rebuilt_without_the_sums_of_a_split(tmp_path):
    whole = write(tmp_path / "whole", *(records(n, 0, "a", "b") for n in range(3)))
    _, one, two = split(tmp_path / "parts", 3, whole)
    write(one, records(1, 2, "c", shard="1/3"))
    rebuilt = shard(tmp_path, "0/3", records(0, 0, "a", "b", shard="0/3"))
    with pytest.raises(StoreError, match="offsets 0 to 1 of kafka:t:1") as refusal:
        merge(tmp_path / "out", [rebuilt, one, two])
    assert "offsets 0 to 1 of kafka:t:2" in str(refusal.value)


@pytest.mark.parametrize("local", [[], [samples("piped")], [edits(f="filed")]])
def test_a_shard_of_documents_can_be_rebuilt_unless_it_held_other_text(tmp_path, local):
    whole = write(tmp_path / "whole", keyed(0, 0, 1, "a", "x"), keyed(1, 0, 1, "b", "y"), *local)
    parts = [write(tmp_path / "rebuilt", keyed(0, 0, 1, "a", "x", shard="0/2"))]
    parts.append(split(tmp_path / "parts", 2, whole)[1])
    if local:
        with pytest.raises(StoreError, match="text that shard 0 held"):
            merge(tmp_path / "out", parts)
    else:
        merge(tmp_path / "out", parts)
        assert status(tmp_path / "out")["digest"] == status(whole)["digest"]


def test_a_gap_is_refused_unless_it_was_an_accepted_loss(tmp_path):
    early, late = (
        write(tmp_path / "a", records(0, 3, "a")),
        write(tmp_path / "b", records(0, 9, "b")),
    )
    with pytest.raises(StoreError, match="offsets 4 to 8 of kafka:t:0"):
        merge(tmp_path / "out", [early, late])
    loss = records(0, 9)
    loss.start, loss.lost = 4, [(4, 9)]
    merge(tmp_path / "out", [write(early, loss), late])
    # Another index may have read what was lost.
    merge(tmp_path / "more", [tmp_path / "out", write(tmp_path / "c", records(0, 5, "c"))])
    assert status(tmp_path / "more")["samples"] == 3


def test_several_topics_go_through_split_and_merge(tmp_path):
    batches = [records(n, 0, f"plain{n}") for n in range(3)]
    batches += [keyed(n, 0, 1, f"{t}:1", f"{t}{n}", topic=t) for t in "ab" for n in range(2)]
    parts = split(tmp_path / "parts", 2, write(tmp_path / "whole", *batches))
    assert list(status(parts[1])["positions"]) == ["kafka:a:1", "kafka:b:1", "kafka:t:1"]
    write(parts[0], keyed(0, 1, 2, "a:1", "newer", shard="0/2", topic="a"))
    with pytest.raises(StoreError, match=r"(?s)(?=.*1/2 of kafka:a)(?=.*1/2 of kafka:t)"):
        merge(tmp_path / "out", parts[:1])
    merge(tmp_path / "out", parts)
    texts, documents = ["plain0", "plain1", "plain2"], {"a:1": "newer", "b:1": "b1"}
    assert status(tmp_path / "out")["digest"] == reference.digest(Settings.of(), texts, documents)


def test_equal_keys_of_topics_that_were_read_apart_are_not_merged(tmp_path):
    parts = [write(tmp_path / t, keyed(0, 0, 1, "7", f"of {t}", topic=t)) for t in "ab"]
    with pytest.raises(StoreError, match="'7' is in kafka:a and kafka:b"):
        merge(tmp_path / "out", parts)


def ingested(folder, name, *texts):
    for number, text in enumerate(texts):
        (file := folder / f"{name}{number}.txt").write_text(text)
        command("ingest", "--index", folder / name, file)
    return folder / name


@pytest.mark.parametrize("copy", ["a\nb\n", "a\nb\nc\nd\n", "a\nb\nc\n"])
def test_merge_refuses_one_text_that_was_read_under_two_paths(tmp_path, copy):
    parts = ingested(tmp_path, "one", "x\n", "a\nb\nc\n"), ingested(tmp_path, "two", "a\nz\n", copy)
    with pytest.raises(InputError, match=r"(?=.*one1\.txt)(?=.*two1\.txt).*--count-copies"):
        command("merge", "--out", tmp_path / "out", *parts)
    command("merge", "--out", tmp_path / "out", "--count-copies", *parts)


def test_files_that_only_begin_alike_or_that_one_index_has_read_are_merged(tmp_path):
    early = backed_up(live := ingested(tmp_path, "one", "a\nb\n"), tmp_path / "early")
    (tmp_path / "longer.txt").write_text("a\nb\nc\n")
    command("ingest", "--index", live, tmp_path / "longer.txt")
    subtract(tmp_path / "span", live, early)
    other = ingested(tmp_path, "two", "a\nz\n")
    command("merge", "--out", tmp_path / "out", early, tmp_path / "span", other)
    assert status(tmp_path / "out")["digest"] == reference.digest(Settings.of(), "abcaz")


def with_space(index, header, *words):
    reference = {"header": header, "words": dict.fromkeys(words, b"v"), "terms": {words[-1]: b"t"}}
    (index / "space").mkdir()
    (index / "space/reference.msgpack").write_bytes(msgpack.packb(reference))
    (index / "space/options.json").write_bytes(header)
    return index


def space_of(index):
    reference = msgpack.unpackb((index / "space/reference.msgpack").read_bytes())
    assert (index / "space/options.json").read_bytes() == reference["header"]
    return reference["header"], list(reference["words"]), list(reference["terms"])


def test_the_space_travels_with_every_copy_without_erased_words(tmp_path):
    live = write(tmp_path / "live", records(1, 0, "public"), edits(a="secret"))
    write(with_space(live, b"one", "public", "secret"), edits(a=None))
    parts = split(tmp_path / "parts", 2, live)
    merge(tmp_path / "merged", parts)
    for copy in backed_up(live, tmp_path / "copy"), *parts, tmp_path / "merged":
        assert space_of(copy) == (b"one", ["public"], [])


def test_merge_takes_the_same_space_in_any_order(tmp_path):
    parts = [shard(tmp_path, f"{n}/3", records(n, 0, "a", shard=f"{n}/3")) for n in range(3)]
    with_space(parts[1], b"first", "a")
    with_space(parts[2], b"second", "a")
    for name, order in ("up", parts), ("down", parts[::-1]):
        merge(tmp_path / name, order)
        assert space_of(tmp_path / name) == (b"first", ["a"], ["a"])

"""An index's snapshots share one space, so vectors can be compared as they are stored."""

import shutil
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import ri_stream
from ri_stream.errors import SnapshotError, UsageError
from ri_stream.query.documents import Documents
from ri_stream.snapshot.builder import predecessor
from ri_stream.snapshot.builder.pipeline import EmptyIndex, take_snapshot
from ri_stream.snapshot.format.manifest import SpanInfo
from ri_stream.snapshot.lineage import expected_options
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.request import SnapshotRequest
from ri_stream.snapshot.store import SnapshotStore
from ri_stream.store.model import Batch
from ri_stream.store.store import Store
from ri_stream.store.writer import Writer
from tests.planted import topic_of, topical
from tests.snapshot import toy
from tests.store.helpers import command

OPTIONS = {"rank": 24, "document_rank": 16, "subwords": False}
TOPICS = 12


def texts(seed, each=60):
    documents = topical(seed, TOPICS, each, words=30)
    return {f"{name}-{seed}": text for name, text in documents.items()}


def take(index, out=None, **options):
    return Snapshot(toy.take(index.path, out, **options))


def cosine(before, after):
    words = [word for word in before if word in after]
    first, second = (each.unit_rows(list(map(each.get_index, words))) for each in (before, after))
    return np.median((first * second).sum(axis=1))


def query_vector(snapshot, text):
    """In the space of the documents, which in a released snapshot is not that of text vectors."""
    return Documents(snapshot).encoder.encode([text.encode()])[0]


def assert_continues(before, after, least=0.9):
    assert after.space == before.space
    assert cosine(before, after) > least
    assert cosine(before.view(True), after.view(True)) > least - 0.15


@pytest.fixture
def index(tmp_path):
    index = ri_stream.Index(tmp_path / "index")
    index.put(texts(0))
    return index


def test_every_kind_of_vector_stays_put_while_the_text_grows(index):
    first = take(index, **OPTIONS)
    assert first.info.movement is None
    for seed in (1, 2, 3):
        index.put(texts(seed, 10))
        last = take(index)
    assert_continues(first, last)
    assert first.text_vector("t1w1 t1w4 c3") @ last.text_vector("t1w1 t1w4 c3") > 0.9
    assert first["t3w2"] @ last.place(toy.live_row(index.path, "t3w2")).ravel() > 0.8
    old, new = Documents(first), Documents(last)
    same = new.vectors[[new.ids.find(id) for id in old.ids]]
    assert (old.vectors * same).sum(axis=1).min() > 0.95
    assert query_vector(first, "t2w1") @ query_vector(last, "t2w1") > 0.95


def test_the_same_text_gets_the_same_vectors_after_a_window_has_gone_round(tmp_path):
    parts = [texts(seed, 4) for seed in range(8)]
    index = ri_stream.Index(tmp_path / "index", phrases=["t0w0 t0w1"])
    index.put(parts[0] | parts[1] | {"phrase": "t0w2 t0w0 t0w1 t0w3 " * 5})
    first = take(index, rank=100, document_rank=4, subwords=False)
    for start in range(8):
        index.forget(*parts[start])
        index.put(parts[(start + 2) % 8])
        last = take(index)
    assert_continues(first, last, 0.95)
    assert first["t0w0 t0w1"] @ last["t0w0 t0w1"] > 0.9


def test_a_copy_that_outgrows_its_reference_starts_a_new_space(tmp_path, caplog):
    live = ri_stream.Index(tmp_path / "live")
    live.put(texts(0, 1))
    young = take(live, **OPTIONS)
    command("backup", "--index", live.path, tmp_path / "restored")
    for name in ("merged", "merged again"):
        command("merge", live.path, "--out", tmp_path / name)
    restored = ri_stream.Index(tmp_path / "restored")
    assert_continues(young, take(restored), 0.99)

    spaces = {}
    for name in ("live", "restored", "merged", "merged again"):
        index = ri_stream.Index(tmp_path / name)
        index.put(texts(1))
        spaces[name] = take(index).space
    assert spaces["live"] == young.space
    assert young.space not in (spaces["restored"], spaces["merged"])
    assert spaces["merged"] == spaces["merged again"]
    assert "has outgrown" in caplog.text
    restored.put(texts(2))
    assert take(restored).space == spaces["restored"]


def test_a_copy_that_has_caught_up_grows_in_its_space(tmp_path, monkeypatch):
    monkeypatch.setattr(predecessor, "CATCH_UP_SNAPSHOTS", 2)
    index = ri_stream.Index(tmp_path / "index")
    index.put(texts(0, 1))
    young = take(index, **OPTIONS)
    shutil.rmtree(young.path)
    assert [take(index).info.catch_up for _ in range(2)] == [1, 0]
    index.put(texts(1))
    assert take(index).space == young.space


def test_an_erased_word_leaves_the_reference_and_the_next_snapshot(index):
    index.put({"secret": "t0w1 zyxxyzzy " * 50})
    take(index, **OPTIONS)
    index.forget("secret")
    files = [*take(index).path.iterdir(), *(index.path / "space").iterdir()]
    assert not any(b"zyxxyzzy" in path.read_bytes() for path in files)


def test_manifest_reports_the_movement_that_a_user_measures(index):
    before = take(index, **OPTIONS)
    index.put(texts(1, 30))
    after = take(index)
    movement = after.info.movement
    assert movement.median_cosine == pytest.approx(cosine(before, after), abs=1e-3)
    assert (movement.previous_space, movement.words) == (before.space, len(before))
    assert 0.9 < movement.document_cosine < 1
    assert after.space == before.space


def passes_of_next(index):
    stages = []
    with Store(index.path) as opened:
        take_snapshot(opened, SnapshotRequest(), progress=lambda stage, *_: stages.append(stage))
    return stages.count("Finding the main directions")


def test_small_changes_need_no_pass_until_they_add_up(index):
    take(index, **OPTIONS)
    passes = []
    for seed in (1, 2, 3):
        index.put(texts(seed, 3))
        passes.append(passes_of_next(index))
    assert passes[0] == 0
    assert sum(passes) == 1


def test_subject_that_comes_slowly_adds_up_to_a_pass(index):
    rare = ["ra re ro ru"] * 50
    index.add(rare)
    take(index, **OPTIONS)
    passes = []
    for _ in range(5):
        index.add(rare[:20])
        passes.append(passes_of_next(index))
    assert passes[0] == 0 < sum(passes)


def test_snapshot_without_a_pass_keeps_no_totals_of_erased_text(index):
    index.put({"secret": "t0w1 t5w2 " * 20})
    take(index, **OPTIONS)
    index.forget("secret")
    assert passes_of_next(index) == 0
    snapshot = Snapshot(index.path)
    assert (snapshot.array("subspace_totals") <= snapshot.array("column_totals")).all()


def test_chain_follows_a_new_subject(index):
    take(index, **OPTIONS)
    new = {
        name: text for name, text in topical(5, TOPICS + 2, 30).items() if topic_of(name) >= TOPICS
    }
    index.put(new)
    snapshot = take(index)
    for word in (f"t{TOPICS}w1", f"t{TOPICS + 1}w1"):
        neighbours = toy.words_of(snapshot.most_similar(word))
        assert set(map(topic_of, neighbours)) == {topic_of(word)}
        assert {topic_of(id) for id, _ in ri_stream.search(snapshot, word, 25, "cosine")} == {
            topic_of(word)
        }


def test_young_index_keeps_the_length_of_its_vectors(tmp_path):
    index = ri_stream.Index(tmp_path / "index")
    index.put({"first": "c0 c1 " * 5})
    first = take(index)
    index.put(texts(0, 5))
    last = take(index)
    assert first.space == last.space
    for snapshot in (first, last):
        widths = (
            snapshot.vectors.shape,
            snapshot.view(True).vectors.shape,
            Documents(snapshot).vectors.shape,
        )
        assert [shape[1] for shape in widths] == [300, 384, 300]


@pytest.mark.parametrize("change", [{"new_space": True}, {"rank": 20}, {"document_rank": 10}])
def test_space_changes_on_request_or_with_a_rank_and_says_so(index, change, caplog):
    before, after = take(index, **OPTIONS), take(index, **change)
    assert after.info.starts_new_space
    assert after.info.movement.previous_space == before.space != after.space
    assert ("starts a new space" in caplog.text) == ("new_space" not in change)
    assert take(index, min_count=20, density=0.4).space == after.space


def test_index_remembers_its_options_and_out_changes_nothing_once_a_space_is_served(
    index, tmp_path
):
    first = take(index, **OPTIONS)
    other = take(index, tmp_path / "other", rank=8, min_count=30)
    assert (other.vector_size, other.space == first.space) == (8, False)
    assert take(index, tmp_path / "fresh", new_space=True).space != first.space
    shutil.rmtree(index.path / "snapshots")
    last = take(index)
    assert last.info.options == first.info.options
    assert_continues(first, last)


def test_out_alone_keeps_a_space(index, tmp_path):
    first = take(index, tmp_path / "out", **OPTIONS)
    shutil.rmtree(tmp_path / "out")
    assert_continues(first, take(index, tmp_path / "out"), 0.999)
    assert not SnapshotStore(index.path).names()
    index.put(texts(1, 20))
    assert_continues(first, take(index))


def test_space_survives_erasure_and_a_restore_without_the_erased_words(index, tmp_path):
    index.put({"secret": "t0w1 zyxxyzzy " * 50})
    before = take(index, **OPTIONS)
    assert b"zyxxyzzy" in (index.path / "space/reference.msgpack").read_bytes()
    index.forget("secret")
    command("backup", "--index", index.path, tmp_path / "restored")
    files = [path for path in (tmp_path / "restored").rglob("*") if path.is_file()]
    assert not any(b"zyxxyzzy" in path.read_bytes() for path in files)
    after = take(ri_stream.Index(tmp_path / "restored"))
    assert_continues(before, after)
    assert "zyxxyzzy" not in after
    assert query_vector(before, "t2w1") @ query_vector(after, "t2w1") > 0.95


def test_damage_to_the_snapshot_or_the_reference_alone_does_not_end_a_space(index, caplog):
    def flip(path):
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes(content)

    first, reference = take(index, **OPTIONS), index.path / "space/reference.msgpack"
    flip(reference)
    second = take(index)
    assert_continues(first, second)
    assert "is damaged" in caplog.text
    shutil.rmtree(first.path)
    flip(second.path / "subspace.npy")
    assert_continues(first, take(index))
    flip(reference)
    shutil.rmtree(index.path / "snapshots")
    assert take(index).info.starts_new_space


def test_index_that_is_new_each_time_continues_a_named_or_a_served_snapshot(index, tmp_path):
    served = tmp_path / "vectors" / "snapshots"
    first = take(index, served / "000001-20300101T000000Z", **OPTIONS)
    for name, settings in {"aligned": {"seed": 5}, "merged": {}, "published": {}}.items():
        ri_stream.Index(tmp_path / name, **settings).put(texts(0) | texts(1, 5))
    aligned = Snapshot(toy.take(tmp_path / "aligned", align_to=first.path))
    assert aligned.info.options == first.info.options
    assert_continues(first, aligned, 0.8)
    assert_continues(
        first,
        Snapshot(toy.take(tmp_path / "merged", served / "000002-20300102T000000Z", **OPTIONS)),
    )
    assert_continues(
        first, Snapshot(toy.take(tmp_path / "published", published=first.path, **OPTIONS))
    )


def test_alignment_that_cannot_be_done_is_refused(index, tmp_path):
    first = take(index, **OPTIONS)
    with pytest.raises(UsageError, match="has rank 24"):
        take(index, align_to=first.path, rank=10)
    with pytest.raises(UsageError, match="exclude each other"):
        take(index, align_to=first.path, new_space=True)
    unrelated = toy.add(tmp_path / "unrelated", toy.samples(100))
    with pytest.raises(SnapshotError, match="too few of the frequent words"):
        toy.take(unrelated, align_to=first.path)
    assert Snapshot(toy.take(unrelated, published=first.path, **OPTIONS)).info.starts_new_space


def test_span_is_in_the_space_of_the_index_and_is_not_served(tmp_path):
    day = 86_400_000
    with Writer(tmp_path / "index", {"period": "day"}) as writer:
        for number, word in enumerate(["t0w0", "t1w0"], 20_000):
            samples = [text.replace(word, "mover").encode() for text in texts(number).values()]
            writer.commit([Batch(texts=samples, times=[number * day] * len(samples))])
    index = ri_stream.Index(tmp_path / "index")
    whole, reference = take(index, **OPTIONS), (index.path / "space/reference.msgpack").read_bytes()
    early = take(index, tmp_path / "early", until="2024-10-05")
    late = take(index, tmp_path / "late", since="2024-10-05", min_count=6)
    for span, topic in ((early, 0), (late, 1)):
        assert_continues(whole, span, 0.8)
        assert span.info.tokens == whole.info.tokens // 2
        nearest = toy.words_of(whole.similar_by_vector(span["mover"], topn=5))
        assert {topic_of(word) for word in nearest if word != "mover"} == {topic}
    assert late.info.span == SpanInfo(since="2024-10-05T00:00:00Z", until=None)
    assert Snapshot(index.path).name == whole.name
    assert (index.path / "space/reference.msgpack").read_bytes() == reference
    assert expected_options(index.path, {}) == whole.info.options
    with pytest.raises(UsageError, match="--out"):
        take(index, since="7d")
    with pytest.raises(EmptyIndex, match="span"):
        take(index, tmp_path / "none", until="2020")
    assert Snapshot(index.path).name == whole.name


def test_nothing_is_served_once_all_text_is_deleted(index):
    before = take(index, **OPTIONS)
    with pytest.raises(EmptyIndex, match="lower --min-count"):
        take(index, min_count=10**6)
    assert Snapshot(index.path).name == before.name
    index.forget(*texts(0))
    with pytest.raises(EmptyIndex) as raised:
        take(index)
    assert raised.value.was_emptied
    with pytest.raises(SnapshotError, match="their text was deleted"):
        Snapshot(index.path)
    assert b"t0w1" not in (index.path / "space/reference.msgpack").read_bytes()
    index.put(texts(1))
    assert take(index).name == Snapshot(index.path).name != before.name


def test_snapshots_of_two_copies_of_an_index_can_be_taken_into_one_folder_at_once(index, tmp_path):
    shutil.copytree(index.path, tmp_path / "copy")
    ri_stream.Index(tmp_path / "copy").add(toy.samples(200))
    alone = [
        toy.take(path, tmp_path / f"{path.name}-alone", **OPTIONS)
        for path in (index.path, tmp_path / "copy")
    ]

    def first(stage, *_):
        if stage == "Projecting":
            with ThreadPoolExecutor(1) as pool:
                pool.submit(toy.take, tmp_path / "copy", tmp_path / "s/b", new_space=True).result()

    with Store(index.path) as opened:
        take_snapshot(opened, SnapshotRequest(out=tmp_path / "s/a", new_space=True), first)
    for expected, name in zip(alone, "ab", strict=True):
        assert Snapshot(tmp_path / "s" / name).info.files == Snapshot(expected).info.files


@pytest.mark.parametrize(("version", "keeps_snapshot"), [(1, True), (2, True), (2, False)])
def test_first_snapshot_after_an_upgrade_continues_the_released_one(
    version, keeps_snapshot, tmp_path
):
    with tarfile.open(Path(__file__).with_name(f"released-space-{version}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    index = ri_stream.Index(tmp_path / "index")
    released = Snapshot(index.path)
    assert released.info.format == version
    assert released["t3w2"] @ released.place(toy.live_row(index.path, "t3w2")).ravel() > 0.9
    assert topic_of(ri_stream.search(released, "t3w2")[0][0]) == 3
    if not keeps_snapshot:
        shutil.rmtree(released.path)
    index.put(topical(9, 4, 3, words=12))
    upgraded = take(index)
    assert upgraded.info.options == released.info.options
    assert_continues(released, upgraded)
    assert released.text_space == released.space
    assert upgraded.text_space != released.text_space
    # The released documents stay searchable, and a text is still the sum of its word vectors.
    documents = Documents(released)
    nearest = np.argmax(documents.vectors @ query_vector(released, "t2w1"))
    assert documents.ids[nearest].startswith("2-")
    words = ["t2w1", "t1w3", "t2w1", "unknown"]
    assert released.text_vector(" ".join(words)) == pytest.approx(released.compose(words), abs=1e-6)

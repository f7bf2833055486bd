"""Publishing snapshots to a bucket or a directory, and following a bucket."""

import logging
import shutil
from pathlib import Path

import pytest

from ri_stream import Index
from ri_stream.delivery import mirror
from ri_stream.delivery.delivery import DOWNLOAD_FOLDER, Delivery
from ri_stream.delivery.location import S3Address, parse_location
from ri_stream.delivery.snapshots import LocalDirectories, open_published
from ri_stream.errors import DeliveryError, SnapshotError, UsageError
from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.store import SnapshotStore
from tests.daemon.running import sentences
from tests.delivery.growing import edit
from tests.delivery.s3 import SECRET, hooked
from tests.support import wait_for

LONG_AGO = "000001-20200101T000000Z"


@pytest.fixture
def index(tmp_path):
    return tmp_path / "index"


@pytest.fixture
def address(s3):
    return S3Address(s3.create_bucket(), "team/vectors/")


@pytest.fixture(params=["directory", pytest.param("bucket", marks=pytest.mark.slow)])
def location(request, tmp_path):
    return request.getfixturevalue("address") if request.param == "bucket" else tmp_path / "out"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("s3://b", S3Address("b")),
        ("S3://b//one/two/", S3Address("b", "one/two/")),
        (Path("s3://b/é ü"), S3Address("b", "é ü/")),
        ("s3/b", Path("s3/b")),
        ("./s3:/b", Path("s3:/b")),
    ],
)
def test_addresses_are_read_as_people_type_them(text, expected):
    assert parse_location(text) == expected


@pytest.mark.parametrize("text", ["gs://b/x", "https://host/b", "s3://", "s3://key:hidden@b/x"])
def test_other_urls_are_refused_and_never_become_directories(text):
    with pytest.raises(UsageError, match="s3://BUCKET/PREFIX") as refusal:
        parse_location(text)
    assert "hidden" not in str(refusal.value)


def test_snapshot_is_published_once_under_its_name_and_comes_back_the_same(location, index):
    snapshot, published = edit(index, a=sentences(50)), open_published(location)
    for _ in range(2):
        Delivery(location=location).publish(index, snapshot)
    assert published.names() == [snapshot.name]
    published.download(snapshot.name, index / "copy")
    assert contents(index / "copy") == contents(snapshot)


def test_old_snapshots_are_pruned_there_but_for_pinned_ones(location, index):
    published, delivery = open_published(location), Delivery(location=location, keep_snapshots=2)
    paths = [edit(index, a=sentences(50, seed)) for seed in range(5)]
    SnapshotStore(index).pin(paths[1].name)
    published.upload(paths[0], LONG_AGO)
    for path in paths[1:]:
        delivery.publish(index, path)
    assert published.names() == [paths[at].name for at in (1, 3, 4)]
    delivery.publish(index, None)
    assert published.names() == []


def test_snapshots_of_new_indexes_are_numbered_on_and_find_their_predecessor(location, tmp_path):
    delivery, before = Delivery(location=location), None
    for number in range(1, 4):
        index = tmp_path / f"merged-{number}"
        index.mkdir()
        with delivery.predecessor(index) as found:
            assert (found and contents(found)) == before
        merged = Index(index)
        merged.add(sentences(50 + number))
        snapshot = merged.snapshot(rank=16, publish_to=location).path
        assert open_published(location).names()[-1].startswith(f"00000{number}-")
        before = contents(snapshot)
        with delivery.predecessor(index) as found:
            assert found is None


def test_the_predecessor_that_a_killed_snapshot_left_is_removed(index, tmp_path):
    snapshot = edit(index, a=sentences(50))
    delivery = Delivery(location=tmp_path / "out")
    delivery.publish(index, snapshot)
    new = tmp_path / "new"
    for name in LONG_AGO, snapshot.name:
        shutil.copytree(snapshot, new / DOWNLOAD_FOLDER / name)
    with delivery.predecessor(new) as found:
        assert list(found.parent.iterdir()) == [found]
    assert not list(new.iterdir())


def test_index_is_no_place_to_publish_to(index):
    snapshot = edit(index, a=sentences(50))
    with pytest.raises(UsageError, match="is an index"):
        Delivery(location=index).publish(index, None)
    assert snapshot.exists()


def test_damaged_snapshot_is_never_published(location, index):
    snapshot = edit(index, a=sentences(50))
    (snapshot / "words.txt").write_bytes((snapshot / "words.txt").read_bytes().upper())
    with pytest.raises(SnapshotError, match="damaged"):
        Delivery(location=location).publish(index, snapshot)
    assert open_published(location).names() == []


@pytest.mark.slow
def test_interrupted_upload_is_unseen_and_later_cleared_and_other_objects_stay(s3, address, index):
    published, delivery = open_published(address), Delivery(location=address)
    in_bucket, prefix = {"Bucket": address.bucket}, f"{address.prefix}snapshots"
    others = [f"{prefix}/README", f"{prefix}/notes/a.txt", f"{prefix}-old/{LONG_AGO}/words.txt"]
    for key in others:
        s3.client.put_object(**in_bucket, Key=key, Body=b"mine")
    first, second = edit(index, a=sentences(50)), edit(index, b=sentences(5))

    def fail_at_the_last_file(params, **_):
        if params["Key"].endswith("/words.txt"):
            raise OSError("The process ends here")

    with (
        hooked("provide-client-params.s3.PutObject", fail_at_the_last_file),
        pytest.raises(OSError, match="ends here"),
    ):
        published.upload(first, first.name)
    s3.client.create_multipart_upload(**in_bucket, Key=f"{prefix}/{first.name}/vectors.npy")
    assert any(first.name in key for key in s3.keys(address.bucket))
    assert published.names() == []

    delivery.publish(index, second)
    assert {key for key in s3.keys(address.bucket) if second.name not in key} == set(others)
    assert not s3.client.list_multipart_uploads(**in_bucket).get("Uploads")


@pytest.mark.slow
def test_damage_in_the_bucket_is_named_by_readers_and_repaired_by_publishers(s3, address, index):
    snapshot, published = edit(index, a=sentences(50)), open_published(address)
    Delivery(location=address).publish(index, snapshot)
    place = {"Bucket": address.bucket, "Key": f"team/vectors/snapshots/{snapshot.name}/words.txt"}
    s3.client.put_object(**place, Body=b"cut")
    with pytest.raises(DeliveryError, match=r"words\.txt is damaged"):
        published.download(snapshot.name, index / "copy")
    assert not (index / "copy").exists()

    Delivery(location=address).publish(index, snapshot)
    published.download(snapshot.name, index / "copy")
    assert contents(index / "copy") == contents(snapshot)

    place["Key"] = place["Key"].replace("words.txt", "_SUCCESS")
    s3.client.put_object(**place, Body=b'{"../words.txt": {"size": 0, "crc32c": 0}}')
    with pytest.raises(DeliveryError, match="_SUCCESS is damaged"):
        published.download(snapshot.name, index / "other")


@pytest.mark.slow
def test_missing_bucket_and_wrong_key_are_named_without_the_key(s3, address, monkeypatch):
    with pytest.raises(DeliveryError, match=r"s3://absent.*NoSuchBucket"):
        open_published(S3Address("absent")).names()
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", f"{SECRET}!")
    with pytest.raises(DeliveryError, match="SignatureDoesNotMatch") as refusal:
        open_published(address).names()
    assert SECRET not in str(refusal.value)


@pytest.mark.slow
def test_mirror_follows_a_bucket_from_empty_to_empty(address, index, monkeypatch, caplog):
    monkeypatch.setattr(mirror, "POLL_SECONDS", 0.05)
    delivery = Delivery(location=address, keep_snapshots=1)
    with mirror.mirrored(address) as folder:
        for seed in range(2):
            snapshot = edit(index, a=sentences(50, seed))
            delivery.publish(index, snapshot)
            wait_for(lambda name=snapshot.name: SnapshotStore(folder).names() == [name])
            assert (Snapshot(folder).vectors == Snapshot(snapshot).vectors).all()
        delivery.publish(index, None)
        wait_for(lambda: not SnapshotStore(folder).names())
    assert not folder.exists()
    assert not [record for record in caplog.records if record.levelno >= logging.ERROR]


@pytest.mark.slow
def test_mirror_keeps_its_last_snapshot_while_the_next_cannot_be_read(s3, address, index):
    delivery, local = Delivery(location=address, keep_snapshots=1), LocalDirectories(index / "m")
    follower = mirror.Mirror(open_published(address), local)
    delivery.publish(index, first := edit(index, a=sentences(50)))
    assert not list(follower.update())
    delivery.publish(index, second := edit(index, b=sentences(5)))
    key = f"team/vectors/snapshots/{second.name}/words.txt"
    s3.client.delete_object(Bucket=address.bucket, Key=key)
    assert list(follower.update()) and local.names() == [first.name]

    delivery.publish(index, second)
    assert not list(follower.update()) and local.names() == [second.name]
    shutil.rmtree(local.path)
    assert not list(follower.update()) and local.names() == [second.name]

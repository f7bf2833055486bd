import pytest

from ri_stream.delivery.backups import BucketRotation, LocalRotation, back_up, fetched
from ri_stream.delivery.bucket import BucketDirectories
from ri_stream.delivery.location import S3Address
from ri_stream.errors import DeliveryError
from ri_stream.sources.s3.client import upload_file
from ri_stream.store.model import Batch
from ri_stream.store.store import Store
from ri_stream.store.writer import Writer
from tests.daemon.running import digest, sentences
from tests.delivery.growing import edit
from tests.delivery.s3 import hooked


@pytest.fixture(params=["directory", pytest.param("bucket", marks=pytest.mark.slow)])
def place(request, tmp_path):
    """A location, its rotation, and a function that counts the backups there."""
    if request.param == "directory":
        link = tmp_path / "backups/latest"
        return link, LocalRotation(link), lambda: len(list(link.resolve().parent.iterdir()))
    address = S3Address(request.getfixturevalue("s3").create_bucket(), "latest/")
    rotation = BucketRotation(address, tmp_path / "scratch")
    return address, rotation, lambda: len(rotation.bucket.names())


def test_newest_backup_is_read_and_the_one_before_stays_until_pruning(place, tmp_path):
    location, rotation, count = place
    assert not rotation.is_valid()
    with Writer(tmp_path / "index") as writer:
        for _ in range(2):
            writer.commit([Batch(texts=[b"some more text"])])
            rotation.add(writer.store)
    assert count() == 2
    rotation.prune()
    assert count() == 1 and rotation.is_valid()
    with fetched(location, near=tmp_path / "out") as copy:
        assert digest(copy) == digest(tmp_path / "index")


def test_backup_that_fails_leaves_the_last_one(place, tmp_path, monkeypatch):
    def half(index, out, *_):
        out.mkdir()
        raise OSError("The disk is full")

    location, rotation, count = place
    with Writer(tmp_path / "index") as writer:
        rotation.add(writer.store)
        before = digest(tmp_path / "index")
        writer.commit([Batch(texts=[b"some text"])])
        monkeypatch.setattr("ri_stream.delivery.backups.backup", half)
        with pytest.raises(OSError, match="full"):
            rotation.add(writer.store)
    rotation.prune()
    with fetched(location, near=tmp_path / "out") as copy:
        assert digest(copy) == before and count() == 1


@pytest.mark.slow
def test_backup_by_hand_replaces_none_and_brings_the_space_along(s3, tmp_path):
    def space_files(index):
        return {path.name: path.read_bytes() for path in (index / "space").iterdir()}

    address, index = S3Address(s3.create_bucket(), "monday/"), tmp_path / "index"
    with pytest.raises(DeliveryError, match="no backup"), fetched(address, near=index):
        pass
    edit(index, a=sentences(50))
    with Store(index) as opened:
        back_up(opened, address)
        back_up(opened, tmp_path / "local")
        with pytest.raises(DeliveryError, match="already"):
            back_up(opened, address)
    with fetched(address, near=index) as copy:
        assert space_files(copy) == space_files(tmp_path / "local") != {}
    assert not copy.exists()


@pytest.mark.slow
def test_an_upload_that_the_server_alters_never_counts(s3, tmp_path):
    bucket = BucketDirectories(S3Address(s3.create_bucket(), "backups/"))
    (tmp_path / "data.mdb").write_bytes(b"content")

    def add_framing(params, **_):
        params["Body"] = b"7\r\n" + params["Body"].read() + b"\r\n0\r\n"

    with (
        hooked("provide-client-params.s3.PutObject", add_framing),
        pytest.raises(DeliveryError, match="did not store"),
    ):
        bucket.upload(tmp_path, "000001-20200101T000000Z")
    assert bucket._list() == {}


def test_over_https_an_upload_has_no_framing_for_a_server_to_store(monkeypatch):
    class Caught(Exception):
        pass

    def catch(request, **_):
        raise Caught(request.headers)

    monkeypatch.setenv("AWS_ENDPOINT_URL", "https://127.0.0.1:1")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
    with hooked("before-send", catch), pytest.raises(Caught) as caught:  # so nothing is sent
        upload_file(__file__, "s3://bucket/key")
    assert "Content-Encoding" not in caught.value.args[0]

import contextlib
import random
import re
import shutil
import time

import numpy as np
import pytest

from ri_stream import Index, Kafka, Snapshot
from ri_stream.delivery import document_encoder, document_topic
from ri_stream.delivery.document_topic import DocumentPublisher
from ri_stream.delivery.ownership import ForeignDestination
from ri_stream.delivery.published import Published
from ri_stream.delivery.topic import VectorTopic
from ri_stream.errors import DeliveryError, SnapshotError, UsageError
from ri_stream.sources.kafka.config import client_config
from ri_stream.sources.kafka.producer import TopicProducer
from ri_stream.store import change_log
from tests.broker import Broker
from tests.daemon.running import Daemon, sentences
from tests.delivery.documents import rows, wrong_ids
from tests.writes.clients import Poster

COUNT = 60


class Pipeline:
    """An index with a snapshot, and a topic for its documents."""

    def __init__(self, broker, path, topic=None, **settings):
        self.broker = broker
        self.topic = topic or broker.create_topic(2, cleanup_policy="compact")
        self.options = {"publish_documents": self.topic, "kafka": Kafka(broker.address)}
        self.index = Index(path, **settings)
        times = "2020-01-01" if settings else None
        self.index.put(enumerate(sentences(COUNT)), times=times)

    def open(self):
        topic = VectorTopic(self.topic, client_config(self.broker.address), 30)
        return DocumentPublisher.open(topic, self.index.path, ())

    def rows(self):
        return rows(self.broker, self.topic)

    def check(self):
        assert not wrong_ids(self.rows(), self.index.path)


def catch_up(publisher):
    """What that sent."""
    before = publisher.sent
    while publisher.step():
        pass
    after = publisher.sent
    return Published(after.vectors - before.vectors, after.tombstones - before.tombstones)


@pytest.fixture(autouse=True)
def short_steps(monkeypatch):
    monkeypatch.setattr(document_topic, "STEP_IDS", 16)
    monkeypatch.setattr(document_topic, "STEP_BYTES", 300)


@pytest.fixture
def pipeline(broker, tmp_path):
    pipeline = Pipeline(broker, tmp_path / "index")
    pipeline.index.snapshot(rank=16)
    return pipeline


def test_each_change_is_sent_once_without_a_snapshot(pipeline):
    index = pipeline.index
    long_text = " ".join(sentences(50))
    index.put({"long": long_text, "zero": "nothing known"})
    with pipeline.open() as publisher:
        assert catch_up(publisher) == Published(COUNT + 1, 0)
        # The first moves its vector very little. The second changes no word.
        index.put({"long": f"{long_text} kaan", 1: {"text": sentences(COUNT)[1], "title": "T"}})
        index.put({"new é": "kaan loan", 2: "nothing known"})
        index.forget(3, "zero")
        assert catch_up(publisher) == Published(2, 2)
        assert catch_up(publisher) == Published(0, 0)
    pipeline.check()
    assert "new é" in pipeline.rows() and not pipeline.rows().keys() & {"2", "3", "zero"}
    with pipeline.open() as publisher:
        assert not publisher.step()
    shutil.rmtree(index.path / "published")
    with pipeline.open() as publisher:
        assert catch_up(publisher) == Published(0, 0)


@pytest.mark.parametrize("tracked_ids", [0, 1000])
def test_a_word_that_is_newer_than_the_snapshot_counts(pipeline, monkeypatch, tracked_ids):
    monkeypatch.setattr(document_encoder, "MAX_NEWER_IDS", tracked_ids)
    pipeline.index.add([f"{text[:30]} newcomer {text[30:]}" for text in sentences(20)])
    pipeline.index.put({"new": "newcomer"})
    with pipeline.open() as publisher:
        catch_up(publisher)
    (embedded,) = pipeline.index.view().embed(["newcomer"])
    assert np.allclose(pipeline.rows()["new"]["vector"], embedded.vector, atol=1e-4)


def test_a_snapshot_sends_what_moved_and_a_new_space_sends_all(pipeline):
    index = pipeline.index
    with pipeline.open() as publisher:
        catch_up(publisher)
        counts = []
        for extra in 2, 200:
            index.put((f"{extra}-{at}", text) for at, text in enumerate(sentences(extra, extra)))
            catch_up(publisher)
            before = pipeline.rows()
            snapshot = index.snapshot()
            texts = [index.view().document(name).text for name in before]
            old = np.array([row["vector"] for row in before.values()])
            cosines = (snapshot.text_vectors(texts) * old).sum(axis=1)
            counts.append(catch_up(publisher).vectors)
            assert (cosines < 0.98).sum() <= counts[-1] <= (cosines < 0.981).sum()
        assert counts[0] < COUNT / 2 and counts[1] > 0
        pipeline.check()
        index.snapshot(new_space=True)
        assert catch_up(publisher) == Published(COUNT + 202, 0)
    pipeline.check()


def test_a_change_does_not_wait_for_a_comparison_of_all_documents(pipeline):
    with pipeline.open() as publisher:
        assert publisher.step()
        pipeline.index.put({"zzz": "kaan loan"})
        pipeline.index.forget(0)
        assert publisher.step()
        found = pipeline.rows()
        assert "zzz" in found and "0" not in found and len(found) < COUNT
        pipeline.index.snapshot(new_space=True)
        catch_up(publisher)
    pipeline.check()


def test_changes_that_have_left_the_log_are_found_all_the_same(pipeline, monkeypatch):
    pipeline.index.snapshot(**pipeline.options)
    monkeypatch.setattr(change_log, "MIN_KEPT_IDS", 1)
    monkeypatch.setattr(change_log, "MAX_KEPT_IDS", 1)
    pipeline.index.forget(*range(20, 50))
    pipeline.index.put({"a": "kaan loan"})
    pipeline.index.put({"b": "kaan mian"})
    with pipeline.open() as publisher:
        assert catch_up(publisher) == Published(2, 30)
    pipeline.check()


def test_expired_documents_get_tombstones_and_so_do_the_last_ones(broker, tmp_path):
    pipeline = Pipeline(broker, tmp_path / "index", retention="30d")
    index = pipeline.index
    index.snapshot(rank=16)
    with pipeline.open() as publisher:
        catch_up(publisher)
        later = {f"later-{at}": text for at, text in enumerate(sentences(COUNT, 1))}
        index.put(later, times="2020-06-01")
        assert catch_up(publisher) == Published(COUNT, COUNT)
    assert pipeline.rows().keys() == later.keys()
    index.forget(*later)
    with pytest.raises(SnapshotError):
        index.snapshot(**pipeline.options)
    assert pipeline.rows() == {}
    assert b"later-" not in b"".join(f.read_bytes() for f in index.path.glob("published/*/*"))


def test_without_a_snapshot_only_what_is_gone_or_changed_leaves(pipeline):
    pipeline.index.snapshot(**pipeline.options)
    shutil.rmtree(pipeline.index.path / "snapshots")
    pipeline.index.put({0: "kaan loan", "new": "kaan mian"})
    pipeline.index.forget(1)
    with pipeline.open() as publisher:
        assert catch_up(publisher) == Published(0, 2)
        pipeline.index.snapshot()
        catch_up(publisher)
    pipeline.check()


@pytest.mark.parametrize("seed", range(2))
def test_crashes_leave_nothing_out_even_if_the_index_changes_back(pipeline, monkeypatch, seed):
    choose = random.Random(seed)
    texts = sentences(COUNT)
    send = TopicProducer.send

    def send_or_crash(producer, *record):
        partition = send(producer, *record)
        if choose.random() < 0.1:
            producer.flush()
            raise KeyboardInterrupt
        return partition

    pipeline.index.snapshot(**pipeline.options)
    for _ in range(4):
        changed = choose.sample(range(COUNT), 30)
        pipeline.index.put({name: choose.choice(["", "kaan loan"]) for name in changed})
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(TopicProducer, "send", send_or_crash)
            with pipeline.open() as publisher:
                catch_up(publisher)
        pipeline.index.put({name: texts[name] for name in changed})
    with pipeline.open() as publisher:
        catch_up(publisher)
    pipeline.check()


def test_what_others_do_to_the_topic_is_repaired_or_refused(pipeline, broker):
    with pipeline.open() as publisher:
        catch_up(publisher)
        record = broker.read(pipeline.topic)[0]
        broker.send(pipeline.topic, [(record.key, None), ("stray", record.value)], record.partition)
        pipeline.index.put({"after": "kaan loan"})
        assert catch_up(publisher) == Published(1, 0)
        publisher.check_topic()
        assert catch_up(publisher) == Published(1, 1)
        pipeline.check()
        broker.send(pipeline.topic, [("customer-1", '{"name": "Ada"}')])
        with pytest.raises(DeliveryError, match="not a document's vector"):
            publisher.check_topic()
    with pytest.raises(UsageError, match="both words and documents"):
        pipeline.index.snapshot(publish_topic=pipeline.topic, **pipeline.options)


def test_the_topic_has_one_publisher(pipeline, broker, tmp_path):
    pipeline.index.snapshot(**pipeline.options)
    other = Pipeline(broker, tmp_path / "other", pipeline.topic)
    other.index.forget(0)
    with other.open() as young:
        assert catch_up(young) == Published(0, 0)
    with pytest.raises(ForeignDestination) as refusal:
        other.index.snapshot(rank=16, **other.options)
    pipeline.check()

    with pipeline.open() as first:
        catch_up(first)
        name = re.search(r"--take-over (\w+)", str(refusal.value))[1]
        other.index.snapshot(take_over=name, **other.options)
        first.check_topic()
        with pytest.raises(ForeignDestination):
            first.step()
    other.check()

    rebuilt = Pipeline(broker, tmp_path / "rebuilt", pipeline.topic)
    rebuilt.index.snapshot(align_to=Snapshot(other.index.path), **rebuilt.options)
    with pytest.raises(ForeignDestination, match="since this one did"):
        other.index.snapshot(**other.options)
    rebuilt.check()


@pytest.mark.slow
def test_a_daemon_follows_each_write_and_a_snapshot_by_hand_leaves_it_to_the_daemon(pipeline):
    path = pipeline.index.path
    publishing = "-b", pipeline.broker.address, "--publish-documents", pipeline.topic
    with (
        Daemon(path, *publishing) as daemon,
        contextlib.closing(Poster(daemon.url, path)) as poster,
    ):
        daemon.reach("published_documents_total", COUNT, kind="vector")
        poster.post([{"id": "new", "text": "kaan loan"}])
        poster.delete("0")
        daemon.reach("published_documents_total", 1, kind="tombstone")
        pipeline.check()
        pipeline.index.snapshot(new_space=True, **pipeline.options)
        daemon.reach("published_documents_total", 2 * COUNT + 1, kind="vector")
        pipeline.check()
        daemon.stop()
    assert "error" not in daemon.log


@pytest.mark.slow
def test_the_topic_catches_up_after_an_outage_and_after_kills(tmp_path):
    index = Index(tmp_path / "index")
    choose = random.Random(0)

    def change():
        names = choose.sample(range(5000), 2000)
        index.put(zip(names, sentences(1500, choose.random()) + [""] * 500, strict=True))

    change()
    broker = Broker()
    arguments = "-b", broker.address, "--broker-timeout", "3s", "--publish-documents", "documents"
    with contextlib.ExitStack() as running:
        with Daemon(index.path, *arguments) as daemon:
            daemon.reach("publish_documents_failures_total", 1, cause="error")
            assert "--publish-documents" in daemon.json("/v1/status")["daemon"]["warnings"][0]
            change()
            running.enter_context(broker)
            for _ in range(3):
                daemon.reach("publish_documents_current_timestamp_seconds", time.time())
                assert not daemon.json("/v1/status")["daemon"]["warnings"]
                publisher = daemon.child("publish_documents")
                change()
                time.sleep(choose.uniform(0, 0.3))
                publisher.kill()
                change()
        change()
        with Daemon(index.path, *arguments) as daemon:
            daemon.wait_for(lambda: not wrong_ids(rows(broker, "documents"), index.path))
            daemon.stop()

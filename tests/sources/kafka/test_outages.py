"""Brokers that are down, frozen or replaced."""

import gc
import socket
import socketserver
import struct
import threading

import psutil
import pytest
from kafka.protocol.consumer import FetchResponse

from ri_stream.errors import SourceError
from ri_stream.sources.kafka.batches import RecordBatch
from ri_stream.sources.kafka.cluster import Cluster
from ri_stream.sources.kafka.producer import TopicProducer
from ri_stream.sources.kafka.topics import describe
from tests.broker import free_ports
from tests.sources.kafka.reading import (
    Reading,
    clean,
    client_config,
    digest,
    ingest,
    sentences,
    stopped,
)
from tests.sources.kafka.relay import API_VERSIONS, FETCH, PRODUCE
from tests.support import wait_for

QUICK = ["socket.timeout.ms=500"]


def in_use():
    sockets = psutil.Process().net_connections("tcp")
    return sum(thread.name.startswith("kafka-") for thread in threading.enumerate()), len(sockets)


@pytest.mark.slow
def test_reader_waits_for_a_broker_that_is_down_or_frozen_and_leaks_nothing(own_broker, index):
    broker, topic, texts = own_broker, own_broker.create_topic(2), sentences(60)
    broker.send(topic, texts[:20])
    before = in_use()
    with Reading(index, broker.address, topic, properties=QUICK) as reading:
        source = reading.source
        reading.until_samples(20)
        broker.freeze()
        try:
            reading.until(lambda: "does not answer" in source.status.problem)
        finally:
            broker.thaw()
        broker.send(topic, texts[20:40])
        reading.until_samples(40)
        reading.until(lambda: not source.status.problem)
        broker.kill()
        try:
            reading.until(lambda: "cannot be reached" in source.status.problem)
            late = Reading(index.with_name("late"), broker.address, topic)
            late.until(lambda: "cannot be reached" in late.source.status.problem)
        finally:
            broker.start()
        with late:
            broker.send(topic, texts[40:])
            late.until_samples(60)
        reading.until_samples(60)
        reading.until(lambda: not source.status.problem)
    wait_for(lambda: all(now <= then for now, then in zip(in_use(), before, strict=True)))
    assert digest(index) == digest(index.with_name("late")) == clean(texts)


def test_ingest_gives_up_on_an_address_where_nothing_listens(index):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    message = stopped(index, address, "topic", timeout=0.3)
    assert f"{address} cannot be reached" in message
    assert "--broker-timeout" in message


def test_polls_and_closing_do_not_wait_for_a_server_that_never_answers(index):
    before = in_use()
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
        with Reading(index, address, "topic", properties=["socket.timeout.ms=999999"]) as reading:
            reading.step()
            accepted, _ = server.accept()
            accepted.recv(1)
            reading.step()
            assert reading.source.status.problem
        wait_for(lambda: in_use()[0] <= before[0])
        accepted.close()


def test_tls_handshake_that_is_never_answered_is_given_up(index):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
        with Reading(
            index, address, "topic", properties=[*QUICK, "security.protocol=ssl"]
        ) as reading:
            reading.until(lambda: f"{address} does not answer" in reading.source.status.problem)


def test_server_of_another_kind_is_named_as_such(index):
    class Web(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(1000)
            self.request.sendall(b"HTTP/1.1 400 Bad Request")

    with socketserver.TCPServer(("127.0.0.1", 0), Web) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with Reading(index, f"127.0.0.1:{server.server_address[1]}", "topic") as reading:
            reading.until(lambda: "does not speak Kafka" in reading.source.status.problem)
        server.shutdown()


def test_batch_whose_answer_was_lost_is_sent_again_and_kept_once(own_broker, relay):
    topic, lost = own_broker.create_topic(), []
    relay.on_response = lambda key, frame: (
        lost.append(frame) if key == PRODUCE and len(lost) < 2 else frame
    )
    with TopicProducer(client_config(relay.address), topic, 60) as producer:
        for text in b"one", b"two":
            producer.send(None, text)
            producer.flush()
    assert len(lost) == 2
    assert [record.value for record in own_broker.read(topic)] == [b"one", b"two"]


def test_producer_stays_below_the_request_size_of_event_hubs(own_broker, relay):
    topic, value = own_broker.create_topic(8), b"word " * 2000
    relay.on_request = lambda frame: frame if len(frame) <= 1_046_528 else None
    with TopicProducer(client_config(relay.address), topic, 10) as producer:
        for _ in range(300):
            producer.send(None, value)
    assert len(own_broker.read(topic)) == producer.delivered == 300


@pytest.mark.parametrize("code", [-1, 6])  # UNKNOWN_SERVER_ERROR, NOT_LEADER_OR_FOLLOWER
def test_error_for_one_partition_is_retried_while_the_others_go_on(own_broker, relay, index, code):
    topic = own_broker.create_topic(2)
    for partition in 0, 1:
        own_broker.send(topic, [f"in part{partition}"], partition=partition)

    def failing(key, frame):
        if key != FETCH:
            return frame
        response = FetchResponse.decode(frame, version=13, header=True)
        for part in (part for each in response.responses for part in each.partitions):
            if part.partition_index == 0:
                part.error_code, part.records = code, b""
        return response.encode(header=True)

    relay.on_response = failing
    with Reading(index, relay.address, topic) as reading:
        reading.until_samples(1)
        reading.until(lambda: "cannot read partition 0" in reading.source.status.problem)
        own_broker.send(topic, ["a later one"], partition=1)
        reading.until_samples(2)
        relay.reset()
        reading.until_samples(3)
        reading.until(lambda: not reading.source.status.problem)
    assert digest(index) == clean(["in part0", "in part1", "a later one"])


def test_broker_that_offers_only_the_versions_of_event_hubs_is_written_and_read(
    own_broker, relay, index
):
    newest = {0: 7, 1: 6, 2: 8, 3: 5, 8: 8, 10: 4, 19: 4, 22: 0, 32: 2}

    def lowered(key, frame):
        if key != API_VERSIONS:
            return frame
        # After 7 bytes, each API has its key, lowest and highest version, and no tagged field.
        frame = bytearray(frame)
        for at in range(7, 7 * frame[6], 7):
            api, _, highest = struct.unpack_from(">hhh", frame, at)
            struct.pack_into(">h", frame, at + 4, newest.get(api, highest))
        return frame

    relay.on_response, texts, topic = lowered, sentences(20), own_broker.create_topic(2)
    with TopicProducer(client_config(relay.address), topic, 10) as producer:
        for text in texts:
            producer.send(None, text.encode())
    assert ingest(index, relay.address, topic, timeout=10) == clean(texts)


def test_failed_connections_leave_no_descriptor_to_the_garbage_collector():
    cluster = Cluster(client_config(f"127.0.0.1:{free_ports(1)[0]}"))
    gc.disable()
    try:
        before = psutil.Process().num_fds()
        for _ in range(10):
            with pytest.raises(SourceError):
                cluster.retry(lambda: describe(cluster, "any"), 0)
        wait_for(lambda: psutil.Process().num_fds() <= before, 10)
    finally:
        gc.enable()
        cluster.close()


def test_producer_goes_on_after_metadata_that_names_a_leader_but_does_not_list_it(broker):
    topic = broker.create_topic(1)
    with TopicProducer(client_config(broker.address), topic, 5) as producer:
        producer.send(None, b"before")
        producer.flush()
        manager = producer._producer._sender._client._manager
        brokers, (leader,) = manager.cluster._brokers, producer.topic.leaders.values()

        def rename_the_leader():
            manager.close(leader.node)
            brokers[leader.node].node_id += 1
            brokers[leader.node + 1] = brokers.pop(leader.node)

        manager.call_soon(rename_the_leader)
        wait_for(lambda: leader.node not in brokers)
        producer.send(None, b"after")
    assert len(broker.read(topic)) == 2


def test_fetched_bytes_do_not_wait_for_the_garbage_collector(broker, index):
    topic = broker.create_topic(1)
    with Reading(index, broker.address, topic) as reading:
        gc.collect()
        gc.disable()
        try:
            for count in range(1, 11):
                broker.send(topic, ["a text"])
                reading.until_samples(count)
            assert sum(type(each) is RecordBatch for each in gc.get_objects()) < 3
        finally:
            gc.enable()

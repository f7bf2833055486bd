"""Brokers that are down, frozen or replaced."""

import concurrent.futures
import os
import socket
import socketserver
import threading

import psutil

from ri_stream.sources.kafka.config import client_config
from ri_stream.sources.kafka.connection import Connection, Unavailable
from ri_stream.sources.kafka.sending import sending
from tests.broker import Broker, free_ports
from tests.sources.kafka.reading import Reading, clean, digest, ingest, sentences, stopped
from tests.support import wait_for

QUICK = ["socket.timeout.ms=500"]


def in_use():
    sockets = psutil.Process(os.getpid()).net_connections("tcp")
    return sum(thread.name.startswith("kafka-") for thread in threading.enumerate()), len(sockets)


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
        assert not source.status.problem
        broker.kill()
        try:
            reading.until(lambda: "Connection refused" in source.status.problem)
            late = Reading(index.with_name("late"), broker.address, topic)
            late.until(lambda: "Connection refused" in late.source.status.problem)
        finally:
            broker.start()
        with late:
            broker.send(topic, texts[40:])
            late.until_samples(60)
        reading.until_samples(60)
        assert not source.status.problem
        assert in_use()[1] <= before[1] + 2  # one connection to fetch and one to mirror
    wait_for(lambda: in_use() <= before)
    assert digest(index) == digest(index.with_name("late")) == clean(texts)


def test_ingest_gives_up_on_an_address_where_nothing_listens(index):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    message = stopped(index, address, "topic", patience=0.3)
    assert f"{address} cannot be reached" in message
    assert "--broker-timeout" in message


def test_polls_and_closing_do_not_wait_for_a_server_that_never_answers(index):
    before = in_use()
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
        with Reading(index, address, "topic", properties=["socket.timeout.ms=999999"]) as reading:
            reading.turn()
            accepted, _ = server.accept()
            accepted.recv(1)
            reading.turn()
            assert reading.source.status.problem
        wait_for(lambda: in_use()[0] == before[0])
        accepted.close()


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


def test_batch_whose_answer_was_lost_is_sent_again_and_kept_once(broker, monkeypatch):
    topic, receive, lost = broker.create_topic(), Connection.receive, []

    def losing(connection):
        answer = receive(connection)
        if answer.name == "ProduceResponse" and len(lost) < 2:
            lost.append(answer)
            raise Unavailable("the answer was lost")
        return answer

    monkeypatch.setattr(Connection, "receive", losing)
    with sending(client_config(broker.address), topic, None, 60) as producer:
        for text in b"one", b"two":
            producer.send(None, text)
            producer.flush()
    assert len(lost) == 2
    assert [record.value for record in broker.read(topic)] == [b"one", b"two"]


def test_two_brokers_and_a_change_of_leader_lose_and_repeat_nothing(own_broker, index):
    texts = sentences(600)

    def produce(some):
        with sending(client_config(second.address), topic, None, 60) as producer:
            for text in some:
                producer.send(None, text.encode())
                producer.flush()

    with Broker(join=own_broker) as second, concurrent.futures.ThreadPoolExecutor() as pool:
        topic, alone = own_broker.create_topic(4, replicas=2), own_broker.create_topic(2)
        with own_broker.admin() as admin:
            described = admin.describe_topics([topic])[0]["partitions"]
        assert {partition["leader_id"] for partition in described} == {1, 2}
        for partition in 0, 1:
            own_broker.send(alone, [f"in part{partition}"], partition=partition)
        # Both are told only of the broker that will die.
        with Reading(index, second.address, topic) as reading:
            producing = pool.submit(produce, texts)
            reading.until_samples(20)
            second.kill()
            reading.until(producing.done)
            producing.result()
            reading.until_samples(len(texts))
            reading.until(lambda: not reading.source.status.problem)
    assert sorted(record.value.decode() for record in own_broker.read(topic)) == sorted(texts)
    assert ingest(index, own_broker.address, topic) == clean(texts)
    assert "has no leader" in stopped(index.with_name("x"), own_broker.address, alone, patience=0.5)

"""A real Apache Kafka broker, from the jars on Maven Central, for tests and benchmarks.

The `broker` fixture is shared: it is the one at RI_STREAM_TEST_BROKER if that is set. A test that
kills or freezes a broker makes its own, with `with Broker() as broker:`.
"""

import base64
import contextlib
import fcntl
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import pytest

from tests.support import wait_for

KAFKA_VERSION = "4.3.2"
COPY_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
POM = f"""<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>ri-stream</groupId><artifactId>test-broker</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
      <version>{KAFKA_VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""
PROPERTIES = {
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "broker.heartbeat.interval.ms": 300,
    "broker.session.timeout.ms": 6000,
    "log.cleaner.backoff.ms": 200,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    "log.index.size.max.bytes": 1 << 20,
    "num.io.threads": 2,
    "num.network.threads": 1,
    "background.threads": 2,
}
LIGHT = ["-Xmx384m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]


def jars():
    """The broker's class path. Maven fills a folder in the user's cache the first time."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    folder = cache / "ri-stream-tests" / f"kafka-{KAFKA_VERSION}"
    for program in ["java"] if (folder / "libs").exists() else ["java", "mvn"]:
        if not shutil.which(program):
            pytest.skip(f"A real Kafka broker needs Java 17 and Maven, and {program} is missing")
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "libs").exists():
            (folder / "pom.xml").write_text(POM)
            run(["mvn", "-B", "-q", COPY_GOAL, "-DoutputDirectory=new"], cwd=folder)
            (folder / "new").rename(folder / "libs")
    return f"{folder}/libs/*"


def run(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def free_ports(count):
    with contextlib.ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in sockets]


class Client:
    """What tests do to a broker at an address, through kafka-python's own clients."""

    def __init__(self, address):
        self.address = address

    def admin(self):
        from kafka import KafkaAdminClient

        return contextlib.closing(KafkaAdminClient(bootstrap_servers=self.address))

    def producer(self, **options):
        from kafka import KafkaProducer

        options = {"linger_ms": 5, "max_request_size": 64 << 20, **options}
        return contextlib.closing(KafkaProducer(bootstrap_servers=self.address, **options))

    def create_topic(self, partitions=1, name=None, replicas=1, **config):
        """Returns the topic's name. `cleanup_policy="compact"` sets cleanup.policy."""
        name = name or f"test-{uuid.uuid4().hex[:12]}"
        details = {
            "num_partitions": partitions,
            "replication_factor": replicas,
            "configs": {key.replace("_", "."): str(value) for key, value in config.items()},
        }
        with self.admin() as admin:
            admin.create_topics({name: details})
        self._await_partitions(name, partitions)
        return name

    def add_partitions(self, topic, total):
        with self.admin() as admin:
            admin.create_partitions({topic: total})
        self._await_partitions(topic, total)

    def delete_topic(self, topic):
        with self.admin() as admin:
            admin.delete_topics([topic])
            wait_for(lambda: topic not in admin.list_topics())

    def delete_records(self, topic, partition, before):
        """Moves the start of the log, as retention does."""
        from kafka import TopicPartition

        with self.admin() as admin:
            admin.delete_records({TopicPartition(topic, partition): before})

    def send(self, topic, records, partition=None, **producer_options):
        """A record is a value or (key, value), as text, bytes or None. Returns when all are in."""
        with self.producer(**producer_options) as producer:
            sent = []
            for record in records:
                pair = record if isinstance(record, tuple) else (None, record)
                key, value = (part.encode() if isinstance(part, str) else part for part in pair)
                if value is None:
                    key = key or b"any"  # kafka-python sends no record that lacks both
                sent.append(producer.send(topic, value, key, partition=partition))
            for future in sent:
                future.get(60)

    def read(self, topic):
        """Every committed record, by partition and offset, as KafkaConsumer sees them."""
        from kafka import KafkaConsumer, TopicPartition

        consumer = KafkaConsumer(
            bootstrap_servers=self.address,
            isolation_level="read_committed",
            auto_offset_reset="earliest",
            fetch_max_wait_ms=20,
            receive_message_max_bytes=100 << 20,
        )
        with contextlib.closing(consumer):
            partitions = [TopicPartition(topic, p) for p in consumer.partitions_for_topic(topic)]
            consumer.assign(partitions)
            ends, records = consumer.end_offsets(partitions), []
            while any(consumer.position(p) < end for p, end in ends.items()):
                for some in consumer.poll(50).values():
                    records += some
        return sorted(records, key=lambda record: (record.partition, record.offset))

    def group_offsets(self, group, topic):
        with self.admin() as admin:
            found = admin.list_group_offsets(group)[group]
        return {p.partition: at.offset for p, at in found.items() if p.topic == topic}

    def _await_partitions(self, topic, total):
        def led():
            partitions = admin.describe_topics([topic])[0]["partitions"]
            return sum(partition["leader_id"] >= 0 for partition in partitions) == total

        with self.admin() as admin:
            wait_for(led)


class Broker(Client):
    """One KRaft node on loopback. `with` starts it, and in the end kills it and removes its data.

    `core` pins it. `light=False` gives it the optimising compiler and a larger heap, for
    benchmarks. `join` makes it a further broker of another's cluster. `listeners` names further
    security protocols to listen with: their addresses are in `addresses`.
    """

    def __init__(self, *, core=None, light=True, join=None, listeners=(), properties=None):
        self.class_path = jars()
        names = ["PLAINTEXT", *listeners, *([] if join else ["CONTROLLER"])]
        self.addresses = {
            name: f"127.0.0.1:{port}"
            for name, port in zip(names, free_ports(len(names)), strict=True)
        }
        super().__init__(self.addresses["PLAINTEXT"])
        self.core, self.light, self.process = core, light, None
        self.node = join.node + 1 if join else 1
        self.voters = join.voters if join else f"1@{self.addresses['CONTROLLER']}"
        random_id = base64.b64encode(uuid.uuid4().bytes, b"AB").decode().rstrip("=")
        self.cluster_id = join.cluster_id if join else random_id
        self.folder = Path(tempfile.mkdtemp(prefix="ri-stream-broker-"))
        self.data = self.folder / "data"
        protocols = ["CONTROLLER:PLAINTEXT", *(f"{n}:{n}" for n in ["PLAINTEXT", *listeners])]
        settings = {
            **PROPERTIES,
            "node.id": self.node,
            "process.roles": "broker" if join else "broker,controller",
            "controller.quorum.voters": self.voters,
            "listeners": ",".join(f"{name}://{at}" for name, at in self.addresses.items()),
            "listener.security.protocol.map": ",".join(protocols),
            "log.dirs": self.data,
            **(properties or {}),
        }
        self.settings = self.folder / "server.properties"
        self.settings.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()

    def start(self):
        """Starts it, or starts it again on the same data and address. Returns when it serves."""
        if not self.data.exists():
            formatting = ["format", "-t", self.cluster_id, "-c", self.settings]
            run([*self._java(LIGHT), "kafka.tools.StorageTool", *formatting])
        log = self.folder / "server.log"
        with log.open("w") as output:
            java = self._java(LIGHT if self.light else ["-Xmx1g"])
            self.process = subprocess.Popen(
                [*java, "kafka.Kafka", self.settings], stdout=output, stderr=output
            )
        deadline = time.monotonic() + 180
        while "Kafka Server started" not in (said := log.read_text()):
            assert self.process.poll() is None and time.monotonic() < deadline, said[-4000:]
            time.sleep(0.1)
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def close(self):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _java(self, flags):
        pinned = [] if self.core is None else ["taskset", "-c", str(self.core)]
        return [*pinned, "java", *flags, "-XX:-UsePerfData", "-cp", self.class_path]


@pytest.fixture(scope="session")
def broker():
    if address := os.environ.get("RI_STREAM_TEST_BROKER"):
        yield Client(address)
    else:
        with Broker() as started:
            yield started

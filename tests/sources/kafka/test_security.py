"""TLS, SASL and rights, against a broker that asks for them."""

import time

import pytest
from kafka import KafkaConsumer
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType
from kafka.errors import KafkaTimeoutError

from tests.sources.kafka.reading import Reading, clean, ingest, stopped, way_on
from tests.support import cli, wait_for

TEXT = "a private remark"


@pytest.fixture(scope="module")
def topic(own_broker):
    name = own_broker.create_topic()
    own_broker.send(name, [TEXT])
    return name


def login(broker, protocol="sasl_ssl", mechanism="PLAIN", password=None):
    return [
        f"security.protocol={protocol}",
        f"sasl.mechanisms={mechanism}",
        "sasl.username=ada",
        f"sasl.password={password or broker.password}",
        *([f"ssl.ca.location={broker.certificate}"] if "ssl" in protocol else []),
    ]


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_right_password_reads_and_a_wrong_one_is_named(own_broker, topic, index, mechanism):
    address = own_broker.addresses["SASL_SSL"]
    wrong = login(own_broker, mechanism=mechanism, password="mistyped")
    message = stopped(index, address, topic, properties=wrong)
    assert "wrong password" in message
    assert "mistyped" not in message
    right = login(own_broker, mechanism=mechanism)
    assert ingest(index, address, topic, properties=right) == clean([TEXT])


def test_kafka_consumer_would_report_a_wrong_password_as_a_time_out(own_broker):
    with pytest.raises(KafkaTimeoutError):
        KafkaConsumer(
            bootstrap_servers=own_broker.addresses["SASL_PLAINTEXT"],
            security_protocol="SASL_PLAINTEXT",
            sasl_mechanism="PLAIN",
            sasl_plain_username="ada",
            sasl_plain_password="mistyped",
            bootstrap_timeout_ms=1500,
        )


def test_unknown_authority_and_other_host_name_are_refused(own_broker, topic, index):
    address, trusting = own_broker.addresses["SASL_SSL"], login(own_broker)
    assert "is not trusted: self" in stopped(index, address, topic, properties=trusting[:-1])
    by_name = address.replace("127.0.0.1", "localhost")
    assert "Hostname mismatch" in stopped(index, by_name, topic, properties=trusting)
    unchecked = [*trusting[:-1], "enable.ssl.certificate.verification=false"]
    assert ingest(index, by_name, topic, properties=unchecked) == clean([TEXT])


def test_clients_certificate_is_sent(own_broker, topic, index):
    address = own_broker.addresses["SSL"]
    tls = ["security.protocol=ssl", f"ssl.ca.location={own_broker.certificate}"]
    assert "closed the connection" in stopped(index, address, topic, properties=tls, patience=2)
    tls += [
        f"ssl.certificate.location={own_broker.certificate}",
        f"ssl.key.location={own_broker.key}",
    ]
    assert ingest(index, address, topic, properties=tls) == clean([TEXT])


def test_wrong_protocol_or_mechanism_is_named(own_broker, topic, index):
    addresses = own_broker.addresses
    assert "expects TLS" in stopped(index, addresses["SASL_SSL"], topic)
    assert "security.protocol" in stopped(index, addresses["SASL_PLAINTEXT"], topic, patience=2)
    scram = login(own_broker, "sasl_plaintext", "SCRAM-SHA-256")
    assert "offers PLAIN, not" in stopped(
        index, addresses["SASL_PLAINTEXT"], topic, properties=scram
    )


def test_expiry_of_a_login_is_no_outage(own_broker, index):
    topic, properties = own_broker.create_topic(), login(own_broker, "sasl_plaintext")
    with Reading(
        index, own_broker.addresses["SASL_PLAINTEXT"], topic, properties=properties
    ) as reading:
        reading.until(lambda: not reading.source.status.problem)
        end = time.monotonic() + 2  # This listener ends a session after 1.5 s.
        while time.monotonic() < end:
            reading.turn()
            assert not reading.source.status.problem
        own_broker.send(topic, [TEXT])
        reading.until_samples(1)


def test_missing_rights_are_named_and_a_refused_mirror_only_warns(own_broker, index, caplog):
    topic = own_broker.create_topic()
    own_broker.send(topic, [TEXT])
    reader = {"address": own_broker.addresses["SASL_SSL"], "properties": login(own_broker)}

    def allow(user, operation, kind):
        acl = ACL(
            f"User:{user}", "*", operation, ACLPermissionType.ALLOW, ResourcePattern(kind, topic)
        )
        with own_broker.admin() as admin:
            assert not admin.create_acls([acl])["failed"]
        time.sleep(0.3)

    allow("bob", ACLOperation.READ, ResourceType.GROUP)
    allow("bob", ACLOperation.READ, ResourceType.TOPIC)
    wait_for(lambda: "TOPIC_AUTHORIZATION_FAILED" in stopped(index, topic=topic, **reader))
    allow("ada", ACLOperation.READ, ResourceType.TOPIC)
    message = stopped(index, topic=topic, **reader)
    assert "DescribeConfigs" in message
    assert ingest(index, topic=topic, group=topic, accept=way_on(message), **reader) == clean(
        [TEXT]
    )
    assert "GROUP_AUTHORIZATION_FAILED" in caplog.text


def test_no_password_reaches_the_output_or_the_index(own_broker, index, tmp_path):
    file, text = tmp_path / "kcat.conf", tmp_path / "text.txt"
    settings = [f"bootstrap.servers={own_broker.addresses['SASL_SSL']}", *login(own_broker)]
    file.write_text("\n".join(settings))
    text.write_text(TEXT)
    source = ["-F", file, "-t", own_broker.create_topic(), "--format", "text"]
    runs = [
        cli("produce", *source, text),
        cli("ingest", "--index", index, *source, "-X", "sasl.password=mistyped", status=1),
        cli("ingest", "--index", index, *source, "-X", f"password={own_broker.password}", status=2),
        cli("ingest", "--index", index, *source),
        cli("status", "--index", index, "--digest"),
    ]
    said = "".join(run.stdout + run.stderr for run in runs)
    stored = b"".join(path.read_bytes() for path in index.iterdir() if path.is_file())
    assert clean([TEXT]) in said
    for secret in own_broker.password, "mistyped", TEXT:
        assert secret not in said
    assert own_broker.password.encode() not in stored

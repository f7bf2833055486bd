"""TLS, SASL and rights, against a broker that asks for them."""

import time

import pytest
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType

from ri_stream.sources.kafka.config import client_config
from ri_stream.sources.kafka.producer import TopicProducer
from tests.sources.kafka.identity_provider import AUDIENCE, CLIENT, SECRET
from tests.sources.kafka.reading import Reading, clean, ingest, loss_names, stopped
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
        *([f"ssl.ca.location={broker.tls}/ca.pem"] if "ssl" in protocol else []),
    ]


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_right_password_reads_and_a_wrong_one_is_named(own_broker, topic, index, mechanism):
    address = own_broker.addresses["SASL_SSL"]
    wrong = login(own_broker, mechanism=mechanism, password="mistyped")
    message = stopped(index, address, topic, properties=wrong)
    assert f"refused the {mechanism} login: Authentication failed" in message
    assert "sasl.password" in message
    assert "mistyped" not in message
    right = login(own_broker, mechanism=mechanism)
    assert ingest(index, address, topic, properties=right) == clean([TEXT])


def oidc(broker, scope=AUDIENCE, secret=SECRET):
    return [
        *("security.protocol=sasl_ssl", f"ssl.ca.location={broker.tls}/ca.pem"),
        *("sasl.mechanisms=OAUTHBEARER", "sasl.oauthbearer.method=oidc"),
        f"sasl.oauthbearer.token.endpoint.url={broker.identity_provider.url}",
        f"sasl.oauthbearer.client.id={CLIENT}",
        f"sasl.oauthbearer.client.secret={secret}",
        f"sasl.oauthbearer.scope={scope}",
        "sasl.oauthbearer.extensions=logicalCluster=one,identityPoolId=two",
    ]


def test_oauth_token_logs_in_and_each_refusal_names_its_own_cause(own_broker, topic, index):
    address = own_broker.addresses["SASL_SSL"]
    message = stopped(index, address, topic, properties=oidc(own_broker, secret="mistyped"))
    assert "token endpoint refused the request with status 401" in message
    assert "mistyped" not in message
    message = stopped(index, address, topic, properties=oidc(own_broker, scope="another"))
    assert "refused the OAUTHBEARER login" in message
    assert "invalid_token" in message
    assert "password" not in message
    assert ingest(index, address, topic, properties=oidc(own_broker)) == clean([TEXT])


def test_token_endpoint_that_is_down_is_waited_for(own_broker, topic, index, monkeypatch):
    monkeypatch.setattr(own_broker.identity_provider, "is_down", True)
    address = own_broker.addresses["SASL_SSL"]
    with Reading(index, address, topic, properties=oidc(own_broker)) as reading:
        reading.until(lambda: "token endpoint answers 503" in reading.source.status.problem)
        monkeypatch.undo()
        reading.until_samples(1)


@pytest.fixture
def renaming_provider(own_broker, monkeypatch):
    """Each token has another principal, so the broker refuses every re-authentication."""
    monkeypatch.setattr(own_broker.identity_provider, "renames_client", True)
    monkeypatch.setattr(own_broker.identity_provider, "lifetime", 0)
    return own_broker.identity_provider


def refused_renewals(caplog):
    return caplog.text.count("Cannot change principals during re-authentication")


def test_refused_renewal_of_a_login_ends_reading_only_if_a_new_login_is_refused_too(
    own_broker, index, renaming_provider, caplog, monkeypatch
):
    topic, address = own_broker.create_topic(), own_broker.addresses["SASL_SSL"]
    with Reading(index, address, topic, properties=oidc(own_broker)) as reading:
        reading.until(lambda: reading.source.status.partition_lag)
        caplog.clear()
        reading.until(lambda: refused_renewals(caplog) >= 8)
        own_broker.send(topic, [TEXT])
        reading.until_samples(1)
        monkeypatch.setattr(renaming_provider, "forced_audience", "another")
        assert "refused the OAUTHBEARER login" in reading.until_stopped()


def test_refused_renewal_of_a_login_loses_and_doubles_no_record(
    own_broker, renaming_provider, caplog
):
    topic, values = own_broker.create_topic(), []
    config = client_config(own_broker.addresses["SASL_SSL"], oidc(own_broker))
    with TopicProducer(config, topic, 60) as producer:
        while refused_renewals(caplog) < 8:
            values.append(b"%d" % len(values))
            producer.send(None, values[-1])
            producer.flush()
    assert [record.value for record in own_broker.read(topic)] == values


def test_unknown_ca_and_other_host_name_are_refused(own_broker, topic, index):
    address, trusting = own_broker.addresses["SASL_SSL"], login(own_broker)
    assert "is not trusted" in stopped(index, address, topic, properties=trusting[:-1])
    by_name = address.replace("127.0.0.1", "localhost")
    assert "Hostname mismatch" in stopped(index, by_name, topic, properties=trusting)
    unchecked = [*trusting[:-1], "enable.ssl.certificate.verification=false"]
    assert ingest(index, by_name, topic, properties=unchecked) == clean([TEXT])


def test_clients_certificate_is_sent(own_broker, topic, index):
    address = own_broker.addresses["SSL"]
    tls = ["security.protocol=ssl", f"ssl.ca.location={own_broker.tls}/ca.pem"]
    assert "closed the connection" in stopped(index, address, topic, properties=tls, timeout=2)
    tls += [
        f"ssl.certificate.location={own_broker.tls}/cert.pem",
        f"ssl.key.location={own_broker.tls}/key.pem",
    ]
    assert ingest(index, address, topic, properties=tls) == clean([TEXT])


def test_wrong_protocol_or_mechanism_is_named(own_broker, topic, index):
    addresses = own_broker.addresses
    assert "expects TLS" in stopped(index, addresses["SASL_SSL"], topic)
    assert "security.protocol" in stopped(index, addresses["SASL_PLAINTEXT"], topic, timeout=2)
    scram = login(own_broker, "sasl_plaintext", "SCRAM-SHA-256")
    assert "does not offer the SASL mechanism SCRAM-SHA-256" in stopped(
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
            reading.step()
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
    assert ingest(index, topic=topic, group=topic, accept=loss_names(message), **reader) == clean(
        [TEXT]
    )
    assert "GROUP_AUTHORIZATION_FAILED" in caplog.text


def test_creating_a_topic_that_exists_needs_only_the_right_to_write(own_broker):
    topic = own_broker.create_topic()
    pattern = ResourcePattern(ResourceType.TOPIC, topic)
    with own_broker.admin() as admin:
        admin.create_acls(
            [ACL("User:ada", "*", ACLOperation.WRITE, ACLPermissionType.ALLOW, pattern)]
        )
        others = ResourcePattern(ResourceType.CLUSTER, "kafka-cluster")
        admin.create_acls(
            [ACL("User:bob", "*", ACLOperation.CREATE, ACLPermissionType.ALLOW, others)]
        )
    config = client_config(own_broker.addresses["SASL_SSL"], login(own_broker))
    with TopicProducer(config, topic, 60, create=3) as producer:
        producer.send(None, TEXT.encode())
    assert producer.topic.config is None
    assert [record.value.decode() for record in own_broker.read(topic)] == [TEXT]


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

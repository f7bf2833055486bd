import shutil

import pytest

from tests.broker import Broker, run

PASSWORD = "correct horse=battery"


@pytest.fixture
def index(tmp_path):
    return tmp_path / "index"


@pytest.fixture(scope="package")
def own_broker(tmp_path_factory):
    """A broker that tests may kill, freeze and damage, with every kind of listener."""
    from kafka.admin import ScramMechanism, UserScramCredentialUpsertion

    if not shutil.which("openssl"):
        pytest.skip("openssl is needed to make a certificate")
    folder = tmp_path_factory.mktemp("tls")
    key, certificate, both = folder / "key.pem", folder / "certificate.pem", folder / "both.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=broker"
    run(
        [
            *request.split(),
            "-addext",
            "subjectAltName=IP:127.0.0.1",
            "-keyout",
            key,
            "-out",
            certificate,
        ]
    )
    both.write_text(key.read_text() + certificate.read_text())
    plain = (
        f'org.apache.kafka.common.security.plain.PlainLoginModule required user_ada="{PASSWORD}";'
    )
    scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": both,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": certificate,
        "listener.name.ssl.ssl.client.auth": "required",
        "listener.name.sasl_plaintext.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_plaintext.plain.sasl.jaas.config": plain,
        "listener.name.sasl_plaintext.connections.max.reauth.ms": 1500,
        "listener.name.sasl_ssl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": plain,
        "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": scram,
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": scram,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
        "super.users": "User:ANONYMOUS",
        "broker.session.timeout.ms": 3000,
    }
    with Broker(listeners=["SSL", "SASL_PLAINTEXT", "SASL_SSL"], properties=properties) as broker:
        with broker.admin() as admin:
            for mechanism in ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512:
                upsertion = UserScramCredentialUpsertion("ada", mechanism, PASSWORD)
                assert admin.alter_user_scram_credentials([upsertion]) == {"ada": None}
        broker.certificate, broker.key, broker.password = certificate, key, PASSWORD
        yield broker

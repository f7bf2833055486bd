import contextlib
import shutil

import pytest

from tests.broker import Broker, run
from tests.sources.kafka.identity_provider import AUDIENCE, IdentityProvider
from tests.sources.kafka.relay import Relay

PASSWORD = "correct horse=battery"
MODULES = "org.apache.kafka.common.security"
# As the guides of Kafka's vendors give them. The CA lacks the extensions that Python 3.13 asks for.
CERTIFICATES = """
openssl req -new -x509 -nodes -days 2 -subj /CN=ca -keyout ca.key -out ca.pem
openssl req -new -nodes -subj /CN=broker -keyout key.pem -out request.pem
echo subjectAltName=IP:127.0.0.1 > extensions
openssl x509 -req -days 2 -CA ca.pem -CAkey ca.key -in request.pem -extfile extensions -out cert.pem
cat key.pem cert.pem > both.pem
"""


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
    run(["sh", "-ec", CERTIFICATES], cwd=folder)
    jwks = folder / "jwks.json"
    plain = f'{MODULES}.plain.PlainLoginModule required user_ada="{PASSWORD}";'
    scram = f"{MODULES}.scram.ScramLoginModule required;"
    sasl_ssl = {
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
        "plain.sasl.jaas.config": plain,
        "scram-sha-256.sasl.jaas.config": scram,
        "scram-sha-512.sasl.jaas.config": scram,
        "oauthbearer.sasl.jaas.config": f"{MODULES}.oauthbearer.OAuthBearerLoginModule required;",
        "oauthbearer.sasl.server.callback.handler.class": (
            f"{MODULES}.oauthbearer.OAuthBearerValidatorCallbackHandler"
        ),
        "oauthbearer.connections.max.reauth.ms": 1000,
        "sasl.oauthbearer.jwks.endpoint.url": jwks.as_uri(),
        "sasl.oauthbearer.expected.audience": AUDIENCE,
        "sasl.oauthbearer.expected.issuer": "tests",
    }
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "both.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "listener.name.ssl.ssl.client.auth": "required",
        "listener.name.sasl_plaintext.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_plaintext.plain.sasl.jaas.config": plain,
        "listener.name.sasl_plaintext.connections.max.reauth.ms": 1500,
        **{f"listener.name.sasl_ssl.{key}": value for key, value in sasl_ssl.items()},
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
        "super.users": "User:ANONYMOUS",
    }
    broker = Broker(
        listeners=["SSL", "SASL_PLAINTEXT", "SASL_SSL", "RELAYED"],
        properties=properties,
        java_options=[f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={jwks.as_uri()}"],
    )
    broker.relay = Relay(broker.addresses["RELAYED"])
    advertised = broker.addresses | {"RELAYED": broker.relay.address}
    broker.properties["advertised.listeners"] = ",".join(map("://".join, advertised.items()))
    broker.identity_provider = IdentityProvider(folder / "key.pem", jwks)
    broker.tls, broker.password = folder, PASSWORD
    with broker.identity_provider, contextlib.closing(broker.relay), broker:
        with broker.admin() as admin:
            for mechanism in ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512:
                upsertion = UserScramCredentialUpsertion("ada", mechanism, PASSWORD)
                assert admin.alter_user_scram_credentials([upsertion]) == {"ada": None}
        yield broker
        broker.identity_provider.shutdown()


@pytest.fixture
def relay(own_broker):
    yield own_broker.relay
    own_broker.relay.reset()

"""Logins with a real KDC. They need MIT Kerberos's programs on PATH, and the extra `kerberos`."""

import os
import shutil
import subprocess

import pytest
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType

from tests.broker import Broker, free_ports, run
from tests.sources.kafka.reading import clean, ingest, stopped
from tests.support import wait_for

pytestmark = pytest.mark.slow

REALM = "EXAMPLE.ORG"
CONFIGURATION = """
[libdefaults]
default_realm = {realm}
dns_canonicalize_hostname = false
dns_lookup_kdc = false
rdns = false
[realms]
{realm} = {{
  kdc = 127.0.0.1:{port}
  kdc_listen = 127.0.0.1:{port}
  kdc_tcp_listen = 127.0.0.1:{port}
  database_name = {folder}/principals
  key_stash_file = {folder}/stash
}}
"""
# One keytab holds both users, bob first. The default cache holds bob's ticket.
PRINCIPALS = """
kdb5_util create -s -P master
for name in kafka/127.0.0.1 bob ada; do kadmin.local addprinc -randkey $name; done
kadmin.local ktadd -k broker.keytab kafka/127.0.0.1
kadmin.local ktadd -k users.keytab bob ada
"""


@pytest.fixture
def realm(tmp_path, monkeypatch):
    pytest.importorskip("gssapi")
    if not shutil.which("krb5kdc"):
        pytest.skip("krb5kdc is needed")
    file = tmp_path / "krb5.conf"
    file.write_text(CONFIGURATION.format(realm=REALM, port=free_ports(1)[0], folder=tmp_path))
    monkeypatch.setenv("KRB5_CONFIG", str(file))
    monkeypatch.setenv("KRB5_KDC_PROFILE", str(file))
    monkeypatch.setenv("KRB5CCNAME", f"FILE:{tmp_path}/tickets")
    run(["sh", "-ec", PRINCIPALS], cwd=tmp_path)
    with subprocess.Popen(["krb5kdc", "-n"]) as kdc:
        try:
            kinit = ["kinit", "-kt", tmp_path / "users.keytab", "bob"]
            wait_for(lambda: subprocess.run(kinit, capture_output=True).returncode == 0)
            yield tmp_path
        finally:
            kdc.terminate()


@pytest.fixture
def kerberos_broker(realm):
    login = (
        "com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true"
        f' keyTab="{realm}/broker.keytab" principal="kafka/127.0.0.1@{REALM}";'
    )
    properties = {
        "listener.name.sasl_plaintext.sasl.enabled.mechanisms": "GSSAPI",
        "listener.name.sasl_plaintext.gssapi.sasl.jaas.config": login,
        "sasl.kerberos.service.name": "kafka",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
        "super.users": "User:ANONYMOUS",
    }
    options = [f"-Djava.security.krb5.conf={os.environ['KRB5_CONFIG']}"]
    with Broker(listeners=["SASL_PLAINTEXT"], properties=properties, java_options=options) as one:
        yield one


def test_the_named_principal_logs_in_and_never_another(realm, kerberos_broker, index):
    broker, topic = kerberos_broker, kerberos_broker.create_topic()
    broker.send(topic, ["only for ada"])
    pattern = ResourcePattern(ResourceType.TOPIC, topic)
    with broker.admin() as admin:
        admin.create_acls(
            [ACL("User:ada", "*", ACLOperation.ALL, ACLPermissionType.ALLOW, pattern)]
        )
    address = broker.addresses["SASL_PLAINTEXT"]
    as_bob = ["security.protocol=sasl_plaintext", "sasl.mechanisms=GSSAPI"]
    wait_for(lambda: "AUTHORIZATION_FAILED" in stopped(index, address, topic, properties=as_bob))

    as_ada = [*as_bob, f"sasl.kerberos.principal=ada@{REALM}"]
    assert f"ada@{REALM}" in stopped(index, address, topic, properties=as_ada, timeout=1)
    as_ada.append(f"sasl.kerberos.keytab={realm}/users.keytab")
    assert ingest(index, address, topic, properties=as_ada) == clean(["only for ada"])

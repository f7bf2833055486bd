import logging
import pickle
import ssl

import pytest

from ri_stream.errors import UsageError
from ri_stream.sources.kafka.config import client_config
from ri_stream.sources.options import ReadOptions

SECRET = "hunter2-secret"


def test_addresses_are_taken_as_kcat_takes_them():
    config = client_config("a.example:1, b,[::1]:2,SSL://c:3")
    assert config.brokers == ("a.example:1", "b:9092", "[::1]:2", "c:3")


@pytest.mark.parametrize("address", [None, "a:b", "a:70000", "a..b:1", f"me:{SECRET}@host:1"])
def test_bad_address_is_a_usage_error_that_does_not_repeat_it(address):
    with pytest.raises(UsageError, match="-b HOST:PORT") as error:
        client_config(address)
    assert SECRET not in str(error.value)


def test_file_as_saved_on_windows_is_read_and_flags_win_over_it(tmp_path):
    file = tmp_path / "kcat.conf"
    lines = [
        *("# ours", "", "metadata.broker.list=a:1", "security.protocol = SASL_PLAINTEXT"),
        *("sasl.mechanism=SCRAM-SHA-512", "sasl.username=ada", f"sasl.password={SECRET}=#x"),
        "group.id=from-file",
    ]
    file.write_text("\r\n".join(lines), "utf-8-sig")
    config = client_config(None, ["sasl.username=bob"], file, "from-flag")
    assert (config.brokers, config.properties["group.id"]) == (("a:1",), "from-flag")
    options = config.client_options()
    assert (options["sasl_mechanism"], options["sasl_plain_username"]) == ("SCRAM-SHA-512", "bob")
    assert options["sasl_plain_password"] == f"{SECRET}=#x"
    assert SECRET not in repr(config)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"sasl.pasword={SECRET}", "Did you mean sasl.password"),
        (f"sesion.timeout.ms={SECRET}", "Did you mean session.timeout.ms"),
        (f"ssl.truststore.location={SECRET}", "unknown key ssl.truststore.location"),
        (f"sasl.password {SECRET}", "not key=value"),
        (f"sasl.password {SECRET}=", "not key=value"),
        (f"security.protocol={SECRET}", "Use one of plaintext"),
        (f"socket.timeout.ms={SECRET}", "Give a number"),
        (f"sasl.password={SECRET}", "no effect while security.protocol is plaintext"),
        ("ssl.ca.location=ca.pem", "no effect while security.protocol is plaintext"),
        (f'sasl.jaas.config=Module required awsRoleArn="{SECRET}";', "awsRoleArn .* not supported"),
        ("security.protocol=sasl_ssl", "needs sasl.username"),
    ],
)
def test_wrong_property_is_named_without_its_value(text, said):
    with pytest.raises(UsageError, match=said) as error:
        client_config("a", [text])
    assert SECRET not in str(error.value)


def test_certificates_and_host_names_are_verified_by_default():
    tls = client_config("a", ["security.protocol=ssl"]).client_options()["ssl_context"]
    assert tls.verify_mode == ssl.CERT_REQUIRED
    assert tls.check_hostname
    assert not tls.verify_flags & ssl.VERIFY_X509_STRICT


def test_file_as_a_vendor_hands_it_out_is_read_and_its_other_keys_are_noted(tmp_path, caplog):
    file = tmp_path / "client.properties"
    file.write_text(
        "bootstrap.servers=a:1\nsecurity.protocol=SASL_SSL\nsasl.mechanism=PLAIN\n"
        "sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \\\n"
        f"  username='KEY' password='{SECRET}';\n"
        "client.dns.lookup=use_all_dns_ips\nsession.timeout.ms=45000\nacks=all\n"
        "schema.registry.url=https://registry.example/path\n"
        "basic.auth.credentials.source=USER_INFO\nbasic.auth.user.info=ID:a/b+c\n"
    )
    caplog.set_level(logging.INFO, "ri_stream")
    config = pickle.loads(pickle.dumps(client_config(None, [], file)))
    options = config.client_options()
    assert (options["sasl_plain_username"], options["sasl_plain_password"]) == ("KEY", SECRET)
    registry = config.with_registry(ReadOptions(format="avro")).schema_registry
    assert registry == "https://ID:a%2Fb%2Bc@registry.example/path"
    assert "ignored: client.dns.lookup, session.timeout.ms, acks" in caplog.text
    assert SECRET not in caplog.text


@pytest.mark.parametrize(("mechanism", "extra"), [("AWS_MSK_IAM", "msk"), ("GSSAPI", "kerberos")])
def test_mechanism_whose_library_is_missing_names_the_extra(monkeypatch, mechanism, extra):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(UsageError, match=rf"ri-stream\[{extra}\]"):
        client_config("a", ["security.protocol=sasl_ssl", f"sasl.mechanisms={mechanism}"])


def test_group_of_a_file_is_used_only_if_its_name_says_that_it_is_ours(tmp_path):
    file = tmp_path / "client.properties"
    for in_file, used in ("billing", "ri-stream"), ("ri-stream-news", "ri-stream-news"):
        file.write_text(f"group.id={in_file}")
        assert client_config("a", [], file).properties["group.id"] == used
    assert client_config("a", ["group.id=typed"], file).properties["group.id"] == "typed"


def test_kerberos_identity_is_taken_from_either_kind_of_property(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: True)
    kerberos = ["security.protocol=sasl_ssl", "sasl.mechanisms=GSSAPI"]
    kcat = ["sasl.kerberos.principal=ada@EXAMPLE.ORG", "sasl.kerberos.keytab=/ada.keytab"]
    java = ['sasl.jaas.config=Module required keyTab="/ada.keytab" principal="ada@EXAMPLE.ORG";']
    for properties in kcat, java:
        identity = client_config("a", kerberos + properties).kerberos_identity
        assert identity == ("ada@EXAMPLE.ORG", "/ada.keytab")


def test_missing_ca_file_is_named(tmp_path):
    with pytest.raises(UsageError, match=r"ssl\.ca\.location: No such file"):
        client_config("a", ["security.protocol=ssl", f"ssl.ca.location={tmp_path}/none.pem"])

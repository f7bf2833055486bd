"""The daemon's side of a broker's faults. The source's side is in tests/sources/kafka."""

import json

import pytest

from tests.broker import Broker
from tests.daemon.running import Daemon, clean_digest, digest, sentences
from tests.support import cli

PASSWORD, TOKEN, PAYLOAD = "hunter-seventy-7", "token-of-sixteen-or-more", "confidential"
LOGIN = "org.apache.kafka.common.security.plain.PlainLoginModule"


@pytest.fixture(scope="module")
def guarded():
    """A broker of our own to kill, which wants a password."""
    properties = {
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_plaintext.plain.sasl.jaas.config": (
            f'{LOGIN} required user_reader="{PASSWORD}";'
        ),
        "broker.session.timeout.ms": 3000,
    }
    with Broker(listeners=["SASL_PLAINTEXT"], properties=properties) as broker:
        yield broker


def logged_in(broker, topic):
    return [
        *("-b", broker.addresses["SASL_PLAINTEXT"], "-t", topic, "-Xsocket.timeout.ms=2000"),
        *("-Xsecurity.protocol=sasl_plaintext", "-Xsasl.mechanism=PLAIN"),
        *("-Xsasl.username=reader", f"-Xsasl.password={PASSWORD}"),
    ]


def test_no_secret_or_payload_reaches_a_log_a_metric_the_status_or_a_manifest(guarded, tmp_path):
    index, topic = tmp_path / "index", guarded.create_topic()
    bad = [f'{{"text": "{PAYLOAD}', PAYLOAD.encode() + b"\xff"]
    bad += map(json.dumps, [{PAYLOAD: PAYLOAD}, {"text": [PAYLOAD]}])
    good = [json.dumps({"text": f"{PAYLOAD} {line}"}) for line in sentences(50)]
    guarded.send(topic, [(PAYLOAD, value) for value in bad + good])
    arguments = *logged_in(guarded, topic), "--format", "json"
    with Daemon(index, *arguments, env={"RI_STREAM_TOKEN": TOKEN}) as daemon:
        daemon.await_snapshots(1)
        assert daemon.metric("rejects_total") == len(bad)
        assert daemon.json(f"/v1/similar?word={PAYLOAD}", TOKEN)
        paths = "/metrics", "/healthz", "/readyz", "/v1/status", "/v1/snapshots"
        shown = [daemon.get(path, TOKEN)[1] for path in paths]
        shown += [" ".join(child.cmdline()) for child in daemon.children()]
        daemon.stop()
    shown += [daemon.log, (daemon.snapshots.newest() / "manifest.json").read_text()]
    shown += [cli(command, "--index", index, "--json").stdout for command in ("status", "rejects")]
    assert [text for text in shown if PASSWORD in text or TOKEN in text or PAYLOAD in text] == []
    stored = (index / "data.mdb").read_bytes()
    assert PASSWORD.encode() not in stored and TOKEN.encode() not in stored


@pytest.mark.slow
def test_daemon_waits_out_a_broker_that_is_down_frozen_or_killed(guarded, tmp_path):
    def await_absence():
        daemon.wait_for(lambda: guarded.addresses["SASL_PLAINTEXT"] in daemon.get("/readyz")[1])
        assert daemon.get("/readyz")[0] == 503 and daemon.metric("source_up") == 0
        assert daemon.get("/healthz")[0] == 200

    def await_return():
        lines.extend(new := sentences(100, seed=len(lines)))
        guarded.send(topic, new)
        daemon.reach("samples_total", len(lines))
        daemon.wait_for(lambda: daemon.metric("source_up") and not daemon.metric("lag_records"))
        daemon.wait_for(lambda: sum(guarded.group_offsets("g", topic).values()) == len(lines))
        return daemon.metric("process_threads"), daemon.metric("process_open_fds")

    lines, topic = [], guarded.create_topic(2)
    arguments = *logged_in(guarded, topic), "--format", "text", "-G", "g", "--snapshot-every", 0
    guarded.kill()
    with Daemon(tmp_path / "index", *arguments) as daemon:
        await_absence()
        guarded.start()
        threads, descriptors = await_return()
        for fault, remedy in (guarded.freeze, guarded.thaw), (guarded.kill, guarded.start):
            fault()
            await_absence()
            remedy()
            await_return()
        daemon.wait_for(lambda: daemon.metric("process_threads") <= threads)
        daemon.wait_for(lambda: daemon.metric("process_open_fds") <= descriptors)
        guarded.freeze()
        daemon.stop()
    guarded.thaw()
    assert PASSWORD not in daemon.log
    assert digest(tmp_path / "index") == clean_digest(tmp_path, lines)

"""The steps of deploy/kubernetes, taken from its files and run natively."""

import contextlib
import json

import numpy as np
import pytest
import yaml

from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.store import SnapshotStore
from tests.daemon.running import WORDS, Running, clean_digest, digest, sentences
from tests.deploy.native import ROOT, TOKEN, Native
from tests.support import cli


def workload(file, name):
    """Its specification, and its container's."""
    documents = yaml.safe_load_all((ROOT / "deploy/kubernetes" / file).read_text())
    workloads = [document for document in documents if document["kind"] != "Service"]
    (spec,) = [each["spec"] for each in workloads if each["metadata"]["name"] == name]
    return spec, spec["template"]["spec"]["containers"][0]


def start(native, container, ordinal=0):
    """Fills in the variables as Kubernetes does. Each pod has a volume of its own."""
    variables = {}
    for entry in container["env"]:
        value = entry.get("value") or (TOKEN if "secretKeyRef" in entry["valueFrom"] else ordinal)
        variables[entry["name"]] = str(value).replace("$(ORDINAL)", variables.get("ORDINAL", ""))
    arguments = [word.replace("/data/", f"/data-{ordinal}/") for word in container["args"]]
    return Running(native.command(arguments), env=native.environment(variables))


def await_probes(pod, container):
    for probe in "startupProbe", "livenessProbe", "readinessProbe":
        pod.wait_for(lambda probe=probe: pod.get(container[probe]["httpGet"]["path"])[0] == 200)


def test_single_daemon_passes_its_probes_and_wants_its_token(broker, tmp_path):
    _, container = workload("daemon.yaml", "ri-stream")
    with start(Native(tmp_path, broker, broker.create_topic()), container) as pod:
        await_probes(pod, container)
        assert (pod.get("/v1/status")[0], pod.get("/v1/status", TOKEN)[0]) == (401, 200)


@pytest.mark.slow
def test_shards_that_share_only_a_bucket_are_merged_and_served_in_one_space(broker, s3, tmp_path):
    def send(lines):
        for partition in range(3):
            broker.send(native.topic, lines[partition::3], partition)

    def shards_in_status():
        shards = merger.json("/v1/status", TOKEN)["daemon"]["shards"]
        return {each["shard"]: list(each["problems"]) for each in shards}

    def is_served(index):
        status, body = server.get(f"/v1/vector?word={WORDS[0]}", TOKEN)
        expected = Snapshot(index)[WORDS[0]]
        return status == 200 and np.allclose(json.loads(body)["vector"], expected, atol=1e-6)

    native = Native(tmp_path, broker, broker.create_topic(3), s3.create_bucket())
    lines = sentences(306)
    send(lines[:300])
    (tmp_path / "data").mkdir()
    spec, shard = workload("shards.yaml", "ri-stream-shard")
    _, merging = workload("shards.yaml", "ri-stream-merger")
    _, serving = workload("shards.yaml", "ri-stream-vectors")
    (every,) = [entry for entry in shard["env"] if entry["name"] == "RI_STREAM_BACKUP_EVERY"]
    every["value"] = "1s"
    assert spec["replicas"] == 2
    first = tmp_path / "data-first/index"
    second = tmp_path / "data-second/index"
    with contextlib.ExitStack() as stack:
        # All pods start at once, so the merger may well come before any shard.
        merger = stack.enter_context(start(native, merging, "first"))
        server = stack.enter_context(start(native, serving))
        assert merger.get("/healthz")[0] == 200 and merger.metric("source_up") == 0
        assert "No shard has backed up" in merger.get("/readyz")[1]
        assert "No shard has backed up" in merger.json("/v1/status", TOKEN)["warnings"][0]
        for pod in merger, server:
            assert pod.get(f"/v1/similar?word={WORDS[0]}", TOKEN)[0] == 503

        pods = [stack.enter_context(start(native, shard, ordinal)) for ordinal in range(2)]
        for pod in pods:
            await_probes(pod, shard)
            status, body = pod.get(f"/v1/similar?word={WORDS[0]}")
            assert status != 200 and "--merge-from" in body
        # Its HTTP process is replaced when the first shard appears, which could cut off a request.
        merger.wait_for(lambda: "The index now holds shard" in merger.log)
        await_probes(merger, merging)
        merger.reach("samples_total", 300)
        merger.wait_for(lambda: merger.get(f"/v1/similar?word={WORDS[0]}", TOKEN)[0] == 200)
        await_probes(server, serving)
        merger.wait_for(lambda: is_served(first))

        resyncs = merger.metric("resyncs_total")
        send(lines[300:303])
        merger.reach("samples_total", 303)
        assert merger.metric("resyncs_total") == resyncs

        # A shard hands over its last commits as it stops.
        send(lines[303:])
        pods[1].reach("samples_total", 102)
        pods[1].stop()
        merger.reach("samples_total", 306)
        merger.wait_for(lambda: shards_in_status() == {"0/2": [], "1/2": ["late"]})
        assert merger.metric("shard_problem", shard="1/2", problem="late") == 1
        assert "Shard 1/2 is late" in cli("status", first).stdout
        merger.stop()

        # The merger loses its volume.
        merger = stack.enter_context(start(native, merging, "second"))
        await_probes(merger, merging)
        merger.wait_for(lambda: is_served(second))
        merger.stop()
        pods[0].stop()
        server.process.terminate()
        server.ended()

    assert digest(first) == digest(second) == clean_digest(tmp_path, lines)
    assert Snapshot(first).info.space == Snapshot(second).info.space
    assert not SnapshotStore(tmp_path / "data-0/index").names()
    assert not list((tmp_path / "data").iterdir())
    half = f"s3://{native.bucket}/backups/shard-0-of-2"
    assert "1/2" in cli("merge", "--out", tmp_path / "half", half, status=1).stderr

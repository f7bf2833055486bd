"""The steps of deploy/kubernetes, taken from its files and run natively."""

import contextlib
import json
import time

import numpy as np
import pytest
import yaml

from ri_stream.snapshot.reader import Snapshot
from ri_stream.snapshot.store import SnapshotStore
from tests.daemon.running import WORDS, Running, clean_digest, digest, sentences
from tests.deploy.native import ROOT, TOKEN, Native
from tests.support import cli


def workload(file, kind):
    """Its specification, and its container's."""
    documents = yaml.safe_load_all((ROOT / "deploy/kubernetes" / file).read_text())
    (spec,) = [document["spec"] for document in documents if document["kind"] == kind]
    pod = spec["jobTemplate"]["spec"] if kind == "CronJob" else spec
    return spec, pod["template"]["spec"]["containers"][0]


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
    _, container = workload("daemon.yaml", "StatefulSet")
    with start(Native(tmp_path, broker, broker.create_topic()), container) as pod:
        await_probes(pod, container)
        assert (pod.get("/v1/status")[0], pod.get("/v1/status", TOKEN)[0]) == (401, 200)


@pytest.mark.slow
def test_shards_that_share_only_a_bucket_are_merged_and_served_in_one_space(broker, s3, tmp_path):
    def run_job(name):
        """Its volume is new each time."""
        pod = workload("shards.yaml", "CronJob")[0]["jobTemplate"]["spec"]["template"]["spec"]
        for step in *pod["initContainers"], *pod["containers"]:
            words = [word.replace("/data/", f"/data-{name}/") for word in step["args"]]
            cli(*native.command(words))
        return tmp_path / f"data-{name}/merged"

    def send(lines, totals):
        for partition in range(3):
            broker.send(native.topic, lines[partition::3], partition)
        for pod, samples in zip(pods, totals, strict=True):
            pod.reach("samples_total", samples)
            pod.reach("backup_current_timestamp_seconds", time.time())

    def is_served(index):
        status, body = server.get(f"/v1/vector?word={WORDS[0]}", TOKEN)
        expected = Snapshot(index)[WORDS[0]]
        return status == 200 and np.allclose(json.loads(body)["vector"], expected, atol=1e-6)

    native, lines = (
        Native(tmp_path, broker, broker.create_topic(3), s3.create_bucket()),
        sentences(303),
    )
    (tmp_path / "data").mkdir()
    spec, shard = workload("shards.yaml", "StatefulSet")
    _, serving = workload("shards.yaml", "Deployment")
    (every,) = [entry for entry in shard["env"] if entry["name"] == "RI_STREAM_BACKUP_EVERY"]
    every["value"] = "1s"
    assert spec["replicas"] == 2
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(start(native, serving))
        pods = [stack.enter_context(start(native, shard, ordinal)) for ordinal in range(2)]
        for pod in pods:
            await_probes(pod, shard)
            assert pod.metric("snapshot_interval_seconds") == 0
            status, body = pod.get(f"/v1/similar?word={WORDS[0]}")
            assert status != 200 and "shard" in body
        assert server.get(f"/v1/similar?word={WORDS[0]}", TOKEN)[0] == 503

        send(lines[:300], (200, 100))
        first = run_job("first")
        await_probes(server, serving)
        server.wait_for(lambda: is_served(first))
        send(lines[300:], (202, 101))
        second = run_job("second")
        server.wait_for(lambda: is_served(second))
        assert server.metric("snapshot_movement_cosine") > 0.9
        for pod in pods:
            pod.stop()
        server.process.terminate()
        server.ended()

    assert digest(second) == clean_digest(tmp_path, lines)
    assert Snapshot(first).info.space == Snapshot(second).info.space
    assert not SnapshotStore(tmp_path / "data-0/index").names()
    assert not list((tmp_path / "data").iterdir())
    half = f"s3://{native.bucket}/backups/shard-0-of-2"
    assert "1/2" in cli("merge", "--out", tmp_path / "half", half, status=1).stderr

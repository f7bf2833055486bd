import json
import os
import shutil
import subprocess
import uuid

import pytest
import yaml

from tests.daemon.running import Running
from tests.deploy.native import ROOT, TOKEN, Native


def services(**variables):
    if not shutil.which("docker-compose"):
        pytest.skip("docker-compose is not installed")
    command = ["docker-compose", "--env-file", os.devnull, "config"]
    environment = {"PATH": os.environ["PATH"], **variables}
    printed = subprocess.check_output(command, cwd=ROOT, env=environment)
    return yaml.safe_load(printed)["services"]


def test_compose_file_has_no_default_token_and_only_ports_on_loopback():
    found = services()
    assert found["ri-stream"]["environment"]["RI_STREAM_TOKEN"] == ""
    served = [service for service in found.values() if "ports" in service]
    assert len(served) == 4 and all("healthcheck" in service for service in served)
    assert {port["host_ip"] for service in served for port in service["ports"]} == {"127.0.0.1"}
    volumes = [volume for service in found.values() for volume in service["volumes"]]
    sources = [ROOT / volume["source"] for volume in volumes if volume["type"] == "bind"]
    assert sources and all(source.exists() for source in sources)


@pytest.mark.slow
def test_producer_and_daemon_of_the_compose_file_run_natively(broker, tmp_path):
    found = services(RI_STREAM_TOKEN=TOKEN)
    producer, service = found["demo-text"], found["ri-stream"]
    native = Native(tmp_path, broker, f"compose-{uuid.uuid4().hex}")
    (tmp_path / "data").mkdir()
    for _ in range(2):  # a second `up` sends nothing
        command = native.command(producer["entrypoint"] + producer["command"])
        subprocess.run(command, env=os.environ | native.environment({}), check=True)
    lines = sum(map(bool, map(bytes.strip, (tmp_path / "data/demo.txt").read_bytes().split(b"\n"))))

    environment = native.environment(service["environment"])
    with Running(native.command(service["command"]), env=environment) as daemon:
        daemon.reach("samples_total", lines)
        daemon.wait_for(lambda: daemon.metric("lag_records") == 0)
        assert daemon.metric("samples_total") == lines
        assert daemon.metric("period_newest_timestamp_seconds") > 0
        probe = service["healthcheck"]["test"][1:]
        probe = [word.replace("http://127.0.0.1:9464", daemon.url) for word in probe]
        daemon.wait_for(lambda: daemon.get("/readyz")[0] == 200)
        subprocess.run(probe, env=environment, check=True)
        assert daemon.get("/v1/status")[0] == 401
        assert daemon.json("/v1/status", TOKEN)["daemon"]["ready"]
        daemon.stop()
    assert json.loads(daemon.log.splitlines()[0])["level"] == "info"

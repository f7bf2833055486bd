"""The files of deploy/kubernetes, applied to a real API server."""

import tomllib

import pytest

from tests.deploy.api_server import ApiServer
from tests.deploy.native import ROOT
from tests.support import wait_for

FOLDER = ROOT / "deploy/kubernetes"
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
STATEFUL_PODS = {"ri-stream-0", "ri-stream-shard-0", "ri-stream-shard-1", "ri-stream-merger-0"}
APPLY = "apply", "--validate=strict", "--warnings-as-errors", "--filename"
RESTRICTED = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ApiServer(tmp_path_factory.mktemp("kubernetes")) as server:
        server.kubectl("label", "namespace", "default", *RESTRICTED, check=True)
        yield server


def test_files_are_accepted_and_their_pods_meet_the_restricted_security_standard(cluster):
    applied = cluster.kubectl(*APPLY, FOLDER)
    assert applied.returncode == 0, applied.stderr
    wait_for(lambda: len(cluster.items("pods")) == len(STATEFUL_PODS) + 1)
    pods = cluster.items("pods")
    assert pods.keys() > STATEFUL_PODS
    assert cluster.items("pvc").keys() == {f"data-{name}" for name in STATEFUL_PODS}
    assert {pod["spec"]["containers"][0]["image"] for pod in pods.values()} == {
        f"ri-stream:{VERSION}"
    }

    # Each shard takes its number from a label that the controller sets.
    for number in "01":
        pod = pods[f"ri-stream-shard-{number}"]
        ordinal = pod["spec"]["containers"][0]["env"][0]
        label = ordinal["valueFrom"]["fieldRef"]["fieldPath"].split("'")[1]
        assert pod["metadata"]["labels"][label] == number

    services = cluster.items("services")
    del services["kubernetes"]  # the API server's own
    assert len(services) == 4
    for name, service in services.items():
        selector = service["spec"]["selector"].items()
        chosen = [
            each for each, pod in pods.items() if selector <= pod["metadata"]["labels"].items()
        ]
        assert chosen and all(each.startswith(name) for each in chosen)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("readinessProbe", "readynessProbe", "unknown field"),
        ("allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true", "PodSecurity"),
    ],
)
def test_mistake_in_a_file_would_be_noticed(cluster, right, wrong, message):
    text = (FOLDER / "daemon.yaml").read_text().replace(right, wrong)
    applied = cluster.kubectl(*APPLY, "-", "--dry-run=server", input=text)
    assert applied.returncode != 0 and message in applied.stderr

"""A real Kubernetes API server on loopback, with etcd and the controllers that make pods.

There is no node, so no pod is ever run. conda-forge has the programs, as `kubernetes-server`,
`kubernetes-client` and `etcd`.
"""

import contextlib
import json
import secrets
import shutil
import subprocess

import pytest

from tests.broker import free_ports
from tests.maven import CACHE
from tests.support import wait_for


def find(folder, program):
    found = shutil.which(program, path=CACHE / folder / "bin") or shutil.which(program)
    return found or pytest.skip(f"{program} is not installed")


class ApiServer:
    def __init__(self, folder):
        self._folder = folder
        self._config = folder / "kubeconfig"
        # Nothing of the user's own clusters or proxies may be used.
        self._environment = {"HOME": str(folder)}
        self._stack = contextlib.ExitStack()
        self._processes = {}

    def __enter__(self):
        with self._stack:
            self._start_all()
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def kubectl(self, *arguments, **options):
        for name, process in self._processes.items():
            assert process.poll() is None, (self._folder / f"{name}.log").read_text()
        command = [find("kubectl", "kubectl"), "--kubeconfig", self._config, *arguments]
        return subprocess.run(
            command, env=self._environment, capture_output=True, text=True, **options
        )

    def items(self, kind):
        """The objects of a kind, by their names."""
        listed = json.loads(self.kubectl("get", kind, "--output=json", check=True).stdout)
        return {item["metadata"]["name"]: item for item in listed["items"]}

    def _start_all(self):
        client_port, peer_port, port = free_ports(3)
        client = f"http://127.0.0.1:{client_port}"
        peer = f"http://127.0.0.1:{peer_port}"
        token = secrets.token_hex(16)
        (self._folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        subprocess.run(["openssl", "genrsa", "-out", self._folder / "key.pem"], check=True)
        self._write_config(port, token)

        self._start(
            find("etcd", "etcd"),
            "--data-dir=etcd",
            f"--listen-client-urls={client}",
            f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        )
        self._start(
            find("kubernetes", "kube-apiserver"),
            f"--etcd-servers={client}",
            "--bind-address=127.0.0.1",
            f"--secure-port={port}",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",  # it would refuse a loopback address
            "--cert-dir=certificates",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://127.0.0.1",
            "--service-account-key-file=key.pem",
            "--service-account-signing-key-file=key.pem",
            "--service-cluster-ip-range=10.0.0.0/24",
        )
        wait_for(lambda: self.kubectl("get", "--raw=/readyz").returncode == 0, 180)
        self._start(
            find("kubernetes", "kube-controller-manager"),
            f"--kubeconfig={self._config}",
            "--secure-port=0",
            "--leader-elect=false",
            "--controllers=statefulset,deployment,replicaset,serviceaccount",
        )
        wait_for(lambda: "default" in self.items("serviceaccounts"))

    def _write_config(self, port, token):
        cluster = {
            "server": f"https://127.0.0.1:{port}",
            "certificate-authority": str(self._folder / "certificates/apiserver.crt"),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
            "current-context": "test",
        }
        self._config.write_text(json.dumps(config))

    def _start(self, program, *arguments):
        name = program.rpartition("/")[2]
        with (self._folder / f"{name}.log").open("w") as log:
            process = subprocess.Popen(
                [program, *arguments],
                cwd=self._folder,
                env=self._environment,
                stdout=log,
                stderr=log,
            )
        self._processes[name] = process
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)

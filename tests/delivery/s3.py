"""A real S3 server, SeaweedFS, on loopback. `micromamba install seaweedfs` has it."""

import contextlib
import functools
import json
import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

from ri_stream.sources.s3.client import client
from tests.broker import free_ports
from tests.maven import CACHE
from tests.support import wait_for

KEY, SECRET = "test-key", "test-secret-of-the-bucket"
PORTS = [
    f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
]


def find_weed():
    found = shutil.which("weed", path=CACHE / "seaweedfs/bin")
    return found or shutil.which("weed") or pytest.skip("SeaweedFS is not installed")


class S3Server:
    def __init__(self):
        self.weed = find_weed()
        self.folder = Path(tempfile.mkdtemp(prefix="ri-stream-s3-"))
        self.ports = dict(zip(PORTS, free_ports(len(PORTS)), strict=True))
        # Nothing of the user's own AWS account may be used, or looked for.
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_MAX_ATTEMPTS": "1",
            "no_proxy": "127.0.0.1",
        }

    def __enter__(self):
        import boto3

        with pytest.MonkeyPatch.context() as patch:
            self.set_environment(patch)
            self.client = boto3.session.Session().client("s3")
        credentials = [{"accessKey": KEY, "secretKey": SECRET}]
        identity = {"name": "test", "credentials": credentials, "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        flags = {
            **self.ports,
            **{"ip": "127.0.0.1", "ip.bind": "127.0.0.1", "master.telemetry": "false"},
            **{"dir": self.folder, "s3.config": "s3.json", "s3.port.iceberg": 0},
            **{"filer.localSocket": "filer.sock", "s3.localSocket": "s3.sock"},
            **{"volume.max": 1000, "master.volumeSizeLimitMB": 256, "volume.minFreeSpace": 0},
            **{"master.peers": "none"},
        }
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                [
                    self.weed,
                    "server",
                    "-s3",
                    *(f"-{name}={value}" for name, value in flags.items()),
                ],
                cwd=self.folder,
                stdout=log,
                stderr=log,
            )
        try:
            wait_for(self._is_serving)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _is_serving(self):
        from botocore.exceptions import BotoCoreError, ClientError

        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            return self.client.put_object(Bucket=self.create_bucket(), Key="probe", Body=b"x")
        except (BotoCoreError, ClientError):
            return False

    def set_environment(self, monkeypatch):
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        for name, value in self.environment.items():
            monkeypatch.setenv(name, value)

    def create_bucket(self, name=None):
        name = name or f"test-{uuid.uuid4().hex[:12]}"
        self.client.create_bucket(Bucket=name)
        return name

    def keys(self, bucket):
        listed = self.client.list_objects_v2(Bucket=bucket)
        return [entry["Key"] for entry in listed.get("Contents", ())]


@contextlib.contextmanager
def hooked(event, handler):
    """During the block, the client that ri-stream uses calls the handler at this event."""
    events = client().meta.events
    events.register(event, handler)
    try:
        yield
    finally:
        events.unregister(event, handler)


@functools.cache
def shared_server(config):
    """One for the whole run, though each folder's conftest has a copy of the fixture."""
    server = S3Server().__enter__()
    config.add_cleanup(server.__exit__)
    return server


@pytest.fixture
def s3(pytestconfig, monkeypatch):
    """The server, which this process and its children now reach through the AWS variables."""
    server = shared_server(pytestconfig)
    server.set_environment(monkeypatch)
    return server

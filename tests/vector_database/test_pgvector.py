"""Runs docs/vector-database.md, with a real broker, Connect worker and PostgreSQL on loopback."""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

from tests.broker import LIGHT, free_ports
from tests.change_feed.servers import CONNECT, postgres
from tests.daemon.running import Running
from tests.maven import fetch_jars
from tests.support import wait_for
from tests.writes.clients import Poster

PAGE = Path(__file__).parents[2] / "docs/vector-database.md"
SINK = "io.debezium:debezium-connector-jdbc:3.5.0.Final"
PACKAGES = "postgresql=18", "pgvector=0.8"

SUBJECTS = {
    "card": "I have lost my card and the bank must block it",
    "train": "the night train leaves the station from platform nine",
    "bread": "knead the dough and bake the bread in a hot oven",
}


@pytest.fixture
def database(monkeypatch):
    """conda-forge's build. It cannot be moved, and its unprivileged user cannot read our cache."""
    if not shutil.which("micromamba"):
        pytest.skip("This test needs micromamba, to install PostgreSQL with pgvector")
    with tempfile.TemporaryDirectory() as parent:
        Path(parent).chmod(0o755)
        folder = f"{parent}/pgvector"
        install = ["micromamba", "create", "--yes", "--quiet", "--prefix", folder]
        subprocess.run([*install, "--channel", "conda-forge", *PACKAGES], check=True)
        monkeypatch.setenv("PATH", f"{folder}/bin{os.pathsep}{os.environ['PATH']}")
        with postgres() as running:
            yield running


def blocks(language, replacements):
    found = re.findall(rf"^```{language}\n(.*?)^```", PAGE.read_text(), re.S | re.M)
    pattern = re.compile("|".join(rf"(?<![\w-]){re.escape(old)}\b" for old in replacements))
    return [pattern.sub(lambda match: str(replacements[match[0]]), block) for block in found]


@contextlib.contextmanager
def connect_worker(folder, worker, sink):
    """Yields a function that fails if the sink has."""
    clashing = shutil.ignore_patterns("jackson-*")
    shutil.copytree(fetch_jars(SINK), folder / "plugins/jdbc", ignore=clashing)
    (folder / "worker.properties").write_text(worker)
    (folder / "sink.properties").write_text(sink)
    command = ["java", *LIGHT, "-cp", f"{fetch_jars(*CONNECT)}/*"]
    command += ["org.apache.kafka.connect.cli.ConnectStandalone"]
    command += ["worker.properties", "sink.properties"]
    log = folder / "connect.log"
    with (
        log.open("w") as out,
        subprocess.Popen(command, stdout=out, stderr=out, cwd=folder) as process,
    ):

        def check():
            text = log.read_text()
            assert process.poll() is None and "Task is being killed" not in text, text[-6000:]

        try:
            yield check
        finally:
            process.kill()


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_query_finds_its_row_and_a_deleted_documents_row_goes(broker, database, tmp_path):
    name = f"documents_{uuid.uuid4().hex}"
    connect_port, http_port = free_ports(2)
    replacements = {
        "localhost:9092": broker.address,
        "localhost": "127.0.0.1",
        "5432": database.port,
        "8083": connect_port,
        "9464": http_port,
        "documents": name,
    }
    run, query = blocks("sh", replacements)
    (create_table,) = blocks("sql", replacements)
    index = tmp_path / "my-index"
    listen = {"RI_STREAM_LISTEN": f"127.0.0.1:{http_port}"}

    def nearest():
        done = subprocess.run(["sh", "-ec", query], capture_output=True, text=True, check=True)
        assert not done.stderr
        return done.stdout.split()[2:5]  # after the table's heading

    database.sql(create_table)
    with (
        Running(shlex.split(run)[1:], env=listen, cwd=tmp_path) as daemon,
        contextlib.closing(Poster(daemon.url, index)) as poster,
        contextlib.ExitStack() as stack,
    ):

        def await_rows(ids):
            def are_there():
                check_sink()
                return set(database.sql(f"SELECT id FROM {name}").splitlines()) == ids

            wait_for(are_there, 240)

        documents = [
            {"id": f"{subject}-{number}", "text": " ".join(text.split()[number % 3 :])}
            for subject, text in SUBJECTS.items()
            for number in range(20)
        ]
        ids = {document["id"] for document in documents}
        assert poster.post(documents)[0] == 200
        daemon.reach("published_documents_total", len(ids))
        # The sink then meets one id's vector, tombstone and vector in a single batch.
        poster.delete("train-0")
        daemon.reach("published_documents_total", 1, kind="tombstone")
        poster.post(documents)
        daemon.reach("published_documents_total", len(ids) + 1, kind="vector")
        worker = connect_worker(tmp_path, *blocks("properties", replacements))
        check_sink = stack.enter_context(worker)
        await_rows(ids)
        assert [found.partition("-")[0] for found in nearest()] == ["card"] * 3

        # No snapshot comes between this write and its row.
        snapshots = daemon.metric("snapshot_duration_seconds_count")
        odd = "l'été;\"--"
        poster.post([{"id": odd, "text": "lost my card"}])
        await_rows(ids | {odd})
        assert nearest()[0] == odd
        assert daemon.metric("snapshot_duration_seconds_count") == snapshots

        poster.delete(odd)
        await_rows(ids)
        assert odd not in nearest()

        poster.post([{"id": "bread-0", "text": "lost my card"}])
        wait_for(lambda: check_sink() or nearest()[0] == "bread-0", 240)
        daemon.stop()

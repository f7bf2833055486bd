"""The recipe of docs/rebuilding.md, with its commands taken from the page."""

import json
import random
import re
import shlex
import subprocess

import numpy as np
import pytest

from ri_stream.snapshot.reader import Snapshot
from tests.daemon.running import WORDS, Running, digest
from tests.deploy.native import PATH, ROOT
from tests.support import cli


def posts(ids):
    """Each has words that lie near each other in the list, so that the words have neighbours."""
    choose = random.Random(ids.start)
    for number in ids:
        first = choose.randrange(len(WORDS))
        words = [WORDS[(first + choose.randrange(6)) % len(WORDS)] for _ in range(12)]
        yield str(number), " ".join(words)


@pytest.mark.slow
def test_rebuilt_index_takes_over_the_clients_the_topics_and_the_space(broker, tmp_path):
    def shell(script):
        subprocess.run(["sh", "-ec", script], cwd=tmp_path, env={"PATH": PATH}, check=True)

    def start(script, *more):
        _, *arguments = shlex.split(script.replace("\\\n", ""))
        return Running([*arguments, *more], cwd=tmp_path)

    def await_publication(daemon):
        for job in "publish_topic", "publish_to":
            daemon.reach(f"{job}_duration_seconds_count", 1)

    def latest(name):
        values = {record.key.decode(): record.value for record in broker.read(f"{topic}-{name}")}
        return {key: json.loads(value) for key, value in values.items() if value}

    topic = broker.create_topic(2)
    page = (ROOT / "docs/rebuilding.md").read_text()
    page = page.replace("localhost:9092", broker.address).replace("-t posts", f"-t {topic}")
    page = re.sub(r"(--publish-(?:topic|documents)) ", rf"\1 {topic}-", page)
    run_old, build, align, copy, run_new = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)

    broker.send(topic, posts(range(300)))
    with start(run_old, "--rank", "12", "--document-rank", "12") as old:
        old.reach("published_documents_total", 300)
        old.reach("published_records_total", len(WORDS))
        await_publication(old)
        token = (tmp_path / "old/token").read_text().strip()
        shell(build)
        shell(align)
        broker.send(topic, [("0", None), *posts(range(300, 310))])
        old.stop()
    text_space = latest("documents")["1"]["payload"]["space"]
    before = Snapshot(tmp_path / "old")
    shell(copy)

    with start(run_new) as new:
        assert new.json(f"/v1/similar?word={WORDS[0]}")
        await_publication(new)
        new.wait_for(lambda: latest("documents").keys() == set(map(str, range(1, 310))))
        assert new.json(f"/v1/search?q={WORDS[0]}", token)
        new.stop()

    after = Snapshot(tmp_path / "published")
    assert (before.info.settings["window"], after.info.settings["window"]) == (5, 3)
    assert after.info.space == before.info.space
    assert min(before[word] @ after[word] for word in WORDS) > 0.8
    assert {each["payload"]["space"] for each in latest("documents").values()} == {text_space}
    vectors = latest("vectors")
    assert vectors.keys() == set(WORDS)
    for word, value in vectors.items():
        assert value["space"] == before.info.space
        assert np.dot(value["vector"], after[word]) > 0.97

    source = "-b", broker.address, "-t", topic, "--format", "text", "--id-from-key"
    cli("ingest", "--index", tmp_path / "clean", *source, "--window", 3)
    assert digest(tmp_path / "new") == digest(tmp_path / "clean")

import contextlib
import random
import subprocess
import uuid

import pytest

from tests.change_feed.servers import debezium, postgres
from tests.support import COMMAND, cli, cli_json, wait_for

RANDOM = random.Random(0)
WORDS = ["".join(RANDOM.choices("abcdefghijklmnopqrstuvwxyzé", k=7)) for _ in range(2000)]


def text(number):
    """Every 200th is so long that PostgreSQL stores it apart, and leaves it out of updates."""
    return " ".join(RANDOM.choices(WORDS, k=12 if number % 200 else 3000))


def inserts(numbers):
    rows = ",".join(f"({number}, '{text(number)}')" for number in numbers)
    return f"INSERT INTO posts (id, body) VALUES {rows};"


@contextlib.contextmanager
def killed_daemon(index, until, *options):
    """Runs during the block, and is killed as soon as that total of its index is above a number."""
    command = [*COMMAND, "run", "--index", index, "--listen", "127.0.0.1:0", *options]
    with subprocess.Popen([*command, "--snapshot-every", "0"]) as process:
        try:
            yield
            total, floor = until
            wait_for(lambda: process.poll() is not None or status(index).get(total, 0) > floor, 240)
            assert process.poll() is None
        finally:
            process.kill()


def status(index):
    done = subprocess.run([*COMMAND, "status", "--index", index, "--json"], capture_output=True)
    return {} if done.returncode else cli_json("status", "--index", index, "--digest")


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_an_index_of_a_change_feed_is_the_index_of_the_tables_final_rows(broker, tmp_path):
    prefixes = {f"envelope{uuid.uuid4().hex}": True, f"bare{uuid.uuid4().hex}": False}
    first, second = topics = [f"{prefix}.public.posts" for prefix in prefixes]
    for topic in topics:
        broker.create_topic(3, topic)
    reading = ["-b", broker.address, "--format", "json", "--text-field", "body"]
    by_field, live = [*reading, "--id-field", "id"], tmp_path / "live"
    with postgres() as database:
        database.sql("CREATE TABLE posts (id int PRIMARY KEY, body text, likes int DEFAULT 0);")
        database.sql(inserts(range(2000)))
        with debezium(tmp_path, broker, database, prefixes):
            with killed_daemon(live, ("documents", 2000), *by_field, "-t", first):
                database.sql(inserts(range(2000, 10_000)))
            with killed_daemon(live, ("samples_removed", 0), *by_field, "-t", first):
                edits = range(0, 10_000, 7)
                database.sql(
                    "".join(f"UPDATE posts SET body='{text(n)}' WHERE id={n};" for n in edits)
                )
                database.sql("UPDATE posts SET likes = likes + 1 WHERE id % 4 = 0;")
            database.sql("UPDATE posts SET body = NULL WHERE id % 500 = 3;")
            database.sql("DELETE FROM posts WHERE id BETWEEN 3000 AND 6999;")
            rows = database.sql("SELECT row_to_json(posts) FROM posts;")
            (tmp_path / "rows.jsonl").write_text(rows)
            fields = "--text-field", "body", "--id-field", "id"
            cli("ingest", "--index", tmp_path / "rows", tmp_path / "rows.jsonl", *fields)
            expected = status(tmp_path / "rows")
            assert expected["documents"] == 5988

            def has_caught_up(index, *options, key="digest"):
                cli("ingest", "--index", index, *options)
                found = status(index)
                return found[key] == expected[key] and found["rejected"] == 0

            wait_for(lambda: has_caught_up(live, *by_field, "-t", first), 240)
            wait_for(lambda: has_caught_up(tmp_path / "bare", *by_field, "-t", second), 240)
            by_key = *reading, "--id-from-key", "-t", first
            assert has_caught_up(tmp_path / "keys", *by_key, key="tokens")
            assert any(
                b"__debezium_unavailable" in (each.value or b"") for each in broker.read(second)
            )

            def has_documents(count):
                cli("ingest", "--index", live, *by_field, "-t", first)
                return status(live)["documents"] == count

            database.sql("TRUNCATE posts;")
            wait_for(lambda: has_documents(0))
            database.sql(inserts([1]))
            wait_for(lambda: has_documents(1))
            assert status(live)["rejected"] == 0

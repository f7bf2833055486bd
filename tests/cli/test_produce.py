import json
import subprocess
import uuid

import msgpack
import pytest

from tests.broker import free_ports
from tests.sources.kafka.reading import clean, digest, ingest, sentences, state_of
from tests.support import COMMAND, cli, cli_json, wait_for

TEXTS = sentences(200)


def write_documents(path, documents):
    path.write_text("".join(json.dumps({"id": id, "body": text}) + "\n" for id, text in documents))
    return path


@pytest.mark.parametrize("format", ["text", "json", "msgpack"])
def test_text_through_kafka_gives_the_files_digest(broker, tmp_path, format):
    file, topic = tmp_path / "text.txt", f"test-{uuid.uuid4()}"
    file.write_text("\r\n\r\n".join(TEXTS), "utf-8-sig")
    source = ["-b", broker.address, "-t", topic, "--format", format]
    assert cli_json("produce", *source, "--create-topic", 4, file)["records"] == len(TEXTS)
    records = broker.read(topic)
    assert {record.partition for record in records} == {0, 1, 2, 3}
    load = {"text": lambda v: {"text": v.decode()}, "json": json.loads, "msgpack": msgpack.unpackb}
    assert load[format](records[0].value) == {"text": TEXTS[0]}
    cli("ingest", "--index", tmp_path / "kafka", *source)
    cli("ingest", "--index", tmp_path / "file", file)
    assert digest(tmp_path / "kafka") == digest(tmp_path / "file") == clean(TEXTS)


def test_ids_become_keys_in_the_partitions_where_other_clients_put_them(broker, tmp_path):
    ours, theirs = broker.create_topic(5), broker.create_topic(5)
    documents = [*enumerate(TEXTS), (3, "a newer text"), (4, "")]
    file = write_documents(tmp_path / "export.txt", documents)
    fields = ["--format", "json", "--text-field", "body", "--id-field", "id"]
    cli("produce", "-b", broker.address, "-t", ours, *fields, "-X", "compression.codec=zstd", file)
    broker.send(theirs, [(str(id), "any") for id, _ in documents])
    places = [[(r.partition, r.key) for r in broker.read(topic)] for topic in (ours, theirs)]
    assert places[0] == places[1]
    options = {"format": "json", "text_field": "body", "id_from_key": True}
    surviving = {str(id): text for id, text in dict(documents).items() if text}
    assert ingest(tmp_path / "index", broker.address, ours, **options) == clean([], surviving)


def test_named_fields_are_sent_so_that_a_reader_can_name_the_same(broker, tmp_path):
    topic, file = broker.create_topic(), tmp_path / "posts.csv"
    file.write_text(
        "id,head,body,at,lang\n1,A title,Its text,1999-12-31,en\n2,Titre,Texte,2000,fr\n"
    )
    fields = ["--text-field", "head", "--text-field", "body", "--time-field", "at"]
    cli("produce", "-b", broker.address, "-t", topic, *fields, "--where", "lang=en", file)
    (record,) = broker.read(topic)
    time = "1999-12-31T00:00:00.000+00:00"
    assert json.loads(record.value) == {"head": "A title", "body": "Its text", "at": time}
    assert record.headers == [("ri-stream.time", time.encode())]
    assert record.timestamp > 1_600_000_000_000


def test_lists_kept_fields_and_ids_from_text_reach_a_reader_of_the_topic(broker, tmp_path):
    topic, file = broker.create_topic(), tmp_path / "chat.json"
    file.write_text(json.dumps({"posts": [{"text": "one two", "tags": ["a", "b"]}] * 2}))
    options = ["--records", "posts", "--id-from-text", "--keep-field", "tags"]
    said = cli("produce", "-b", broker.address, "-t", topic, *options, file).stdout
    assert "--format json --keep-field tags --id-from-key" in said
    reading = {"format": "json", "keep_field": "tags", "id_from_key": True}
    ingest(tmp_path / "index", broker.address, topic, **reading)
    with state_of(tmp_path / "index") as state:
        assert [document.fields for document in state.all_documents()] == [{"tags": ["a", "b"]}]


def test_table_is_sent_as_json(broker, tmp_path):
    topic, file = broker.create_topic(), tmp_path / "table.csv"
    file.write_text('n;Text\n1;"two\nlines"\n')
    assert "--format json" in cli("produce", "-b", broker.address, "-t", topic, file).stdout
    assert [json.loads(record.value) for record in broker.read(topic)] == [{"text": "two\nlines"}]


def test_tombstone_deletes_a_document_in_any_partition_where_forget_refuses(broker, tmp_path):
    topic, index = broker.create_topic(3), tmp_path / "index"
    for partition in range(3):
        broker.send(topic, [("gone", "to be deleted"), ("kept", "to stay")], partition=partition)
    broker.send(topic, [(b"\0\7", "with a binary key")])
    ingest(index, broker.address, topic, id_from_key=True)
    assert "tombstone" in cli("forget", "--index", index, "gone", status=1).stderr
    cli(
        "produce",
        "-b",
        broker.address,
        "-t",
        topic,
        "--tombstone",
        "gone",
        "--tombstone",
        "hex:0007",
    )
    assert {record.partition for record in broker.read(topic) if record.value is None} == {0, 1, 2}
    assert ingest(index, broker.address, topic) == clean([], {"kept": "to stay"})


def test_file_with_a_bad_line_sends_nothing_unless_told_to_skip_it(broker, tmp_path):
    topic, file = broker.create_topic(), tmp_path / "text.txt"
    file.write_bytes(b"good one\nbad \xff\ngood two\n")
    command = ["produce", "-b", broker.address, "-t", topic, file]
    assert "line 2" in cli(*command, status=1).stderr
    assert broker.read(topic) == []
    assert "2: it is not UTF-8" in cli(*command, "--skip-bad-records").stderr
    assert [record.value for record in broker.read(topic)] == [b"good one", b"good two"]


def test_failed_delivery_is_an_error_that_says_what_was_delivered(broker):
    topic = broker.create_topic(max_message_bytes=2000)
    lines = "a short line\n" * 500 + "long " * 1000
    said = cli("produce", "-b", broker.address, "-t", topic, "-", input=lines, status=1).stderr
    assert "max.message.bytes" in said
    assert "500 records were delivered" in said
    assert len(broker.read(topic)) == 500


def test_lines_of_an_open_pipe_are_sent_as_they_come(broker):
    topic = broker.create_topic()
    command = [*COMMAND, "produce", "-b", broker.address, "-t", topic, "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        process.stdin.write(b"the first line\n")
        process.stdin.flush()
        assert wait_for(lambda: broker.read(topic))[0].value == b"the first line"
    assert process.returncode == 0


def test_missing_topic_and_missing_broker_are_named(broker):
    command = ["produce", "-t", f"test-{uuid.uuid4()}", "--tombstone", "id", "-b"]
    assert "--create-topic" in cli(*command, broker.address, status=1).stderr
    nowhere = f"127.0.0.1:{free_ports(1)[0]}"
    assert "cannot be reached" in cli(*command, nowhere, "--broker-timeout", 0, status=1).stderr


@pytest.mark.parametrize(
    "wrong", [["--shard", "2/2"], ["--dead-letter-topic", "topic"], ["-X", "no.such.key=1"]]
)
def test_wrong_kafka_option_is_refused_before_an_index_is_made(tmp_path, wrong):
    source = ["-b", f"127.0.0.1:{free_ports(1)[0]}", "-t", "topic", "--format", "text"]
    cli("ingest", "--index", tmp_path / "index", *source, *wrong, status=2)
    assert not (tmp_path / "index").exists()

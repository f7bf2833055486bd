import base64
import io
import json
import ssl
import struct
import subprocess

import fastavro
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2

from ri_stream.errors import SourceError, UsageError
from ri_stream.sources.options import ReadOptions
from ri_stream.sources.records import RegistryUnavailable, Sample, UnreadableSchema
from ri_stream.sources.records import registry as client
from ri_stream.text.tokens import FIELD_BREAK
from tests.registry import Registry
from tests.sources.records.decoding import decoder_for, refusal

VALUE = SerializationContext("posts", MessageField.VALUE)


def record(name, **fields):
    listed = [{"name": name, "type": kind} for name, kind in fields.items()]
    return {"type": "record", "name": name, "fields": listed}


def avro(registry, schema, subject="posts-value"):
    return registry.register(subject, {"schema": json.dumps(schema)})


def proto(registry, text, subject="posts-value", **more):
    schema = {"schemaType": "PROTOBUF", "schema": f'syntax = "proto3"; {text}', **more}
    return registry.register(subject, schema)


@pytest.fixture
def registry():
    with Registry() as started:
        yield started


def test_avro_schemas_evolve_and_refer_to_each_other(registry):
    theirs = SchemaRegistryClient({"url": registry.url})
    theirs.register_schema("a/body", Schema(json.dumps(record("x.Body", text=["null", "string"]))))
    references = [SchemaReference("x.Body", "a/body", 1)]
    moment = {"type": "long", "logicalType": "timestamp-millis"}
    decoder = decoder_for(
        "avro", schema_registry=registry.url, text_field="body.text", id_field="id", time_field="at"
    )
    for fields, extra in (({}, {}), ({"likes": "int"}, {"likes": 3})):
        text = json.dumps(record("Post", **fields, id="long", at=moment, body="x.Body"))
        write = AvroSerializer(theirs, Schema(text, "AVRO", references))
        value = write({"id": 7, "at": 5000, "body": {"text": "café"}, **extra}, VALUE)
        assert decoder.one(value) == Sample("café".encode(), "7", 5000)
        value = write({"id": 7, "at": 5000, "body": {"text": None}, **extra}, VALUE)
        assert decoder.one(value) == Sample(None, "7")


def test_an_avro_string_is_a_text_and_damage_is_a_reject(registry):
    header, decoder = avro(registry, "string"), decoder_for("avro", schema_registry=registry.url)
    assert decoder.one(header + b"\x04hi").text == b"hi"
    for data in (b"", b"\x06hi", b"\x04hi!", b"\x04\xff\xfe", b"\xfe" * 9 + b"\x01", b"\x03"):
        assert refusal(decoder, header + data).reason == "avro"
    assert refusal(decoder, b"plain text").reason == "schema"


def test_a_few_bytes_of_avro_cannot_take_unbounded_time_or_memory(registry):
    decoder = decoder_for("avro", schema_registry=registry.url)
    chain = avro(registry, record("Node", text="string", next=["null", "Node"]))
    assert decoder.one(chain + b"\x02a\x02" * 31 + b"\x02a\x00").text == b"a"
    for length in (32, 1_000_000):
        assert refusal(decoder, chain + b"\x00\x02" * length + b"\x00\x00").reason == "too_deep"
    nulls = avro(registry, {"type": "array", "items": record("Empty", nothing="null")})
    assert refusal(decoder, nulls + b"\xfe" * 8 + b"\x01").reason == "schema"
    many = avro(registry, {"type": "array", "items": record("Small", flag="boolean")})
    assert refusal(decoder, many + b"\x80\x80\x80\x04" + bytes(1 << 22)).reason == "too_large"


def test_protobuf_text_with_references_and_built_in_imports_is_read(registry):
    proto(registry, "package shared; message Body { string text = 1; }", "body")
    header = proto(
        registry,
        """package blog;
        import "shared/body.proto"; import "google/protobuf/timestamp.proto";
        import "confluent/meta.proto"; import "google/type/date.proto";
        message Other { google.type.Date day = 1; }
        message Outer { message Post {
            enum Kind { DRAFT = 0; LIVE = 1; }
            int64 id = 1 [(confluent.field_meta) = { doc: "the key" }];
            Kind kind = 2; google.protobuf.Timestamp at = 3; map<string, string> tags = 5;
            oneof event { shared.Body body = 4; string like = 6; }
        } }""",
        references=[{"name": "shared/body.proto", "subject": "body", "version": 1}],
    )
    decoder = decoder_for(
        "protobuf",
        schema_registry=registry.url,
        **{"text_field": ("body.text", "tags.k"), "id_field": "id", "time_field": "at"},
        where="kind=LIVE",
    )
    start = header + b"\x04\x02\x00" + b"\x08\x07\x1a\x02\x08\x05" + b"\x2a\x06\x0a\x01k\x12\x01v"
    body = b"\x22\x04\x0a\x02hi"
    assert decoder.one(start + b"\x10\x01" + body) == Sample(b"hi" + FIELD_BREAK + b"v", "7", 5000)
    assert decoder.one(start + body) == Sample(None, "7", filtered=True)
    assert refusal(decoder, start + b"\x10\x01\x32\x01x").reason == "missing_field"
    for data in (b"", b"\x02\x08", b"\x01", b"\x00\x0a\x7f"):
        assert refusal(decoder, header + data).reason == "protobuf"


def test_protobuf_keeps_the_limits_on_nesting_and_containers(registry):
    header = proto(registry, "message Node { string text = 1; repeated Node next = 2; }") + b"\0"
    decoder, nested = decoder_for("protobuf", schema_registry=registry.url), b""
    for _ in range(40):
        nested = b"\x12" + bytes([len(nested)]) + nested
    assert refusal(decoder, header + nested).reason == "too_deep"
    assert refusal(decoder, header + b"\x12\x00" * 600_000).reason == "too_large"


def test_a_schema_that_cannot_be_used_is_named(registry):
    decoder = decoder_for("avro", schema_registry=registry.url)
    for header in (avro(registry, record("A", text="Unknown")), proto(registry, "message {")):
        with pytest.raises(UnreadableSchema, match="cannot be used"):
            decoder.decode(header + b"\0")


def test_a_map_as_confluent_writes_it_is_read_from_the_serialized_schema(registry):
    header = proto(
        registry,
        """message Post { repeated TagsEntry tags = 1;
        message TagsEntry { option map_entry = true; string key = 1; string value = 2; } }""",
    )
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="default", syntax="proto3")
    post = file.message_type.add(name="Post")
    post.field.add(name="tags", number=1, label=kinds.LABEL_REPEATED, type_name="TagsEntry")
    entry = post.nested_type.add(name="TagsEntry", options={"map_entry": True})
    for number, name in enumerate(("key", "value"), 1):
        entry.field.add(name=name, number=number, type=kinds.TYPE_STRING)
    registry.serialized[1] = base64.b64encode(file.SerializeToString()).decode()
    decoder = decoder_for("protobuf", schema_registry=registry.url, text_field="tags.k")
    assert decoder.one(header + b"\0\x0a\x06\x0a\x01k\x12\x01v").text == b"v"


def written(schema, value):
    fastavro.schemaless_writer(data := io.BytesIO(), schema, value)
    return data.getvalue()


@pytest.mark.parametrize(
    ("kind", "as_written", "odd"),
    [
        ({"type": "long", "logicalType": "timestamp-micros"}, "long", 2**63 - 1),
        ({"type": "int", "logicalType": "date"}, "int", -(10**7)),
        ({"type": "string", "logicalType": "uuid"}, "string", "no uuid"),
        ("string", "bytes", b"caf\xe9"),
    ],
)
def test_an_odd_avro_value_spoils_only_a_record_that_reads_it(registry, kind, as_written, odd):
    header = avro(registry, record("Post", odd=["null", kind], text="string"))
    data = written(
        record("Post", odd=["null", as_written], text="string"), {"odd": odd, "text": "a"}
    )
    options = {"schema_registry": registry.url}
    assert decoder_for("avro", **options).one(header + data).text == b"a"
    assert refusal(decoder_for("avro", time_field="odd", **options), header + data).reason == "avro"


def test_an_odd_protobuf_value_spoils_only_a_record_that_reads_it(registry):
    header = proto(
        registry,
        """import "google/protobuf/timestamp.proto";
        message Post { string text = 1; string note = 2; google.protobuf.Timestamp at = 3; }""",
    )
    value = header + b"\0\x0a\x01a" + b"\x12\x01\xe9" + b"\x1a\x08\x08" + b"\xff" * 6 + b"\x7f"
    options = {"schema_registry": registry.url}
    assert decoder_for("protobuf", **options).one(value).text == b"a"
    assert refusal(decoder_for("protobuf", time_field="at", **options), value).reason == "bad_time"
    assert refusal(decoder_for("protobuf", text_field="note", **options), value)


def test_debeziums_date_is_a_time_in_avro_too(registry):
    day = {"type": "int", "connect.name": "io.debezium.time.Date"}
    schema = record("Post", text="string", day=["null", day])
    value = avro(registry, schema) + written(schema, {"text": "a", "day": 2})
    decoder = decoder_for("avro", schema_registry=registry.url, time_field="day")
    assert decoder.one(value).time == 2 * 86_400_000


def test_an_id_means_the_schema_in_the_topics_own_context(registry):
    header = avro(registry, "long", "other-value")
    registry.contexts["posts-value"] = {1: {"schema": '"string"'}}
    assert decoder_for("avro", schema_registry=registry.url).one(header + b"\x04hi").text == b"hi"


@pytest.mark.parametrize(
    ("subject", "is_framed"), [("posts-key", True), ("blog.Key", True), ("orders-key", False)]
)
def test_eight_bytes_are_a_number_unless_the_topic_has_that_key_schema(
    registry, subject, is_framed
):
    decoder = decoder_for("avro", schema_registry=registry.url, id_from_key=True)
    key = avro(registry, "long", subject) + b"\x80\x80\x01"
    assert decoder.id_from_key(key) == ("8192" if is_framed else f"hex:{key.hex()}")


def test_a_number_that_names_no_schema_is_not_waited_for(registry):
    decoder = decoder_for("avro", schema_registry=registry.url, id_from_key=True)
    for key in (struct.pack(">q", 10**8), struct.pack(">qq", 10**8, 7)):
        assert decoder.id_from_key(key) == f"hex:{key.hex()}"


def test_a_key_keeps_its_id_when_its_schema_changes(registry):
    decoder = decoder_for("avro", schema_registry=registry.url, id_from_key=True)
    headers = [avro(registry, record(name, id="long")) for name in ("Key", "RenamedKey")]
    assert {decoder.id_from_key(header + b"\x0e") for header in headers} == {'{"id":7}'}
    assert decoder.id_from_key(struct.pack(">q", 7)) == "hex:0000000000000007"


def test_a_registry_that_is_down_or_behind_makes_no_reject(registry, monkeypatch):
    decoder = decoder_for("avro", schema_registry=registry.url, id_from_key=True)
    value = (1).to_bytes(5) + b"\x04hi"
    for registry.status in (None, 404, 429, 500, 503, 200):
        for key in (b"key", value):
            with pytest.raises(RegistryUnavailable):
                decoder.one(value, key)
    registry.status = None
    avro(registry, "string", "posts-key")
    assert decoder.one(value, value) == Sample(b"hi", "hi")
    monkeypatch.setattr(client, "NOT_FOUND_SECONDS", 0)
    assert "no schema 9" in refusal(decoder, (9).to_bytes(5), b"key").detail


def test_a_closed_port_is_waited_for():
    with Registry() as gone:
        value = avro(gone, "string") + b"\x04hi"
    with pytest.raises(RegistryUnavailable, match="refused"):
        decoder_for("avro", schema_registry=gone.url).one(value)


def test_tls_and_a_password_work_and_the_password_is_never_shown(tmp_path):
    pem = tmp_path / "server.pem"
    request = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=x -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([*request.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=pem)
    tls.load_cert_chain(pem)
    tls.verify_mode = ssl.CERT_REQUIRED
    files = {"schema_registry_ca": str(pem), "schema_registry_cert": str(pem)}
    with Registry("me:s3cret/+", tls) as registry:
        value = avro(registry, "string") + b"\x04hi"
        right, wrong = (registry.url.replace("//", f"//me:s3cret{end}@") for end in ("%2F+", ""))
        assert decoder_for("avro", schema_registry=right, **files).one(value).text == b"hi"
        for options, cause in (({}, "not trusted"), (files, "refuses access")):
            with pytest.raises(SourceError, match=cause) as raised:
                decoder_for("avro", schema_registry=wrong, **options).one(value)
            assert "s3cret" not in str(raised.value)
    options = ReadOptions("avro", schema_registry=right)
    assert "s3cret" not in f"{options} {options.as_dict()}"
    with pytest.raises(UsageError) as raised:
        ReadOptions("avro", schema_registry="https://me:s3cret/+@host")
    assert "s3cret" not in str(raised.value)


def test_framed_json_needs_no_registry_and_framed_avro_says_so():
    assert decoder_for().one(b'\0\0\0\0\7{"text": "hi"}').text == b"hi"
    assert "--format avro" in refusal(decoder_for(), b"\0\0\0\0\7\x04hi").detail
    assert "Schema Registry" in refusal(decoder_for("text"), b"\0\0\0\0\7\x04hi").detail
    with pytest.raises(UsageError, match="--schema-registry"):
        decoder_for("avro")

"""The real application under the real server, on loopback, in a thread of the test."""

import contextlib
import json
import os
import socket
import threading

import httpx

from ri_stream.http.backend import Backend
from ri_stream.http.connections import Listener
from ri_stream.http.options import Address, HttpOptions
from ri_stream.http.server import build_server
from ri_stream.http.writer_status import TEXT, WriterStatusClient, answering
from ri_stream.snapshot.builder.pipeline import take_snapshot
from ri_stream.snapshot.request import SnapshotRequest
from ri_stream.store.model import Batch, Edit
from tests.snapshot.toy import GROUPS, samples
from tests.store.helpers import day

TOKEN = "a-token-of-some-length"
OWN_TOKEN = "a-token-that-the-server-made"
HOST = b"Host: localhost\r\n\r\n"
MARKUP = "<img/src=x/onerror=alert(1)>"
NEWCOMER, PHRASE = "newcomer", "ostrava lumina"
DESKS = "north", "south", "<b>east, west</b>"
LONG_WORD = "donaudampfschifffahrtsgesellschaftskapitän"
LONG_URL = "https://example.test/" + "a-rather-long-path-segment/" * 6
STATUS = {
    **{"ready": True, "problem": "", "shard": None, "samples": 10, "tokens": 1500, "documents": 0},
    **{"words": 4321, "samples_per_second": 8.0, "tokens_per_second": 1200.0, "lag": 77},
    **{"next_snapshot_in": 41.5, "snapshot_running": False},
}


@contextlib.contextmanager
def serving(path, *, daemon=None, queries=True, kept_fields=(), **policy):
    """Yields a client. `policy` is what access control is told: the socket is on loopback whatever
    it says. `daemon` is the status that the writer reports."""

    def answer(asked):
        if asked == "/status":
            return 200, "application/json", json.dumps(daemon).encode()
        return 200, TEXT, f"# the writer's {asked}\n".encode()

    with contextlib.ExitStack() as held:
        writer = daemon and WriterStatusClient(os.dup(held.enter_context(answering(answer))))
        opening = Backend.of(path, writer, queries=queries, kept_fields=kept_fields)
        backend = held.enter_context(opening)
        listener = held.enter_context(Listener(HttpOptions(Address("127.0.0.1", 0)).bind()))
        url = Address.of(listener).url
        server = build_server(
            listener,
            backend,
            HttpOptions(**{"own_token": OWN_TOKEN, "has_public_text": True, **policy}),
        )
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        held.callback(thread.join)
        held.callback(setattr, server, "should_exit", True)
        yield held.enter_context(client_of(url))


def client_of(url):
    return httpx.Client(base_url=url, timeout=120, trust_env=False, verify=False)


def connect(api, start=b"", source="127.0.0.1"):
    """A bare connection to the server, on which `start` has been sent."""
    connection = socket.create_connection((api.base_url.host, api.base_url.port), 90, (source, 0))
    connection.sendall(start)
    return connection


def is_closed(connection):
    with contextlib.suppress(ConnectionResetError):
        return connection.recv(1) == b""
    return True


def write(writer, texts, time=None):
    times = [time] * len(texts) if time else []
    writer.commit([Batch(texts=[text.encode() for text in texts], times=times)])


def take(writer, **options):
    return take_snapshot(writer.store, SnapshotRequest(options=options, by_hand=False))


def two_snapshots(writer):
    """Ten days of documents in groups. In the next ten a word, which is returned, moves to another
    group, and on the last day NEWCOMER appears."""
    groups = [[*GROUPS[0], MARKUP, "עברית", "café"], [*GROUPS[1], LONG_WORD], *GROUPS[2:]]
    texts = samples(1500, groups=[*groups[:5], [*groups[5], PHRASE], *groups[6:]])
    writer.commit([Batch(edits=[document(at, text) for at, text in enumerate(texts)])])
    take(writer, rank=24, document_rank=12)
    moved = groups[3][0]
    later = [*groups[:3], groups[3][1:], [moved, *groups[4]], *groups[5:]]
    texts = samples(3000, seed=1, groups=later)
    texts += samples(60, seed=2, groups=[[NEWCOMER, *groups[6]]])
    times = [day(10 + min(at // 300, 9)) for at in range(len(texts))]
    writer.commit([Batch(texts=[text.encode() for text in texts], times=times)])
    take(writer, rank=24, document_rank=12)
    return moved


def document(at, text):
    """Those of the second group have only a long URL as their id. The others are full of markup."""
    if at % 10 == 1:
        return Edit(f"{LONG_URL}{at}", text.encode(), time=day(at // 150))
    link = f"https://example.test/{at}" if at % 20 < 10 else "javascript:alert(1)"
    text = f"😀 {text.capitalize()} <i>.".encode()
    title = f"<i>Title {at}</i>"
    fields = {"desk": [DESKS[at % 3]]}
    return Edit(f"<b>{at}</b>", text, time=day(at // 150), title=title, link=link, fields=fields)


def damage(file):
    content = bytearray(file.read_bytes())
    content[-1] ^= 1
    file.write_bytes(content)


def words_in(response):
    assert response.status_code == 200, response.text
    return [hit["word"] for hit in response.json()]


def refusal(response, status):
    assert response.status_code == status, response.text
    error = response.json()["error"]
    return error["message"] if isinstance(error, dict) else error  # OpenAI's shape, or ours

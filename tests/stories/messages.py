"""A stream of made-up short messages, and events to put into it. Benchmarks use the receiver."""

import itertools
import json
import random
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ri_stream import Index
from ri_stream.store.periods import DAY, HOUR
from ri_stream.times import parse_time

START = parse_time("2024-01-01")
DAYS = 10
LAST_DAY = START + (DAYS - 1) * DAY
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprst" for vowel in "aeiou"]
WORDS = [first + second for first in SYLLABLES for second in SYLLABLES]
ZIPF = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
OUTAGE = ("checkout", "payment", "declined", "timeout")
FLOOD = ("river", "flooded", "bridge", "evacuated")


def words(draw, count):
    return draw.choices(WORDS, cum_weights=ZIPF, k=count)


def chatter(count=1500, start=START, length=DAYS * DAY, seed=0, **fields):
    draw = random.Random(f"{seed} {start}")
    return [
        {
            "id": f"chat-{seed}-{start}-{number}",
            "time": start + number * length // count,
            "text": " ".join(words(draw, 12)),
            **fields,
        }
        for number in range(count)
    ]


def event(terms=OUTAGE, count=12, start=LAST_DAY + 12 * HOUR, length=HOUR, first=0, **fields):
    """Each message has three of the terms, among other words."""
    draw = random.Random(f"{terms} {first}")
    found = []
    for number in range(count):
        text = draw.sample(terms, 3) + words(draw, 6)
        draw.shuffle(text)
        time = start + number * length // count
        name = f"{terms[0]}-{first + number}"
        found.append({"id": name, "time": time, "text": " ".join(text), **fields})
    return found


def put(index, messages):
    def document(message):
        own = {name: message[name] for name in ("text", "time", "title") if name in message}
        fields = {"country": message["country"]} if "country" in message else {}
        return message["id"], {**own, "fields": fields}

    index.put(map(document, messages))
    return index


def index_of(path, messages, **settings):
    return put(Index(path, **{"period": "day", **settings}), messages)


def as_lines(messages):
    return [json.dumps(each) for each in sorted(messages, key=lambda each: each["time"])]


class Receiver:
    """A webhook on loopback. `respond` gives the status and the headers for each request."""

    def __init__(self):
        self.requests = []  # each one's path, headers and body
        self.accepted = []
        self.respond = lambda body: (200, {})
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http://{self.address}/services/T000/secret-path"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def _handler(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                receiver.requests.append((self.path, self.headers, body))
                status, headers = receiver.respond(body)
                if status == 200:
                    receiver.accepted.append(body)
                if status is None:
                    return
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()

            def log_message(self, *_):
                pass

        return Handler

"""Kills a daemon at random under concurrent writers. `benchmarks.faults` uses the client too."""

import contextlib
import http.client
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import ri_stream
from ri_stream.store.store import Store
from tests.daemon.running import WORDS, Daemon, digest, is_gone
from tests.store.helpers import day
from tests.support import wait_for
from tests.writes.clients import Poster

CLIENTS = 4
IDS_A_CLIENT = 3000


class RandomClient:
    """Adds, replaces and deletes ids of its own, and repeats each write until it is answered."""

    def __init__(self, number, seed, draw_time):
        """`draw_time` makes a document's time, in milliseconds, with a random generator."""
        self.answered = {}  # the documents, after all answered writes
        self.pending = {}  # the write that is under way. None deletes
        self.answers = 0
        self.retries = 0
        self._ids = [f"client-{number}-{each}" for each in range(IDS_A_CLIENT)]
        self._random = random.Random(f"{seed}-{number}")
        self._draw_time = draw_time

    def attempt(self, poster):
        """Sends the pending write, or else a new one. Returns whether it was answered."""
        self.pending = self.pending or self._next_write()
        if not self._send(poster):
            self.retries += 1
            return False
        self.answered = self._with_pending()
        self.pending = {}
        self.answers += 1
        return True

    def is_level_with(self, state):
        """Whether the index holds every answered write, and all or nothing of the pending one."""
        stored = {}
        for name, document in state.documents_of(self._ids).items():
            stored[name] = {"text": document.text.decode(), "time": document.time}
        cutoff = state.cutoff or 0
        return stored in (_since(cutoff, self.answered), _since(cutoff, self._with_pending()))

    def _next_write(self):
        choose = self._random
        if self.answered and choose.random() < 0.2:
            return {choose.choice(list(self.answered)): None}
        write = {}
        for name in choose.sample(self._ids, choose.choice([1, 10, 100])):
            text = " ".join(choose.choices(WORDS, k=12))
            write[name] = {"text": text, "time": self._draw_time(choose)}
        return write

    def _send(self, poster):
        first_name, first = next(iter(self.pending.items()))
        try:
            if first is None:
                status, answer = poster.delete(first_name)
            else:
                documents = [{"id": name, **each} for name, each in self.pending.items()]
                status, answer = poster.post(documents)
        except (OSError, http.client.HTTPException):
            return False
        assert status in (200, 503), answer
        return status == 200

    def _with_pending(self):
        documents = self.answered | self.pending
        return {name: each for name, each in documents.items() if each is not None}


def _since(cutoff, documents):
    return {name: each for name, each in documents.items() if each["time"] >= cutoff}


def kill_trial(folder, kills):
    """Returns how many writes were answered, and how many had to be sent again."""
    index = folder / "index"
    choose = random.Random(0)
    clients = [RandomClient(number, 0, _time_in_a_week) for number in range(CLIENTS)]
    stop = threading.Event()
    for kills_left in range(kills, -1, -1):
        with (
            ThreadPoolExecutor(CLIENTS) as pool,
            Daemon(index, "--period", "day", "--snapshot-every", "0") as daemon,
        ):
            daemon.wait_for(lambda: daemon.get("/healthz")[0] == 200)
            running = [pool.submit(_write, each, daemon.url, index, stop) for each in clients]
            time.sleep(choose.uniform(0.05, 1))
            if kills_left:
                _kill(daemon, choose)
            else:
                stop.set()
            for each in running:
                each.result()
        with Store(index) as store, store.read() as state:
            assert all(client.is_level_with(state) for client in clients)

    assert not any(client.pending for client in clients)
    clean = ri_stream.Index(folder / "clean", period="day")
    for client in clients:
        clean.put(client.answered)
    assert digest(index) == digest(clean.path)
    ri_stream.Index(index).check()
    return sum(each.answers for each in clients), sum(each.retries for each in clients)


def _time_in_a_week(choose):
    return day(choose.randrange(7))


def _write(client, url, index, stop):
    """Returns when the daemon is gone, or when `stop` is set and nothing is pending."""
    with contextlib.closing(Poster(url, index)) as poster:
        while client.pending or not stop.is_set():
            if not client.attempt(poster):
                return


def _kill(daemon, choose):
    """The writer, or the HTTP process and a little later the writer."""
    server = daemon.child("ri_stream.http")
    if choose.random() < 0.3:
        server.kill()
        time.sleep(choose.uniform(0, 0.01))
    daemon.kill()
    wait_for(lambda: is_gone(server))

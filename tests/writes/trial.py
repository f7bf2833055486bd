"""Kills a daemon at random under concurrent writers. The benchmark runs this for longer."""

import contextlib
import http.client
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import ri_stream
from ri_stream.store.store import Store
from tests.daemon.running import WORDS, Daemon, digest, is_gone
from tests.support import wait_for
from tests.writes.clients import Poster

IDS_A_CLIENT = 3000
DAYS = [f"2020-01-{day:02}" for day in range(1, 8)]


class RandomClient:
    """Adds, replaces and deletes ids of its own, and repeats each write until it is answered."""

    def __init__(self, number, index, seed):
        self.prefix = f"{number}-"
        self.answered = {}  # the documents, after all answered writes
        self.pending = {}  # the write that is under way. None deletes
        self.answers = 0
        self.retries = 0
        self._index = index
        self._random = random.Random(f"{seed}-{number}")

    def write_to(self, url, stop):
        """Returns when the daemon is gone, or when `stop` is set and nothing is pending."""
        with contextlib.closing(Poster(url, self._index)) as poster:
            while self.pending or not stop.is_set():
                self.pending = self.pending or self._next_write()
                if not self._send(poster):
                    self.retries += 1
                    return
                self.answered = self._with_pending(self.answered)
                self.pending = {}
                self.answers += 1

    def check(self, stored):
        """The index holds every answered write, and all or nothing of the pending one."""
        own = {name: each for name, each in stored.items() if name.startswith(self.prefix)}
        assert own in (self.answered, self._with_pending(dict(self.answered)))

    def _next_write(self):
        choose = self._random
        if self.answered and choose.random() < 0.2:
            return {choose.choice(list(self.answered)): None}
        write = {}
        for number in choose.sample(range(IDS_A_CLIENT), choose.choice([1, 10, 100])):
            text = " ".join(choose.choices(WORDS, k=12))
            write[f"{self.prefix}{number}"] = {"text": text, "time": choose.choice(DAYS)}
        return write

    def _send(self, poster):
        name, first = next(iter(self.pending.items()))
        try:
            if first is None:
                status, answer = poster.delete(name)
            else:
                status, answer = poster.post([{"id": n, **d} for n, d in self.pending.items()])
        except (OSError, http.client.HTTPException):
            return False
        assert status in (200, 503), answer
        return status == 200

    def _with_pending(self, documents):
        for name, document in self.pending.items():
            if document is None:
                documents.pop(name, None)
            else:
                documents[name] = document
        return documents


def stored_documents(index):
    with Store(index) as store, store.read() as state:
        found = {}
        for document in state.all_documents():
            day = time.strftime("%Y-%m-%d", time.gmtime(document.time // 1000))
            found[document.id] = {"text": document.text.decode(), "time": day}
        return found


def kill_trial(folder, kills, clients=4, seed=0):
    """Returns how many writes were answered, and how many had to be sent again."""
    index = folder / "index"
    choose = random.Random(seed)
    writers = [RandomClient(number, index, seed) for number in range(clients)]
    stop = threading.Event()
    for kills_left in range(kills, -1, -1):
        with (
            ThreadPoolExecutor(clients) as pool,
            Daemon(index, "--period", "day", "--snapshot-every", "0") as daemon,
        ):
            daemon.wait_for(lambda: daemon.get("/healthz")[0] == 200)
            running = [pool.submit(each.write_to, daemon.url, stop) for each in writers]
            time.sleep(choose.uniform(0.05, 1))
            if kills_left:
                _kill(daemon, choose)
            else:
                stop.set()
            for each in running:
                each.result()
        stored = stored_documents(index)
        for each in writers:
            each.check(stored)

    assert not any(each.pending for each in writers)
    clean = ri_stream.Index(folder / "clean", period="day")
    for each in writers:
        clean.put(each.answered)
    assert digest(index) == digest(clean.path)
    ri_stream.Index(index).check()
    return sum(each.answers for each in writers), sum(each.retries for each in writers)


def _kill(daemon, choose):
    """The writer, or the HTTP process and a little later the writer."""
    server = daemon.child("ri_stream.http")
    if choose.random() < 0.3:
        server.kill()
        time.sleep(choose.uniform(0, 0.01))
    daemon.kill()
    wait_for(lambda: is_gone(server))

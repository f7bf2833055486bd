"""What is sent to the daemons, each kind from a thread of its own."""

import contextlib
import http.client
import itertools
import threading
import time
from collections import Counter, defaultdict
from urllib.parse import quote

from ri_stream.snapshot.reader import Snapshot
from ri_stream.store.periods import HOUR
from ri_stream.store.store import Store
from tests.writes.clients import Poster
from tests.writes.trial import RandomClient

CLIENTS = 2
TICK_SECONDS = 0.05
QUERIED_WORDS = slice(200, 2000)
# Of each 200 queries, so many go to each route.
QUERIES = {
    "similar?word={}": 140,
    "search?q={}": 30,
    "status": 27,
    "history?word={}": 1,
    "trending": 1,
    "stories": 1,
}
NO_ANSWER = "no answer"
# The webhook refuses every alert for the first so many seconds in each round.
OUTAGE_SECONDS = 5
OUTAGE_ROUND_SECONDS = 20


class Traffic:
    def __init__(self, deployment, stream, webhook, seed):
        self.clients = [RandomClient(at, seed, self._recent_time) for at in range(CLIENTS)]
        self.statuses = defaultdict(Counter)  # of the queries, by route
        self.waits = defaultdict(list)  # the seconds of those that were answered, by route
        self._deployment = deployment
        self._load = deployment.load
        self._stream = stream
        self._webhook = webhook
        self._attempts = [threading.Lock() for _ in self.clients]
        self._stop = threading.Event()

    @contextlib.contextmanager
    def flowing(self):
        """When the block ends, the broker has every record, and every write has its answer."""
        tasks = [(self._feed,), (self._query,)]
        tasks += [(self._write, *each) for each in zip(self.clients, self._attempts, strict=True)]
        threads = [threading.Thread(target=self._guard, args=task, daemon=True) for task in tasks]
        self._webhook.respond = self._respond
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self._stop.set()
        for thread in threads:
            thread.join(60)
            if thread.is_alive():
                self._deployment.faults.append("A record, a write or a query got no answer.")

    @contextlib.contextmanager
    def writes_paused(self):
        with contextlib.ExitStack() as held:
            for lock in self._attempts:
                held.enter_context(lock)
            yield

    def are_writes_kept(self):
        """Whether the single daemon's index holds every answered write. Pause them first."""
        with Store(self._deployment.single.index) as store, store.read() as state:
            return all(client.is_level_with(state) for client in self.clients)

    def _guard(self, task, *arguments):
        try:
            task(*arguments)
        except Exception as error:
            self._deployment.faults.append(f"{task.__name__} failed: {error!r}")

    def _recent_time(self, choose):
        """Never among the latest times, so that the topic alone decides the cut-off."""
        return self._stream.now - choose.randrange(2 * HOUR, 6 * HOUR)

    def _respond(self, _):
        is_down = time.monotonic() % OUTAGE_ROUND_SECONDS < OUTAGE_SECONDS
        return (503 if is_down and not self._stop.is_set() else 200), {}

    def _feed(self):
        began = time.monotonic()
        first = self._stream.words
        with self._deployment.broker.producer() as producer:
            while not self._stop.wait(TICK_SECONDS):
                words = first + (time.monotonic() - began) * self._load.words_a_second
                records = self._stream.records_until(words)
                sent = [producer.send(self._deployment.topic, value, key) for key, value in records]
                for each in sent:
                    each.get(60)

    def _write(self, client, lock):
        single = self._deployment.single
        with contextlib.closing(Poster(single.url, single.index)) as poster:
            while client.pending or not self._stop.is_set():
                with lock:
                    client.attempt(poster)
                time.sleep(CLIENTS / self._load.writes_a_second)

    def _query(self):
        merger = self._deployment.merger
        words = itertools.cycle(Snapshot(merger.index).index_to_key[QUERIED_WORDS])
        began = time.monotonic()
        with contextlib.closing(Poster(merger.url, merger.index)) as poster:
            for number, query in enumerate(itertools.cycle(Counter(QUERIES).elements())):
                due = began + number / self._load.queries_a_second
                if self._stop.wait(max(due - time.monotonic(), 0)):
                    return
                self._ask(poster, query.format(quote(next(words))))

    def _ask(self, poster, query):
        route = query.partition("?")[0]
        began = time.perf_counter()
        try:
            status, _ = poster.ask("GET", f"/v1/{query}")
        except (OSError, http.client.HTTPException):
            status = NO_ANSWER
        else:
            self.waits[route].append(time.perf_counter() - began)
        self.statuses[route][status] += 1

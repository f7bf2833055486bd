"""kafka-python's clients for one cluster: making them, retrying with new ones, and closing them."""

import concurrent.futures
import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from kafka import KafkaAdminClient, KafkaProducer
from kafka.errors import BrokerResponseError, KafkaError, RequestTimedOutError
from kafka.net.compat import KafkaNetClient

from ri_stream.errors import SourceError
from ri_stream.sources.kafka.config import ClientConfig
from ri_stream.sources.kafka.errors import Unavailable, request_error
from ri_stream.sources.kafka.workarounds import ClusterView, ConnectionManager, EventLoop

Result = TypeVar("Result")

BACKOFF_SECONDS = (0, 0, 0.05, 0.1, 0.25, 0.5, 1)  # by the number of failures in a row
SLOW_SECONDS = 5.0  # A job that takes longer is reported as a problem.
CLOSING_SECONDS = 0.5
NO_ANSWER = "the broker does not answer"


class Cluster:
    """Holds at most one client of each class."""

    def __init__(self, config: ClientConfig) -> None:
        self.config = config
        self.view = ClusterView()
        self._closers: dict[type, Callable[[], None]] = {}  # by the client's class
        self._admin: Any = None
        self._closed = False

    @property
    def admin(self) -> Any:
        if self._admin is None:
            self._admin = self.connect(KafkaAdminClient)
        return self._admin

    def connect(self, client_class: type, topics: Sequence[str] = (), **options: object) -> Any:
        """A new client, which replaces the last one of its class. It will ask about `topics`."""
        if self._closed:
            raise Unavailable("the connection was closed")
        close_previous = self._closers.pop(client_class, None)
        if close_previous is not None:
            close_previous()

        def network_client(**settings: Any) -> Any:
            loop = EventLoop(**settings)
            manager = ConnectionManager(loop, self.view, self.config.kerberos_identity, **settings)
            manager.first_topics = topics
            network = KafkaNetClient(loop, manager)
            # Noted here, since a constructor that fails leaves its thread and sockets open.
            self._closers[client_class] = network.close
            return network

        known_brokers = {*self.config.brokers, *self.view.brokers}
        options = self.config.client_options() | options
        client = client_class(
            bootstrap_servers=list(known_brokers), kafka_client=network_client, **options
        )
        if client_class is KafkaProducer:
            self._closers[client_class] = client._sender.force_close  # close() waits for a flush.
        return client

    @contextlib.contextmanager
    def explaining(self, action: str) -> Iterator[None]:
        """Raises a SourceError for a client's error. `action` follows the word "cannot"."""
        self.view.connection_error = None
        try:
            yield
        except KafkaError as error:
            is_answer = isinstance(error, BrokerResponseError)
            timed_out = isinstance(error, RequestTimedOutError)
            # Without an answer, the connection's error says more than the request's.
            cause = self.view.connection_error
            if cause is not None and (timed_out or not is_answer):
                raise cause from None
            raise request_error(error, action) from None

    def retry(self, job: Callable[[], Result], seconds: float) -> Result:
        """Tries again with new clients, until a failure has lasted for `seconds`."""
        deadline = time.monotonic() + seconds
        failures = 0
        while True:
            try:
                return job()
            except Unavailable:
                self.disconnect()
                if time.monotonic() >= deadline:
                    raise
            failures += 1
            time.sleep(backoff(failures))

    def disconnect(self) -> None:
        self._admin = None
        while self._closers:
            _, close = self._closers.popitem()
            close()

    def close(self) -> None:
        """Does not wait for a client that is stuck, as in looking up a host name."""
        self._closed = True
        concurrent.futures.wait([in_thread(self.disconnect)], timeout=CLOSING_SECONDS)


class BackgroundJobs(Generic[Result]):
    """Runs one blocking job at a time in a thread, so that no broker holds up the ingest loop."""

    def __init__(self, config: ClientConfig) -> None:
        self.cluster = Cluster(config)
        self.last_problem = NO_ANSWER
        self._future: concurrent.futures.Future[Result] | None = None
        self._failures = 0  # in a row
        self._healthy_at = time.monotonic()

    @property
    def running(self) -> bool:
        """Whether a job was started, and its result has not been taken."""
        return self._future is not None

    @property
    def problem(self) -> str:
        """One failure is no problem: brokers close idle connections, and move leaders."""
        is_lasting = self._failures > 1 or self._failing_seconds > SLOW_SECONDS
        return self.last_problem if is_lasting else ""

    @property
    def backoff(self) -> float:
        return backoff(self._failures)

    def has_failed_for(self, seconds: float) -> bool:
        if not self._failures:
            # The first attempt is always given the time that a connection has.
            seconds = max(seconds, self.cluster.config.timeout)
        return self._failing_seconds > seconds

    def start(self, job: Callable[[], Result], delay: float = 0) -> None:
        def run() -> Result:
            time.sleep(delay)
            return self.cluster.retry(job, seconds=0)

        if not self._failures:
            self._healthy_at = time.monotonic()
        self._future = in_thread(run)

    def result(self, deadline: float) -> Result | None:
        """None while the job runs, and after a failure that may pass. Raises any other."""
        future = self._future
        if future is None:
            return None
        concurrent.futures.wait([future], timeout=deadline - time.monotonic())
        if not future.done():
            return None
        self._future = None
        try:
            return future.result()
        except Unavailable as error:
            self.failed(error)
            return None

    def failed(self, error: SourceError) -> None:
        """Counts a failure that may pass, and raises any other."""
        if not isinstance(error, Unavailable):
            raise error
        if not self._failures:
            self._healthy_at = time.monotonic()
        self._failures += 1
        self.last_problem = error.problem

    def recovered(self) -> None:
        self._failures = 0
        self.last_problem = NO_ANSWER

    @property
    def _failing_seconds(self) -> float:
        """For how long jobs have failed, or the one that runs has not answered."""
        is_waiting = self._future is not None and not self._future.done()
        if is_waiting or self._failures:
            return time.monotonic() - self._healthy_at
        return 0


def backoff(failures: int) -> float:
    return BACKOFF_SECONDS[min(failures, len(BACKOFF_SECONDS) - 1)]


def in_thread(job: Callable[[], Result]) -> concurrent.futures.Future[Result]:
    """In a daemon thread. A thread pool would delay the process's exit until the job ends."""
    future: concurrent.futures.Future[Result] = concurrent.futures.Future()

    def run() -> None:
        try:
            future.set_result(job())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="kafka-job", daemon=True).start()
    return future

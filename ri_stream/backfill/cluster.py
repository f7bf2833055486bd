"""A Dask cluster: one that is started here, or one that is running."""

import concurrent.futures
import contextlib
import functools
import logging
import threading
import uuid
from collections.abc import Callable, Iterator
from importlib import metadata
from typing import Any, Generic, TypeVar

import dask
import distributed

from ri_stream.allocator import collect_seldom, keep_freed_memory
from ri_stream.backfill.options import WorkerOptions
from ri_stream.errors import RiStreamError

log = logging.getLogger(__name__)

Result = TypeVar("Result")

STOP_SECONDS = 0.25  # between two looks for a stop
FETCH_SECONDS = 60  # for a finished result, before it is asked for again
LOOPBACK = "127.0.0.1"
LOCAL_CONFIG = {
    # These would be set in this process too, and make every large array fault its pages in anew.
    "distributed.nanny.pre-spawn-environ": {},
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
    # Dask's pages have no TLS.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}
LOST_CONNECTION = "The connection to the Dask scheduler was lost. Run the command again."
SAME_INSTALLATION = (
    "The scheduler and every worker need the same versions of Python, Dask and ri-stream as this"
    " process, with the same extras."
)


class ClusterError(RiStreamError):
    """A cluster that cannot be reached, or cannot finish a task."""


class Interrupted(Exception):
    """The user has asked to stop."""


class PendingResult(Generic[Result]):
    """Dask runs the task again if its worker dies, for as long as this is kept."""

    def __init__(self, future: Any, check_stop: Callable[[], None]) -> None:
        self._future = future
        self._check_stop = check_stop

    def wait(self) -> Result:
        has_ended = threading.Event()
        if not self._future.done():
            self._future.add_done_callback(lambda future: has_ended.set())
        while True:
            self._check_stop()
            if not self._future.done():
                has_ended.wait(STOP_SECONDS)
                has_ended.clear()  # A result can be lost again, with its worker.
                continue
            with contextlib.suppress(TimeoutError):
                return self._fetch()

    def _fetch(self) -> Result:
        try:
            result: Result | RiStreamError = self._future.result(FETCH_SECONDS)
        except distributed.KilledWorker:
            raise ClusterError(
                "Several workers died while they ran one task.",
                "Give each worker more memory, and run the command again.",
            ) from None
        except (concurrent.futures.CancelledError, distributed.comm.CommClosedError):
            raise ClusterError(LOST_CONNECTION) from None
        except TimeoutError:
            raise
        except Exception as error:
            cause = f"A task failed on the cluster: {type(error).__name__}: {error}."
            raise ClusterError(cause, SAME_INSTALLATION) from error
        if isinstance(result, RiStreamError):
            raise result
        return result


class DaskCluster:
    def __init__(self, client: Any, check_stop: Callable[[], None]) -> None:
        """`check_stop` is called while it waits, and raises to end that."""
        self._client = client
        self._check_stop = check_stop

    def slots(self) -> int:
        """How many tasks can run at once now. It is 1 for a cluster that has yet to grow."""
        try:
            return max(int(sum(self._client.nthreads().values())), 1)
        except (OSError, RuntimeError):
            raise ClusterError(LOST_CONNECTION) from None

    def submit(
        self, name: str, work: Callable[[], Result], *, is_urgent: bool = False
    ) -> PendingResult[Result]:
        """Tasks run in the order of their submission, but the urgent ones first."""
        task = functools.partial(_run, _version(), work)
        key = f"{name}-{uuid.uuid4().hex}"
        try:
            future = self._client.submit(task, key=key, priority=int(is_urgent), fifo_timeout="0ms")
        except distributed.client.ClosedClientError:
            raise ClusterError(LOST_CONNECTION) from None
        return PendingResult(future, self._check_stop)


@contextlib.contextmanager
def connected(options: WorkerOptions, check_stop: Callable[[], None]) -> Iterator[DaskCluster]:
    with contextlib.ExitStack() as stack:
        if options.scheduler:
            client = stack.enter_context(_connect(options.scheduler))
            if not client.nthreads():
                log.info("The cluster has no workers yet, so this waits for one.")
        else:
            # Its chatter would otherwise reach the handlers of a program that uses the library.
            dask_log = logging.getLogger("distributed")
            stack.callback(dask_log.setLevel, dask_log.level)
            dask_log.setLevel(logging.CRITICAL)
            stack.enter_context(dask.config.set(LOCAL_CONFIG))
            local = stack.enter_context(_start(options.workers))
            client = stack.enter_context(distributed.Client(local, set_as_default=False))
        yield DaskCluster(client, check_stop)


def _start(workers: int | None) -> Any:
    """Whoever can connect to Dask can run code. So it has TLS, with keys that nobody else has."""
    try:
        return distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host=LOOPBACK,
            security=True,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0", "dashboard": False},
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        )
    except RuntimeError as error:
        raise ClusterError(
            f"The workers cannot be started: {error}",
            'They import the main module, so a script needs `if __name__ == "__main__":`.',
        ) from None


def _connect(address: str) -> Any:
    try:
        return distributed.Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise ClusterError(
            f"Cannot connect to the Dask scheduler: {str(error).removesuffix('.')}.",
            "Check --scheduler, such as tcp://HOST:8786, and for tls:// Dask's own configuration.",
        ) from None


@functools.cache
def _version() -> str:
    return metadata.version("ri-stream")


def _run(version: str, work: Callable[[], Result]) -> Result | RiStreamError:
    """Runs on a worker. An expected failure is returned, so that Dask logs no traceback."""
    if version != _version():
        cause = f"A worker has ri-stream {_version()}, and this process has {version}."
        return ClusterError(cause, SAME_INSTALLATION)
    keep_freed_memory()
    collect_seldom()
    try:
        return work()
    except RiStreamError as error:
        return ClusterError(str(error))

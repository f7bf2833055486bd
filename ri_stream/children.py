"""Child processes that die with their parent, and write into its log.

A child's standard input is a pipe that only the parent holds open, so its end means that the
parent is gone, however it went. Its standard error is read by the parent, so that even a
library's warning or a crash comes out in the parent's log format.
"""

import contextlib
import json
import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import msgspec

from ri_stream.allocator import share_one_arena
from ri_stream.errors import RiStreamError

log = logging.getLogger(__name__)

MIN_RESTART_SECONDS = 0.5
MAX_RESTART_SECONDS = 30.0


class Child:
    """`python -m MODULE`, whose module must call `become_child` or `run_task`."""

    def __init__(
        self,
        module: str,
        *,
        descriptors: Sequence[int] = (),
        environment: Mapping[str, str] | None = None,
        niceness: int = 0,
        task: object = None,
    ) -> None:
        """`task` goes through the pipe, so unlike a command line it may hold secrets."""
        self._process = subprocess.Popen(
            # -P: a file in the working directory must not stand in for a module.
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=descriptors,
            env={**os.environ, **(environment or {})},
            process_group=0,  # Ctrl-C reaches only the parent, which stops things in order
        )
        self.pid = self._process.pid
        if niceness:  # at once, so that it covers the child's imports and all of its threads
            os.setpriority(os.PRIO_PROCESS, self.pid, os.nice(0) + niceness)
        assert self._process.stdin is not None
        with contextlib.suppress(BrokenPipeError):  # its exit status will say why
            os.write(self._process.stdin.fileno(), pickle.dumps(task))
        self.result: object = None  # the last that `run_task` reported
        self._reader = threading.Thread(target=self._read_output, name=module, daemon=True)
        self._reader.start()

    def wait(self, seconds: float | None = None) -> int | None:
        """The exit status, or None if the child is still running after `seconds`."""
        self._reader.join(seconds)
        return None if self._reader.is_alive() else self._process.returncode

    def stop(self, grace: float = 0) -> int:
        """Asks the child to end, kills it after `grace` seconds, and gives its exit status."""
        if grace:
            self._process.terminate()
            self.wait(grace)
        self._process.kill()
        self._reader.join()
        return self._process.returncode

    def _read_output(self) -> None:
        assert self._process.stdout is not None
        with self._process:
            for line in self._process.stdout:
                self._handle_line(line.decode(errors="replace").rstrip())
            self._process.wait()  # before the pipe to the child closes, which would end it

    def _handle_line(self, line: str) -> None:
        try:
            parsed = json.loads(line)
        except ValueError:
            parsed = None
        match parsed:
            case {"result": result}:
                self.result = result
            case {"level": int(level), "message": message}:
                log.log(level, "%s", message)
            case _:
                log.warning("%s", line)


def keep_running(
    name: str,
    run_child: Callable[[threading.Event], str],
    on_restart: Callable[[], object],
    stop: threading.Event,
) -> None:
    """Starts a child again whenever it ends, until `stop` is set.

    `run_child` returns how the child ended. The pause doubles while the child keeps failing.
    """
    pause = MIN_RESTART_SECONDS
    while not stop.is_set():
        began = time.monotonic()
        try:
            outcome = run_child(stop)
        except OSError as error:
            outcome = f"could not be started ({error})"
        if stop.is_set():
            return
        if time.monotonic() - began > MAX_RESTART_SECONDS:
            pause = MIN_RESTART_SECONDS
        log.error("The %s process %s. It is restarted in %g s.", name, outcome, pause)
        on_restart()
        stop.wait(pause)
        pause = min(2 * pause, MAX_RESTART_SECONDS)


def describe_exit(status: int) -> str:
    if status < 0:
        return f"was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"


def become_child() -> Any:
    """From now on this process ends when its parent does, and logs through it. Returns its task."""
    share_one_arena()
    task = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_with_parent, name="parent-watch", daemon=True).start()
    logging.basicConfig(handlers=[_ParentHandler()], format="%(message)s")
    logging.getLogger("ri_stream").setLevel(logging.INFO)
    return task


def run_task(work: Callable[[Any], Iterable[object]]) -> None:
    """A job's main function. Each dataclass that `work` yields replaces `Child.result`, as JSON.

    An expected failure becomes a line of the log and exit status 1.
    """
    try:
        for result in work(become_child()):
            _write_to_parent({"result": msgspec.to_builtins(result)})
    except RiStreamError as error:
        log.error("%s", error)
    except OSError as error:
        log.error("%s. Check the path, its permissions and the disk.", error)
    except MemoryError:
        log.error("There is not enough memory. Raise the daemon's limit.")
    else:
        return
    sys.exit(1)


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


def _write_to_parent(value: object) -> None:
    print(json.dumps(value) + "\n", end="", flush=True)


class _ParentHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _write_to_parent({"level": record.levelno, "message": self.format(record)})

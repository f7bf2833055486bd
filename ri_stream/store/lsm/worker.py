"""Work that a thread does in the background, and that a caller can also do in its own time."""

import contextlib
import threading
from collections.abc import Callable, Iterator


class Stopped(Exception):
    """Raised in a step, to abandon it."""


class BackgroundWorker:
    def __init__(self, name: str, step: Callable[[], bool]) -> None:
        """`step` returns whether it found work. Only one step runs at a time."""
        self._step = step
        self._turn = threading.Lock()
        self._woken = threading.Event()
        self._is_closed = False
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def do(self, step: Callable[[], bool], is_needed: Callable[[], bool] = lambda: True) -> None:
        """Takes steps in this thread, for as long as they are needed and find work."""
        while is_needed():
            with self._turn:
                self.check()
                if not is_needed() or not step():
                    return

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Waits for the step in progress, and lets no other begin."""
        with self._turn:
            self.check()
            yield

    def check(self) -> None:
        if self._failure:
            raise self._failure

    def close(self) -> None:
        self._is_closed = True
        self.wake()
        self._thread.join()

    def _work(self) -> None:
        while self._woken.wait():
            self._woken.clear()
            if self._is_closed:
                return
            try:
                self.do(self._step, lambda: not self._is_closed)
            except Stopped:
                return
            except Exception as error:
                self._failure = error
                return

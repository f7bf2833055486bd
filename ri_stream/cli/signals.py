"""A clean stop on SIGTERM and Ctrl-C."""

import signal
import threading


def stop_on_signals() -> threading.Event:
    """The main thread must not `wait` for it: the handler runs there, and needs the same lock."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: None if stop.is_set() else stop.set())
    return stop

"""Runs `ri-stream` with frequent folds and compactions, and has it killed in a chosen phase.

What it is doing shows in a file of flags, which outlives the SIGKILL. A fork server imports this
module once, so that a start takes milliseconds.
"""

import functools
import mmap
import os
import signal
import sys
import tempfile
import threading
import time
from importlib import import_module
from pathlib import Path

from ri_stream.cli.main import main
from ri_stream.daemon.http_supervisor import HttpSupervisor
from ri_stream.snapshot.store import SnapshotStore
from ri_stream.store import retention, writer
from ri_stream.store.lsm import compaction, journal, runs
from tests.store.helpers import day, edits, status, write

PHASES = "creation", "commit", "fold", "compaction", "expiry", "snapshot"


class Killer:
    """Sends SIGKILL `delay` seconds after the target phase first begins."""

    def __init__(self, flags, index, target, delay):
        with Path(flags).open("r+b") as file:
            self._flags = mmap.mmap(file.fileno(), 0)
        self._target = target
        self._delay = delay
        self._has_begun = threading.Event()
        self._scratch = SnapshotStore(index).scratch
        threading.Thread(target=self._kill, daemon=True).start()

    def begin(self, phase):
        self._flags[PHASES.index(phase)] = 1
        if phase == self._target:
            self._has_begun.set()
            time.sleep(0)  # lets the other thread start its clock

    def end(self, phase):
        self._flags[PHASES.index(phase)] = 0

    def watch(self, owner, name, begins=None, ends=None, applies=lambda *_: True):
        function = getattr(owner, name)

        @functools.wraps(function)
        def watched(*arguments):
            if begins and applies(*arguments):
                self.begin(begins)
            try:
                return function(*arguments)
            finally:
                if ends:
                    self.end(ends)

        setattr(owner, name, watched)

    def _kill(self):
        if self._target == "snapshot":
            # A snapshot is another process. The last kill may have left its scratch directory.
            self._await_scratch(exists=False)
            self._await_scratch(exists=True)
        elif self._target != "anywhere":
            self._has_begun.wait()
        time.sleep(self._delay)
        if self._target == "snapshot" and self._scratch.exists():
            self.begin("snapshot")
        os.kill(os.getpid(), signal.SIGKILL)

    def _await_scratch(self, *, exists):
        while self._scratch.exists() != exists:
            time.sleep(0.005)


def has_runs_to_add(compactor):
    with compactor._environment.read() as txn:
        return any(compaction.due_compactions(runs.listed(txn)))


def launch(arguments, log_file, flags, index, target, delay):
    os.setsid()
    os.dup2(os.open(log_file, os.O_WRONLY | os.O_APPEND), 2)
    sys.setswitchinterval(0.0002)  # so that a kill can come between any two statements
    killer = Killer(flags, index, target, delay)
    killer.watch(writer, "_create", "creation", "creation")
    killer.watch(writer.Writer, "commit", "commit", "commit", lambda _, batches: bool(batches))
    killer.watch(compaction.Compactor, "_fold", "fold", "fold")
    killer.watch(compaction.Compactor, "_compact", "compaction", "compaction", has_runs_to_add)
    killer.watch(retention, "drop_periods", begins="expiry")
    killer.watch(retention, "delete_expired_documents", ends="expiry")
    if target in PHASES:
        # The HTTP process takes longer to start than all the rest, and writes nothing.
        HttpSupervisor.run = lambda _, stop: stop.wait()
    journal.FOLD_WEIGHT = 3 * journal.MIN_WEIGHT
    compaction.MIN_RUNS_TO_COMPACT = 3
    sys.argv[1:] = map(str, arguments)
    main()


def warm_up():
    """Loads the modules and kernels. No thread or database stays open, so a fork is safe."""
    for module in "cli.commands.run", "daemon.daemon", "sources.kafka.source":
        import_module(f"ri_stream.{module}")
    with tempfile.TemporaryDirectory() as folder:
        for text in "a b", "b c":
            write(Path(folder), edits(day(0), a=text), fold=True, period="day")
        status(folder)


warm_up()

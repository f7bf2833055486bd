"""Kills daemons and their children at random, and starts each daemon again at once."""

import contextlib
import time

import psutil

from ri_stream.snapshot.store import SnapshotStore
from tests.support import wait_for

# Of the daemons that were killed, this share is killed again while its HTTP process starts.
AGAIN_SHARE = 0.25
AGAIN_SECONDS = 0.5
# After one of these is killed, both are spared until the merger has a new snapshot. Otherwise none
# would be finished, and there would be no publishing to kill.
TAKING_SNAPSHOTS = ("merger", "merger, snapshot")


def kill_at_random(trial, seconds, pause, choose):
    """`pause` is the mean time between two kills."""
    deployment = trial.deployment
    deadline = time.monotonic() + seconds
    snapshots = SnapshotStore(deployment.merger.index)
    newest_at_kill = None
    while time.monotonic() < deadline:
        time.sleep(choose.uniform(0, 2 * pause))
        deployment.restart_ended()
        processes = deployment.processes()
        if snapshots.newest() == newest_at_kill:
            processes = [each for each in processes if each.name not in TAKING_SNAPSHOTS]
        # A job's process is seldom there, so those with few kills are preferred.
        weights = [1 / (1 + trial.kills[each.name]) ** 3 for each in processes]
        (victim,) = choose.choices(processes, weights)
        if victim.name in TAKING_SNAPSHOTS:
            newest_at_kill = snapshots.newest()
        if victim.role:
            with contextlib.suppress(psutil.NoSuchProcess):
                victim.process.kill()
                trial.kills[victim.name] += 1
            continue
        member = victim.member
        _restart(trial, member)
        if choose.random() < AGAIN_SHARE:
            wait_for(lambda member=member: member.daemon.child("http") or not member.is_running)
            time.sleep(choose.uniform(0, AGAIN_SECONDS))
            deployment.restart_ended()
            _restart(trial, member)


def _restart(trial, member):
    member.daemon.kill()
    trial.kills[member.name] += 1
    if member is not trial.deployment.single:
        member.start()
        return
    # A later write to the same id would hide one that was lost, so they are checked now.
    with trial.traffic.writes_paused():
        member.start()
        if not trial.traffic.are_writes_kept():
            trial.deployment.faults.append("An answered write was lost in a kill.")

"""The backup process: prunes, and makes a backup unless the newest is valid and up to date."""

import logging
from collections.abc import Iterator

from ri_stream.children import run_task
from ri_stream.daemon.jobs.backups import BackupResult, BackupTask, backup_fingerprint
from ri_stream.delivery.backups import open_rotation
from ri_stream.store.store import Store

log = logging.getLogger("ri_stream.backups")


def update_backup(task: BackupTask) -> Iterator[BackupResult]:
    target = task.target
    rotation = open_rotation(target, task.index)
    with Store(task.index) as store:
        current = rotation.current()
        if current and not current.endswith(f"-{store.uuid}"):
            yield BackupResult(is_foreign=True)
            return
        rotation.prune()
        if not task.is_outdated:
            before = backup_fingerprint(target)
            if rotation.is_valid():
                yield BackupResult(fingerprint=before)
                return
            log.warning("The backup %s is missing or damaged, and is made again", target)
        rotation.add(store)
    # The next run verifies it, so damage before this fingerprint is found too.
    yield BackupResult(is_new=True, fingerprint=backup_fingerprint(target))
    log.info("Backed up to %s", target)


if __name__ == "__main__":
    run_task(update_backup)

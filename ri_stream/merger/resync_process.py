"""The process in which a resync merges the backups, so that it cannot hold up the daemon."""

from collections.abc import Iterator

from ri_stream.children import run_task
from ri_stream.errors import RiStreamError
from ri_stream.merger.resync import ResyncResult, ResyncTask, merge_backups


def work(task: ResyncTask) -> Iterator[ResyncResult]:
    """The cause of a failure goes to the merger's status, and not only to its log."""
    try:
        merge_backups(task)
    except (RiStreamError, OSError) as error:
        yield ResyncResult(str(error))
    else:
        yield ResyncResult()


if __name__ == "__main__":
    run_task(work)

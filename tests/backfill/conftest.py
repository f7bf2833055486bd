import pytest

from ri_stream.backfill import file_tasks, kafka_tasks, tasks
from ri_stream.sources.files.formats import table, table_header
from ri_stream.store.bulk import sorted_files
from tests.backfill.comparing import Twins
from tests.delivery.s3 import s3

__all__ = ["s3"]


@pytest.fixture(scope="module")
def scheduler():
    """A real cluster, whose workers are threads of this process, so that it starts at once."""
    import distributed

    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        memory_limit=0,
        silence_logs=False,  # It would silence pytest's own handler.
    ) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def twins(scheduler, tmp_path, monkeypatch):
    """Makes a pair of indexes. Tasks are small, so that a little text is cut into many."""
    monkeypatch.setattr(file_tasks, "MIN_TASK_BYTES", 1)
    monkeypatch.setattr(file_tasks, "MAX_TASK_BYTES", 12_000)
    monkeypatch.setattr(file_tasks, "MAX_UNPLANNED_BYTES", 1_000)
    monkeypatch.setattr(file_tasks, "FILE_BYTES", 1)
    monkeypatch.setattr(file_tasks, "OBJECT_BYTES", 1)
    monkeypatch.setattr(table, "HEAD_BYTES", 400)
    monkeypatch.setattr(table_header, "HEAD_BYTES", 400)
    monkeypatch.setattr(kafka_tasks, "MIN_TASK_OFFSETS", 1)
    monkeypatch.setattr(kafka_tasks, "MAX_TASK_OFFSETS", 40)
    monkeypatch.setattr(sorted_files, "ITEM_BLOCK_BYTES", 2_000)
    taken = []
    take = tasks.MapTask.take

    def noting_take(task, number):
        taken.append(task.pieces[number])
        return take(task, number)

    monkeypatch.setattr(tasks.MapTask, "take", noting_take)
    return lambda **settings: Twins(tmp_path, scheduler, taken, **settings)

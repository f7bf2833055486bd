"""The process of --publish-documents: it follows the index until it is killed."""

import logging
import time
from collections.abc import Iterator

from ri_stream.children import run_task
from ri_stream.daemon.jobs.documents import DocumentsReport, DocumentsTask
from ri_stream.daemon.jobs.job import REMOTE_VERIFY_SECONDS
from ri_stream.delivery.document_topic import DocumentPublisher
from ri_stream.delivery.ownership import ForeignDestination

# Changes gather for this long, so that a stream of small commits is not sent one at a time.
PAUSE_SECONDS = 0.2


def publish(task: DocumentsTask) -> Iterator[DocumentsReport]:
    delivery = task.delivery
    assert delivery.documents is not None
    try:
        with DocumentPublisher.open(delivery.documents, task.index, delivery.take_over) as opened:
            yield from _follow(opened)
    except ForeignDestination as error:
        yield DocumentsReport(refusal=str(error))


def _follow(publisher: DocumentPublisher) -> Iterator[DocumentsReport]:
    report = DocumentsReport()
    checked_at = time.monotonic()
    update_began = checked_at
    while True:
        if time.monotonic() - checked_at > REMOTE_VERIFY_SECONDS:
            publisher.check_topic()
            checked_at = time.monotonic()
        step_began = time.time()
        has_more = publisher.step()
        report.sent = publisher.sent
        if not has_more:
            report.current_at = step_began
            if report.sent.records > report.updated_records:
                report.updated_records = report.sent.records
                report.update_seconds = time.monotonic() - update_began
        yield report
        if not has_more:
            time.sleep(PAUSE_SECONDS)
            update_began = time.monotonic()


if __name__ == "__main__":
    logging.getLogger("kafka").propagate = False  # its failures reach the log as our errors
    run_task(publish)

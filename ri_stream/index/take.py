"""Takes a snapshot in the space that consumers have, and publishes it."""

import dataclasses
import logging
from pathlib import Path

from ri_stream.delivery.delivery import Delivery
from ri_stream.index.contexts import require_contexts
from ri_stream.progress import Progress
from ri_stream.snapshot.builder.pipeline import EmptyIndex, take_snapshot
from ri_stream.snapshot.request import SnapshotRequest
from ri_stream.snapshot.store import SnapshotStore
from ri_stream.store.store import Store

log = logging.getLogger(__name__)


def take(index: Path, request: SnapshotRequest, delivery: Delivery, progress: Progress) -> Path:
    """An index without a snapshot continues the space at the delivery's location."""
    with Store(index) as store:
        require_contexts(store)
        with delivery.predecessor(index) as published:
            request = dataclasses.replace(request, published=published)
            return take_snapshot(store, request, progress)


def take_and_publish(
    index: Path, request: SnapshotRequest, delivery: Delivery, progress: Progress
) -> Path:
    # A config file may name destinations for the daemon. They only get what the index serves.
    if delivery and not _is_served(index, request):
        log.warning("The index does not serve this snapshot, so it is not published.")
        delivery = Delivery()
    try:
        path = take(index, request, delivery, progress)
    except EmptyIndex as empty:
        if empty.was_emptied:
            delivery.publish(index, None, progress)
        raise
    delivery.publish(index, path, progress)
    return path


def _is_served(index: Path, request: SnapshotRequest) -> bool:
    if request.out is None:
        return True
    return not request.is_span and not SnapshotStore(index).names()

"""`ri-stream rejects`."""

import logging
from typing import Any

from ri_stream.cli.options.core import command, json_option
from ri_stream.cli.options.target import Target, target_options
from ri_stream.cli.output import print_json, print_table
from ri_stream.store.model import Reject
from ri_stream.store.store import Store

log = logging.getLogger(__name__)


@command("rejects")
@target_options("INDEX")
@json_option
def main(target: Target, as_json: bool) -> None:
    """List the rejected records, each with its position and reason."""
    with Store(target.path) as store, store.read() as state:
        rejects = state.rejects()
        total = sum(state.rejected().values())
    if total > len(rejects):
        log.info("These are the newest %s of %s rejects.", f"{len(rejects):,}", f"{total:,}")
    if as_json:
        print_json([_described(reject) for reject in rejects])
    elif rejects:
        print_table([("stream", "offset or line", "reason", "detail"), *rejects])
    else:
        log.info("No record was rejected.")


def _described(reject: Reject) -> dict[str, Any]:
    return {"position": f"{reject.stream}:{reject.offset}", **reject._asdict()}

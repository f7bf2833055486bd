import logging

from ri_stream.cli.options.core import command, json_option
from ri_stream.cli.options.target import Target, target_options
from ri_stream.cli.output import print_json, print_table
from ri_stream.store.store import Store

log = logging.getLogger(__name__)


@command("rejects")
@target_options("INDEX")
@json_option
def main(target: Target, as_json: bool) -> None:
    """List the rejected records, each with its position and reason."""
    with Store(target.path) as opened, opened.read() as state:
        rejects, total = state.rejects(), sum(state.rejected().values())
    if total > len(rejects):
        log.info("These are the newest %s of %s rejects.", f"{len(rejects):,}", f"{total:,}")
    if as_json:
        print_json(
            [{"position": f"{each.stream}:{each.offset}", **each._asdict()} for each in rejects]
        )
    elif rejects:
        print_table([("stream", "offset or line", "reason", "detail"), *rejects])
    else:
        log.info("No record was rejected.")

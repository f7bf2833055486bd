"""Which fields of a posted document are kept."""

from ri_stream.sources.options import ReadOptions
from ri_stream.store import metadata
from ri_stream.store.model import Batch
from ri_stream.store.writer import Writer

SOURCE_NAME = "http"  # under which the index remembers them


def choose_kept_fields(writer: Writer, given: tuple[str, ...] | None) -> tuple[str, ...]:
    """Those that --keep-field names now, which are remembered, or else all that it has named."""
    with writer.store.read() as state:
        remembered = metadata.all_options(state.txn)
    if given is None:
        names = [name for options in remembered.values() for name in options.get("keep_field", ())]
        return tuple(dict.fromkeys(names))
    options = ReadOptions(keep_field=given)
    if remembered.get(SOURCE_NAME) != options.as_dict():
        writer.commit([Batch(options={SOURCE_NAME: options.as_dict()})])
    return options.keep_field

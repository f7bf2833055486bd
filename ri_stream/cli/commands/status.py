from collections.abc import Iterator
from typing import Any

from ri_stream.cli.options.core import command, json_option, option
from ri_stream.cli.options.target import Target, target_options
from ri_stream.cli.output import print_json, print_table
from ri_stream.index.index import Index

SHOWN_POSITIONS = 32
ALWAYS_SHOWN = "samples", "tokens", "words", "documents", "rejected"
SHOWN_IF_ANY = {
    "filtered": "filtered",
    "late": "late",
    "expired": "expired on arrival",
    "samples_expired": "dropped by retention",
    "tokens_dropped": "dropped tokens",
    "skipped_tombstones": "skipped tombstones",
}

Line = tuple[str, str]


@command("status")
@target_options("INDEX")
@option("--digest", is_flag=True, help="Also hash all that the index holds.")
@json_option
def main(target: Target, digest: bool, as_json: bool) -> None:
    """Show what an index holds, and whether a daemon runs. Works beside one."""
    status = Index.open(target.path).status(digest=digest)
    if as_json:
        print_json(status)
    else:
        print_table([*_contents(status), *_activity(status)])


def _contents(status: dict[str, Any]) -> Iterator[Line]:
    for name in ALWAYS_SHOWN:
        yield name, f"{status[name]:,}"
    for name, label in SHOWN_IF_ANY.items():
        if status[name]:
            yield label, f"{status[name]:,}"
    yield "size", f"{status['bytes'] / 1e6:,.1f} MB"
    yield "settings", " ".join(_setting(*each) for each in status["settings"].items())
    if status["documents"]:
        yield "text", "kept" if status["keep_text"] else "not kept"
    if status["time"]:
        yield from _periods(status["time"])


def _setting(name: str, value: object) -> str:
    """A list of phrases is shown by its length."""
    return f"{name}={len(value) if isinstance(value, list) else value}"


def _periods(time: dict[str, Any]) -> Iterator[Line]:
    span = f", from {time['oldest']} to {time['newest']}" if time["periods"] else ""
    yield "periods", f"{time['periods']:,}{span}"
    yield "now", time["now"]
    since = f", since {time['cutoff']}" if time["cutoff"] else ""
    yield "retention", time["retention"] + since


def _activity(status: dict[str, Any]) -> Iterator[Line]:
    yield "snapshot", _describe_snapshot(status["snapshot"])
    if status["daemon"]:
        yield "daemon", "running"
    elif status["writer"]:
        yield "daemon", "not running, but a command is writing"
    else:
        yield "daemon", "not running"
    if status["shard"]:
        yield "shard", status["shard"]
    for shard in status["shards"]:
        yield f"shard {shard['shard']}", " ".join(shard["problems"].values()) or "followed"
    positions = list(status["positions"].items())
    for stream, offset in positions[:SHOWN_POSITIONS]:
        yield "position", f"{offset:,} in {stream}"
    if len(positions) > SHOWN_POSITIONS:
        yield "position", f"and {len(positions) - SHOWN_POSITIONS:,} more: see --json"
    if "digest" in status:
        yield "digest", status["digest"]


def _describe_snapshot(snapshot: dict[str, Any] | None) -> str:
    if snapshot is None:
        return "none"
    if "problem" in snapshot:
        return str(snapshot["problem"])
    freshness = "up to date" if snapshot["up_to_date"] else "the index has changed since"
    return f"{snapshot['name']}, {snapshot['words']:,} words, {freshness}"

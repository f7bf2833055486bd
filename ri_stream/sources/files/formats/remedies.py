"""What to tell the user when a bad record stops a file."""

from ri_stream.errors import InputError
from ri_stream.sources.options import ReadOptions
from ri_stream.sources.records import BadRecord

PREVIEW = "`ri-stream preview` shows what the records hold."

_BY_REASON = {
    "encoding": "Correct it, or name the file's --encoding, such as cp1252 or utf-16-le",
    "json": "Correct it, or name the right --format",
    "msgpack": "Correct it, or name the right --format",
    "mail": "Correct it, or name the right --format",
    "csv": "Put quotes around a cell that holds the separator, and double the quotes inside it",
    "json_as_text": "Use --format json for JSON, or --json-as-text if the braces are the text",
    "missing_field": "Check --text-field and --id-field, or pick records with --where",
    "not_text": "Correct it, or name the right --text-field",
    "bad_id": "Correct it, or name the right --id-field",
    "bad_time": "Give its --time-format, such as %d.%m.%Y, or name the right --time-field",
    "too_large": "Split it into smaller samples",
    "too_deep": "Flatten it",
    "truncate": "Read the file into a new index, with --id-field",
    "unmatched_delete": "Correct the options, in a new index if that changes the ids",
}
_BY_REASON_AND_FORMAT = {
    ("encoding", "msgpack"): "Correct it",
    ("too_large", "json"): "Name the list of its records with --records, or split it",
    ("too_large", "csv"): "Close its quote, or split it into smaller samples",
    ("too_large", "tsv"): "Close its quote, or split it into smaller samples",
}


def record_error(place: str, bad: BadRecord, options: ReadOptions, can_skip: bool) -> InputError:
    """`place` is the file and the line."""
    remedy = _BY_REASON.get(bad.reason, "Correct it")
    remedy = _BY_REASON_AND_FORMAT.get((bad.reason, str(options.format)), remedy)
    sentences = [
        f"{remedy}, or add --skip-bad-records to leave it out." if can_skip else f"{remedy}."
    ]
    if bad.reason in ("missing_field", "bad_time"):
        sentences.append("Once a sample has counted, a new option needs --change-source-options.")
    if "--" in remedy:
        sentences.append(PREVIEW)
    return InputError(f"{place}: {bad.detail}.", " ".join(sentences))

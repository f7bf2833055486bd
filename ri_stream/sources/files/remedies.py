"""What to do about a bad record in a file, by the reason that it is bad."""

_JSON_LINES = "Give one JSON object a line (jq -c '.[]' makes them from an array)"

_BY_REASON = {
    "encoding": "Correct it, or name the file's --encoding, such as cp1252 or utf-16-le",
    "json": _JSON_LINES,
    "msgpack": "Correct it, or name the right --format",
    "csv": "Put quotes around a cell that holds the separator, and double the quotes inside it",
    "json_as_text": "Use --format json, or --json-as-text if the braces and keys are the text",
    "missing_field": "Correct it, or name the right --text-field or --id-field",
    "not_text": "Correct it, or name the right --text-field",
    "bad_id": "Correct it, or name the right --id-field",
    "too_large": "Split it into smaller samples",
    "too_deep": "Flatten it",
}
_BY_FORMAT = {
    ("missing_field", "json"): f"{_JSON_LINES}, and name the right --text-field or --id-field",
    ("too_large", "csv"): "Close its quote, or split it into smaller samples",
    ("encoding", "msgpack"): "Correct it",
}


def remedy_for(reason: str, format: str) -> str:
    return _BY_FORMAT.get((reason, format), _BY_REASON[reason])

"""Rewrites a JSON array, or objects that span lines, as JSON Lines, one chunk at a time.

Only the ends of the values are looked for. The decoder then parses each, with its limits, so
that one bad element is one reject.
"""

import re
from collections.abc import Iterator

from ri_stream.sources.files.finding import extension_of
from ri_stream.sources.files.signatures import Truncated

# Passes whole strings and scalars. It stops at a quote whose string goes on in the next chunk.
_NEXT = rb'(?:[^"\[\]{}%b]++|"(?:[^"\\]++|\\.)*+")*+(.?)'
_NEXT_BETWEEN_VALUES = re.compile(_NEXT % b",", re.DOTALL)
_NEXT_IN_VALUE = re.compile(_NEXT % b"", re.DOTALL)
_REST_OF_STRING = re.compile(rb'(?:[^"\\]++|\\.)*+', re.DOTALL)
_NO_BREAKS = bytes.maketrans(b"\r\n", b"  ")


def is_multiline(name: str, head: bytes) -> bool:
    """Whether it is not JSON Lines already, in which a line may also be a list of items."""
    head = head.lstrip()
    if re.match(rb"[\[{][ \t]*[\r\n]|\[\s*[\[{]", head):
        return True
    is_one_list_a_line = re.match(rb"[^\r\n]*\][ \t]*[\r\n]\s*\S", head)
    return head.startswith(b"[") and extension_of(name) == ".json" and not is_one_list_a_line


def json_lines(name: str, chunks: Iterator[bytes]) -> Iterator[bytes]:
    depth, in_array, in_string = 0, False, False  # the depth leaves out an outer array
    is_blank, left = True, b""
    for chunk in chunks:
        data, lines = left + chunk.translate(_NO_BREAKS), []
        start = at = 0
        while at < len(data):
            if in_string:
                at = _end_of(_REST_OF_STRING, data, at)
                if data[at : at + 1] != b'"':
                    break
                at, in_string = at + 1, False
                continue
            match = (_NEXT_IN_VALUE if depth else _NEXT_BETWEEN_VALUES).match(data, at)
            assert match
            at, token = match.end(), match[1]
            end = None
            if token == b'"':
                in_string = True
            elif token == b"[" and not depth and not in_array:
                in_array, start = True, at
            elif token in (b"[", b"{"):
                depth += 1
            elif token and depth:
                depth -= 1
                end = None if depth else at
            elif token:
                in_array, end = in_array and token == b",", at - 1
            if end is not None:
                value = data[start:end].lstrip() if is_blank else data[start:end]
                lines += [value, b"\n"] if value or not is_blank else []
                start, is_blank = at, True
        # A value can be of any size, so its beginning is not kept back.
        begun, left = data[start:at].lstrip() if is_blank else data[start:at], data[at:]
        is_blank = is_blank and not begun
        if output := b"".join(lines) + begun:
            yield output
    if depth or in_array or in_string:
        raise Truncated(name, "its JSON")


def _end_of(pattern: re.Pattern[bytes], data: bytes, start: int) -> int:
    match = pattern.match(data, start)
    return match.end() if match else start

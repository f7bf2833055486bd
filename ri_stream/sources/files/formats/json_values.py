"""Rewrites JSON of any layout as JSON Lines, one chunk at a time.

Only the ends of the values are looked for. The decoder then parses each, with its limits, so
that one bad element is one reject, and a file may be of any size.
"""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from ri_stream.patterns import lazy_pattern
from ri_stream.sources.files.finding import extension_of
from ri_stream.sources.files.signatures import HEAD_BYTES, Truncated
from ri_stream.sources.records import MAX_DEPTH
from ri_stream.sources.records.values import JSON_STRING

# What some exports put before their JSON, as in `window.YTD.tweets.part0 = [`.
SCRIPT_PREFIX = (
    rb"(?:(?:(?:export )?(?:var|let|const) [\w$]++|[\w$]++(?:\.[\w$]++)++) *+=|export default)\s*+"
)
MAX_KEY_BYTES = 1024

_SCRIPT = lazy_pattern(rb"\s*+%b(?=[\[{])" % SCRIPT_PREFIX)
# These pass whole strings and scalars, and give the next bracket or separator. They also stop at
# a quote whose string goes on in the next chunk.
_NEXT = rb'(?:[^"\[\]{}%b]++|"(?:[^"\\]++|\\.)*+")*+(.?)'
_NEXT_BETWEEN_VALUES = lazy_pattern(_NEXT % b",;", re.DOTALL)
_NEXT_IN_VALUE = lazy_pattern(_NEXT % b"", re.DOTALL)
# The commonest value, which is passed in one step: an object with nothing nested in it.
_FLAT_OBJECT = lazy_pattern(
    rb'\s*+(\{(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+")*+\})(?:\s*+,)?', re.DOTALL
)
_REST_OF_STRING = lazy_pattern(rb'(?:[^"\\]++|\\.)*+', re.DOTALL)
_KEY = lazy_pattern(rb"(%b)\s*+:" % JSON_STRING, re.DOTALL)
_NO_BREAKS = bytes.maketrans(b"\r\n", b"  ")

_OPENS_OVER_LINES = lazy_pattern(rb"[\[{][ \t]*[\r\n]|\[\s*[\[{]")
_ONE_LIST_A_LINE = lazy_pattern(rb"[^\r\n]*\][ \t]*[\r\n]\s*\S")
_FIRST_LINES = lazy_pattern(rb"([^\r\n]*+)\s*+(.?)", re.DOTALL)
_OBJECT_AFTER_OBJECT = lazy_pattern(rb"\}[ ,]*+\{")


def is_json_lines(name: str, head: bytes) -> bool:
    """Whether each value has a line of its own. A line may also be a list of items."""
    head = head.lstrip()
    if _OPENS_OVER_LINES.match(head) or _SCRIPT.match(head, 0, HEAD_BYTES):
        return False
    if head.startswith(b"["):
        return extension_of(name) != ".json" or bool(_ONE_LIST_A_LINE.match(head))
    return not head.startswith(b"{") or _has_object_on_a_line(head)


def _has_object_on_a_line(head: bytes) -> bool:
    match = _FIRST_LINES.match(head)
    assert match
    line = match[1].rstrip()
    next_byte = match[2]
    if line.endswith(b"}") and next_byte in (b"{", b"") and not _OBJECT_AFTER_OBJECT.search(line):
        return True
    splitter = JsonSplitter()
    _, _, after_first = splitter.feed(line).partition(b"\n")
    if after_first.startswith(b"{"):
        return False
    if splitter.is_between_values or splitter.is_in_string or not next_byte:
        return True
    # An object goes on in the next line, unless that begins the next record after a broken one.
    return next_byte == b"{" and not line.endswith((b"[", b":"))


def json_lines(name: str, chunks: Iterator[bytes], path: str | None = None) -> Iterator[bytes]:
    """With a `path`, each item of that list gets a line, as the only item of such a list."""
    head = next(chunks, b"")
    script = _SCRIPT.match(head, 0, HEAD_BYTES)
    if script:
        head = head[script.end() :]
    splitter = JsonSplitter(path)
    for chunk in itertools.chain([head], chunks):
        if lines := splitter.feed(chunk):
            yield lines
    if not splitter.is_between_values:
        raise Truncated(name, "its JSON")
    if path:
        lines = splitter.feed(b",")
        if lines:
            yield lines


def values_in(line: bytes) -> list[bytes]:
    """The values on one line. There are none if the last is not complete."""
    splitter = JsonSplitter()
    values = splitter.feed(line).splitlines()
    return values if splitter.is_between_values else []


class _Container(NamedTuple):
    """A map or list on the way to the wanted values."""

    is_map: bool
    path: str  # the part of the path that is still ahead


class JsonSplitter:
    def __init__(self, path: str | None = None) -> None:
        # An item's number in the path is left to the decoder.
        if path is None or any(key.isdecimal() for key in path.split(".")):
            path = ""
        self._prefix = b"{%b:[" % msgspec.json.encode(path) if path else b""
        self._suffix = b"]}\n" if path else b"\n"
        self._containers = [_Container(False, path)]  # The first stands for the file.
        self._depth = 0  # inside the value that is being copied or skipped
        self.is_in_string = False
        self._is_copying = False  # Some of the present value has been written.
        self._skipped = b""  # the beginning of what was skipped since the last separator
        self._has_found_list = False  # in the present outermost map
        self._unscanned = b""  # a backslash that a chunk ended in
        self._output: list[bytes] = []

    @property
    def is_between_values(self) -> bool:
        return len(self._containers) == 1 and not self._depth and not self.is_in_string

    @property
    def _awaits_value(self) -> bool:
        return not (self._depth or self._is_copying or self._containers[-1].path)

    def feed(self, chunk: bytes) -> bytes:
        """All that it adds to the output. A value may be huge, so its beginning is not held."""
        data = self._unscanned + chunk.translate(_NO_BREAKS)
        start = at = 0  # What lies between these two is scanned, but not yet taken.
        while at < len(data):
            if self.is_in_string:
                at = _end_of(_REST_OF_STRING, data, at)
                if not data.startswith(b'"', at):
                    break
                self.is_in_string = False
                at += 1
                continue
            if start == at and self._awaits_value:
                flat = _FLAT_OBJECT.match(data, at)
                if flat:
                    self._output += self._prefix, flat[1], self._suffix
                    start = at = flat.end()
                    continue
            pattern = _NEXT_IN_VALUE if self._depth else _NEXT_BETWEEN_VALUES
            match = pattern.match(data, at)
            assert match
            at = match.end()
            token = match[1]
            if token == b'"':
                self.is_in_string = True
            elif token and self._depth:
                self._depth += 1 if token in b"[{" else -1
                if not self._depth:
                    self._take(data[start:at])
                    self._end_value()
                    start = at
            elif token:
                self._take(data[start : at - 1])
                start = at - 1 if self._begins_value(token) else at
        self._take(data[start:at])
        self._unscanned = data[at:]
        output = b"".join(self._output)
        self._output.clear()
        return output

    def _begins_value(self, token: bytes) -> bool:
        """Handles a bracket or separator between values. True if it belongs to the next value."""
        if token in b"[{":
            if self._enter(is_map=token == b"{"):
                self._skipped = b""
                return False
            self._depth = 1
            return True
        self._end_value()
        if token in b"]}":
            self._leave()
        return False

    def _enter(self, is_map: bool) -> bool:
        """Enters the container if the wanted values lie inside it."""
        outer = self._containers[-1]
        path = self._path_after_key(outer.path) if outer.is_map else outer.path
        if path is None or len(self._containers) > MAX_DEPTH:
            return False
        is_wanted_list = not is_map and (outer.is_map or len(self._containers) == 1)
        if not (path or is_wanted_list):
            return False
        if not path:
            self._has_found_list = True
        self._containers.append(_Container(is_map, path))
        return True

    def _leave(self) -> None:
        if len(self._containers) == 1:
            return
        left = self._containers.pop()
        if left.is_map and not self._is_in_map():
            if not self._has_found_list:
                self._write_value_without_list()
            self._has_found_list = False

    def _take(self, piece: bytes) -> None:
        if self._containers[-1].path:
            self._skipped = (self._skipped + piece).lstrip()[:MAX_KEY_BYTES]
        elif self._is_copying:
            self._output.append(piece)
        elif piece and not piece.isspace():
            self._output += self._prefix, piece.lstrip()
            self._is_copying = True

    def _end_value(self) -> None:
        if self._is_copying:
            self._output.append(self._suffix)
            self._is_copying = False
        elif self._skipped:
            outer = self._containers[-1]
            is_null = self._skipped.rstrip().endswith(b"null")
            if not self._is_in_map():
                self._write_value_without_list()
            elif outer.is_map and is_null and self._path_after_key(outer.path) == "":
                self._has_found_list = True
            self._skipped = b""

    def _write_value_without_list(self) -> None:
        """The decoder rejects it, so that a wrong path is noticed."""
        self._output.append(b"{}\n")

    def _is_in_map(self) -> bool:
        return any(container.is_map for container in self._containers)

    def _path_after_key(self, path: str) -> str | None:
        """What is left of the path after the key that was just skipped. None if it leads away."""
        match = _KEY.match(self._skipped)
        try:
            key = msgspec.json.decode(match[1]) if match else None
        except (msgspec.DecodeError, UnicodeDecodeError):
            return None
        if key == path:
            return ""
        return path.removeprefix(f"{key}.") if key and path.startswith(f"{key}.") else None


def _end_of(pattern: re.Pattern[bytes], data: bytes, start: int) -> int:
    match = pattern.match(data, start)
    return match.end() if match else start

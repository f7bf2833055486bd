"""Texts as callers give them, in the form that the tokeniser takes."""

from collections.abc import Iterable
from typing import Any

from ri_stream.errors import InputError
from ri_stream.text.tokens import Tokenizer, encode_text, join_items


def as_utf8(texts: Iterable[object], tokenizer: Tokenizer) -> list[bytes]:
    """Each is a string, a list of tokens, or a missing value such as None or pandas' NaN."""
    if isinstance(texts, str):
        raise InputError("This takes a list of texts, not one text.", "Put it in a list.")
    listed: list[Any] = list(texts)
    try:
        return list(map(str.encode, listed))
    except (TypeError, UnicodeEncodeError):
        return [_as_utf8(text, tokenizer) for text in listed]


def _as_utf8(text: object, tokenizer: Tokenizer) -> bytes:
    if isinstance(text, str):
        return encode_text(text)
    if isinstance(text, bytes):
        return text.decode(errors="replace").encode()
    if not isinstance(text, Iterable):
        return b""
    tokens = map(str, text)
    if tokenizer.kind == "items":
        return join_items(tokens)
    return encode_text(" ".join(tokens))

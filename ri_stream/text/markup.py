"""The text that a reader sees of HTML, XML, Markdown and coloured logs.

The result is part of an index's digest, so it may not change with any library. Entities come from
Python's `html`, which follows a frozen standard. Tags are found by the patterns here, since the
parsers' handling of broken markup changes between releases, and they drop `<String>` as a tag.
No pattern looks past the start of its own next match, so the time is linear.
"""

import functools
import html
import html.entities
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from ri_stream.patterns import lazy_pattern


@dataclass(frozen=True, slots=True)
class MarkupRule:
    """Removes one kind of markup from a field."""

    # All markup of this kind holds this string, so other fields are spared the rule. A space never
    # follows its first character.
    marker: str
    remove: Callable[[str], str]
    # For a marker that is common in plain text: what must follow it, in either case.
    followed_by: tuple[str, ...] = ("",)


# Rules that are applied together. Ingest looks for each group's markers in one pass over a batch.
Markup: TypeAlias = tuple[MarkupRule, ...]


def visible_text(text: str, rules: Markup) -> str:
    """Applies the rules in their order.

    >>> visible_text("<p>Tea &amp; <b>c</b>ake</p> in a [Vec<String>](/vec)", DOCUMENT_MARKUP)
    ' Tea & cake  in a [Vec<String>]'
    """
    for rule in rules:
        # One character is found many times faster than two.
        if rule.marker[0] in text and rule.marker in text:
            text = rule.remove(text)
    return text


def substitution(
    pattern: str, replacement: str | Callable[[re.Match[str]], str], flags: int = 0
) -> Callable[[str], str]:
    """A function that replaces each match. Classes such as \\w hold only ASCII, in every Python."""
    compiled = lazy_pattern(pattern, flags | re.ASCII)
    return lambda text: compiled.sub(replacement, text)


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Terminals

_without_terminal_codes = substitution(
    r"\x1b(?:"
    r"\[[0-?]*+[ -/]*+[@-~]"  # a colour, or a move of the cursor
    r"|\][^\x07\x1b]*+(?:\x07|\x1b\\)"  # a window's title, or a hyperlink
    r"|\([0-B])",  # a choice of character set
    "",
)

# HTML and XML

# These can stand inside a word. Every other tag separates words.
_INLINE = names(
    "a abbr b bdi big cite code del em font i ins kbd mark q s small span strike strong tt u var"
    " wbr"
)
# These need no closing tag.
_UNPAIRED = names("br dd dt hr img li p td th tr wbr")
_BLOCKS = names(
    "article aside blockquote body caption center details div dl figcaption figure footer h1 h2 h3"
    " h4 h5 h6 head header html main nav ol pre section sub summary sup table tbody tfoot thead"
    " title ul"
)
_ELEMENTS = _INLINE | _UNPAIRED | _BLOCKS

_ATTRIBUTE = r"""\s++[\w:.@-]++(?:\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s"'<>]++))?+"""
_TAG = lazy_pattern(rf"<(/?)([A-Za-z][\w:-]*+)((?:{_ATTRIBUTE})*+)\s*+(/?)>", re.ASCII)
_CLOSING_TAG = lazy_pattern(r"</([A-Za-z][\w:-]*+)\s*+>", re.ASCII)
_without_hidden_parts = substitution(
    r"<(?:"
    r"!--(?:[^<-]++|-(?!->)|<(?!!--))*+-->"  # a comment
    r"|(script|style)\b(?:[^<]++|<(?!/?\1\b))*+</\1\s*+>"
    r"|!doctype[^<>]*+>|\?xml[^<>]*+>|!\[cdata\[)",
    " ",
    re.IGNORECASE,
)


def _without_tags(text: str) -> str:
    text = _without_hidden_parts(text)
    closed = {name.lower() for name in _CLOSING_TAG.findall(text)}

    def replacement(tag: re.Match[str]) -> str:
        if not _is_tag(tag, closed):
            return tag[0]
        return "" if tag[2].lower() in _INLINE else " "

    return _TAG.sub(replacement, text)


def _is_tag(tag: re.Match[str], closed: set[str]) -> bool:
    """Tells a tag from other text in angle brackets. `closed` has the field's closing tags."""
    closing_slash, written, attributes, final_slash = tag.groups()
    name = written.lower()
    if closing_slash or final_slash or "=" in attributes or name in closed:
        return True
    is_mixed_case = not written.islower() and not written.isupper()
    if attributes or is_mixed_case:
        return False
    # After a word it is more likely a type's parameter, as in Option<U>.
    before = tag.string[max(tag.start() - 1, 0)]
    if before.isascii() and before.isalnum():
        return name in _UNPAIRED
    return name in _ELEMENTS


def _decoded(entity: re.Match[str]) -> str:
    return _entity_text(entity[1])


@functools.lru_cache(1024)
def _entity_text(name: str) -> str:
    if name.startswith("#"):
        return html.unescape("&" + name)
    return html.entities.html5.get(name, "&" + name)


# Feeds often escape twice, as in &amp;amp;.
with_entities_decoded = substitution(
    r"&(?:amp;)*(\w{2,31};|#\d{1,7};|#[xX][0-9a-fA-F]{1,6};)", _decoded
)

# Markdown

_TITLE = r"""(?:\s++(?:"[^"\n]*+"|'[^'\n]*+'))?+"""
# [label]: https://a.example "Title"
_without_link_definitions = substitution(
    rf"^[ \t]*+\[[^\[\]\n]++\]:\s*+(?=[^\s/#]*+[/#]|mailto:)\S++{_TITLE}[ \t\r]*+$",
    "",
    re.MULTILINE,
)
# [text][label], but not a[i][j]
_without_link_labels = substitution(r"\[(?<![\w\])]\[)([^\[\]]*+)\]\[[^\[\]\n]*+\]", r"[\1]")
# [text](https://a.example "Title"). The first branch is only a faster way to match most links.
_without_link_destinations = substitution(
    rf"\]\((?:[!-'*-~]*+\)|\s*+(?:[^\s()]++|\([^\s()]*+\))*+{_TITLE}\s*+\))", "]"
)
# ```rust
_without_code_fences = substitution(r"^[ \t>]*+```++[ \t]*+[\w+#,-]++[ \t\r]*+$", "", re.MULTILINE)
_with_underscores_unescaped = substitution(r"\\_", "_")

DOCUMENT_MARKUP = (
    MarkupRule("\x1b", _without_terminal_codes),
    MarkupRule("<", _without_tags),
    MarkupRule("]:", _without_link_definitions),
    MarkupRule("][", _without_link_labels),
    MarkupRule("](", _without_link_destinations),
    MarkupRule("`", _without_code_fences, ("``",)),
    MarkupRule("&", with_entities_decoded),
    MarkupRule("\\", _with_underscores_unescaped, ("_",)),
)

"""The text that a reader sees of chat messages, forum posts and wiki pages.

As in `markup.py`, the result may never change, and the time is linear.
"""

import re

from ri_stream.patterns import lazy_pattern
from ri_stream.text.markup import MarkupRule, names, substitution

# Slack, Discord and Google Chat

_LABEL = r"[^<>\n]*+"
_SCHEMES = ("http://", "https://", "ftp://", "file://", "slack://", "mailto:", "tel:")
_CHAT_STARTS = (*_SCHEMES, "@", "#", "!", ":", "a:", "t:", "users/")
_CHAT_REFERENCE = (
    r"<(?:"
    rf"(?:{'|'.join(_SCHEMES)})[^\s<>|]++\|(?P<link>{_LABEL})"  # <https://a.example|text>
    rf"|(?P<sign>[@#])[!&]?[A-Z0-9]{{3,}}+(?:\|(?P<name>{_LABEL}))?"  # <@U012AB3CD>, <#C024|river>
    rf"|!(?P<everyone>here|channel|everyone)(?:\|{_LABEL})?"
    rf"|!(?:subteam|date)\^[^<>|\n]*+(?:\|(?P<fallback>{_LABEL}))?"
    r"|a?(?P<emoji>:\w++:)\d++"  # <:otter:123>
    r"|t:-?\d++(?::[A-Za-z])?"  # a time
    r"|users/\d++"
    r")>"
)


def _shown_reference(reference: re.Match[str]) -> str:
    """A reference without a name is only an id, which no reader sees."""
    if reference["name"]:
        return reference["sign"] + reference["name"].lstrip("@#")
    if reference["everyone"]:
        return "@" + reference["everyone"]
    for label in reference.group("link", "fallback", "emoji"):
        if label:
            return label
    return " "


# BBCode

# These can stand inside a word. Every other tag separates words.
_INLINE = names("b i u s em strong strike color font size highlight")
# A post may be read line by line, so these count even if their field does not close them.
_UNPAIRED = names("b i u br hr center code list quote spoiler")
_UNPAIRED_WITH_VALUE = names("align code color font list quote size spoiler url")
_KNOWN = _INLINE | _UNPAIRED | _UNPAIRED_WITH_VALUE | names("* img indent left right table td tr")
_BBCODE_STARTS = (
    "/",
    *(name + "]" for name in sorted(_UNPAIRED)),
    *(name + end for name in sorted(_UNPAIRED_WITH_VALUE) for end in "= "),
)
_BBCODE_START = lazy_pattern(
    rf"\[(?:{'|'.join(map(re.escape, _BBCODE_STARTS))})", re.ASCII | re.IGNORECASE
)
# phpBB stores an id after the name, as in [b:1a2b3c4d].
_BBCODE_TAG = lazy_pattern(
    r"\[(?P<closing>/?)(?P<name>[A-Za-z]\w*+|\*)(?::\w++)*+"
    r"(?P<value>(?: \w++)?=[^\[\]\n]*+)?\]",
    re.ASCII,
)
# The content of these is an address or an id.
_without_embedded_media = substitution(
    r"\[(img|attach|attachment|embed|media|video|youtube)\b[^\[\]]*+\][^\[\]]*+\[/\1(?::\w++)?\]",
    " ",
    re.IGNORECASE,
)


def _without_bbcode(text: str) -> str:
    if not _BBCODE_START.search(text):
        return text
    text = _without_embedded_media(text)
    opened, closed = set(), set()
    for closing, name, _ in _BBCODE_TAG.findall(text):
        if closing:
            closed.add(name.lower())
        else:
            opened.add(name.lower())
    paired = opened & closed

    def replacement(tag: re.Match[str]) -> str:
        name = tag["name"].lower()
        if name not in paired and not _is_unpaired_tag(tag, name):
            return tag[0]
        return "" if name in _INLINE else " "

    return _BBCODE_TAG.sub(replacement, text)


def _is_unpaired_tag(tag: re.Match[str], name: str) -> bool:
    if tag["closing"]:
        return name in _KNOWN
    if tag["value"]:
        return name in _UNPAIRED_WITH_VALUE
    if name not in _UNPAIRED:
        return False
    before = tag.string[max(tag.start() - 1, 0)]
    after = tag.string[tag.end() : tag.end() + 1]
    is_markdown_link = after in ("(", "[", ":")
    if len(name) > 1:
        return not is_markdown_link
    # One letter is a tag only at the start of a word: not in a[i], nor in "[I] agree".
    is_subscript = before.isascii() and (before.isalnum() or before in "_)]")
    starts_word = after.isalnum() if after.isascii() else True
    return starts_word and not is_subscript


# Wikis and trackers

# [[Target|text]] in MediaWiki, where the text follows the last bar.
_without_wiki_targets = substitution(r"\[\[(?!\s)(?:[^\[\]|\n]++\|)++([^\[\]|\n]*+)\]\]", r"\1")
# [[https://a.example][text]] in Org mode.
_without_org_targets = substitution(r"\[\[\w++:[^\[\]\s]++\]\[([^\[\]]*+)\]\]", r"\1")
# [id123|Ann] in VK.
_VK_KINDS = ("id", "club", "public")
_without_vk_ids = substitution(
    rf"\[(?:{'|'.join(_VK_KINDS)})\d++\|([^\[\]\n]*+)\]", lambda link: link[1]
)
# {code:java} and {color:#ff0000} in Jira and Confluence.
_JIRA_MACROS = ("code", "color", "noformat", "panel", "quote")
_without_jira_macros = substitution(
    rf"\{{(?:{'|'.join(_JIRA_MACROS)})(?::[\w#][\w#=|. -]*+)?\}}", " "
)


def _shown_jira_user(mention: re.Match[str]) -> str:
    user = mention[1]
    return " " if user.startswith("accountid:") else "@" + user


# Weibo

_CJK = "[\u3001-\u30ff\u3400-\u9fff\uff01-\uff5e]"
_TOPIC = r"[#＃](?<![\w&/].)[^#＃\s][^#＃\n]{0,64}+(?<!\s)[#＃]"


def _with_space_after(topic: re.Match[str]) -> str:
    """A #topic# ends with a second #, which would make a hashtag of the text after it."""
    last = topic[0][-2]
    following = topic.string[topic.end() : topic.end() + 1]
    is_chinese = re.search(_CJK, last + following) is not None
    if is_chinese and following > " ":
        return topic[0] + " "
    return topic[0]


_topics_ended = substitution(_TOPIC, _with_space_after)


def _with_topics_ended(text: str) -> str:
    return text if text.isascii() else _topics_ended(text)


# These come before the rules of HTML and Markdown, which would misread their brackets.
CHAT_MARKUP = (
    MarkupRule("\x03", substitution(r"\x03\d\d?(?:,\d\d?)?", "")),  # a colour in IRC
    MarkupRule("<", substitution(_CHAT_REFERENCE, _shown_reference), _CHAT_STARTS),
    MarkupRule("[", _without_bbcode, _BBCODE_STARTS),
    MarkupRule("[[", _without_wiki_targets),
    MarkupRule("[[", _without_org_targets),
    MarkupRule("[", _without_vk_ids, _VK_KINDS),
    MarkupRule("[~", substitution(r"\[~([\w.:-]++)\]", _shown_jira_user)),
    MarkupRule("{", _without_jira_macros, _JIRA_MACROS),
)
# These come after them, since a topic is often the text of a link.
TOPIC_MARKUP = (MarkupRule("#", _with_topics_ended), MarkupRule("＃", _with_topics_ended))

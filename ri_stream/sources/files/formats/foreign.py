"""Refuses a file that is read as prose, but has a syntax whose keywords would count as words.

Each format is known by how its files must begin, so prose that merely quotes one is still read.
"""

from ri_stream.errors import InputError
from ri_stream.sources.files.finding import extension_of
from ri_stream.sources.files.formats.json_values import SCRIPT_PREFIX
from ri_stream.sources.files.formats.mail import FROM_LINE
from ri_stream.sources.files.signatures import HEAD_BYTES, FileSignature, FileSignatures
from ri_stream.sources.options import ReadOptions
from ri_stream.sources.records.values import JSON_STRING

_LINE_END = rb"[ \t]*+[\r\n]\s*+"
_JSON_KEY = rb"%b\s*+:" % JSON_STRING
# Any header lines that come before the one in question.
_HEADERS = rb"(?:[\w-]++:[^\n]*+\n(?:[ \t][^\n]*+\n)*+)*?"
_MAIL_HEADER = rb"(?i:Message-ID|MIME-Version|Received|Return-Path|Content-Transfer-Encoding):"

_HTML = FileSignature(
    rb"(?:<\?xml[^>]*+>\s*+)?(?:<!--(?:(?!-->).)*+-->\s*+)*+<(?i:!doctype\s++html|html|head)[\s>]",
    "an HTML page",
    "Add --sample-per file, to read its visible text.",
)
# A tag on a line of its own, and then another. A fragment of HTML is left to the tokeniser.
_HTML_ELEMENT = rb"(?i:div|p|a|span|ul|ol|table|section|blockquote|pre|figure|center|noscript)\b"
_NESTED_TAGS = rb"<(?!%b)\w++(?:\s[^<>\n]*+)?>%b<\w++[\s>/]" % (_HTML_ELEMENT, _LINE_END)
_XML = FileSignature(
    rb"<\?xml\s|<!DOCTYPE\s|<[\w:]++\s[^<>]*?xmlns[:=]|" + _NESTED_TAGS,
    "XML",
    "Export its text as JSON Lines or CSV, with pandas.read_xml, say.",
)
# JSON on one line is rejected record by record, so these are the other layouts.
_JSON_BEGINNINGS = (
    rb"\[\s*+\{\s*+%b" % _JSON_KEY,  # an array of objects
    rb"\{%b%b" % (_LINE_END, _JSON_KEY),  # an indented object
    rb"\{ *+%b[^\r\n]*?[,\[{]%b[\"{]" % (_JSON_KEY, _LINE_END),  # one that is wrapped
)
_TO_PLAIN_TEXT = "Convert it to plain text, with pandoc, say."
_FORMATS = FileSignatures(
    _HTML,
    _XML,
    FileSignature(b"|".join(_JSON_BEGINNINGS), "JSON", "Use --format json."),
    FileSignature(
        rb"%b(?:\[\s*+)?\{\s*+%b" % (SCRIPT_PREFIX, _JSON_KEY),
        "JSON in a line of JavaScript",
        "Use --format json.",
    ),
    FileSignature(FROM_LINE, "a mailbox", "Use --format mail."),
    FileSignature(
        rb"(?=%b(?i:From):)%b%b" % (_HEADERS, _HEADERS, _MAIL_HEADER),
        "a mail message",
        "Use --format mail.",
    ),
    FileSignature(
        b"|".join(
            (
                rb"\d++%b\d++:\d\d:\d\d[,.]\d++ *+-->" % _LINE_END,  # SubRip
                rb"WEBVTT(?:\s|$)",
                rb"\[Script Info\]",  # SubStation Alpha
                rb"\d++:\d\d:\d\d\.\d{3},\d++:\d\d:\d\d\.\d{3}%b" % _LINE_END,  # SubViewer
                rb"\{\d++\}\{\d++\}",  # MicroDVD
                rb"\[(?:ar|ti|al):[^\]\n]*+\].*?\n\[\d\d:\d\d[.:\]]",  # LRC
            )
        ),
        "subtitles",
        "Keep only the spoken text, without the numbers and times.",
    ),
    FileSignature(rb"\{\\rtf\d", "an RTF document", _TO_PLAIN_TEXT),
    FileSignature(rb"(?:%[^\n]*+\n\s*+)*+\\documentclass[\[{]", "LaTeX", _TO_PLAIN_TEXT),
    FileSignature(rb"@(?i:article|book|inproceedings|misc)\{", "a BibTeX file"),
    FileSignature(rb"%!PS", "a PostScript document"),
    FileSignature(rb"BEGIN:VCALENDAR", "an iCalendar file"),
    FileSignature(rb"BEGIN:VCARD", "a vCard file"),
    FileSignature(rb"WARC/\d\.\d++%bWARC-" % _LINE_END, "a web archive (WARC)"),
    FileSignature(
        rb"(?:--\s++)?-- (?:MySQL|MariaDB|PostgreSQL database) dump|PRAGMA foreign_keys=OFF;",
        "an SQL dump",
    ),
    FileSignature(rb"# (?:sent_id|newdoc id|global\.columns) = ", "a CoNLL-U treebank"),
    FileSignature(
        rb"version https://git-lfs", "a Git LFS pointer", "Fetch the file with `git lfs pull`."
    ),
)
# These may begin with any tag.
_BY_EXTENSION = {
    **dict.fromkeys((".html", ".htm", ".xhtml"), _HTML),
    **dict.fromkeys((".xml", ".rss", ".atom"), _XML),
}


def refuse_foreign(name: str, head: bytes, options: ReadOptions) -> None:
    """`head` is the beginning of a file that is to be read as text, in UTF-8."""
    head = head[:HEAD_BYTES].lstrip()
    signature = _FORMATS.first_in(head)
    if head.startswith(b"<"):
        signature = _markup_to_refuse(name, head, signature, options)
    if signature is None or options.as_text:
        return
    if options.json_as_text and signature.kind.startswith("JSON"):
        return
    raise InputError(
        f"{name} is {signature.kind}, and not plain text.",
        f"{signature.remedy} Or add --as-text to read it as it is.",
    )


def _markup_to_refuse(
    name: str, head: bytes, signature: FileSignature | None, options: ReadOptions
) -> FileSignature | None:
    extension = extension_of(name)
    if extension == ".md":
        return None  # It may begin with any HTML.
    if signature is not _HTML:
        signature = _BY_EXTENSION.get(extension, signature)
    # The tokeniser removes the markup of a page that is one sample.
    has_a_page_a_line = head.splitlines()[0].rstrip().lower().endswith(b"</html>")
    if signature is _HTML and (options.sample_per == "file" or has_a_page_a_line):
        return None
    return signature

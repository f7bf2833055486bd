"""A format that is not ours is named, or read. Prose that only resembles one is still prose."""

import email.message
import mailbox

import pyarrow
import pytest

import ri_stream
from ri_stream.errors import InputError
from ri_stream.sources.records import Sample
from tests.sources.files.reading import (
    append,
    digest_of,
    ingest_files,
    rejects,
    samples_in,
    saved,
    texts_in,
)
from tests.sources.inputs.examples import BADGERS, OTTERS

PAGE = "<!DOCTYPE html>\n<html><style>\np { margin: 0 }\n</style><p>otters hold\nhands</p></html>\n"
FOREIGN = [
    ("a.txt", PAGE, "an HTML page.*--sample-per file"),
    ("a.htm", "<div>\n<p>otters</p></div>\n", "an HTML page"),
    ("a.txt", '<?xml version="1.0"?>\n<posts><row Body="otters" /></posts>\n', "XML"),
    ("dump", '<mediawiki xmlns="http://example.org/">\n</mediawiki>\n', "XML"),
    ("dump", '<posts>\n  <row Body="otters" />\n</posts>\n', "XML"),
    ("a.xml", '<row Body="otters" />\n', "XML"),
    ("a.srt", "\ufeff1\r\n00:00:01,000 --> 00:00:03,500\r\nThe otters\r\n", "subtitles"),
    ("a.txt", "WEBVTT\n\n00:01.000 --> 00:03.500\nThe otters\n", "subtitles"),
    ("a.ass", "[Script Info]\nTitle: Otters\n", "subtitles"),
    ("a.sbv", "0:00:01.000,0:00:03.500\nThe otters\n", "subtitles"),
    ("a.log", '{\n  "id": 0,\n  "text": "otters"\n}\n', "JSON.*--format json"),
    ("a.log", '{"id": 0,\n "text": "otters"}\n', "JSON.*--format json"),
    ("a.txt", '[{"text": "otters"}]', "JSON.*--format json"),
    ("a.js", 'window.YTD.tweets.part0 = [\n  {\n    "tweet" : {}\n  }\n]', "JSON.*--format json"),
    ("inbox", "From a@example.org Sun Mar  1 12:00:00 2026\nSubject: x\n\nhi\n", "a mailbox"),
    ("1.", "Message-ID: <1@example.org>\nFrom: a@example.org\n\nhi\n", "a mail.*--format mail"),
    ("a.rtf", r"{\rtf1\ansi otters}", "an RTF document"),
    ("a.tex", "% notes\n\\documentclass{article}\n", "LaTeX"),
    ("a.ics", "BEGIN:VCALENDAR\n", "an iCalendar file"),
    ("a.wet", "WARC/1.0\r\nWARC-Type: warcinfo\r\n", "a web archive"),
    ("a.sql", "--\n-- PostgreSQL database dump\n--\n", "an SQL dump"),
    ("a.txt", "version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"),
]
PROSE = [
    ("a.txt", "From the river we walked home on Sun Mar 1.\n"),
    ("a.txt", "From: the keeper\nTo: all staff\n\nThe otters are back.\n"),
    ("a.txt", "1\nIt was 00:00:01 when they came.\n"),
    ("a.txt", "WEBVTTs and their uses\n"),
    ("a.txt", 'Write <?xml version="1.0"?> first.\n<html>\n'),
    ("a.txt", "<p>One comment</p>\n<p>Another</p>\n"),
    ("a.txt", '<div>\n<img src="a.png">\n</div>\n'),
    ("a.txt", "<html><p>A page</p></html>\n<html><p>on each line</p></html>\n"),
    ("wiki_00", '<doc id="1" url="u" title="Otter">\nOtter\n\nOtters swim.\n</doc>\n'),
    ("README.md", '<p align="center">\n  <img src="logo.png">\n</p>\n\n# Otters\n'),
    ("a.log", "<ada> hello\n<bo> hello\n"),
    ("a.log", '[2026-03-01 12:00:00] INFO {"user": 7} signed in\n'),
    ("a.log", "[00:01.250] started\n[main] {\n"),
    ("a.txt", "{\nA stage direction\n}\n"),
    ("a.txt", "[\nsic]\n"),
    ("a.txt", "ORC armies march\n"),
]


@pytest.mark.parametrize(("name", "content", "kind"), FOREIGN, ids=[row[2] for row in FOREIGN])
def test_another_format_is_refused_by_its_name_unless_it_is_meant(tmp_path, name, content, kind):
    path = saved(tmp_path / name, content)
    with pytest.raises(InputError, match=f"{name} is {kind}.*--as-text"):
        texts_in(path)
    assert texts_in(path, as_text=True)


@pytest.mark.parametrize(("name", "content"), PROSE)
def test_prose_and_logs_are_never_taken_for_another_format(tmp_path, name, content):
    assert texts_in(saved(tmp_path / name, content)) == list(filter(None, content.splitlines()))


def test_a_page_is_read_as_one_sample(tmp_path):
    found = ingest_files(tmp_path / "index", saved(tmp_path / "a.html", PAGE), sample_per="file")
    assert found == digest_of(tmp_path / "clean", OTTERS)


def message(number, text, **content):
    made = email.message.EmailMessage()
    made["Message-ID"] = f"<{number}@example.org>"
    made["Subject"] = "Café"
    made["Date"] = "Sun, 01 Mar 2026 12:00:00 +0000"
    made.set_content(text, **content)
    return made


def mailbox_of(path, *messages):
    box = mailbox.mbox(path)
    for each in messages:
        box.add(each)
    box.close()
    return path


def test_a_mailbox_gives_the_decoded_text_of_each_message(tmp_path):
    texts = ["the café " * 20 + "is open\n", "выдры\n", "From here on\n"]
    messages = [
        message(0, texts[0], cte="quoted-printable"),
        message(1, texts[1], cte="base64", charset="koi8-r"),
        message(2, texts[2], cte="base64"),
    ]
    messages[1].add_alternative("<p>the same as a page</p>", subtype="html")
    messages[2].add_attachment("an attached text", filename="a.txt")
    path = mailbox_of(tmp_path / "a.mbox", *messages)
    samples = samples_in(path, id_field="id", time_field="date", title_field="subject")
    assert [sample.text.decode().strip() for sample in samples] == list(map(str.strip, texts))
    assert samples[1] == Sample(samples[1].text, "<1@example.org>", 1_772_366_400_000, "Café")
    assert texts_in(saved(tmp_path / "a.eml", bytes(messages[1]))) == [texts[1]]


def test_a_mailbox_may_grow_and_a_bad_message_costs_only_itself(tmp_path):
    path = mailbox_of(tmp_path / "a.mbox", message(0, OTTERS))
    ingest_files(tmp_path / "index", path)
    bad = "From a Sun Mar  1 12:00:00 2026\nContent-Type: text/plain; charset=klingon\n\nx\n\n"
    append(path, bad)
    mailbox_of(path, message(1, BADGERS))
    found = ingest_files(tmp_path / "index", path, skip_bad=True)
    assert found == digest_of(tmp_path / "clean", OTTERS, BADGERS)
    assert [reason for _, reason in rejects(tmp_path / "index")] == ["mail"]


def test_the_library_asks_for_a_column_of_a_table(tmp_path):
    index = ri_stream.Index(tmp_path / "index")
    table = pyarrow.table({"id": ["a"], "text": [OTTERS]})
    for write in (index.add, index.put):
        with pytest.raises(InputError, match="Give a column"):
            write(table)

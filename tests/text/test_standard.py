"""The standard tokeniser on text as people write it."""

import doctest
import hashlib
import html
import html.entities
import html.parser
import logging
import random
import tracemalloc

import pytest

from ri_stream.text import markup, segmentation
from ri_stream.text.tokens import (
    FIELD_BREAK,
    Tokenizer,
    encode_text,
    join_items,
    join_phrase,
    stored_words,
)


def terms(text, language=None):
    """The same from the query path and from the ingest path."""
    tokenizer = Tokenizer(language=language)
    (joined,) = tokenizer.scan([encode_text(text)]).joined()
    assert stored_words(joined) == tokenizer.words(text)
    return joined.decode()


EXAMPLES = {
    "C, C++, C#, F# and .NET; a net": "c c++ c# f# and .net a net",
    "COVID-19, GPT-3.5, Node.js, U.S. or U.S, new_york": (
        "covid 19 gpt 3.5 node.js u.s or u.s new_york"
    ),
    "It cost 1,000.50 in 1,2,3.Next ASP.Net... Ph.D.": (
        "it cost 1,000.50 in 1 2 3 next asp.net ph.d"
    ),
    "RT @user_1: tea &amp; cake #otter https://t.co/H1ab": "rt @user_1 tea cake #otter",
    "mail jo.e+x@mail.example.org, www.a.example/x or bit.ly/x1": "mail or",
    "hi @ann@social.example, react@18.2 #12": "hi @ann react 18.2 12",
    "ha😂😂 👩🏽‍💻 ❤️ ❤ 🇫🇷🇩🇪 1️⃣ Java™": "ha 😂 😂 👩🏽‍💻 ❤ ❤ 🇫🇷 🇩🇪 1⃣ java",
    "İyi iyi İzmir": "iyi iyi izmir",
    "de l'eau, d’eau, qu'il; don't o'clock": "de l eau d eau qu il don't o'clock",
    "Maße Masse Straße δρόμος ΔΡΌΜΟΣ": "maße masse straße δρόμος δρόμος",
    'كتاب كِتَاب كتــاب סֵפֶר צה"ל צה״ל': 'كتاب كتاب كتاب ספר צה"ל צה"ל',
    "我喜欢北京https://a.example/x很好 #北京": "我 喜 欢 北 京 很 好 #北京",
    "half\ud83dpair": "half pair",
    # HTML and XML
    '<p>I don&#39;t <a href="https://a.example/n" rel=x>#<span>nature</span></a></p>': (
        "i don't #nature"
    ),
    '<span class="invisible">https://</span><span>a.example/pa</span>th end': "end",
    "one<br>two<BR/>three<li>four</li>f<b>iv</b>e": "one two three four five",
    "<!DOCTYPE html><style>p {color: red}</style>a<!-- no -->b<script>if (x<y) z</script>": "a b",
    '<doc id="0" url="https://w.example?curid=0" title="Page">': "",
    "<item><name>otter</name><![CDATA[seal]]></item>": "otter seal",
    "a < b, a<b and c>d, Vec<String>, Option<U>, <T>": "a b a b and c d vec string option u t",
    "&lt;p&gt; caf&eacute; R&amp;amp;D &mut x; &copy=1 &nosuch;": "p café r d mut x copy 1 nosuch",
    "https:&#x2F;&#x2F;a.example&#x2F;page gone": "gone",
    "\x1b[32mINFO\x1b[0m from 10.0.0.1 in 3.5 ms": "info from 10.0.0.1 in 3.5 ms",
    # Markdown
    '**Bold** _it_ [text](../a_(b).md "Title") ![alt](i.png) <https://a.example>': (
        "bold it text alt"
    ),
    "[the calendar][cal], a[i][j]\n[cal]: https://a.example/x\n[INFO]: started": (
        "the calendar a i j info started"
    ),
    "```rust\nlet snake\\_case\n```": "let snake_case",
}


@pytest.mark.parametrize("text", EXAMPLES, ids=range(len(EXAMPLES)))
def test_terms_are_what_a_reader_would_name(text):
    assert terms(text) == EXAMPLES[text]


def test_a_rule_applies_wherever_it_falls_in_the_bytes_that_are_read_at_once():
    odd = ["WWW. a", "www.a.example", "a. .net", "C++", "x&amp;y", "e\u0301", "l'eau", "a.com/b"]
    for text in odd:
        for size in range(130):
            assert terms("x" * (size % 2) + " a" * (size // 2) + f" {text} z").endswith(
                f"{terms(text)} z".strip()
            )


def test_a_language_adds_its_own_rules():
    assert terms("Işık ışık İstanbul'da", "tr") == "ışık ışık istanbul da"
    assert terms("Işık") == "işık"
    assert terms("dell'acqua, l'acqua, don't", "it") == "dell acqua l acqua don't"
    assert terms("l'eau don't", "fr") == "l eau don't"


def test_the_example_of_markup_runs():
    assert doctest.testmod(markup) == (0, 1)


def test_markup_gives_the_same_terms_in_a_batch_and_never_crosses_a_field():
    chance = random.Random(0)
    pieces = [
        *'<>/&;[]()"=: \n|',
        "a",
        "p",
        "b",
        "amp",
        "#39",
        "<!--",
        "-->",
        "```",
        "\\_",
        "\x1b[",
    ]
    texts = [
        "".join(chance.choices(pieces, k=chance.randrange(16))).encode().replace(b"|", FIELD_BREAK)
        for _ in range(20_000)
    ]
    tokenizer = Tokenizer()
    for text, joined in zip(texts, tokenizer.scan(texts).joined(), strict=True):
        fields = [tokenizer.words(field) for field in text.split(FIELD_BREAK)]
        assert joined.decode() == " \x1f ".join(" ".join(words) for words in fields if words)


def test_well_formed_html_reads_as_pythons_parser_reads_it():
    chance = random.Random(1)

    def element(depth):
        if depth == 0 or chance.random() < 0.3:
            return html.escape(chance.choice(["otter ", "a<b ", "R&D", "don't ", "café ", '"x" ']))
        name = chance.choice(["p", "div", "span", "em", "a", "td", "my-widget"])
        attributes = chance.choice(["", ' class="a b"', " id=x hidden", " title='a > b'\n lang=en"])
        return f"<{name}{attributes}>{element(depth - 1)}{element(depth - 1)}</{name}>"

    class Reader(html.parser.HTMLParser):
        text = ""

        def handle_data(self, data):
            self.text += data

        def handle_starttag(self, tag, attributes=()):
            self.text += "" if tag in ("span", "em", "a") else " "

        handle_endtag = handle_starttag

    for _ in range(300):
        reader, page = Reader(), element(3)
        reader.feed(page)
        reader.close()
        assert markup.visible_text(page) == reader.text


def test_what_python_decides_is_the_same_in_every_version():
    """A change here would change digests. CI runs this on the oldest and the newest Python."""
    names = [f"&{name}" for name in sorted(html.entities.html5)]
    numbers = [f"&#{number};" for number in (*range(0x300), 0xD800, 0xFFFE, 0x110000, 9999999)]
    every = (chr(point) for point in range(0x20000) if not 0xD800 <= point < 0xE000)
    text = markup.visible_text(" ".join(names + numbers)) + Tokenizer().normalize(" ".join(every))
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "2f16e4006415ff20"


@pytest.mark.parametrize(
    "piece",
    [
        "<a ",
        '<a b="',
        "<!--",
        "<script>",
        "](",
        "](a(",
        "[a]: ",
        "[a][",
        "&amp;",
        "a.",
        "a@",
        "a-",
        "a@a.",
        "\n ",
        "l'",
        "😂\u200d",
    ],
)
def test_broken_markup_that_is_repeated_does_not_hang(piece):
    """Quadratic time would take many minutes."""
    text = "start ]: ``` @ / " + piece * 50_000 + " \n\nend"
    assert terms(text).startswith("start")


@pytest.mark.parametrize("kind", ["standard", "words", "whitespace"])
def test_the_size_limit_holds_after_normalisation(kind):
    tokenizer, limit = Tokenizer(kind), 3_300
    assert not tokenizer.exceeds("\ufdfa".encode() * 100, limit)
    assert tokenizer.exceeds("\ufdfa".encode() * 101, limit)
    assert not tokenizer.exceeds("é".encode() * (limit // 2), limit)
    assert tokenizer.exceeds(b"a" * (limit + 1), limit)
    assert tokenizer.exceeds(b"&#xFDFA;" * 101, limit) == (kind == "standard")


def test_many_chunks_to_normalise_take_memory_in_proportion_to_the_text():
    text = "ﬁ ".encode() * 100_000
    Tokenizer().scan([text[:8]])
    tracemalloc.start()
    tokens = Tokenizer().scan([text])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(tokens) == 100_000
    assert peak < 15 * len(text)


@pytest.mark.parametrize(
    ("tokenizer", "text", "marked"),
    [
        (Tokenizer(), "<p>Tea &amp; <b>C++</b>,</p> see https://a.example/tea", "Tea|C++|see"),
        (Tokenizer(), "L’Eau ﬁne, ΔΡΌΜΟΣ 北京。كِتَاب", "L|Eau|ﬁne|ΔΡΌΜΟΣ|北|京|كِتَاب"),
        (Tokenizer("words", 3), b"Stra\xc3\x9fe-Otter\xffseal", "Str|Ott|sea"),
        (Tokenizer("items"), join_items(["whole milk", "A-1"]), "whole milk|A-1"),
    ],
)
def test_spans_point_at_each_token_in_the_text_that_a_reader_sees(tokenizer, text, marked):
    visible, spans = tokenizer.spans(text)
    assert [span.word for span in spans] == tokenizer.words(text)
    assert "|".join(visible[span.start : span.end] for span in spans) == marked


def test_a_phrase_is_shown_as_it_is_written():
    for text in "new york", "北京", "北京 2008", "rio de janeiro":
        assert join_phrase(Tokenizer().words(text)) == text


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("ฉันชอบกินข้าวผัดกับไข่ดาวทุกเช้าก่อนออกไปทำงาน", "PyThaiNLP"),
        ("今天北京的天气非常好我们一起去公园", "--tokenizer whitespace"),
        ("แมว กิน ปลา 我 喜欢 北京 的 天气", None),
    ],
)
def test_text_that_needs_a_segmenter_is_said_to_once(text, advice, caplog):
    segmentation._warn.cache_clear()
    with caplog.at_level(logging.WARNING):
        Tokenizer().scan([text.encode()])
        Tokenizer().scan([text.encode()])
    assert [advice in message for message in caplog.messages] == ([True] if advice else [])

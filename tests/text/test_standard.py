"""The standard tokeniser on text as people write it."""

import doctest
import hashlib
import html
import html.entities
import html.parser
import logging
import random
import re
import tracemalloc
from pathlib import Path

import pytest

from ri_stream.text import markup, segmentation
from ri_stream.text.standard import VERSIONS
from ri_stream.text.tokens import (
    FIELD_BREAK,
    Tokenizer,
    encode_text,
    join_items,
    join_phrase,
    stored_words,
)


def terms(text, language=None, version=2):
    """The same from the query path and from the ingest path."""
    tokenizer = Tokenizer(language=language, version=version)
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
    "&lt;p&gt; caf&eacute; &amp;amp; &mut x; &copy=1 &nosuch;": "p café mut x copy 1 nosuch",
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


# A text, its terms in version 1, and its terms in version 2.
CHANGES = [
    # Slack, Discord and IRC
    ("see <https://a.example/x?y=1|the guide> now", "see guide now", "see the guide now"),
    ("<mailto:jo@a.example|the keeper>", "the keeper", "the keeper"),
    ("<@U012AB3CD> <#C024BE7LR|river> <!here>", "@u012ab3cd #c024be7lr river here", "#river @here"),
    ("<@U012|ann> <!subteam^S1|@ops>", "@u012 ann subteam s1 @ops", "@ann @ops"),
    ("<@!8035> <#1037> <a:otter:2161> <t:1618:R>", "8035 1037 a otter 2161 t 1618 r", "otter"),
    ("\x0304,01red\x03 alert", "04 01red alert", "red alert"),
    # BBCode
    ("[url=https://a.example]the guide[/url]", "url guide url", "the guide"),
    ("[B]o[i]t[/i]ter[/B] [color=red]x[/color]", "b o i t i ter b color red x color", "otter x"),
    ("[img]https://a.example/i.png[/img]deep", "img", "deep"),
    ('[quote="Ann, post:1"] [*]tea', "quote ann post 1 tea", "tea"),
    ("[b:1a2b]x[/b:1a2b] [youtube]dQw4[/youtube]", "b 1a2b x b 1a2b youtube dqw4 youtube", "x"),
    ("[b]bold to the end", "b bold to the end", "bold to the end"),
    ("[I] agree", "i agree", "i agree"),
    ("a[i] [INFO] [/tmp] [code](x) [sic]", "a i info tmp code sic", "a i info tmp code sic"),
    # Wikis and trackers
    ("[[Lutra lutra|otter]]s [[seal]]", "lutra lutra otter s seal", "otters seal"),
    ("[[https://a.example][the guide]]", "", "the guide"),
    ("[guide|https://a.example]s {code:java} [~ann]", "guide code java ann", "guide s @ann"),
    ("[id123|Анна], {code: 404}", "id123 анна code 404", "анна code 404"),
    # Where a link ends
    ("https://a.example/xนาก https://a.example/ນາກ https://a.example/ភេ", "", "นาก ນາກ ភេ"),
    ("https://t.co/x1выдра https://ru.example/wiki/Выдра", "", "выдра"),
    ("https://a.example[the guide] https://[::1]/x?a[0]=b|c", "guide", "the guide"),
    # Topics that end with a second #
    ("#水獭#今天", "#水獭 #今天", "#水獭 今 天"),
    ("#世界 水獭#好＃海豹＃吗", "#世界 水 獭 #好 #海豹 #吗", "#世界 水 獭 好 #海豹 吗"),
    ("#水獭##海豹#, #猫 #犬 #a 😂#b", *["#水獭 #海豹 #猫 #犬 #a 😂 #b"] * 2),
    # Characters that NFKC respells
    ("น้ำ น\u0e4d\u0e49า ນ້ຳ", "น้\u0e4dา น\u0e4d\u0e49า ນ້\u0ecdາ", "น้ำ น้ำ ນ້ຳ"),
    ("ㅋㅠ ﾻﾻ", "큐 \u110f\u110f", "ㅋㅠ ㅋㅋ"),
    ("10² 1½ nº №5 ①tea և", "102 11 2 no no5 1tea եւ", "10² 1½ nº 5 1 tea և"),
    ("ｆｕｌｌ 𝐛𝐨𝐥𝐝 ﬁne CO₂ ｶﾞ", *["full bold fine co2 ガ"] * 2),
    # Digits and joiners
    ("۱۴۰۵ ١٬٤٠٥ ३٫५ ๒๕", "۱۴۰۵ ١ ٤٠٥ ३ ५ ๒๕", "1405 1,405 3.5 25"),
    ("می\u200cروم کار\u200cها a\u200cb", "میروم کارها ab", "می\u200cروم کارها ab"),
    ("ශ්\u200dරී അവന്\u200d", "ශ්රී അവന്", "ශ්\u200dරී അവൻ"),
    # Punctuation inside a word
    ("AT&T's R&amp;D, S&P500, M&Ms", "at t's r d s p500 m ms", "at&t's r&d s&p500 m&ms"),
    ("salt&pepper ?a=b&c=d a&&b", *["salt pepper a b c d a b"] * 2),
    ("col·lecció coŀlecció a·b", "col lecció col lecció a b", "col·lecció col·lecció a b"),
]

# A language, a word's spelling as a token, and its other spellings.
VARIANTS = [
    ("ar", "احمد", "أحمد|أَحْمَد"),
    ("ar", "كيف", "کیف"),
    ("el", "δρομος", "δρόμος|ΔΡΟΜΟΣ"),
    ("fa", "کتاب یک", "كتاب يك|ﻛﺘﺎﺏ ﻳﻚ"),
    ("fa", "نمی\u200cروم", "نمی روم|نمیروم|نمي روم|نمي\u200c\u200cروم"),
    ("fa", "کتاب\u200cهای", "کتاب های|کتابهای|كتاب هاي"),
    ("fa", "می\u200cتوان", "میتوان"),
    ("fa", "کارها", "کار ها|کار\u200cها"),
    ("fa", "میز میلیون میدان تنها 12 می سال", "ميز ميليون ميدان تنها ۱۲ می سال"),
    ("fr", "l oeuvre", "l’Œuvre"),
    ("hi", "जरूर पढ़ें", "ज़रूर पढ़ें"),
    ("ro", "știință", "Ştiinţă"),
    ("ru", "живет в реке мой", "ЖИВЁТ в реке́ мой|живе\u0308т в рекѐ мои\u0306"),
    ("uk", "м'ясо", "мʼя́со|м’ясо"),
    ("ur", "کہ", "كه"),
    ("vi", "hoà thuỷ khoẻ đà quý", "Hòa THỦY khỏe Ðà qúy|ho\u0300a thuỷ khoẻ đà quý"),
]


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("text", EXAMPLES, ids=range(len(EXAMPLES)))
def test_terms_are_what_a_reader_would_name(text, version):
    assert terms(text, version=version) == EXAMPLES[text]


@pytest.mark.parametrize(("text", "old", "new"), CHANGES, ids=range(len(CHANGES)))
def test_version_2_reads_more_and_version_1_stays_as_it_was(text, old, new):
    assert terms(text, version=1) == old
    assert terms(text, version=2) == new


@pytest.mark.parametrize(("language", "token", "others"), VARIANTS, ids=range(len(VARIANTS)))
def test_a_language_gives_the_variants_of_a_word_one_token(language, token, others):
    for text in token, *others.split("|"):
        assert terms(text, language) == token
        assert terms(text, language, version=1) == terms(text, version=1)


@pytest.mark.parametrize("language", VERSIONS[2].languages)
def test_a_language_gives_the_same_terms_in_a_batch(language):
    chance = random.Random(language)
    rules = VERSIONS[2].languages[language]
    pieces = [*rules.variants, *rules.variants.values(), *"aIʼ' |.\u200c", " ", "x" * 31]
    if language == "fa":
        pieces += ["می", "نمي", "روم", "کتاب", "ها", "تر", "ماه", "۱"] * 2
    texts = [
        "".join(chance.choices(pieces, k=chance.randrange(9))).encode().replace(b"|", FIELD_BREAK)
        for _ in range(500)
    ]
    for tokenizer in Tokenizer(language=language), Tokenizer(truncate=3, language=language):
        tokens = tokenizer.scan(texts)
        assert len(set(tokens.words())) == len(tokens.words())
        for text, joined in zip(texts, tokens.joined(), strict=True):
            words = tokenizer.words(text)
            assert stored_words(joined) == words
            assert [span.word for span in tokenizer.spans(text)[1]] == words


def test_a_rule_applies_wherever_it_falls_in_the_bytes_that_are_read_at_once():
    odd = ["WWW. a", "www.a.example", "a. .net", "C++", "x&amp;y", "e\u0301", "l'eau", "a.com/b"]
    odd += ["R&D", "[QUOTE] a", "#水#好"]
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


@pytest.mark.parametrize("module", [markup, segmentation])
def test_the_examples_run(module):
    assert doctest.testmod(module) == (0, 1)


@pytest.mark.parametrize("version", VERSIONS)
def test_markup_gives_the_same_terms_in_a_batch_and_never_crosses_a_field(version):
    chance = random.Random(0)
    pieces = [
        *'<>/&;[]()"=: \n|$#＃水{}~1\x03', "a", "p", "b", "amp", "#39", "<!--", "-->", "```", "\\_",
        "\x1b[", "[[", "]]", "[/", "[Quote", "[url=", "[id1|", "{code", "<@U01", "<ftp://a|",
    ]  # fmt: skip
    texts = []
    for _ in range(20_000):
        text = "".join(chance.choices(chance.sample(pieces, 7), k=chance.randrange(12)))
        texts.append(text.encode().replace(b"$", FIELD_BREAK))
    tokenizer = Tokenizer(version=version)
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
        assert VERSIONS[2].visible_text(page) == reader.text


@pytest.mark.parametrize(
    ("version", "checksum"), [(1, "2f16e4006415ff20"), (2, "6f231d2faea28297")]
)
def test_what_python_decides_is_the_same_in_every_version(version, checksum):
    """A change here would change digests. CI runs this on the oldest and the newest Python."""
    names = [f"&{name}" for name in sorted(html.entities.html5)]
    numbers = [f"&#{number};" for number in (*range(0x300), 0xD800, 0xFFFE, 0x110000, 9999999)]
    every = (chr(point) for point in range(0x20000) if not 0xD800 <= point < 0xE000)
    text = VERSIONS[version].visible_text(" ".join(names + numbers))
    text += Tokenizer(version=version).normalize(" ".join(every))
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == checksum


@pytest.mark.parametrize(
    "piece",
    [
        "<ftp://a|", "<@U01|", "[b ", "[url=", "[img]", "[img ", "[[a|", "[[a:a][", "[id1|", "[a:",
        "{code:", "#水", "www.?[", "a&", "ب\u200c",
        "<a ", '<a b="', "<!--", "<script>", "](", "](a(", "[a]: ", "[a][", "&amp;", "a.", "a@",
        "a-", "a@a.", "\n ", "l'", "😂\u200d",
    ],
)  # fmt: skip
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
        (Tokenizer(language="fa"), "(می روم) كتاب\u200cها،۱۲", "می روم|كتاب\u200cها|۱۲"),
        (Tokenizer(language="ru"), "«Живёт»,реке́", "Живёт|реке́"),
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
    segmentation._warn_once.cache_clear()
    with caplog.at_level(logging.WARNING):
        Tokenizer().scan([text.encode()])
        Tokenizer().scan([text.encode()])
    assert [advice in message for message in caplog.messages] == ([True] if advice else [])


@pytest.mark.parametrize(
    ("kind", "query", "words"),
    [
        ("whitespace", "水獭喜欢游泳", "水獭 喜欢 游泳"),
        ("whitespace", "研究生命起源", "研究 生命 起源"),
        ("whitespace", "iPhone手机多少钱？ 水獭", "iphone 手机 多少钱? 水獭"),
        ("whitespace", "コーヒーカップを買う", "コーヒー カップ を 買う"),
        ("whitespace", "phonecase 火车", "phonecase 火车"),
        ("standard", "水獭喜欢", "水 獭 喜 欢"),
        ("standard", "แมวกินปลา" * 9, " ".join(["แมว กิน ปลา"] * 9)),
        ("items", "水獭喜欢", "水獭喜欢"),
    ],
)
def test_a_query_without_spaces_is_split_into_known_words(kind, query, words):
    chinese = "水 水獭 喜欢 游泳 研究 研究生 生命 命 起源 手机 iphone phone case"
    known = f"{chinese} コーヒー カップ を 買う แมว ก กิน ปลา".split()
    assert Tokenizer(kind).query_words(query, known.__contains__) == words.split()


def test_the_manuals_table_of_terms_is_true():
    manual = Path(__file__).parents[2] / "docs" / "terms.md"
    table = manual.read_text().partition("| Text | Terms |\n|---|---|\n")[2].partition("\n\n")[0]
    rows = [re.findall("`([^`]+)`", line) for line in table.splitlines()]
    assert len(rows) > 5
    for text, *expected in rows:
        assert terms(text).split() == expected

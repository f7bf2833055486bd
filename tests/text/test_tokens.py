import hashlib
import random
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ri_stream.text import characters
from ri_stream.text.merging import merge_vocabularies
from ri_stream.text.standard import VERSIONS
from ri_stream.text.tokens import STORED, Tokenizer
from tests import reference

TRICKY = (
    "aAbZ09 '’‘-_.\t\n\0ßẞİıΣςǅﬁ½²Å\u212bée\u0301\u0323\u0345ᾳ\u00ad\u200d\u200b\u00a0´"
    "हिन्दी\u093c漢字ひらカタｶﾞ각\u1100\u1161\u11a8Жё𐐀𐐨𝐀😀\ufe0f\u0338=\u0378\ufdfa\u05b4\u05bc"
)
ASSIGNED = [chr(point) for point in range(0x110000) if characters.kinds_of(chr(point)) != "U"]
ASSIGNED = [char for char in ASSIGNED if unicodedata.category(char) not in ("Cs", "Co")]
# Pieces that meet the standard tokeniser's rules, and their edges.
PIECES = [
    *TRICKY, *".,_'#@+/:\" ", *"．，＃＋ｎ״׳™σI",
    " ", " ", ".", "net", "Net", "NET", "www", "com", "http", "://",
    "l", "qu", "dell", "e", "é", "C", "Ab", "1", "000", "++", "צה", "ל", "كت", "\u0640", "\u0650",
    "\u0307", "👩", "🏽", "\u200d", "🇫", "\u20e3", "❤", "x" * 30, "mailto:",
    "&", "&", "=", "·", "ŀ", "\u200c", "ب", "ر", "۴", "٫", "٬", "²", "½", "º", "①", "№", "ㅋ", "ㅠ",
    "ﾻ", "ำ", "\u0e4d", "\u0e49", "า", "ന്", "්", "ර", "Ꭰ", "ѐ", "ș",
]  # fmt: skip
LINK_PIECES = [
    "http://", "www.", "a.com/", *"?[]|/:.aA1 ", "[::1]", "я", "ก", "é", "«", "।", "漢", "ب",
]  # fmt: skip
TOKENIZERS = st.builds(
    Tokenizer, st.sampled_from(["words", "whitespace"]), st.sampled_from([0, 3])
) | st.just(Tokenizer("items"))


def without_markup(tokenizer, text):
    """The reference knows nothing of markup, which random text sometimes holds."""
    if tokenizer.kind != "standard":
        return text
    return VERSIONS[tokenizer.version].visible_text(text)


def scanned(tokenizer, texts):
    tokens = tokenizer.scan([text.encode() for text in texts])
    words = ["", *tokens.words()]
    by_number = " ".join(words[number] or "\n" for number in tokens.ids.tolist())
    joined = [line.decode() for line in tokens.joined()]
    assert joined == [line.strip(" ") for line in by_number.split("\n")[:-1]]
    return [line.split(" ") if line else [] for line in joined]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don’t say 'no' to the 1990's", "don't say no to the 1990 s"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("漢字とカタカナ", "漢 字 と カタカナ"),
        ("co\u00adop\u200derate STRASSE Straße", "cooperate strasse strasse"),
        ("cafe\u0301 café ｃａｆé", "café café café"),
        ("snake_case x86-64 ❤\ufe0f", "snake case x86 64"),
        (f"{'a' * 64} {'b' * 65} {'𐐨' * 64}", f"{'a' * 64} {'𐐨' * 64}"),
        ("a\U00011f04b", "a b"),  # a Kawi letter, which came after Unicode 14
    ],
)
def test_words_are_as_the_manual_says(text, words):
    assert Tokenizer("words").words(text) == words.split()
    assert scanned(Tokenizer("words"), [text]) == [words.split()]


@settings(max_examples=300)
@given(TOKENIZERS, st.lists(st.text(TRICKY, max_size=80), max_size=4))
def test_the_plain_tokenisers_agree_with_the_reference(tokenizer, texts):
    expected = [reference.tokenise(text, tokenizer.kind, tokenizer.truncate) for text in texts]
    assert [tokenizer.words(text) for text in texts] == expected
    assert scanned(tokenizer, texts) == expected


@pytest.mark.parametrize("truncate", [0, 3, 17])
@pytest.mark.parametrize("kind", ["standard", "words", "whitespace"])
def test_ascii_is_read_alike_wherever_the_scanners_64_bytes_end(kind, truncate):
    chance, tokenizer = random.Random(kind), Tokenizer(kind, truncate)
    words = ["a", "7", "Zq", "000", "x" * 15, "Y" * 16, "z" * 63]
    others = [*map(chr, range(128)), *" .,_'" * 12, *" " * 60, "é"]
    texts = ["a " * 300] + [
        "".join(chance.choice(chance.choice([words, others])) for _ in range(chance.randrange(90)))
        for _ in range(600)
    ]
    expected = [
        reference.tokenise(without_markup(tokenizer, text), kind, truncate) for text in texts
    ]
    assert scanned(tokenizer, texts) == expected


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("pieces", "truncate", "language"),
    [
        (PIECES, 0, None),
        (PIECES, 3, "it"),
        (PIECES, 0, "tr"),
        (PIECES, 3, "ru"),
        (LINK_PIECES, 0, None),
    ],
    ids=["plain", "it", "tr", "ru", "links"],
)
def test_the_standard_tokeniser_agrees_with_the_reference(pieces, truncate, language, version):
    tokenizer = Tokenizer("standard", truncate, language, version)
    chance = random.Random(repr(tokenizer))
    texts = [
        "".join(chance.choices(chance.sample(pieces, 8), k=chance.randrange(12)))
        for _ in range(5_000)
    ]
    for text, found in zip(texts, scanned(tokenizer, texts), strict=True):
        expected = reference.tokenise(
            without_markup(tokenizer, text), "standard", truncate, language, version
        )
        assert (tokenizer.words(text), found) == (expected, expected), ascii(text)


@pytest.mark.parametrize(
    ("kind", "version"), [("words", 1), ("whitespace", 1), ("standard", 1), ("standard", 2)]
)
@pytest.mark.slow
def test_every_character_scans_as_in_the_reference_and_reads_back(kind, version):
    shuffled = random.Random(1).sample(ASSIGNED, len(ASSIGNED))
    texts = [" ".join(f"e{char}" for char in ASSIGNED), " ".join(ASSIGNED)]
    texts += ["".join(shuffled[at : at + 9]) for at in range(0, len(shuffled), 9)]
    found = scanned(Tokenizer(kind, version=version), texts)
    assert found == [reference.tokenise(text, kind, version=version) for text in texts]
    assert scanned(STORED, [" ".join(words) for words in found]) == found


def test_an_apostrophe_before_any_cyrillic_character_scans_as_in_the_reference():
    letters = map(chr, range(0x400, 0x500))
    texts = [start + letter + "a" for letter in letters for start in ("l'", "м’", "1'")]
    assert scanned(Tokenizer(), texts) == [reference.tokenise(text, "standard") for text in texts]


def test_an_endless_pile_of_marks_is_one_dropped_token():
    tokens = Tokenizer().scan([("before z" + "\u0301\u0323" * 1_000_000 + " after").encode()])
    assert (tokens.joined(), tokens.dropped) == ([b"before after"], 1)


@given(st.lists(st.lists(st.text("abя", min_size=1, max_size=20), max_size=90), min_size=1))
def test_merged_vocabularies_are_sorted_and_keep_every_word(batches):
    parts = [Tokenizer().scan([" ".join(words).encode()]).vocabulary for words in batches]
    merged, numbers = merge_vocabularies(parts)
    words = merged.words()
    assert words == sorted({word for batch in batches for word in batch})
    for part, renumbering in zip(parts, numbers, strict=True):
        assert [words[number - 1] for number in renumbering[1:]] == part.words()


@pytest.mark.parametrize(
    ("name", "checksum"),
    [
        ("unicode", "aee3eddc601a53b4"),
        ("unicode-standard", "3aae46c55bab84c5"),
        ("unicode-standard-2", "960806b350a230cf"),
    ],
)
def test_the_character_classes_never_change(name, checksum):
    table = Path(characters.__file__).with_name(f"{name}.json").read_bytes()
    assert hashlib.sha256(table).hexdigest().startswith(checksum)

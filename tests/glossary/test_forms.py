"""The rules that look only at letters."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ri_stream.snapshot.builder.glossary.definitions import find_definitions
from ri_stream.snapshot.builder.glossary.edits import VOWELS, NearWords
from ri_stream.snapshot.builder.glossary.variants import american_spellings
from ri_stream.text.tokens import Tokenizer


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("said the International\nMonetary Fund (IMF) today", "imf: international monetary fund"),
        ("an American Automobile Association (AAA) poll", "aaa: american automobile association"),
        (
            "the Organization of Petroleum Exporting Countries (OPEC)",
            "opec: organization of petroleum exporting countries",
        ),
        ("in tumor T cell receptor (TCR) genes", "tcr: t cell receptor"),
        ("by dendritic cells (DCs; see below)", "dcs: dendritic cells"),
        ("an electrocardiogram (ECG)", "ecg: electrocardiogram"),
        ("levels of interleukin-6 (IL-6)", "il 6: interleukin 6"),
        ('the Federal Reserve Board ("FRB")', "frb: federal reserve board"),
        ("we use SSO (single sign-on) here", "sso: single sign on"),
        ("turn on single sign on (sso) pls", "sso: single sign on"),
        ("die Europäische Zentralbank (EZB)", "ezb: europäische zentralbank"),
        ("в Московском государственном университете (МГУ)", "мгу: московском государственном"
         " университете"),
        ("Acme Corp (ACME) said", None),
        ("some examples (see)", None),
        ("it was late. Many Funds (IMF) came", None),
        ("a call of make_list(ML)", None),
        ("the International Monetary Fund (1944)", None),
        ("International trade and Monetary Fund (IMF)", None),
        ("((( ) ()) (\0\0) (İİ) İ İ (İİ)", None),
    ],
)  # fmt: skip
def test_definitions(text, expected):
    found = [f"{short}: {long}" for short, long in find_definitions(text, Tokenizer())]
    assert found == ([expected] if expected else [])


def test_american_spellings_leave_other_words_alone():
    changed = "flavoured flavored realising realizing litres liters anaemia anemia fuelled fueled"
    british = changed.split()[::2]
    others = ["pour", "mourning", "prise", "filled", "stripped", "michael", "poets", "could"]
    found = dict(american_spellings(others + british))
    assert found == dict(zip(british, changed.split()[1::2], strict=True))


def edits_of(word):
    vowels = "".join(map(chr, VOWELS))
    for at in range(2, len(word) - 2):
        before = word[:at]
        if len(word) > 6:
            yield at, before + word[at + 1 :]
        if len(word) >= 6 and at < len(word) - 3:
            if word[at] < word[at + 1]:
                yield at, before + word[at + 1] + word[at] + word[at + 2 :]
            for vowel in vowels.partition(word[at])[2] if at > 2 else "":
                yield at, before + vowel + word[at + 1 :]


PIECES = st.sampled_from(["ba", "be", "ab", "b", "ж1", "7"])


@given(st.sets(st.lists(PIECES, min_size=1, max_size=5).map("".join), min_size=20, max_size=150))
def test_the_kernels_find_what_building_every_string_finds(vocabulary):
    words = sorted(vocabulary)
    near = NearWords(words)
    edits = [(words[word], at, words[other]) for word, at, other in near.edits().tolist()]
    every_edit = [(word, *edit) for word in words for edit in edits_of(word)]
    assert sorted(edits) == sorted(edit for edit in every_edit if edit[2] in vocabulary)
    splits = {tuple(words[at] for at in line) for line in near.splits().tolist()}
    assert splits == {
        (first + second, first, second)
        for first, second in itertools.product(words, repeat=2)
        if first + second in vocabulary and (len(second) > 1 or second.isdigit())
    }

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ri_stream.text.lookup import WantedWords
from ri_stream.text.vocabulary import Vocabulary

SHORT = st.text("ab я", min_size=1, max_size=3).filter(str.strip)
WORDS = st.lists((SHORT | SHORT.map(("x" * 13).__add__)).map(str.encode), unique=True, max_size=40)
# A query may hold control characters, which sort before the newline that ends a word.
UNSTORABLE = st.sets(st.sampled_from([b"a\x01", b"ab\x00", b"\x00" * 9, b"\x01"]))


@given(WORDS, UNSTORABLE, WORDS)
def test_words_are_found_in_a_vocabulary_of_any_order(asked, unstorable, stored):
    wanted = WantedWords(sorted([*asked, *unstorable]))
    places, ids = wanted.in_vocabulary(Vocabulary.of(b"\n".join([b"", *stored, b""])))
    found = [(wanted.words[place], id) for place, id in zip(places, ids, strict=True)]
    assert found == [(word, id) for id, word in enumerate(stored, 1) if word in asked]


@given(WORDS, UNSTORABLE, WORDS.map(sorted), st.data())
def test_any_stretch_of_the_words_is_found_in_a_sorted_block(asked, unstorable, stored, data):
    wanted = WantedWords(sorted([*asked, *unstorable]))
    first = data.draw(st.integers(0, len(wanted)))
    end = data.draw(st.integers(first, len(wanted)))
    utf8 = np.frombuffer(b"\n".join([*stored, b""]), np.uint8)
    places, rows = wanted.in_sorted(utf8, first, end)
    found = [(wanted.words[place], row) for place, row in zip(places, rows, strict=True)]
    stretch = wanted.words[first:end]
    assert found == [(word, row) for row, word in enumerate(stored) if word in stretch]

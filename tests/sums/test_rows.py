import dataclasses
import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ri_stream.errors import StoreError
from ri_stream.native.kernel import kernel
from ri_stream.sums import accumulation, addition, rows
from ri_stream.sums.accumulation import Accumulation
from ri_stream.sums.addition import add_runs
from ri_stream.sums.codec import MAX_CELL_BYTES, write_cell
from ri_stream.sums.contribution import Contribution
from ri_stream.sums.rows import Block, phrase_blocks, rebatch, word_blocks
from ri_stream.sums.settings import Settings
from ri_stream.text.lookup import WantedWords
from ri_stream.text.tokens import FIELD_BREAK, STORED, Tokenizer, join_items
from ri_stream.text.vocabulary import PADDING
from tests import reference
from tests.strategies import PRESETS, SETTINGS, TEXTS, as_table


def tables(values):
    cells = st.dictionaries(st.integers(0, 5) | st.integers(0, 2**20 - 1), values.filter(bool))
    row = st.tuples(values, cells).filter(any)
    return st.dictionaries(st.text("abя", min_size=1, max_size=3), row, max_size=12)


write_one_cell = kernel(write_cell)


def block_of(table):
    words = sorted(table)
    cells = np.zeros(MAX_CELL_BYTES * sum(len(row) for _, row in table.values()) + PADDING, "u1")
    edges = [0]
    for word in words:
        at, previous = edges[-1], -1
        for column, value in sorted(table[word][1].items()):
            at = write_one_cell(cells, at, previous, column, value)
            previous = column
        edges.append(at)
    return Block(
        np.frombuffer("".join(word + "\n" for word in words).encode(), np.uint8),
        np.array([table[word][0] for word in words], np.int64),
        np.array(edges, np.int32),
        cells[: edges[-1] + PADDING],
    )


def table_of(blocks):
    return as_table(block.decode() for block in blocks)


def as_bytes(text):
    """A bar separates fields."""
    return text.encode().replace(b"|", FIELD_BREAK)


def contribution(space, sign, texts):
    tokens = Tokenizer.of(space).scan([as_bytes(text) for text in texts])
    return Contribution.of(space, sign, tokens)


@given(tables(st.integers(-(2**63), 2**63 - 1)))
def test_any_64_bit_rows_survive_the_codec(table):
    assert table_of([block_of(table)]) == table


@given(tables(st.sampled_from([-64, 64, -8192]) | st.integers(1 - 2**63, 2**63 - 1)))
@example({"a": (1, dict.fromkeys(range(500), -64))})  # every cell needs a further byte
def test_a_negated_block_has_the_opposite_of_every_number(table):
    assert table_of([block_of(table).negated()]) == {
        word: (-count, {column: -value for column, value in row.items()})
        for word, (count, row) in table.items()
    }


def test_the_bytes_of_a_row_never_change():
    block = block_of({"a": (1, {0: 1, 200: -3, 70_000: 2**35})})
    assert (
        block.cells[: block.edges[-1]].tobytes().hex(" ")
        == "00 02 c7 01 05 a7 a1 04 80 80 80 80 80 02"
    )


def test_fuzzed_bytes_decode_to_valid_rows_or_are_refused():
    chance, outcomes = random.Random(0), Counter()
    for _ in range(5_000):
        data = bytes(
            chance.choices([0, 1, 2, 127, 128, 255, chance.randrange(256)], k=chance.randrange(24))
        )
        cells = np.frombuffer(data + b"\xff" * PADDING, np.uint8)
        edges = np.array([0, len(data)], np.int32)
        try:
            found = Block(
                np.frombuffer(b"a\n", np.uint8), np.ones(1, np.int64), edges, cells
            ).decode(None, 1_000)
        except StoreError:
            outcomes["refused"] += 1
            continue
        outcomes["read"] += 1
        assert (np.diff(found.columns, prepend=-1, append=1_000) > 0).all()
        assert found.values.all()
    assert min(outcomes["read"], outcomes["refused"]) > 200


@settings(max_examples=50)
@given(
    st.lists(tables(st.integers(-2, 2) | st.integers(-(2**59), 2**59)), max_size=5),
    st.integers(1, 4),
)
def test_runs_add_up_however_they_are_cut(many, step):
    counts, cells = Counter(), {}
    for table in many:
        for word, (count, row) in table.items():
            counts[word] += count
            cells.setdefault(word, Counter()).update(row)
    expected = {word: (counts[word], {c: v for c, v in cells[word].items() if v}) for word in cells}
    runs = [
        [block.part(at, min(at + step, len(block))) for at in range(0, len(block), step)]
        for block in map(block_of, many)
    ]
    assert table_of(rebatch(add_runs(runs, 2**20))) == {
        word: row for word, row in expected.items() if any(row)
    }


@pytest.mark.parametrize("row", [(2**62, {}), (1, {3: 2**62}), (1, {3: -(2**62) - 1})])
def test_a_sum_past_64_bits_is_refused_and_never_wraps(row):
    block = block_of({"a": row})
    with pytest.raises(StoreError, match="64 bits"):
        list(add_runs([[block], [block]], 8))


@settings(max_examples=150)
@given(SETTINGS, st.lists(TEXTS, max_size=6), st.lists(TEXTS, max_size=3))
def test_accumulation_equals_the_reference_after_adding_and_removing(space, kept, removed):
    parts = [(-1, removed), (1, kept[:2] + removed), (1, kept[2:])]
    sums = Accumulation(space, [contribution(space, *part) for part in parts])
    expected = reference.rows(space, kept)
    assert table_of(sums.blocks()) == expected
    for word in expected:
        wanted = WantedWords([b"!", word.encode(), b"\xf4"])
        assert table_of(sums.rows(wanted)) == {word: expected[word]}
    some = sorted(expected, key=str.encode)[::2]
    found = table_of(sums.rows(WantedWords([word.encode() for word in some])))
    assert found == {word: expected[word] for word in some}


FIELDS = st.lists(st.sampled_from("aaabbc|"), max_size=14).map(" ".join)
PHRASES = st.lists(st.lists(st.sampled_from("abcd"), min_size=2, max_size=4).map(" ".join))


@given(SETTINGS, PHRASES, st.lists(FIELDS, max_size=4), st.lists(FIELDS, max_size=3))
def test_no_window_or_phrase_crosses_a_field_and_phrases_leave_words_alone(
    plain, phrases, kept, removed
):
    space = dataclasses.replace(plain, phrases=sorted(set(phrases))) if plain.window else plain
    stored = Tokenizer.of(space).scan(list(map(as_bytes, removed))).joined()
    assert stored == [reference.stored_tokens(space, as_bytes(text)) for text in removed]
    parts = [
        contribution(space, 1, kept + removed),
        Contribution.of(space, -1, STORED.scan(stored)),
    ]
    sums = Accumulation(space, parts)
    texts = list(map(as_bytes, kept))
    expected = reference.rows(space, texts)
    assert table_of(sums.blocks()) == expected
    assert table_of(word_blocks(sums.blocks())) == reference.rows(plain, texts)
    listed = {key[1:]: row for key, row in expected.items() if key.startswith(" ")}
    assert table_of(phrase_blocks(sums.blocks())) == listed
    fields = [field for text in kept for field in (text.split("|") if space.window else [text])]
    once = Counter(word for field in fields for word in set(field.split()) - {"|"})
    assert table_of([sums.sample_counts()]) == {word: (n, {}) for word, n in once.items()}


def test_items_are_summed_exactly_as_they_are_spelt_and_can_be_taken_out():
    space, items = Settings.of("items"), ["aB3x", "Ab3X", "SKU-101", "whole milk", "ﬁ", "u" * 200]
    tokens = Tokenizer.of(space).scan([join_items(items)])
    added = Contribution.of(space, 1, tokens)
    found = table_of(Accumulation(space, [added]).blocks())
    assert list(found) == sorted(items)
    assert found == reference.rows(space, [join_items(items)])
    removed = Contribution.of(space, -1, STORED.scan(tokens.joined()))
    assert table_of(Accumulation(space, [added, removed]).blocks()) == {}


@pytest.mark.parametrize("preset", PRESETS)
def test_frequent_and_rare_words_are_right_across_blocks_and_tasks(preset, monkeypatch):
    monkeypatch.setattr(accumulation, "OCCURRENCES_PER_TASK", 700)
    monkeypatch.setattr(accumulation, "BLOCK_BYTES", 900)
    monkeypatch.setattr(rows, "BLOCK_BYTES", 300)
    chance, space = random.Random(2), Settings.of(preset)
    texts = [" ".join(f"w{int(chance.paretovariate(0.5))}" for _ in range(60)) for _ in range(150)]
    sums = Accumulation(space, [contribution(space, 1, texts)])
    expected = reference.rows(space, texts)
    assert table_of(rebatch(sums.blocks())) == expected
    monkeypatch.setattr(addition, "BLOCK_BYTES", 500)
    thirds = [Accumulation(space, [contribution(space, 1, texts[at::3])]) for at in range(3)]
    assert table_of(add_runs([each.blocks() for each in thirds], space.dimensions)) == expected

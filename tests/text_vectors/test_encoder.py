"""The encoder's kernels, against short and slow versions."""

import functools
import itertools
import math
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ri_stream.native.ops import SEGMENT_BYTES
from ri_stream.snapshot.builder.texts import smoothing
from ri_stream.snapshot.builder.texts.ridge import ridge
from ri_stream.snapshot.builder.texts.word_counts import frequent_words
from ri_stream.snapshot.format.keywords import Keywords, saturated_weights, word_hashes
from ri_stream.snapshot.linalg.dense import normalize
from ri_stream.snapshot.linalg.sparse import Quantized, SparseMatrix
from ri_stream.snapshot.texts import encoder
from ri_stream.snapshot.texts.analyzer import Analyzer
from ri_stream.snapshot.texts.pieces import Speller
from ri_stream.snapshot.texts.short import MAX_SHORT_BYTES
from ri_stream.snapshot.texts.summing import LINEAR, LOGARITHM, TERMS_AT_ONCE, EncoderRows
from ri_stream.snapshot.texts.terms import TermIndex, join_pairs
from ri_stream.sums.cells import Cells
from ri_stream.text.scan import concatenate, cut
from ri_stream.text.scan_table import TEXT_PADDING
from ri_stream.text.tokens import FIELD_BREAK, STORED, Tokenizer

WORDS = ["a", "b", "c", "é", "longerthanthirteen"]
PAIRS = [("a", "a"), ("a", "c"), ("b", "a"), ("é", "é")]
TERMS = TermIndex(WORDS, join_pairs(*np.array([list(map(WORDS.index, p)) for p in PAIRS]).T))
PIECES = ["sp", "##elt"]
OTHER_WORDS = ["live", "spelt", "unknown", "longerthanthirteens"]
STATE = object()

fields = st.lists(st.sampled_from(WORDS + OTHER_WORDS), max_size=8)
texts = st.lists(st.lists(fields, min_size=1, max_size=3), max_size=6)


@functools.cache
def encoder_and_rows(width, damping=None):
    """With a damping, the rows are floats, and nothing is spelt."""
    dense = np.random.default_rng(0).standard_normal((len(TERMS) + 3, width), np.float32)
    table, pieces, live = Quantized.of(dense[:-3]), Quantized.of(dense[-3:-1]), dense[-1:]
    row_of = dict(zip([*WORDS, *PAIRS], table.rows(slice(None)), strict=True)) | {"live": live[0]}
    if damping is None:
        rows = EncoderRows.of_quantized(table, Speller(PIECES), pieces)
        row_of["spelt"] = pieces.rows(slice(None)).sum(axis=0) / math.sqrt(2)
    else:
        rows = EncoderRows.of_vectors(table.cells.astype(np.float32), table.scales, damping)

    def live_rows(vocabulary, places, state):
        found = [place for place in places if vocabulary.words()[place] == "live"]
        return (np.array(found), live) if found else None

    return encoder.TextEncoder(Tokenizer(), TERMS, rows, live_rows), row_of


def as_bytes(text):
    return FIELD_BREAK.join(" ".join(field).encode() for field in text)


@pytest.mark.parametrize(
    ("width", "damping", "damped"),
    [
        (37, None, math.sqrt),
        (150, None, math.sqrt),
        (300, None, math.sqrt),
        (64, LINEAR, float),
        (9, LOGARITHM, math.log1p),
    ],
)
@settings(max_examples=30)
@given(texts)
def test_vector_is_the_sum_of_the_rows_of_words_and_pairs(width, damping, damped, texts):
    ours, row_of = encoder_and_rows(width, damping)
    vectors = ours.encode(list(map(as_bytes, texts)), STATE)
    assert vectors.shape == (len(texts), width)
    for vector, text in zip(vectors, texts, strict=True):
        counts = Counter(term for field in text for term in [*field, *itertools.pairwise(field)])
        rows = [damped(count) * row_of[term] for term, count in counts.items() if term in row_of]
        error = np.abs(vector - normalize(sum(rows, np.zeros(width)))).max()
        assert error < (1e-5 if width < SEGMENT_BYTES else 3e-4)


@pytest.mark.parametrize("terms", [1, TERMS_AT_ONCE, TERMS_AT_ONCE + 1, 2_000])
@pytest.mark.parametrize("cell", [None, -128, 127], ids=["random", "lowest", "highest"])
def test_sums_in_16_bits_neither_overflow_nor_lose_more_than_the_rows_did(terms, cell):
    random = np.random.default_rng(terms)
    dense = random.standard_normal((terms, 300), np.float32) * random.lognormal(0, 2, (terms, 1))
    table = Quantized.of(dense.astype(np.float32))
    if cell:
        table.cells[:, ::3] = cell
    words = [f"w{number}" for number in range(terms)]
    rows = EncoderRows.of_quantized(table, Speller([]), Quantized.of_blocks([], 0, 300))
    ours = encoder.TextEncoder(Tokenizer(), TermIndex(words), rows)
    (vector,) = ours.encode([" ".join(words).encode()])
    # Rounding to bytes has changed a row by 0.007 of its length.
    assert np.linalg.norm(vector - normalize(table.rows(slice(None)).sum(axis=0))) < 0.002


def test_text_whose_rows_are_all_zero_has_no_vector():
    table = Quantized.of(np.zeros((3, 300), np.float32))
    rows = EncoderRows.of_quantized(table, Speller([]), Quantized.of_blocks([], 0, 300))
    ours = encoder.TextEncoder(Tokenizer(), TermIndex(["a", "b", "c"]), rows)
    assert not ours.encode([b"a", b"a b c"]).any()


def random_texts(count):
    chance = random.Random(count)
    words = [*WORDS, *OTHER_WORDS, "<b>A</b>", "l'é", "|"]
    texts = (" ".join(chance.choices(words, k=chance.randrange(20))) for _ in range(count))
    return [text.encode().replace(b"|", FIELD_BREAK) for text in texts]


@pytest.mark.parametrize("count", [30, 3_000], ids=["one batch", "several"])
def test_text_gets_the_same_bits_in_a_batch_of_any_size(count):
    ours, _ = encoder_and_rows(300)
    texts = random_texts(count)
    alone = [ours.encode([text]) for text in texts]
    assert ours.encode(texts).tobytes() == np.concatenate(alone).tobytes()
    step_by_step = np.empty((count, 300), np.float32)
    ours.encode_tokens(Tokenizer().scan(texts), step_by_step)
    assert step_by_step.tobytes() == np.concatenate(alone).tobytes()


# Normalised, it takes many times the bytes, and so no longer fits.
LIGATURE = "ﷺ ".encode()


@pytest.mark.parametrize("piece", [b"a ", b"\xff", b"\xfe", b"%x ", "Ⱥ ".encode(), LIGATURE])
def test_the_longest_short_batch_fits_whatever_it_holds(piece):
    ours, _ = encoder_and_rows(37)
    pieces = (piece % at if b"%" in piece else piece for at in range(MAX_SHORT_BYTES))
    count = (MAX_SHORT_BYTES - TEXT_PADDING - len(b" b a.")) // len(piece.replace(b"%x", b"abcde"))
    texts = (b"".join(itertools.islice(pieces, count)) + b" b a").split(b"\xfe")
    expected = np.empty((len(texts), 37), np.float32)
    ours.encode_tokens(Tokenizer().scan(texts), expected)
    assert expected.any()
    assert ours.encode(texts).tobytes() == expected.tobytes()
    at_once = np.empty_like(expected)
    tokens = ours.encode_if_short(ours.tokenizer, concatenate(texts), at_once)
    if piece == LIGATURE:
        assert tokens is None
    else:
        assert tokens is not None and at_once.tobytes() == expected.tobytes()


def test_threads_share_an_encoder():
    ours, _ = encoder_and_rows(300)
    batches = [random_texts(count) for count in range(200, 208)] * 20
    expected = [ours.encode(batch).tobytes() for batch in batches]
    with ThreadPoolExecutor(4) as pool:
        assert [vectors.tobytes() for vectors in pool.map(ours.encode, batches)] == expected


@given(st.lists(st.integers(0, 30)))
def test_batches_hold_every_text_once(sizes):
    texts = [b"x" * size for size in sizes]
    batches = list(cut(concatenate(texts), 10))
    assert [text for batch in batches for text in texts[batch.rows]] == texts
    assert all(batch.text == concatenate(texts[batch.rows]) for batch in batches)
    assert all(sum(map(len, texts[batch.rows][:-1])) < 10 for batch in batches)


@pytest.mark.parametrize(
    ("word", "pieces"),
    [
        ("unplayed", ["un", "##play", "##ed"]),
        ("play-play", ["play", "play"]),
        ("playxed", ["play", "##ed"]),
        ("漢", ["##漢"]),
        ("un" + "ed" * 8, []),
        ("un" + "ed" * 7, ["un"] + ["##ed"] * 7),
        ("xyzé", []),
    ],
)
def test_word_is_spelt_with_the_longest_pieces(word, pieces):
    speller = Speller(["u", "un", "play", "##play", "##e", "##ed", "##漢"])
    spellings = speller.spell(["un", word, "play"])
    start, end = spellings.starts[1:3]
    assert [speller.pieces[number] for number in spellings.columns] == ["un", *pieces, "play"]
    assert np.linalg.norm(spellings.values[start:end]) == pytest.approx(1 if pieces else 0)


@given(st.lists(st.lists(st.sampled_from(["run", "runs", "แมวกิน", "กิน", "カップ"])), min_size=1))
@settings(max_examples=30)
def test_postings_count_each_key_of_each_word(texts):
    analyzer = Analyzer()
    keywords = analyzer.keywords(STORED.scan([" ".join(text).encode() for text in texts]), 3.0)
    expected = []
    for row, text in enumerate(texts):
        for key, count in Counter(itertools.chain(*analyzer.keys(text))).items():
            (weight,) = saturated_weights(np.float32([count]), np.array([len(text) / 3.0]))
            expected.append((word_hashes([key])[0], row, weight))
    assert postings_of(keywords) == sorted(expected)


def postings_of(keywords):
    assert keywords.hashes.tolist() == sorted(set(keywords.hashes.tolist()))
    hashes = np.repeat(keywords.hashes, np.diff(keywords.ends, prepend=0))
    return list(zip(hashes, keywords.rows, keywords.weights, strict=True))


HASHES = st.sampled_from([-(2**63), -1, 0, 1, 2**63 - 1])


@given(st.lists(st.lists(st.tuples(HASHES, st.integers(0, 3))), min_size=1), HASHES, HASHES)
def test_joined_keywords_keep_each_keys_postings_in_order(parts, one, other):
    def keywords_of(part):
        hashes, rows = np.array(part, np.int64).reshape(-1, 2).T
        return Keywords(hashes, np.arange(len(part)) + 1, rows.astype("u4"), rows.astype("u1"))

    joined = Keywords.joined([Keywords.joined([keywords_of(part)]) for part in parts])
    postings = [(hashed, row, row) for part in parts for hashed, row in part]
    postings.sort(key=lambda posting: posting[0])
    assert postings_of(joined) == postings
    lowest, highest = sorted([one, other])
    wanted = [posting for posting in postings if lowest <= posting[0] <= highest]
    assert postings_of(joined.between(lowest, highest)) == wanted


@given(st.lists(st.lists(st.sampled_from(["a", "b", "ab", "é"]))), st.integers(2, 5))
def test_frequent_words_are_exact_up_to_twice_the_limit(blocks, limit):
    scanned = (STORED.scan([" ".join(block).encode()]) for block in blocks)
    (vocabulary, counts), total = frequent_words(scanned, limit)
    everything = Counter(itertools.chain(*blocks))
    expected = sorted(everything.items(), key=lambda item: (-item[1], item[0]))[:limit]
    assert list(zip(vocabulary.words(), counts, strict=True)) == sorted(expected)
    assert total == everything.total()


def test_ridge_regression_is_close_to_the_exact_one(tmp_path):
    random = np.random.default_rng(0)
    dense = normalize(random.random((200, 50)) < 0.1)
    targets = random.standard_normal((200, 70), np.float32)
    rows, columns = np.nonzero(dense)
    cells = Cells(np.searchsorted(rows, np.arange(201)), columns.astype("i4"), dense[rows, columns])
    exact = np.linalg.solve(dense.T @ dense + 0.6 * np.eye(50), dense.T @ targets)
    found = ridge(SparseMatrix(cells, 50), targets, 0.6, 8, tmp_path)
    assert np.linalg.norm(found - exact) < 0.03 * np.linalg.norm(exact)


def test_neighbours_are_the_nearest_others():
    vectors = normalize(np.random.default_rng(0).standard_normal((300, 8)))
    cosines = vectors @ vectors.T - 9 * np.eye(300)
    found = smoothing._neighbour_graph(vectors).columns.reshape(300, -1)
    assert found.tolist() == np.argsort(-cosines, axis=1)[:, :10].tolist()

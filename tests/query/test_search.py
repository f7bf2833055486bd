import shutil
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ri_stream import Index, Snapshot, topics
from ri_stream.errors import UsageError
from ri_stream.query.documents import Documents, Hit, NotSearchable
from ri_stream.query.search.bm25 import KeywordQuery, keyword_scores
from ri_stream.query.search.fresh import collection_of
from ri_stream.query.snippets import snippet
from ri_stream.shortcuts import search, search_documents, search_like
from ri_stream.snapshot.builder.texts import keywords, spool, vocabulary
from ri_stream.store.model import Batch, Document, Edit
from ri_stream.store.policy import StorageOptions
from ri_stream.store.writer import Writer
from ri_stream.text.tokens import Tokenizer
from tests.planted import GARAGE, snapshot_of, topic_of, topical


def ids(hits):
    return [id for id, _ in hits]


@pytest.fixture(scope="module", params=["wide", "samples", "window"])
def garage(request, tmp_path_factory):
    return snapshot_of(tmp_path_factory.mktemp("garage") / "i", GARAGE, {"preset": request.param})


def test_car_finds_the_automobile_in_a_handful_of_documents(garage):
    hits = search(garage, "Car", 8)
    assert ids(hits)[2] == "automobile"
    assert hits[2][1] > 0.1 + hits[3][1]


def test_word_of_one_document_finds_that_document(garage):
    for word, id in {"zebra": "zebra", "tyres": "car", "kneads": "bread", "bass": "cello"}.items():
        assert ids(search(garage, word, 1)) == [id]


def test_search_by_id_is_search_by_its_text_without_itself(garage):
    itself, *others = search(garage, GARAGE["bread"], 4, by="cosine")
    assert itself == ("bread", pytest.approx(1, abs=1e-5))
    assert dict(search_like(garage, "bread", 3)) == pytest.approx(dict(others), abs=1e-5)
    assert others[0][0] == "oven"


def test_what_cannot_be_searched_says_why(garage, tmp_path):
    with pytest.raises(NotSearchable, match="No word of the query"):
        search(garage, "unheard ...")
    with pytest.raises(NotSearchable, match="no document 'Car'"):
        search_like(garage, "Car")
    with pytest.raises(NotSearchable, match="--id-field"):
        search(snapshot_of(tmp_path / "index", list(GARAGE.values())), "car")


def test_car_finds_every_automobile_though_no_document_has_both_words(tmp_path):
    documents = topical(0, 12, 50, words=100)
    for number in range(50):
        documents[f"0-{number}"] += " car" if number % 2 else " automobile"
    hits = search(snapshot_of(tmp_path / "index", documents, rank=8), "car", 50)
    assert {topic_of(id) for id in ids(hits)} == {0}


@pytest.mark.parametrize("rank", [6, 200])
def test_lsi_is_that_of_an_exact_svd_in_blocks_of_any_size(tmp_path, monkeypatch, rank):
    """Without word vectors, and with too few documents to smooth, the table is LSI alone."""
    monkeypatch.setattr(spool, "BLOCK_BYTES", 1000)
    texts = dict(sorted(topical(1, 6, 20).items()))
    options = {"document_rank": rank, "document_min_count": 3}
    ours = Documents(snapshot_of(tmp_path / "index", texts, {"preset": "window"}, **options))

    totals = Counter(" ".join(texts.values()).split())
    terms = sorted(term for term in totals if totals[term] >= 3)
    counts = np.array([[text.split().count(term) for term in terms] for text in texts.values()])
    matrix = np.sqrt(counts) * np.log((len(texts) + 1) / (counts > 0).sum(axis=0))
    left, singular, _ = np.linalg.svd(matrix / np.linalg.norm(matrix, axis=1, keepdims=True))
    left, singular = left[:, :rank], singular[:rank]
    share = (singular**2).sum() / len(texts)
    fading = np.sqrt(1 + (np.arange(len(singular)) / (3 * len(texts) ** 0.5)) ** 4)
    exact = left * singular ** (1 + share**2) / fading
    exact /= np.linalg.norm(exact, axis=1, keepdims=True)

    assert sorted(ours.terms.words) == terms
    assert np.abs(ours.vectors @ ours.vectors.T - exact @ exact.T).max() < 0.02


def test_terms_are_capped_and_the_frequent_ones_stay(tmp_path, monkeypatch):
    monkeypatch.setattr(vocabulary, "MAX_DOCUMENT_WORDS", 20)
    monkeypatch.setattr(spool, "BLOCK_BYTES", 300)
    texts = {f"{n:03}": f"serial{n} {'odd' if n % 2 else 'even'}" for n in range(300)}
    snapshot = snapshot_of(tmp_path / "index", texts)
    assert snapshot.info.documents.terms == 20
    assert {int(id) % 2 for id in ids(search(snapshot, "odd", 150))} == {1}


def test_any_id_is_found_and_returned_as_it_is(tmp_path):
    odd = ["a\nb", "é", "\U0001f600", "\uff5e", " ", "A", "10", "9", "z" * 256]
    snapshot = snapshot_of(tmp_path / "index", dict.fromkeys(odd, "the same words"))
    for id in odd:
        assert set(ids(search_like(snapshot, id, 20))) == set(odd) - {id}


def test_lone_document_is_found_and_one_without_words_is_like_none(tmp_path):
    one = snapshot_of(tmp_path / "one", {"only": "a few words"}, min_count=1)
    assert search(one, "few") == [("only", pytest.approx(1))]
    two = snapshot_of(tmp_path / "two", {"dots": "...", "text": "a few words"}, min_count=1)
    assert search_like(two, "dots") == []
    assert search(two, "few") == [("text", pytest.approx(1)), ("dots", 0)]


def test_documents_without_terms_do_not_fail_the_snapshot(tmp_path):
    snapshot = snapshot_of(tmp_path / "index", GARAGE, document_min_count=99)
    assert vars(snapshot.info.documents) == {"count": 8, "terms": 0, "rank": 300, "tokens": 60}
    with pytest.raises(NotSearchable, match="No word"):
        search(snapshot, "car", by="cosine")
    assert set(ids(search(snapshot, "car"))) == {"car", "both"}


def test_query_is_cut_as_the_index_cuts_words(tmp_path):
    snapshot = snapshot_of(tmp_path / "index", GARAGE, {"truncate": 5})
    assert ids(search(snapshot, "ZEBRAS", 1)) == ["zebra"]


def test_name_finds_the_documents_that_have_it_and_plain_lsi_finds_their_subject(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(vocabulary, "MAX_DOCUMENT_WORDS", 300)
    monkeypatch.setattr(spool, "BLOCK_BYTES", 5000)
    monkeypatch.setattr(keywords, "POSTINGS_AT_ONCE", 2000)
    texts, named = topical(0, 6, 60), {f"0-{number}" for number in range(0, 60, 6)}
    texts |= {id: f"{texts[id]} Okonkwo" for id in named} | {"5-1": texts["5-1"] + " zq7"}
    texts |= {f"9-{number}": f"serial{number} serial{number}" for number in range(100)}
    snapshot = snapshot_of(tmp_path / "index", texts, rank=8, document_rank=6)
    assert set(ids(search(snapshot, "okonkwo"))) == named
    plain = search(snapshot, "okonkwo", 60, by="cosine")
    assert set(map(topic_of, ids(plain))) == {0}
    assert len(named & set(ids(plain[:10]))) < 8
    assert dict(search(snapshot, "okonkwo")).items() <= dict(plain).items()
    # Too rare to be a term of LSI, it is still a keyword.
    assert search(snapshot, "zq7") == [("5-1", 0)]


def test_keyword_scores_are_bm25(tmp_path):
    texts = topical(0, 2, 20) | {"long": "t0w1 t0w2 c1 " * 60, "none": "..."}
    snapshot = snapshot_of(tmp_path / "index", texts, rank=8)
    documents = Documents(snapshot)
    bags = [Counter(texts[id].strip(".").split()) for id in documents.ids]
    lengths, expected, most = np.array([bag.total() for bag in bags]), 0, 0
    for word in ("t0w1", "c1", "t1w9"):
        counts = np.array([bag[word] for bag in bags])
        found = np.count_nonzero(counts)
        idf = np.log(1 + (len(bags) - found + 0.5) / (found + 0.5))
        expected += idf * counts / (counts + 1.2 * (0.25 + 0.75 * lengths / lengths.mean()))
        most += idf
    keys = dict.fromkeys(["t0w1", "c1", "t1w9", "unknown"], 1)
    scores = keyword_scores(collection_of(snapshot, snapshot.settings), KeywordQuery(keys))
    np.testing.assert_allclose(scores / 255, expected, atol=most / 255)


def test_unknown_words_are_named(garage):
    result = search_documents(garage, "Zebra unicorn, zebra griffin")
    assert (result.words, result.unknown) == (["zebra"], ["unicorn", "griffin"])
    with pytest.raises(NotSearchable, match="unicorn"):
        search(garage, "unicorn")


def test_deleted_documents_leave_at_once_and_their_words_with_the_next_snapshot(tmp_path):
    texts = topical(0, 2, 100) | {"secret": "t0w1 zyxxy"}
    snapshot, index = snapshot_of(tmp_path / "index", texts, rank=8), Index(tmp_path / "index")
    index.forget("secret", *(id for id in texts if id.startswith("0-") and id != "0-7"))
    found = ids(search(snapshot, "t0w1 zyxxy", 5))
    assert (found[0], list(map(topic_of, found[1:]))) == ("0-7", [1] * 4)
    assert set(map(topic_of, ids(search_like(snapshot, "0-7", 200)))) == {1}
    assert ["0-7"] in [topic.documents for topic in topics(snapshot, 2)]
    with pytest.raises(NotSearchable, match="no document 'secret'"):
        search_like(snapshot, "secret")
    with pytest.raises(NotSearchable, match="zyxxy"):
        search(index.snapshot(), "zyxxy")
    index.forget(*texts)
    assert search(snapshot, "t0w1") == []


NEWS = [
    Edit(
        "a",
        "Ünïcode 😀 first. The <b>Zebra</b>, it's said,\n\ngrazes!".encode(),
        time=10**12,
        title="A Striped Headline",
        link="https://example.org/zebra?a=1",
    ),
    Edit("b", b"A zebra crossing.", time=2 * 10**11, link="javascript:alert(1)"),
]


def news(path, keep_text=True):
    with Writer(path, {"period": "year"}, StorageOptions(keep_text=keep_text)) as writer:
        writer.commit([Batch(edits=NEWS)])
    return Index(path).snapshot(min_count=1, rank=8)


def marked(hit):
    return [hit.snippet[start:end] for start, end in hit.marks]


def test_hits_read_as_the_text_did_and_only_the_index_holds_it(tmp_path):
    snapshot = news(tmp_path / "index")
    first, second = search_documents(snapshot, "zebra grazes").hits
    assert (first.title, first.link) == ("A Striped Headline", "https://example.org/zebra?a=1")
    assert first.snippet.replace(" ,", ",") == "Ünïcode 😀 first. The Zebra, it's said, grazes!"
    assert (marked(first), first.time) == (["Zebra", "grazes"], "2001-09-09T01:46:40Z")
    assert (second.title, second.link, second.snippet) == (None, None, "A zebra crossing.")
    content = b"".join(path.read_bytes() for path in snapshot.path.iterdir())
    assert not any(part in content for part in (b"Striped", b"example.org", b"Zebra"))
    alone = Snapshot(shutil.copytree(snapshot.path, tmp_path / "alone"))
    assert search_documents(alone, "zebra grazes").hits[0] == Hit("a", first.score)


def test_snippet_comes_from_the_tokens_where_no_text_is_kept(tmp_path):
    hit = search_documents(news(tmp_path / "index", False), "crossing").hits[0]
    assert (hit.snippet, marked(hit)) == ("a zebra crossing", ["crossing"])


def test_span_narrows_a_search(tmp_path, garage):
    snapshot = news(tmp_path / "index")
    for span, expected in [
        ({"since": "2000"}, ["a"]),
        ({"until": "2000"}, ["b"]),
        ({"since": "2002"}, []),
    ]:
        assert [hit.id for hit in search_documents(snapshot, "zebra", **span).hits] == expected
    with pytest.raises(UsageError, match="no times"):
        search_documents(garage, "car", since="7d")


@pytest.mark.parametrize("filler", [40, 20_000])
def test_snippet_of_a_long_document_is_where_the_words_are_together(filler):
    padding = "Some dull words here. " * filler
    text = f"A gnu. {padding}Then (suddenly) the Zebra met a gnu. {padding}".encode()
    tokenizer = Tokenizer()
    document = Document("id", " ".join(tokenizer.words(text)).encode(), text=text)
    shown, marks = snippet(document, {"zebra", "gnu"}, tokenizer)
    assert shown.startswith("…Then (suddenly) the Zebra met a gnu. Some") and shown.endswith("…")
    assert [shown[start:end] for start, end in marks] == ["Zebra", "gnu"]


@given(
    st.lists(
        st.sampled_from(["Zebra", "a", " ", "\n", ". ", "ﬁ", "漢", "😀", "<i>", "&amp;", "x" * 70])
    )
)
def test_marks_are_the_asked_words_in_any_text(parts):
    tokenizer, text = Tokenizer(), "".join(parts).encode()
    document = Document("id", " ".join(tokenizer.words(text)).encode(), text=text)
    shown, marks = snippet(document, {"zebra", "漢"}, tokenizer)
    assert len(shown) < 450 and "\n" not in shown
    assert bool(marks) == bool({"zebra", "漢"} & set(tokenizer.words(text)))
    assert {shown[start:end] for start, end in marks} <= {"Zebra", "漢"}

"""What the routes give for the page's sake. It needs no browser."""

import shutil

from ri_stream import Index
from tests.http.serving import DESKS, OWN_TOKEN, PHRASE, damage, refusal, serving
from tests.snapshot.toy import GROUPS, WORD

OTHER = GROUPS[1][0]


def test_each_unknown_word_is_corrected_and_a_known_one_is_not(api):
    def corrections(text):
        return api.get("/v1/corrections", params={"text": text}).json()

    assert corrections(f"{WORD}x 12345 {OTHER[1:]}")[0] == f"{WORD} 12345 {OTHER}"
    assert corrections(f"{WORD} {OTHER}") == corrections("12345") == []


def test_a_word_that_is_too_new_for_a_vector_is_no_typing_error(corpus, tmp_path):
    index = Index(shutil.copytree(corpus.path, tmp_path / "index"))
    assert index.view().corrections(f"{WORD}x")[0] == WORD
    index.add([f"{WORD}x"], times="2020-01-20")
    assert index.view().corrections(f"{WORD}x") == []


def test_phrases_are_found_by_whole_words(api):
    def phrases(term):
        return [each["phrase"] for each in api.get("/v1/phrases", params={"term": term}).json()]

    assert PHRASE in phrases("Lumina") and PHRASE in phrases(PHRASE)
    assert phrases("lumin") == []


def test_the_values_of_kept_fields_are_listed_with_their_shares(api, tmp_path):
    listed = api.get("/v1/fields").json()
    assert {it["value"]: it["share"] for it in listed} == dict.fromkeys(DESKS, 0.3)
    assert api.get("/v1/status").json()["index"]["fields"] == ["desk"]
    undated = Index(tmp_path / "index")
    undated.put({"a": {"text": "one", "fields": {"tags": ["x", "y"]}}, "b": "two"})
    assert [(it.value, it.share) for it in undated.view().fields()] == [("x", 0.5), ("y", 0.5)]


def test_a_search_says_how_it_understood_its_span(api):
    answer = api.get("/v1/search", params={"q": WORD, "since": "Jan 2020", "details": True}).json()
    assert (answer["since"], answer["until"]) == ("2020-01-01T00:00:00Z", None)


def test_the_status_says_what_the_token_opens(corpus):
    with serving(corpus.path, has_public_text=False) as api:
        for token, opens in ("wrong", False), (OWN_TOKEN, True):
            headers = {"Authorization": f"Bearer {token}"}
            status = api.get("/v1/status", headers=headers).json()
            assert status["has_token"] == status["reads_text"] == opens
        assert api.get("/v1/fields").status_code == 401


def test_no_answer_shows_where_the_index_is(corpus, tmp_path):
    copy = shutil.copytree(corpus.path, tmp_path / "index")
    shutil.rmtree(copy / "snapshots" / corpus.older)
    damage(copy / "snapshots" / corpus.newer / "counts.npy")
    with serving(copy) as api:
        error = refusal(api.get(f"/v1/similar?word={WORD}"), 503)
        assert f"DIR/snapshots/{corpus.newer}/counts.npy is damaged" in error
        assert str(tmp_path) not in error + api.get("/v1/status").text

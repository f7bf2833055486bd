"""Live words."""

import numpy as np
import pytest

from ri_stream.store.model import Batch, Edit
from ri_stream.store.writer import Writer
from tests.http.serving import refusal, serving, take, words_in, write
from tests.snapshot.toy import GROUPS, WORD, samples

NEW = "newcomer"


def renamed(count):
    """Samples in which WORD is renamed once each."""
    holding = [text for text in samples(3000, seed=5) if WORD in text]
    return [text.replace(WORD, NEW, 1) for text in holding[:count]]


@pytest.mark.parametrize("rank", [None, 16])
@pytest.mark.parametrize("preset", ["wide", "window"])
def test_a_word_newer_than_the_snapshot_lands_among_its_kind(tmp_path, preset, rank):
    texts = {str(at): text for at, text in enumerate(samples(1000))}
    edited = {id: text.replace(WORD, NEW) for id, text in texts.items()}
    with Writer(tmp_path / "index", {"preset": preset}) as writer:
        writer.commit([Batch(edits=[Edit(id, text.encode()) for id, text in texts.items()])])
        name = take(writer, rank=rank).name
        with serving(writer.store.path) as api:
            assert api.get(f"/v1/similar?word={NEW}").status_code == 404
            writer.commit([Batch(edits=[Edit(id, text.encode()) for id, text in edited.items()])])
            for thresholded in False, True:
                response = api.get("/v1/similar", params={"word": NEW, "thresholded": thresholded})
                assert WORD in words_in(response) and set(words_in(response)) <= set(GROUPS[0])
                assert response.headers["Ri-Stream-Live"] == "true"
                assert response.headers["Ri-Stream-Snapshot"] == name


def test_where_samples_are_the_contexts_a_new_word_has_no_answer_yet(tmp_path):
    with Writer(tmp_path / "index", {"preset": "samples"}) as writer:
        write(writer, samples())
        take(writer, rank=16)
        write(writer, renamed(40))
        with serving(writer.store.path) as api:
            assert "Wait for the next" in refusal(api.get(f"/v1/similar?word={NEW}"), 404)
            take(writer, rank=16)
            assert api.get(f"/v1/similar?word={NEW}").status_code == 200


def test_a_word_is_live_from_the_minimum_count_until_a_snapshot_has_it(writer):
    write(writer, samples())
    first = take(writer, rank=16, min_count=7).name
    with serving(writer.store.path) as api:
        write(writer, renamed(6))
        assert "count is 6, and a word needs 7" in refusal(api.get(f"/v1/vector?word={NEW}"), 404)
        write(writer, renamed(7)[6:])
        live = api.get(f"/v1/vector?word={NEW}").json()
        assert live["live"]
        writer.fold()
        assert api.get(f"/v1/vector?word={NEW}").json() == live
        take(writer, rank=16)
        settled = api.get(f"/v1/vector?word={NEW}")
        assert not settled.json()["live"] and settled.headers["Ri-Stream-Live"] == "false"
        assert api.get(f"/v1/vector?word={NEW}&snapshot={first}").json() == live


def test_every_word_route_takes_a_live_word_and_says_so(writer):
    write(writer, samples())
    take(writer, rank=16)
    write(writer, renamed(40))
    with serving(writer.store.path) as api:
        answers = [
            api.get("/v1/vector?word=NewComer"),
            api.get(f"/v1/similarity?a={WORD}&b={NEW}"),
            api.get(f"/v1/analogy?plus={NEW}&plus={GROUPS[1][0]}&minus={WORD}"),
            api.post("/v1/vectors", json={"words": [NEW, WORD]}),
        ]
    assert [answer.headers["Ri-Stream-Live"] for answer in answers] == ["true"] * 4
    vector, similarity, _, (new, old) = (answer.json() for answer in answers)
    assert (new["live"], old["live"], new["vector"]) == (True, False, vector["vector"])
    assert similarity["score"] == pytest.approx(np.dot(new["vector"], old["vector"]), abs=1e-5)
    assert set(words_in(answers[2])) <= set(GROUPS[1])


def test_a_live_word_rests_on_its_contexts_and_not_on_its_spelling(writer):
    write(writer, samples())
    take(writer, rank=16)
    lookalike = GROUPS[1][0] + "s"
    write(writer, [text.replace(NEW, name) for name in (NEW, lookalike) for text in renamed(9)])
    with serving(writer.store.path) as api:
        one, other = api.post("/v1/vectors?guess=true", json={"words": [NEW, lookalike]}).json()
    assert one["vector"] == other["vector"] and other["live"] and not other["guess"]


def test_a_word_whose_contexts_are_all_new_gets_no_made_up_vector(writer):
    write(writer, samples())
    take(writer, rank=16)
    write(writer, [f"{NEW} stranger"] * 9)
    with serving(writer.store.path) as api:
        assert "none of its contexts" in refusal(api.get(f"/v1/similar?word={NEW}"), 404)


def test_a_live_word_is_answered_while_the_writer_is_in_a_transaction(writer):
    write(writer, samples())
    take(writer, rank=16)
    write(writer, renamed(9))
    with serving(writer.store.path) as api, writer.store.environment.write():
        assert api.get(f"/v1/vector?word={NEW}").json()["live"]


def test_a_forgotten_live_word_is_gone_at_once(writer):
    write(writer, samples())
    take(writer, rank=16)
    writer.commit([Batch(edits=[Edit("secret", " ".join(renamed(9)).encode())])])
    with serving(writer.store.path) as api:
        assert api.get(f"/v1/similar?word={NEW}").status_code == 200
        writer.commit([Batch(edits=[Edit("secret", None)])])
        assert "count is 0" in refusal(api.get(f"/v1/similar?word={NEW}"), 404)


def test_serving_one_snapshot_reveals_nothing_else_of_its_index(writer):
    edits = [Edit(str(at), text.encode(), title="Private") for at, text in enumerate(samples())]
    writer.commit([Batch(edits=edits)])
    first = take(writer, rank=16)
    write(writer, renamed(9))
    second = take(writer, rank=16)
    with serving(first) as api:
        assert api.get(f"/v1/similar?word={NEW}").status_code == 404
        assert api.get(f"/v1/similar?word={WORD}&snapshot={second.name}").status_code == 404
        assert [each["name"] for each in api.get("/v1/snapshots").json()] == [first.name]
        for url in f"/v1/search?q={WORD}", "/v1/topics", "/v1/topic?topic=1":
            assert '"id"' in (text := api.get(url).text) and "Private" not in text
        for url in "/v1/document?id=1", "/v1/trending", f"/v1/history?word={WORD}":
            assert "needs the index" in refusal(api.get(url), 404)

import json
from urllib.parse import unquote

import jsonschema
import numpy as np
import pytest
from click.testing import CliRunner
from openapi_spec_validator import validate

from ri_stream.cli.main import group
from ri_stream.snapshot.reader import Snapshot
from tests.http.serving import MARKUP, STATUS, refusal, words_in
from tests.snapshot.toy import GROUPS, WORD

OTHER, FAR = GROUPS[0][1], GROUPS[1][0]
EXAMPLES = {
    "/v1/similar": {"word": WORD},
    "/v1/analogy": {"plus": [WORD, FAR], "minus": OTHER},
    "/v1/similarity": {"a": WORD, "b": OTHER},
    "/v1/vector": {"word": WORD},
    "/v1/vectors": {},
    "/v1/embed": {},
    "/v1/embeddings": {},
    "/v1/models": {},
    "/v1/examples": {},
    "/v1/complete": {"prefix": WORD[0]},
    "/v1/search": {"q": WORD},
    "/v1/topics": {"k": 3},
    "/v1/topic": {"topic": 1, "k": 3},
    "/v1/document": {"id": "<b>0</b>"},
    "/v1/periods": {},
    "/v1/phrases": {},
    "/v1/corrections": {"text": WORD + "s"},
    "/v1/fields": {},
    "/v1/trending": {"since": "2020-01-20"},
    "/v1/history": {"word": WORD},
    "/v1/drift": {},
    "/v1/stories": {},
    "/v1/glossary": {},
    "/v1/expand": {"seed": [WORD, OTHER]},
    "/v1/status": {},
    "/v1/snapshots": {},
}


def ask(api, path, **more):
    parameters = {**EXAMPLES[path], **more}
    if key := {"/v1/vectors": "words", "/v1/embed": "texts", "/v1/embeddings": "input"}.get(path):
        return api.post(path, params=parameters, json={key: [WORD, "unknown"]})
    return api.get(path, params=parameters)


def printed(*arguments):
    """What a command prints. It runs in this process, which is much quicker."""
    result = CliRunner().invoke(group, [*map(str, arguments), "--json"], catch_exceptions=False)
    return json.loads(result.stdout)


def query_of(spec, path):
    (operation,) = (each for method, each in spec["paths"][path].items() if method != "delete")
    return operation


def check_schema(spec, described, response):
    schema = described["content"]["application/json"]["schema"]
    jsonschema.validate(response.json(), {**schema, "components": spec["components"]})


@pytest.fixture(scope="module")
def spec(api):
    return api.get("/openapi.json").json()


def test_the_description_is_valid_openapi_and_has_every_route(spec):
    validate(spec)
    assert spec["paths"].keys() == EXAMPLES.keys() | {"/v1/documents", "/v1/decide", "/v1/story"}


@pytest.mark.parametrize("path", EXAMPLES)
def test_an_answer_fits_its_schema_and_names_its_snapshot(api, spec, corpus, path):
    operation = query_of(spec, path)
    described, response = operation["responses"]["200"], ask(api, path)
    assert response.status_code == 200
    assert response.json() or path in ("/v1/stories", "/v1/glossary")  # this corpus has neither
    check_schema(spec, described, response)
    assert response.headers["Ri-Stream-Snapshot"] == corpus.newer
    snapshot = Snapshot(corpus.path)
    space = snapshot.text_space if path.startswith(("/v1/embed", "/v1/models")) else snapshot.space
    assert response.headers["Ri-Stream-Space"] == space
    sent = {name for name in response.headers if name.startswith("ri-stream")}
    assert sent <= set(map(str.lower, described["headers"]))


@pytest.mark.parametrize("path", EXAMPLES)
def test_every_described_limit_is_the_limit_that_holds(api, spec, path):
    operation = query_of(spec, path)
    past = {"typo": "1"}
    for parameter in operation.get("parameters", ()):
        name, schema = parameter["name"], parameter["schema"].get("anyOf", [parameter["schema"]])[0]
        if "maximum" in schema:
            response = ask(api, path, **{name: int(schema["maximum"])})
            assert response.status_code == 200 or "must be" not in refusal(response, 400)
        past[name] = {
            "integer": schema.get("maximum", 0) + 1,
            "string": "a" * (schema.get("maxLength", 0) + 1),
            "array": [WORD] * (schema.get("maxItems", 0) + 1),
            "boolean": "maybe",
        }[schema["type"]]
    for name, value in past.items():
        response = ask(api, path, **{name: value})
        error = refusal(response, 400)
        assert error.startswith(f"{name} must be") or f"unknown parameter '{name}'" in error
        check_schema(spec, operation["responses"]["4XX"], response)


@pytest.mark.parametrize(
    ("url", "arguments"),
    [
        (f"/v1/similar?word={WORD}&n=7", ["similar", WORD, "-n", 7]),
        (
            f"/v1/similar?word={WORD}&by=cosine&min_count=500",
            ["similar", WORD, "--by", "cosine", "--min-count", 500],
        ),
        (f"/v1/similar?word={WORD}&thresholded=true", ["similar", WORD, "--thresholded"]),
        (f"/v1/similar?word={WORD}s&guess=true", ["similar", f"{WORD}s", "--guess"]),
        (
            f"/v1/analogy?plus={WORD}&plus={FAR}&minus={OTHER}",
            ["similar", WORD, "--plus", FAR, "--minus", OTHER],
        ),
        (f"/v1/search?q={WORD}+{OTHER}", ["search", f"{WORD} {OTHER}"]),
        ("/v1/search?like=%3Cb%3E3%3C/b%3E", ["search", "--like", "<b>3</b>"]),
        ("/v1/topics?k=4", ["topics", "-k", 4]),
        ("/v1/phrases", ["phrases"]),
        ("/v1/trending?since=2020-01-20", ["trending", "--since", "2020-01-20"]),
        (f"/v1/history?word={WORD}&until=2020-01-05", ["history", WORD, "--until", "2020-01-05"]),
        ("/v1/drift?since=2020-01-11", ["drift", "--since", "2020-01-11"]),
    ],
)
def test_a_route_answers_as_the_command_does(api, corpus, url, arguments):
    assert api.get(url).json() == printed(arguments[0], corpus.path, *arguments[1:]) != []


def test_neighbours_are_the_exact_best_of_the_vectors_that_are_served(api, corpus):
    words = [*Snapshot(corpus.path), *(each["phrase"] for each in api.get("/v1/phrases").json())]
    entries = api.post("/v1/vectors", json={"words": words}).json()
    assert [entry["word"] for entry in entries] == words
    vectors = np.array([entry["vector"] for entry in entries])
    cosines = dict(
        zip(words, vectors @ api.get(f"/v1/vector?word={WORD}").json()["vector"], strict=True)
    )
    del cosines[WORD]
    hits = ask(api, "/v1/similar", n=30, by="cosine").json()
    assert [hit["score"] for hit in hits] == pytest.approx(
        sorted(cosines.values())[:-31:-1], abs=1e-5
    )
    assert all(hit["score"] == pytest.approx(cosines[hit["word"]], abs=1e-5) for hit in hits)
    assert ask(api, "/v1/similarity").json()["score"] == pytest.approx(cosines[OTHER], abs=1e-5)


def test_a_batch_keeps_its_order_and_has_null_for_an_unknown_word(api):
    entries = api.post("/v1/vectors?thresholded=1", json={"words": [FAR, "nil", WORD, FAR]}).json()
    assert [entry["word"] for entry in entries] == [FAR, "nil", WORD, FAR]
    assert entries[1]["vector"] is None and set(entries[0]["vector"]) == {-1, 0, 1}


def test_texts_are_embedded_as_the_library_does_with_null_for_one_without_a_known_word(api, corpus):
    texts = [f"{WORD} nil {FAR}", "", "nil"]
    known, *others = api.post("/v1/embed", json={"texts": texts}).json()
    assert known["vector"] == pytest.approx(Snapshot(corpus.path).text_vector(texts[0]), abs=1e-6)
    assert known["dropped"] == ["nil"] and [each["vector"] for each in others] == [None, None]


def test_every_answer_names_the_term_that_was_used_and_the_words_that_were_dropped(api):
    typed = f"{WORD.upper()} nil"
    rows = api.get("/v1/similar", params={"word": typed}).json()
    many = api.get("/v1/analogy", params={"plus": [typed, *GROUPS[1]]}).json()
    terms = [
        *(row["terms"][0] for row in (*rows, many[0])),
        api.get("/v1/similarity", params={"a": typed, "b": FAR}).json()["terms"][0],
        api.get("/v1/vector", params={"word": typed}).json()["term"],
    ]
    assert {(it["query"], it["term"], *it["dropped"]) for it in terms} == {(typed, WORD, "nil")}


def test_a_search_names_its_unknown_words_and_can_be_narrowed_to_a_span(api):
    query = {"q": f"{WORD} né nil", "since": "2020-01-03", "until": "2020-01-05"}
    response = api.get("/v1/search", params=query)
    assert unquote(response.headers["Ri-Stream-Dropped"]) == "né,nil"
    assert {hit["time"][:10] for hit in response.json()} == {"2020-01-03", "2020-01-04"}
    details = api.get("/v1/search", params={**query, "details": True}).json()
    expected = {"hits": response.json(), "words": [WORD], "unknown": ["né", "nil"]}
    assert details.items() >= expected.items()


def test_drift_compares_with_the_snapshot_before_as_the_command_does(api, corpus):
    response, folder = api.get("/v1/drift"), corpus.path / "snapshots"
    assert words_in(response)[0] == corpus.moved
    assert response.headers["Ri-Stream-Before"] == corpus.older
    assert response.json() == printed("drift", folder / corpus.older, folder / corpus.newer)
    assert words_in(api.get("/v1/drift", params={"before": corpus.newer})) == []
    assert "needs two" in refusal(api.get("/v1/drift", params={"snapshot": corpus.older}), 404)


def test_status_and_snapshots_give_the_daemon_and_the_scores(api, corpus):
    status, listed = api.get("/v1/status").json(), api.get("/v1/snapshots").json()
    assert (status["snapshot"], status["problem"], status["live_words"]) == (listed[1], None, True)
    assert status["daemon"].items() >= STATUS.items()
    scores = [(each["name"], each["scores"][0]["score"]) for each in listed]
    assert scores == [(corpus.older, 0.25), (corpus.newer, 0.625)]


@pytest.mark.parametrize("word", [MARKUP, "עברית", "café", "CAFE\u0301"])
def test_any_word_can_be_asked_for(api, word):
    assert set(words_in(api.get("/v1/similar", params={"word": word, "n": 14}))) >= set(GROUPS[0])


def test_an_unknown_word_is_a_404_with_close_spellings_and_the_snapshot(api, corpus):
    response = api.get("/v1/similar", params={"word": WORD[:-1]})
    assert "no vector" in refusal(response, 404)
    assert response.json()["suggestions"][0] == WORD
    assert response.headers["Ri-Stream-Snapshot"] == corpus.newer


@pytest.mark.parametrize(
    ("url", "status", "cause"),
    [
        ("/v1/similar", 400, "word is missing"),
        ("/v1/similar?word=", 400, "word must be"),
        ("/v1/similar?word=a&word=b", 400, "2 times"),
        ("/v1/similar?word=%FF", 400, "not UTF-8"),
        *((f"/v1/similar?word=a&n={n}", 400, "1 to 1000") for n in (0, -1, 1.5, "ten", "9" * 5000)),
        ("/v1/similar?word=new+york", 404, "None of its words"),
        ("/v1/similar?word=a%0D%0Ab", 404, "None of its words"),
        ("/v1/similar?word=%00", 404, "no vector"),
        ("/v1/similar?word=" + "a" * 20_000, 414, "URL is longer"),
        ("/v1/trending?since=soon", 400, "ISO 8601"),
        ("/v1/trending?since=2020-01-09&until=2020-01-02", 400, "ends before it begins"),
        ("/v1/history?word=nil", 404, "not seen"),
        ("/v1/drift?until=1d", 400, "either before, or since"),
        ("/v1/analogy?" + "plus=a&" * 101, 400, "100 parameters"),
        ("/v1/search", 400, "either q or like"),
        ("/v1/search?q=a&like=b", 400, "either q or like"),
        ("/v1/search?like=nothing", 404, "no document"),
        ("/v1/vectors", 405, "openapi.json"),
        ("/v1/nothing", 404, "openapi.json"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_request_gets_a_4xx_that_names_the_cause(api, url, status, cause):
    assert cause in refusal(api.get(url), status)


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        *(
            (body, 400, "JSON object")
            for body in (b"", b"words", b'["a"]', b"\xff", b"[" * 100_000)
        ),
        (b"{}", 400, "words is missing"),
        (b'{"word": ["a"]}', 400, "unknown parameter 'word'"),
        (b'{"\\ud800": 1}', 400, "JSON object"),
        *(
            (b'{"words": %b}' % words, 400, "words must be")
            for words in (b'"a"', b"[]", b"[1]", b'["\\ud800"]')
        ),
        (b'{"words": [%b"a"]}' % (b'"a",' * 256), 400, "1 to 256 values"),
        (b" " * 300_000, 413, "body is longer"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_body_gets_a_4xx_that_names_the_cause(api, body, status, cause):
    assert cause in refusal(api.post("/v1/vectors", content=body), status)


def test_a_body_is_json_whatever_its_content_type_says(api):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert words_in(api.post("/v1/vectors", content=b'{"words": ["a"]}', headers=form)) == ["a"]


def test_a_body_of_unstated_length_has_the_same_limit(api):
    assert "longer" in refusal(
        api.post("/v1/vectors", content=(b" " * 10_000 for _ in range(30))), 413
    )


def test_head_gives_the_headers_alone(api, corpus):
    response = api.head("/v1/similar", params={"word": WORD})
    assert (response.status_code, response.content) == (200, b"")
    assert response.headers["Ri-Stream-Snapshot"] == corpus.newer


def test_nothing_can_be_written(api):
    for method in "POST", "PUT", "PATCH", "DELETE":
        assert api.request(method, "/v1/snapshots").status_code == 405


def test_the_plain_list_of_words_is_the_librarys(api, corpus):
    snapshot = Snapshot(corpus.path)
    word = snapshot.index_to_key[5]
    rows = api.get("/v1/similar", params={"word": word, "by": "cosine", "phrases": False}).json()
    assert [row["word"] for row in rows] == [other for other, _ in snapshot.most_similar(word)]

import shutil

import pytest

from ri_stream.http.auth import PROBES
from ri_stream.http.options import Address, HttpOptions
from ri_stream.http.token import with_own_token
from tests.http.serving import OWN_TOKEN, STATUS, TOKEN, refusal, serving
from tests.snapshot.toy import WORD

SIMILAR = f"/v1/similar?word={WORD}"
EVERYWHERE = Address("0.0.0.0", 9464)  # only access control is told this; the socket is on loopback


def routes(api):
    paths = api.get("/openapi.json").json()["paths"]
    return [(path, method) for path in paths for method in paths[path]]


def statuses(api, headers):
    found = routes(api)
    return {api.request(method, path, headers=headers).status_code for path, method in found}


@pytest.mark.parametrize(
    "host", ["localhost", "LocalHost:80", "127.0.0.1:1", "127.0.1.1", "[::1]:9464"]
)
def test_on_loopback_the_machines_own_names_need_no_token(api, host):
    assert api.get(SIMILAR, headers={"Host": host}).status_code == 200


@pytest.mark.parametrize(
    "host", ["example.test", "localhost.example.test", "127.0.0.1.example.test:80", ""]
)
def test_on_loopback_another_name_gets_only_the_probes(api, host):
    headers = {"Host": host, "X-Forwarded-Host": "localhost"}
    for path in "/", "/openapi.json", *dict(routes(api)):
        assert "--allow-host" in refusal(api.get(path, headers=headers), 400)
    assert {api.get(path, headers=headers).status_code for path in PROBES} == {200}


def test_a_proxys_name_can_be_allowed(corpus):
    with serving(corpus.path, allowed_hosts=("Words.Example.Test",)) as api:
        assert api.get(SIMILAR, headers={"Host": "words.example.test:8443"}).status_code == 200
        assert api.get(SIMILAR, headers={"Host": "example.test"}).status_code == 400


@pytest.mark.parametrize("listen", [EVERYWHERE, Address("::", 1), Address("127.0.0.1", 1)])
def test_with_a_token_every_query_needs_it(corpus, listen):
    with serving(corpus.path, daemon=STATUS, listen=listen, token=TOKEN) as api:
        for offered in (
            "",
            "Bearer",
            TOKEN,
            f"Basic {TOKEN}",
            f"Bearer {TOKEN[:-1]}",
            f"Bearer {TOKEN}x",
            "Bearer é",
        ):
            assert statuses(api, {"Authorization": offered.encode()}) == {401}
        refused = api.get(f"{SIMILAR}&token={TOKEN}")
        assert refused.headers["WWW-Authenticate"] == "Bearer" and TOKEN not in refusal(
            refused, 401
        )
        assert api.get(SIMILAR, headers={"Authorization": f"bearer {TOKEN}"}).status_code == 200


def test_beyond_loopback_without_a_token_queries_are_closed_and_not_open(corpus):
    with serving(corpus.path, listen=EVERYWHERE) as api:
        for headers in (
            {},
            {"Host": "localhost"},
            {"Authorization": "Bearer"},
            {"Authorization": "Bearer None"},
        ):
            assert statuses(api, headers) == {403}
        assert "RI_STREAM_TOKEN" in refusal(api.get(SIMILAR), 403)


@pytest.mark.parametrize("token", [None, TOKEN])
def test_beyond_loopback_what_holds_no_text_is_open_under_any_name(corpus, token):
    with serving(corpus.path, daemon=STATUS, listen=EVERYWHERE, token=token) as api:
        for path in *PROBES, "/", "/page/app.js", "/openapi.json":
            response = api.get(path, headers={"Host": "ri-stream:9464"})
            assert response.status_code == 200 and WORD not in response.text
        for path in "/status", "/page/%2E%2E/v1/status", "/page/%2E%2E/app.py", "/metrics/":
            assert api.get(path).status_code in (401, 403)


@pytest.mark.parametrize("path", ["/", SIMILAR, "/v1/similar", "/nothing", "/metrics"])
def test_every_answer_tells_a_browser_to_trust_nothing_else(api, path):
    for host in "localhost", "example.test":
        headers = api.get(path, headers={"Host": host, "Origin": "http://example.test"}).headers
        assert headers["X-Content-Type-Options"] == "nosniff"
        assert headers["Content-Security-Policy"].startswith("default-src 'none'")
        assert "Access-Control-Allow-Origin" not in headers


def test_on_loopback_no_route_gives_kept_text_without_the_servers_own_token(corpus):
    asked = {"word": WORD, "q": WORD, "id": "<b>0</b>", "topic": 1, "plus": WORD, "prefix": "a"}
    with serving(corpus.path, has_public_text=False) as api:
        described = api.get("/openapi.json").json()["paths"]
        closed = set()
        for path in (path for path in described if "get" in described[path]):
            names = {each["name"] for each in described[path]["get"].get("parameters", ())}
            params = {name: value for name, value in asked.items() if name in names}
            response = api.get(path, params=params)
            # Only kept text has titles, capitals and punctuation.
            assert "Title" not in response.text and "<i>." not in response.text
            if response.status_code == 401:
                closed.add(path)
                headers = {"Authorization": f"Bearer {OWN_TOKEN}"}
                expected = 404 if path == "/v1/story" else 200  # no story has that id
                assert api.get(path, params=params, headers=headers).status_code == expected
        assert closed >= {"/v1/search", "/v1/document", "/v1/topics", "/v1/topic", "/v1/stories"}
        assert api.get(SIMILAR).status_code == 200


def test_a_snapshot_without_its_index_has_no_text_and_needs_no_token(corpus, tmp_path):
    copy = shutil.copytree(corpus.path / "snapshots" / corpus.newer, tmp_path / "copy")
    with serving(copy, has_public_text=False) as api:
        assert api.get(f"/v1/search?q={WORD}").json()[0]["snippet"] is None


def test_the_servers_own_token_is_private_and_lasts_until_it_is_exposed(tmp_path, caplog):
    caplog.set_level("INFO")
    options = HttpOptions(Address("127.0.0.1", 0))

    def own_token():
        with options.bind() as listener, with_own_token(options, listener, tmp_path) as made:
            return made.own_token

    first = own_token()
    file = tmp_path / "token"
    assert (file.read_text().strip(), file.stat().st_mode & 0o777) == (first, 0o600)
    assert f"/#token={first}" in caplog.text
    assert own_token() == first
    file.chmod(0o644)
    assert own_token() != first and file.stat().st_mode & 0o777 == 0o600

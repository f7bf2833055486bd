import json
import re
import threading
import traceback
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from ri_stream import Index
from ri_stream.cli.main import group
from ri_stream.daemon.alerts import outbox, watcher
from ri_stream.daemon.alerts.options import AlertOptions
from ri_stream.daemon.alerts.sender import AlertSender
from ri_stream.daemon.alerts.supervisor import StorySupervisor
from ri_stream.daemon.metrics import MetricRegistry
from ri_stream.delivery.alerts.message import chat_text
from ri_stream.delivery.alerts.webhook import Webhook
from ri_stream.errors import DeliveryError, RiStreamError
from ri_stream.query.stories import following
from ri_stream.query.stories.database import StoryDatabase
from ri_stream.query.stories.following import Follower
from ri_stream.sources.protocol import SourceStatus
from ri_stream.store.periods import DAY, HOUR
from ri_stream.store.store import Store
from ri_stream.store.timeline import clock
from tests.broker import free_ports
from tests.daemon.running import Daemon, append
from tests.stories.messages import (
    FLOOD,
    LAST_DAY,
    OUTAGE,
    START,
    Receiver,
    as_lines,
    chatter,
    event,
    index_of,
    put,
)

TOMORROW = LAST_DAY + DAY
FIELDS = "--id-field", "id", "--time-field", "time", "--text-field", "text"
ALERT = {"id": "a", "title": "", "terms": [], "count": 3, "score": 11, "first_seen": "2024"}
ALERT["segment"] = None


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running


def look(index, receiver, *fields):
    """What a new stories process does: it follows, raises, and tries each waiting alert once."""
    with Store(index.path) as store:
        follower = Follower(store, StoryDatabase.of(index.path))
        webhook = Webhook.parse(receiver.url)
        watcher.StoryWatcher(follower, AlertOptions((webhook,), fields)).step()
        sender = AlertSender(follower, webhook)
        sender.send_next()
        for _ in range(sender.status.waiting - 1):
            sender.send_next()
    return receiver.accepted


def test_a_story_gets_one_alert_as_soon_as_it_is_notable(tmp_path, receiver):
    index = index_of(tmp_path / "index", chatter())
    messages = event(count=30, start=TOMORROW)
    assert not look(put(index, messages[:2]), receiver)
    for first in range(2, 30, 4):
        look(put(index, messages[first : first + 4]), receiver)
    (alert,) = receiver.accepted
    story, *_ = index.view().stories().stories
    assert (alert["id"], alert["segment"]) == (story.id, None)
    assert alert["count"] <= 10 and story.count == 30
    assert set(alert["terms"][:4]) == set(OUTAGE) and alert["title"] in alert["text"]


def test_only_the_last_two_days_of_a_backfill_get_alerts(tmp_path, receiver):
    index = index_of(tmp_path / "index", chatter() + event(FLOOD, start=START + 6 * DAY) + event())
    assert len([each for each in index.view().stories("2000").stories if each.score > 10]) == 2
    (alert,) = look(index, receiver)
    assert alert["terms"][0] in OUTAGE
    assert look(put(index, event(first=50, start=START + 3 * DAY)), receiver) == [alert]


def test_each_segment_gets_its_own_alerts_but_a_query_s_filter_gets_none(tmp_path, receiver):
    usual = event(count=900, start=START, length=10 * DAY, first=1000, country="us")
    german = chatter(seed=1, country="de") + event(country="de", length=6 * HOUR)
    index = index_of(tmp_path / "index", chatter(country="us") + usual + german)
    assert index.view().stories(filter="country!=us").stories[0].score > 10
    assert not look(index, receiver)
    (alert,) = look(index, receiver, "country")
    assert alert["segment"] == {"country": "de"} and " in country=de: " in alert["text"]
    assert alert["id"] == index.view().stories(filter="country=de").stories[0].id


def test_beyond_the_hourly_limit_the_weaker_story_waits(tmp_path, receiver, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_ALERTS_AN_HOUR", 1)
    index = index_of(tmp_path / "index", chatter() + event(FLOOD, 9, LAST_DAY) + event(count=20))
    look(index, receiver)
    (stronger,) = look(index, receiver)
    monkeypatch.setattr(watcher, "clock", lambda: clock() + HOUR + 1000)
    _, weaker = look(index, receiver)
    assert stronger["terms"][0] in OUTAGE and weaker["terms"][0] in FLOOD


def test_a_waiting_alert_blocks_no_other_and_holds_no_deleted_text(tmp_path, receiver):
    index = index_of(tmp_path / "index", chatter() + event(FLOOD, 9, LAST_DAY) + event())
    receiver.respond = lambda body: (400 if body["terms"][0] in FLOOD else 200, {})
    assert len(look(index, receiver)) == 1
    (_, _, refused), _ = receiver.requests
    index.forget(refused["documents"][0])
    receiver.respond = lambda body: (200, {})
    _, repeat = look(index, receiver)
    assert repeat["id"] == refused["id"] and refused["title"] not in json.dumps(repeat)


def test_an_alert_is_dropped_with_its_story(tmp_path, receiver):
    index = index_of(tmp_path / "index", chatter() + event())
    receiver.respond = lambda body: (503, {})
    look(index, receiver)
    index.forget(*(each["id"] for each in event()))
    look(index, receiver)
    assert len(receiver.requests) == 1


def test_retries_slow_down_obey_the_receiver_and_end_after_a_week(tmp_path, receiver, monkeypatch):
    index = index_of(tmp_path / "index", chatter() + event())
    receiver.respond = lambda body: (503, {})
    look(index, receiver)
    with Store(index.path) as store:
        follower = Follower(store, StoryDatabase.of(index.path))
        sender = AlertSender(follower, Webhook.parse(receiver.url))
        assert [sender.send_next() for _ in range(7)] == [0.5, 1, 2, 4, 8, 10, 10]
        receiver.respond = lambda body: (429, {"Retry-After": "30"})
        assert sender.send_next() == 30
    receiver.respond = lambda body: (200, {})
    monkeypatch.setattr(watcher, "clock", lambda: clock() + 8 * DAY)
    assert not look(index, receiver)


def test_a_busy_stream_needs_a_higher_score(tmp_path, receiver, monkeypatch):
    monkeypatch.setattr(following, "BUSY_NOTABLE_SCORE", 1000)
    for documents_a_day, alerts in (100, 0), (200, 1):
        monkeypatch.setattr(following, "BUSY_DOCUMENTS_A_DAY", documents_a_day)
        index = index_of(tmp_path / str(documents_a_day), chatter() + event())
        assert len(look(index, receiver)) == alerts


@pytest.mark.parametrize(
    ("age", "unread", "is_held"),
    [(30 * DAY, 9000, True), (30 * DAY, 9, False), (HOUR, 9000, False)],
)
def test_only_a_backlog_of_old_documents_holds_the_alerts_back(tmp_path, age, unread, is_held):
    index = index_of(tmp_path / "index", chatter(20, clock() - age, HOUR // 2))
    with Store(index.path) as store, store.read() as state:
        committed = SimpleNamespace(totals=state.totals)
    with Store(index.path) as store:
        source = SourceStatus(partition_lag={("news", 0): unread})
        status = SimpleNamespace(store=store, committed=committed, source_status=source)
        supervisor = StorySupervisor(AlertOptions(), status, MetricRegistry(), is_shard=False)
        assert supervisor._is_backfilling() == is_held


def test_users_text_makes_no_mention_link_or_markup():
    text = "<!channel> <@U1> @here #ops <https://a.example|b> [c](d.example) *e* _f_ `g` ~h~ &lt;"
    text += " :smile: mailto:x 10.0.0.1\n> quote \u202e"
    shown = chat_text({**ALERT, "title": text, "terms": [text], "segment": {"country": text}})
    assert len(shown.splitlines()) == 4
    assert not re.search(r"[<>@#*_`~|\[\]\u202e]|:[/\w]|\w\.\w+\.\w|\.example", shown)
    assert "&lt;!channel&gt;" in shown and "&amp;lt;" in shown
    assert "10.5 pct, 3,000" in chat_text({**ALERT, "title": "10.5 pct, 3,000"})


def test_the_webhook_gets_json_for_slack_and_the_address_s_credentials(receiver):
    Webhook.parse(f" http://me:p%40ss@{receiver.address}/hé?k=1 ").send(ALERT)
    ((path, headers, body),) = receiver.requests
    assert path == "/h%C3%A9?k=1" and headers["Authorization"] == "Basic bWU6cEBzcw=="
    assert (headers["Content-Type"], headers["Idempotency-Key"]) == ("application/json", "a")
    assert body["mrkdwn"] is False and body["text"].startswith("New story")


@pytest.mark.parametrize(
    ("status", "headers", "cause"),
    [
        (404, {}, "status 404"),
        (302, {"Location": "/secret-path/moved"}, "Redirects are not followed"),
        (429, {"Retry-After": "30"}, "status 429"),
        (None, {}, "without an HTTP answer"),
        ("closed", {}, "connection refused"),
        ("tls", {}, "TLS handshake"),
    ],
)
def test_no_failure_names_the_address(receiver, status, headers, cause):
    receiver.respond = lambda body: (status, headers)
    closed = f"http://127.0.0.1:{free_ports(1)[0]}/secret-path"
    url = {"closed": closed, "tls": receiver.url.replace("http", "https")}.get(status, receiver.url)
    webhook = Webhook.parse(url)
    with pytest.raises(DeliveryError, match=cause) as raised:
        webhook.send(ALERT)
    shown = "".join(traceback.format_exception(raised.value)) + repr(webhook)
    assert "secret-path" not in shown and "127.0.0.1" not in shown
    assert getattr(raised.value, "seconds", None) == (30 if status == 429 else None)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--alert-webhook", "secret-path/x"], "not an http or https address"),
        (["--alert-webhook", "file:///secret-path"], "not an http or https address"),
        (["--alert-webhook", "http://127.0.0.1:secret-path/"], "not an http or https address"),
        (["--alert-webhook", "http://127.0.0.1/secret-path x"], "not an http or https address"),
        (["--alert-by", "country"], "alone sends no alerts"),
        (["--alert-webhook", "http://127.0.0.1/secret-path"], "has no periods"),
    ],
)
def test_options_that_cannot_work_are_refused_at_the_start(tmp_path, options, cause, monkeypatch):
    monkeypatch.setattr("ri_stream.cli.commands.run.stop_on_signals", threading.Event)
    index = Index(tmp_path / "index")
    text = append(tmp_path / "text.txt", ["some words"])
    done = CliRunner().invoke(group, ["run", "--index", str(index.path), str(text), *options])
    assert isinstance(done.exception, RiStreamError) and cause in str(done.exception)
    assert "secret-path" not in str(done.exception) + done.output


@pytest.mark.slow
def test_delivery_survives_an_outage_and_a_kill(tmp_path, receiver):
    source = append(tmp_path / "messages.jsonl", as_lines(chatter()))
    arguments = [tmp_path / "index", source, *FIELDS, "--snapshot-every", "0"]
    environment = {"RI_STREAM_ALERT_WEBHOOK": receiver.url, "no_proxy": "*"}
    receiver.respond = lambda body: (503, {})
    with Daemon(*arguments, env=environment) as daemon:
        daemon.reach("stories_current_timestamp_seconds", 1)
        append(source, as_lines(event(start=TOMORROW)))
        daemon.reach("alert_failures_total", 2, destination="webhook")
        assert daemon.metric("alerts_waiting") == daemon.metric("alerts_raised_total") == 1
        assert daemon.metric("alerts_oldest_waiting_timestamp_seconds") > 0
        status = daemon.get("/v1/status")[1]
        assert "Alerts wait for the webhook" in status
        shown = daemon.log + status + daemon.get("/metrics")[1]
    assert "status 503" in shown and "secret-path" not in shown and receiver.address not in shown

    with Daemon(*arguments, env=environment) as daemon:
        daemon.reach("alert_failures_total", 1)

        # The process dies after the receiver has taken the alert, and before it has the answer.
        def take_and_kill(body):
            receiver.respond = lambda body: (200, {})
            daemon.child("alerts.worker").kill()
            return 200, {}

        receiver.respond = take_and_kill
        daemon.reach("alerts_delivered_total", 1)
        daemon.wait_for(lambda: daemon.metric("alerts_waiting") == 0)
        assert daemon.metric("stories_restarts_total") == 1
        daemon.stop()
    assert len(receiver.accepted) == 2
    assert len({body["id"] for _, _, body in receiver.requests}) == 1


@pytest.mark.slow
def test_alerts_go_from_a_topic_to_a_topic(tmp_path, broker):
    topic = broker.create_topic(3)
    alerts = f"{topic}-alerts"
    history = chatter(country="de") + event(FLOOD, start=START + 5 * DAY, country="de")
    broker.send(topic, as_lines(history))
    source = "-b", broker.address, "-t", topic, "--format", "json", *FIELDS
    options = "--keep-field", "country", "--alert-by", "country", "--alert-topic", alerts
    with Daemon(tmp_path / "index", *source, *options) as daemon:
        daemon.reach("stories_current_timestamp_seconds", 1)
        broker.send(topic, as_lines(event(start=TOMORROW, country="de")))
        daemon.reach("alerts_delivered_total", 2, destination="topic")
        daemon.stop()
    records = broker.read(alerts)
    values = [json.loads(each.value) for each in records]
    assert [each.key.decode() for each in records] == [each["id"] for each in values]
    assert [each["segment"] for each in values] == [None, {"country": "de"}]
    assert all(each["terms"][0] in OUTAGE for each in values)

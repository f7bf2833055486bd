"""The page of a real daemon, of the demo, and in Firefox."""

import re
import signal

import psutil
import pytest
from playwright.sync_api import expect

from tests.daemon.running import Daemon, Running, append
from tests.http.page.browsers import firefox
from tests.http.page.driving import (
    CUT_OFF,
    EMPTY_IN_CORPUS,
    SCREENS,
    TABS,
    figure,
    go,
    heading,
    listed,
    neighbours,
    visit,
)
from tests.http.serving import client_of
from tests.registry import Registry
from tests.snapshot.toy import WORD, samples
from tests.support import wait_for

pytestmark = pytest.mark.slow


def test_an_idle_daemon_says_what_it_waits_for_and_a_suspended_one_gets_a_warning(page, tmp_path):
    text = append(tmp_path / "text.txt", ["One sentence of text."])
    with Daemon(tmp_path / "index", text, "--rank", 16) as daemon, client_of(daemon.url) as api:
        visit(page, api, f"words?word={WORD}")
        expect(figure(page, "Next snapshot")).to_contain_text("waiting for more text")
        append(text, samples())
        expect(listed(page)).to_have_count(20)
        expect(figure(page, "Next snapshot")).to_have_text("waiting for new text")
        writer, server = psutil.Process(daemon.process.pid), daemon.child("http")
        for process, name in (writer, "writer"), (server, "server"):
            process.suspend()
            try:
                expect(page.locator("#warnings")).to_contain_text(f"The {name} does not answer")
                expect(figure(page, "Throughput")).to_have_count(0)
            finally:
                process.resume()
            expect(page.locator("#warnings")).to_be_hidden()
            expect(figure(page, "Throughput")).to_be_visible()


def test_the_lag_is_that_of_a_real_topic(page, broker, tmp_path):
    """The records wait, and so are the lag, for as long as their schema cannot be fetched."""
    topic = broker.create_topic()
    with Registry() as registry:
        frame, registry.status = registry.register("text", {"schema": '"string"'}), 503
        # In Avro a short string is twice its length, and then its bytes.
        texts = [text[:62].encode() for text in samples(600)]
        broker.send(topic, [frame + bytes([2 * len(text)]) + text for text in texts])
        source = "-b", broker.address, "-t", topic, "--schema-registry", registry.url
        with Daemon(tmp_path / "index", *source, "--format", "avro") as daemon:
            page.goto(f"{daemon.url}/#words")
            expect(figure(page, "Lag")).to_have_text("600 records")
            expect(page.locator("#warnings")).to_contain_text(re.compile("registry", re.I))
            registry.status = None
            expect(figure(page, "Lag")).to_have_text("0 records")
            expect(listed(page)).to_have_count(20)
            expect(page.locator("#warnings")).to_be_hidden()


def test_every_screen_of_the_demo_shows_something_real_and_every_example_works(page):
    with Running(["demo", "--serve"]) as demo, client_of(demo.url) as api:
        demo.wait_for(lambda: api.get("/v1/status").json()["snapshot"], 280)
        visit(page, api)
        expect(page.locator(".story h3").first).to_contain_text("a simulated story")
        expect(page.locator("#notes")).to_contain_text("dates are simulated")
        for screen in SCREENS:
            visit(page, api, screen)
            examples = page.locator(".examples a").evaluate_all("all => all.map((it) => it.hash)")
            for place in screen, *(each[1:] for each in examples):
                if place != screen:
                    go(page, place)
                assert not page.locator("#result .message").count(), heading(page).inner_text()
                assert page.locator("#result :is(ol > li, tbody tr)").count(), place
        demo.process.send_signal(signal.SIGINT)
        assert demo.ended() == 0


def test_every_screen_works_in_firefox(api, tmp_path):
    def run(script):
        return driver.execute_script(f"return {script}")

    def texts(selector):
        return run(f"[...document.querySelectorAll('{selector}')].map((it) => it.textContent)")

    with firefox(tmp_path) as driver:
        driver.navigate(f"{api.base_url}/#snapshots")
        wait_for(lambda: texts("#result[aria-busy=false] .card"))
        for width in 1280, 500:  # the narrowest that Firefox allows
            driver.set_window_rect(width=width, height=900)
            for tab, screens in TABS.items():
                # A tab opens its first screen.
                for screen, text in zip(screens, [tab, *[*screens.values()][1:]], strict=True):
                    before = texts("#result h2")
                    driver.find_element("link text", text).click()
                    wait_for(lambda old=before: texts("#result h2") != old)
                    wait_for(lambda: not texts(".map line:not([x1])"))
                    assert texts("#result .card"), screen
                    assert screen in EMPTY_IN_CORPUS or not texts("#result .message"), screen
                    assert run(CUT_OFF) == [], screen
        driver.find_element("link text", "Words").click()
        wait_for(lambda: texts(".map"))
        driver.find_element("name", "word").send_keys(WORD[:4])
        wait_for(lambda: len(texts("[role=option]")) == 1)
        driver.find_element("name", "word").send_keys("\ue015\ue007")  # down, enter
        wait_for(lambda: texts(".ranking a") == neighbours(api, WORD))
        driver.go_back()
        wait_for(lambda: texts(".examples a"))

"""The glossary's queue and the list from seeds, in real Chromium."""

import pytest
from playwright.sync_api import expect

from tests.http.page.driving import go, heading, listed, poll, visit
from tests.http.page.news import LONG_FORMS
from tests.http.serving import OWN_TOKEN, serving
from tests.snapshot.toy import GROUPS
from tests.stories.messages import WORDS, chatter, put
from tests.support import wait_for

pytestmark = pytest.mark.slow

QUEUE = "glossary?kind=acronym"


def open_queue(page, api, place=QUEUE):
    visit(page, api, f"token={OWN_TOKEN}")
    go(page, place)
    expect(page.locator(".entry").first).to_be_focused()


def decisions(index):
    return {each.terms[0]: each.status for each in index.view().glossary(decided=True)}


def test_the_queue_is_worked_through_by_keyboard_alone(page, news, news_api):
    open_queue(page, news_api)
    first, second, third, fourth = LONG_FORMS
    expect(page.locator(".entry").first).to_contain_text("Seen 1 and 1 times")
    expect(page.locator(".sentence mark").first).to_have_text(LONG_FORMS[first])
    # No key waits for the answer to the one before.
    for key in "a", "r", "ArrowDown", "a", "u", "k", "r":
        page.keyboard.press(key)
    expect(page.locator(".segments strong")).to_have_text(["1", "1", "2", "3"])
    assert decisions(news) == {first: "accepted", second: "rejected", third: "rejected"}
    expect(page.locator(".entry", has_text=fourth)).to_be_focused()

    page.keyboard.press("n")
    for text in "<Pay>", "payment":
        page.keyboard.type(text)
        page.keyboard.press("Tab")
    page.keyboard.type(" \n")
    expect(page.locator(".entry")).to_have_count(1)
    expect(page.locator(".entry")).to_be_focused()
    (added,) = news.view().glossary(term="pay", decided=True)
    assert (added.terms, added.status, added.one_way) == (["pay", "payment"], "accepted", True)
    page.keyboard.press("u")
    wait_for(lambda: "pay" not in decisions(news))


def test_a_decision_asks_for_the_token_and_one_that_fails_is_taken_back(page, news):
    with serving(news.path, has_public_text=False) as api:
        visit(page, api, QUEUE)
        expect(page.locator("#result .banner")).to_contain_text("need the server’s token")
        expect(page.locator(".sentence")).to_have_count(0)
        page.keyboard.press("a")
        for token, shown in ("wrong", "text=not this server's token"), (OWN_TOKEN, ".sentence"):
            page.get_by_label("Token", exact=True).fill(token)
            page.keyboard.press("Enter")
            expect(page.locator(shown).first).to_be_visible()
        page.context.set_offline(True)
        page.get_by_role("button", name="Accept").first.click()
        expect(page.locator(".outcome")).to_contain_text("Not saved")
        expect(page.locator(".entry h3 .badge")).to_have_count(0)
    assert decisions(news) == {}


def test_the_next_page_skips_no_entry_and_a_new_snapshot_moves_none(page, news, news_api):
    news.decide(accept=[(word, f"{word}s") for word in WORDS[:45]])
    terms = [" = ".join(it.terms) for it in news.view().glossary(status="accepted", kind="synonym")]
    open_queue(page, news_api, "glossary?list=accepted&kind=synonym")
    for key in "rrjr":
        page.keyboard.press(key)
    expect(page.get_by_role("link", name="Rejected 3")).to_be_visible()
    put(news, chatter(10, seed=5)).snapshot()
    poll(page)
    expect(page.locator("#picker option")).to_have_count(3)
    expect(page.locator(".entry", has_text=terms[4])).to_be_focused()
    accepted = news.view().glossary(status="accepted", kind="synonym")
    for _ in range(16):
        page.keyboard.press("j")
    expect(page.locator(".entry").first).to_contain_text(" = ".join(accepted[17].terms))
    expect(page.locator(".entry").first).to_be_focused()


def test_a_list_grows_from_its_seeds_and_names_an_unknown_one(page, api):
    seeds = GROUPS[2][:2]
    visit(page, api, f"seeds?seeds={seeds[0]},+unicorn,{seeds[1]}")
    terms = api.get("/v1/expand", params={"seed": seeds, "n": 30}).json()["terms"]
    words = [each["word"] for each in terms]
    expect(listed(page)).to_have_text(words)
    expect(page.locator(".note")).to_contain_text("skipped: unicorn")
    assert page.locator("textarea").input_value().split("\n") == [*seeds, *words]
    listed(page).first.click()
    expect(heading(page)).to_have_text(f"More like {seeds[0]}, {seeds[1]}, {words[0]}")

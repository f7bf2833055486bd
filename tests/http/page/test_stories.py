"""The Stories screen, in real Chromium."""

import pytest
from playwright.sync_api import expect

from ri_stream.store.periods import HOUR
from tests.http.page.browsers import axe_source
from tests.http.page.driving import assert_legible_and_accessible, go, heading, poll, visit
from tests.stories.messages import FLOOD, LAST_DAY, OUTAGE, event, put


def titles(api, **query):
    return [story["title"] for story in api.get("/v1/stories", params=query).json()]


def test_the_page_opens_on_stories_which_can_be_filtered_and_opened(page, news_api):
    visit(page, news_api)
    expect(page.locator(".story h3")).to_have_text(titles(news_api))
    first = page.locator(".story").first
    assert set(OUTAGE) <= set(first.locator(".chips a").all_inner_texts())
    expect(first.locator(".chart")).to_be_visible()
    expect(first.locator(".typical a")).to_have_count(3)

    page.get_by_label("Add a filter").fill("FR")
    page.get_by_role("option", name="country=fr").click()
    expect(page.locator(".story h3")).to_have_text(titles(news_api, filter="country=fr"))
    assert set(FLOOD) <= set(first.locator(".chips a").all_inner_texts())
    page.get_by_role("link", name="Remove the filter country=fr").click()

    page.locator(".story h3").get_by_role("link", name="Outage <b>now</b>").click()
    page.get_by_role("slider").press("Home")
    expect(page.locator(".readout")).to_have_text("10 Jan 2024, 12:00 UTC 1 document in 10 minutes")
    page.get_by_role("link", name="Next").click()
    expect(page.get_by_text("Documents 21 to 24 of 24")).to_be_visible()
    assert page.locator("main b").count() == 0


@pytest.mark.slow
def test_a_new_story_appears_unasked_and_an_empty_span_says_so(page, news, news_api):
    page.clock.install()
    visit(page, news_api)
    terms = "volcano", "erupts", "ash", "lava"
    put(news, event(terms, start=LAST_DAY + 22 * HOUR))
    page.clock.fast_forward(20_000)
    poll(page)
    expect(page.locator(".story .chips").get_by_text("volcano")).to_be_visible()
    go(page, "stories?since=2030")
    expect(heading(page)).to_contain_text("The span holds no document")


@pytest.mark.slow
@pytest.mark.parametrize(("width", "scheme"), [(340, "dark"), (1280, "light")])
def test_stories_and_the_queue_are_legible_and_accessible(page, news, news_api, width, scheme):
    news.decide(accept="qb = quiet bell", reject="rz = red zebra")
    story = news_api.get("/v1/stories").json()[0]["id"]
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    visit(page, news_api, "snapshots")
    page.evaluate(axe_source())
    for place in "stories?filter=country=de", f"stories?id={story}", "glossary?list=decided":
        go(page, place)
        assert page.locator("#result ol > li").count(), place
        assert_legible_and_accessible(page, place)


@pytest.mark.slow
def test_the_charts_work_by_touch(browser, news_api):
    phone = {"viewport": {"width": 360, "height": 800}, "has_touch": True, "is_mobile": True}
    with browser.new_context(**phone) as context:
        page = context.new_page()
        visit(page, news_api)
        picker = page.locator(".span-picker .area")
        picker.tap(position={"x": picker.bounding_box()["width"] * 0.85, "y": 20})
        expect(page.get_by_label("From")).to_have_value("2024-01-09")
        later = page.get_by_role("link", name="Later")
        assert later.bounding_box()["height"] >= 44
        later.tap()
        page.get_by_role("link", name="Outage").first.tap()
        page.get_by_role("slider").tap(position={"x": 2, "y": 50})
        expect(page.locator(".readout")).to_contain_text("12:00")
        page.get_by_role("button", name="The bar after").tap()
        expect(page.locator(".readout")).to_contain_text("12:10")

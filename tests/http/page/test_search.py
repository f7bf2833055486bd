"""Searching, spans and dates, in real Chromium."""

import pytest
from playwright.sync_api import expect

from tests.http.page.driving import go, heading, visit
from tests.http.serving import DESKS, PHRASE
from tests.snapshot.toy import WORD
from tests.stories.messages import LAST_DAY, WORDS, put

pytestmark = pytest.mark.slow


def test_a_search_is_corrected_filtered_and_paged(page, api):
    visit(page, api, f"documents?q={WORD[:-1]}")
    page.get_by_role("link", name=WORD, exact=True).click()
    for desk in DESKS[1:]:
        page.get_by_label("Add a filter").fill(f"desk={desk}")
        page.keyboard.press("Enter")
        expect(page.locator("#filters")).to_contain_text(desk)
    expect(page.get_by_text("900 documents searched")).to_be_visible()
    page.get_by_role("link", name="Next").click()
    filters = [f"desk={desk}" for desk in DESKS[1:]]
    hits = api.get("/v1/search", params={"q": WORD, "filter": filters, "n": 20, "offset": 20})
    expect(page.locator(".hits h3")).to_have_text([hit["title"] for hit in hits.json()])
    expect(page.get_by_text("Documents 21 to 40")).to_be_visible()


def test_an_empty_or_wrong_span_is_named_as_the_cause(page, api):
    visit(page, api)
    for place, said in {
        f"documents?q={WORD}&since=2030": "No document is in this span.",
        f"documents?q={WORD}&filter=desk=west": "No document passes this filter.",
        f"documents?q={WORD}&since=2021&until=2019": "The span ends before it begins",
        f"documents?q={WORD}&since=3m": "Write 3mo for months",
        "drift?since=2020-01-15&until=2020-01-05": "The span ends before it begins",
        f"timeline?word={WORD}&since=2030": "The span holds no text",
        "trending?since=2030": "The span holds no text",
        "drift?until=2020-01-05": "Give the span’s start too.",
        "drift?since=2030": "No word could be compared.",
    }.items():
        go(page, place)
        expect(heading(page)).to_contain_text(said)


def test_times_are_in_utc_and_can_be_typed_as_they_are_shown(browser, news_api):
    with browser.new_context(timezone_id="Asia/Tokyo") as context:
        page = context.new_page()
        visit(page, news_api, "documents?q=checkout&since=Jan+2024&until=2024-01-10T12:10")
        shown = page.locator(".hits time").first.inner_text()
        assert shown == "10 Jan 2024, 12:00 UTC"
        page.get_by_label("From").fill(shown)
        page.keyboard.press("Enter")
        expect(heading(page)).to_contain_text("in 10 Jan 2024, 12:00 – 10 Jan 2024, 12:10 UTC")
        assert page.locator("#picker option").last.text_content().endswith("UTC")


def test_a_live_word_leads_to_documents_that_are_newer_than_the_snapshot(page, news, news_api):
    texts = [f"{WORDS[at]} {WORDS[0]} zeppelin {WORDS[1]}" for at in range(5)]
    put(news, [{"id": text, "text": text, "time": LAST_DAY} for text in texts])
    newest = news.view().snapshot.name
    visit(page, news_api, "words?word=zeppelin")
    expect(page.locator(".note .badge")).to_have_text("live")
    page.get_by_role("link", name="Its documents").click()
    expect(page.locator("mark")).to_have_count(5)
    go(page, f"documents?q=zeppelin&snapshot={newest}")
    expect(page.locator("mark")).to_have_count(5)


def test_a_document_keeps_its_lines_and_its_title_has_no_entities(page, news_api):
    visit(page, news_api, "documents?like=report")
    expect(heading(page)).to_have_text("AT&T <T> reports")
    lines = page.locator("article p").first.inner_text().split("\n")
    expected = ["First line of the report", "    An indented line", "and one after a tag"]
    assert [line.rstrip() for line in lines] == expected


def test_a_phrase_is_looked_up_by_a_word_and_a_typing_error_is_corrected(page, api):
    visit(page, api, f"phrases?word={PHRASE[:-1]}")
    page.get_by_role("link", name=PHRASE, exact=True).click()
    expect(heading(page)).to_have_text(f"Phrases with {PHRASE}")
    count = api.get("/v1/phrases", params={"term": PHRASE}).json()[0]["count"]
    expect(page.locator(".ranking .number").first).to_have_text(f"≤ {count}")

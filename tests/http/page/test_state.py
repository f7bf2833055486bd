"""The address, the history, and a server that changes under the page. In real Chromium."""

import shutil
import time

import pytest
from playwright.sync_api import expect

from ri_stream.http.options import Address
from ri_stream.query.topics import model
from tests.http.page.driving import figure, go, heading, listed, neighbours, poll, visit
from tests.http.serving import OWN_TOKEN, STATUS, TOKEN, serving, take, write
from tests.snapshot.toy import WORD, samples
from tests.support import wait_for

pytestmark = pytest.mark.slow


def test_the_address_holds_the_chosen_snapshot_and_the_figures_follow_it(page, api, corpus):
    older, newer = api.get("/v1/snapshots").json()
    visit(page, api, f"words?word={corpus.moved}")
    page.get_by_label("Snapshot").select_option(corpus.older)
    for step in (lambda: None), page.reload:
        step()
        expect(listed(page)).to_have_text(neighbours(api, corpus.moved, snapshot=corpus.older))
        expect(page.locator("#notes")).to_contain_text("older snapshot #1")
        expect(figure(page, "Words with a vector")).to_have_text(str(older["words"]))
    page.get_by_role("link", name="Glossary").click()
    expect(page.get_by_label("Snapshot")).to_have_value(corpus.older)
    page.go_back()
    page.go_back()
    expect(listed(page)).to_have_text(neighbours(api, corpus.moved))
    expect(figure(page, "Words with a vector")).to_have_text(str(newer["words"]))
    expect(page.locator("#notes")).to_be_hidden()


def test_a_snapshot_is_listed_with_its_date_and_scores_and_can_be_chosen(page, api, corpus):
    visit(page, api, "snapshots")
    expect(page.locator("td[data-label=pairs]")).to_have_text(["0.625", "0.250"])
    link = page.locator("td a").last
    expect(link).to_contain_text(corpus.older.partition("-")[2][:3])  # the year
    link.click()
    expect(page.get_by_label("Snapshot")).to_have_value(corpus.older)


def test_a_new_snapshot_and_a_pruned_one_are_announced(page, writer):
    write(writer, samples())
    first = take(writer, rank=16)
    with serving(writer.store.path) as api:
        visit(page, api, f"words?word={WORD}")
        write(writer, samples(seed=1))
        take(writer, rank=16)
        poll(page)
        expect(page.locator("#notes")).to_contain_text("new snapshot #2")
        expect(listed(page)).to_have_text(neighbours(api, WORD))
        page.get_by_label("Snapshot").select_option(first.name)
        expect(listed(page)).to_have_text(neighbours(api, WORD, snapshot=first.name))
        shutil.rmtree(first)
        poll(page)
        expect(page.locator("#notes")).to_contain_text("no longer kept")
        expect(listed(page)).to_have_text(neighbours(api, WORD))


def test_back_returns_to_where_the_list_was_scrolled(page, api):
    visit(page, api, f"documents?q={WORD}")
    last = page.locator(".hits h3 a").last
    last.scroll_into_view_if_needed()
    position = page.evaluate("scrollY")
    last.click()
    wait_for(lambda: page.evaluate("scrollY") == 0)
    page.go_back()
    wait_for(lambda: page.evaluate("scrollY") == position > 0)


def test_an_answer_appears_once_there_is_a_snapshot_and_then_the_words_text(page, writer):
    daemon = STATUS | {"snapshot_waits_for": "more text"}
    with serving(writer.store.path, daemon=daemon) as api:
        visit(page, api, "words?word=newcomer")
        expect(heading(page)).to_contain_text("waiting for more text")
        expect(figure(page, "Next snapshot")).to_have_text("waiting for more text")
        write(writer, samples())
        take(writer, rank=16)
        poll(page)
        expect(heading(page)).to_contain_text("Its count is 0")
        write(writer, [text.replace(WORD, "newcomer") for text in samples(100)])
        expect(page.locator(".note .badge")).to_have_text("live")
        visit(page, api, "documents")
        expect(heading(page)).to_contain_text("has no documents")
        visit(page, api, "drift")
        expect(heading(page)).to_contain_text("nothing to compare with")


def test_a_query_that_was_made_while_the_server_was_down_is_answered_later(page, api):
    visit(page, api, "snapshots")
    expect(figure(page, "Lag")).to_have_text("77 records")
    page.context.set_offline(True)
    page.goto(f"{api.base_url}/#words?word={WORD}")
    poll(page)
    expect(heading(page)).to_contain_text("does not answer")
    expect(page.locator("#warnings")).to_contain_text("does not answer")
    expect(figure(page, "Lag")).to_have_count(0)
    page.context.set_offline(False)
    poll(page)
    expect(listed(page)).to_have_text(neighbours(api, WORD))
    expect(page.locator("#warnings")).to_be_hidden()


def test_of_many_quick_changes_the_last_is_answered(page, corpus, monkeypatch):
    real, started = model.TopicModel, []

    def endless_unless_last(snapshot, k, progress, segment):
        started.append(k)
        while k < 12:
            progress("Grouping", 0, 1)
            time.sleep(0.01)
        return real(snapshot, k, progress, segment)

    monkeypatch.setattr(model, "TopicModel", endless_unless_last)
    with serving(corpus.path) as api:
        visit(page, api, "topics")
        for k in [*range(1, 12), 13]:
            page.get_by_label("Topics", exact=True).fill(str(k))
            page.keyboard.press("Enter")
            if k == 1:
                expect(page.locator("#result")).to_have_attribute("aria-busy", "true")
        expect(heading(page)).to_contain_text("13 topics")
    assert len(started) > 2


def test_an_error_names_the_forms_field_and_not_the_apis_parameter(page, api):
    visit(page, api, "topics?k=999")
    expect(heading(page)).to_have_text("Topics must be a whole number from 1 to 200.")
    page.get_by_role("link", name="Start again").click()
    expect(page.locator(".topic").first).to_be_visible()


def test_the_page_asks_for_the_token_and_keeps_it_out_of_every_address(page, corpus):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    with serving(corpus.path, listen=Address("0.0.0.0", 1), token=TOKEN) as api:
        page.goto(f"{api.base_url}/#words?word={WORD}")
        expect(page.locator("#unlock-reason")).to_contain_text("ask whoever runs the server")
        page.get_by_label("Token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.locator("#unlock-reason")).to_contain_text("not this server's token")
        page.get_by_label("Token").fill(TOKEN)
        page.keyboard.press("Enter")
        expect(listed(page)).to_have_count(20)
        page.reload()
        expect(listed(page)).to_have_count(20)
    assert not any(TOKEN in url for url in [*asked, page.url])


def test_a_closed_server_says_how_to_open_it(page, corpus):
    with serving(corpus.path, listen=Address("0.0.0.0", 1)) as api:
        page.goto(str(api.base_url))
        expect(page.locator("#warnings")).to_contain_text("RI_STREAM_TOKEN")


def test_documents_ask_for_the_token_unless_the_address_from_the_log_had_it(page, corpus):
    with serving(corpus.path, has_public_text=False) as api:
        page.goto(f"{api.base_url}/#documents?q={WORD}")
        expect(page.locator("#unlock-reason")).to_contain_text("server's log")
        page.goto(f"{api.base_url}/#token={OWN_TOKEN}")
        expect(page.locator("#unlock")).to_be_hidden()
        assert OWN_TOKEN not in page.url
        page.goto(f"{api.base_url}/#documents?q={WORD}")
        expect(page.locator("#result")).to_contain_text("Title")


def test_the_token_is_given_once_for_all_tabs_and_can_be_forgotten(page, corpus):
    with serving(corpus.path, has_public_text=False) as api:
        visit(page, api)
        expect(page.locator("h1")).to_have_text("Trending")  # stories would need the token
        go(page, f"documents?q={WORD}")
        other = page.context.new_page()
        other.goto(f"{api.base_url}/#stories")
        other.get_by_label("Token", exact=True).fill(f"{api.base_url}/#token={OWN_TOKEN}")
        other.keyboard.press("Enter")
        expect(page.locator(".hits")).to_be_visible()
        other.close()
        third = page.context.new_page()
        visit(third, api)
        expect(third.locator("h1")).to_have_text("Stories")
        expect(third.locator("#unlock")).to_be_hidden()
        third.get_by_role("button", name="Forget the token").click()
        expect(page.locator("#unlock")).to_be_visible()
        expect(page.locator(".hits")).to_have_count(0)


def test_a_server_with_only_a_snapshot_opens_on_words_and_says_what_it_lacks(page, corpus):
    with serving(corpus.path / "snapshots" / corpus.newer, notice="Dates are <made up>.") as api:
        visit(page, api)
        expect(listed(page)).to_have_count(20)
        expect(page.locator("#notes")).to_have_text("Dates are <made up>.")
        go(page, "stories")
        expect(heading(page)).to_contain_text("only snapshots")
        go(page, "glossary")
        expect(page.locator("#result .banner")).to_contain_text("takes no decisions")
        expect(page.get_by_role("button", name="Accept")).to_have_count(0)


def test_the_screens_over_time_end_with_the_text_of_an_older_snapshot(page, api, corpus):
    visit(page, api, f"trending?snapshot={corpus.older}")
    expect(heading(page)).to_contain_text("10 Jan 2020")
    go(page, f"timeline?word={WORD}&snapshot={corpus.older}")
    page.get_by_role("slider").press("End")
    expect(page.locator(".readout")).to_contain_text("10 Jan 2020")
    go(page, f"drift?snapshot={corpus.older}")
    expect(heading(page)).to_contain_text("– 10 Jan 2020, against")
    go(page, f"stories?snapshot={corpus.older}")
    expect(page.locator("#notes")).to_contain_text("Stories use no snapshot")


def test_a_topics_address_lasts_from_one_snapshot_to_the_next(page, api, corpus):
    visit(page, api, f"topics?k=10&snapshot={corpus.older}")
    page.locator(".topic h3 a").nth(2).click()
    topic = api.get(f"/v1/topics?k=10&snapshot={corpus.older}").json()[2]
    expect(page.locator(".hits")).to_be_visible()
    assert f"topic={topic['id']}" in page.url
    page.get_by_role("link", name="Go to the newest").click()
    expect(page.locator("#notes")).to_be_hidden()
    expect(page.locator("#result")).to_have_attribute("aria-busy", "false")
    expect(page.locator("#result > .chips")).to_contain_text(topic["words"][0])
    go(page, "topics?k=10&topic=t0000000")
    expect(page.locator("#result .banner")).to_contain_text("not among this snapshot’s")


def test_trending_without_periods_says_what_it_compares(page, writer):
    write(writer, samples())
    take(writer, rank=16)
    write(writer, [text.replace(WORD, "newcomer") for text in samples(300)])
    with serving(writer.store.path) as api:
        visit(page, api, "trending")
        expect(page.locator(".compared")).to_contain_text("has no periods")
        expect(page.locator(".trends h3").first).to_contain_text("newcomer")

"""Each screen, in real Chromium."""

import itertools
import re
import statistics

import pytest
from playwright.sync_api import expect

from ri_stream.store.writer import Writer
from tests.http.page.browsers import axe_source
from tests.http.page.driving import (
    CUT_OFF,
    EMPTY_IN_CORPUS,
    SCREENS,
    assert_legible_and_accessible,
    go,
    heading,
    listed,
    neighbours,
    visit,
)
from tests.http.serving import (
    LONG_URL,
    LONG_WORD,
    MARKUP,
    NEWCOMER,
    PHRASE,
    serving,
    take,
    words_in,
    write,
)
from tests.snapshot.toy import GROUPS, WORD, samples

VIEWS = [
    *SCREENS,
    f"words?word={LONG_WORD}",
    f"words?word={WORD[:-1]}",
    f"documents?q={LONG_WORD}+nil",
    "documents?like=<b>0</b>",
    "topics?topic=2",
]


def boxes_on_map(page):
    expect(page.locator(".map line[x1]")).to_have_count(20)
    found = page.locator(".map a").evaluate_all(
        "labels => labels.map(label => [label.textContent, label.getBoundingClientRect()])"
    )
    return {word: (box["x"], box["y"], box["width"], box["height"]) for word, box in found}


def test_a_word_is_completed_chosen_and_walked_from_by_keyboard_alone(page, api):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    visit(page, api, "words")
    for key in "Tab", "Enter", "Tab":  # the first stop skips the menu
        page.keyboard.press(key)
    page.keyboard.type(WORD[:4])
    expect(page.get_by_role("listbox").get_by_role("option")).to_have_count(1)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    first = neighbours(api, WORD)
    expect(listed(page)).to_have_text(first)
    for _ in range(6):  # two fields, the button and two links come first
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(listed(page)).to_have_text(neighbours(api, first[0]))
    expect(heading(page)).to_be_focused()
    expect(page).to_have_title(f"{first[0]} · Neighbours · ri-stream")
    assert all(url.startswith(str(api.base_url)) for url in asked)


def test_each_address_leads_to_its_screen_and_to_something_real(page, api):
    visit(page, api)
    for name, title in SCREENS.items():
        go(page, name)
        assert page.locator("h1").text_content() == title
        assert page.locator("#result .card").count(), name
        assert name in EMPTY_IN_CORPUS or not page.locator("#result .message").count(), name


def test_the_suggested_analogies_are_answered_as_promised(api):
    analogies = api.get("/v1/examples").json()["analogies"]
    answers = [
        words_in(api.get("/v1/analogy", params={"plus": [b, c], "minus": a}))[0]
        for a, b, c, _ in analogies
    ]
    assert answers == [each[3] for each in analogies] != []


@pytest.mark.parametrize(
    ("width", "scheme"), [(390, "dark"), pytest.param(1280, "light", marks=pytest.mark.slow)]
)
def test_every_view_is_legible_and_passes_the_accessibility_check(page, api, width, scheme):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    visit(page, api)
    colour = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
    assert (int(colour.removeprefix("rgb(").split(",")[0]) < 50) == (scheme == "dark")
    page.evaluate(axe_source())
    for view in reversed(VIEWS):
        go(page, view)
        assert_legible_and_accessible(page, view)


def test_on_a_phone_no_word_of_the_map_covers_another(page, api):
    page.set_viewport_size({"width": 340, "height": 800})
    visit(page, api, f"words?word={LONG_WORD}")
    for (x, y, w, h), (x2, y2, w2, h2) in itertools.combinations(boxes_on_map(page).values(), 2):
        assert x + w <= x2 or x2 + w2 <= x or y + h <= y2 or y2 + h2 <= y


def test_the_map_keeps_words_of_one_kind_together_and_a_click_walks_on(page, api):
    visit(page, api, f"words?word={WORD}&min_count=1")
    centres = {word: complex(x + w / 2, y) for word, (x, y, w, _) in boxes_on_map(page).items()}
    others = [word for word in centres if word not in {*GROUPS[0], MARKUP, "עברית", "café"}]
    near, far = (
        statistics.mean(abs(centres[a] - centres[b]) for a, b in pairs)
        for pairs in (itertools.combinations(GROUPS[0], 2), itertools.product(GROUPS[0], others))
    )
    assert near < 0.7 * far
    page.locator(".map a").last.click()
    expect(page.get_by_role("combobox", name="Word")).to_have_value(list(centres)[-1])
    expect(listed(page)).to_have_text(neighbours(api, list(centres)[-1]))
    expect(page.get_by_label("Seen at least")).to_have_value("1")
    expect(listed(page).first).to_have_attribute("href", re.compile("min_count=1"))


@pytest.mark.slow
def test_the_term_that_was_used_is_named(page, tmp_path):
    with Writer(tmp_path / "index", {"tokenizer": "words"}) as writer:
        write(writer, [text.replace(WORD, "C") for text in samples()])
        take(writer, rank=16)
    with serving(tmp_path / "index") as api:
        visit(page, api, "words?word=C%2B%2B")
    expect(heading(page)).to_have_text("Nearest to c")
    expect(page.locator(".note")).to_contain_text("C++ was looked up as c, without ++.")


def test_a_suggested_spelling_corrects_its_field_of_the_analogy(page, api):
    a, b, c = WORD, GROUPS[1][0], GROUPS[0][1]
    visit(page, api, "analogy")
    for name, word in {"a": a, "b": b[:-1], "c": c}.items():
        page.locator(f"[name={name}]").fill(word)
    page.keyboard.press("Enter")
    page.locator(".error").get_by_role("link", name=b).click()
    expect(listed(page)).to_have_text(words_in(api.get(f"/v1/analogy?plus={b}&plus={c}&minus={a}")))
    assert [page.input_value(f"[name={name}]") for name in "abc"] == [a, b, c]


def test_a_phrase_is_listed_completed_and_looked_up(page, api):
    visit(page, api, "phrases")
    page.get_by_role("link", name=PHRASE, exact=True).click()
    expect(heading(page)).to_have_text(f"Nearest to {PHRASE}")
    expect(page.locator(".note .badge")).to_have_text(["estimated"])
    page.get_by_role("combobox", name="Word").fill(PHRASE[:-3])
    expect(page.get_by_role("listbox")).to_contain_text(PHRASE)
    visit(page, api, f"words?word={WORD}+{GROUPS[1][0]}")
    expect(page.locator(".note .badge")).to_have_text(["composed"])


def test_documents_have_titles_snippets_and_web_links_and_can_be_read(page, api):
    visit(page, api, "documents?q=café+nil")
    hits = api.get("/v1/search", params={"q": "café nil", "n": 20}).json()
    expect(page.locator(".hits h3")).to_have_text([hit["title"] for hit in hits])
    expect(page.locator(".snippet")).to_have_text([hit["snippet"] for hit in hits])
    assert set(map(str.lower, page.locator("mark").all_inner_texts())) == {"café"}
    expect(page.locator(".note")).to_contain_text("No document has nil")
    links = page.locator(".origin a").evaluate_all("links => links.map((it) => it.href)")
    assert links and links == [hit["link"] for hit in hits if hit["link"]] and len(links) < 20
    page.locator(".hits h3 a").first.click()
    text = api.get("/v1/document", params={"id": hits[0]["id"]}).json()["text"]
    expect(page.locator("article")).to_contain_text(text)
    assert page.locator("main :is(img, b, i)").count() == 0


def test_words_that_look_like_markup_are_shown_as_text(page, api):
    visit(page, api, "words")
    page.get_by_role("combobox", name="Word").fill("<img")
    page.get_by_role("option", name=MARKUP).click()
    expect(page.locator(".map a").first).to_have_text(MARKUP)
    visit(page, api, "words?word=<b>unknown</b>")
    expect(heading(page)).to_contain_text("no vector for '<b>unknown</b>'")
    assert page.locator("main :is(img, b)").count() == 0


@pytest.mark.slow
def test_long_urls_as_ids_are_shown_whole(page, api):
    page.set_viewport_size({"width": 390, "height": 800})
    visit(page, api, f"documents?q={GROUPS[1][0]}")
    ids = page.locator(".hits h3").all_inner_texts()
    assert len(set(ids)) == 20 and all(id.startswith(LONG_URL) for id in ids)
    assert page.evaluate(CUT_OFF) == []


def test_a_topic_is_named_by_its_words_and_lists_all_of_its_documents(page, api):
    visit(page, api, "topics?k=10")
    topics = api.get("/v1/topics?k=10").json()
    expect(page.locator(".topic h3")).to_have_text([" · ".join(it["words"][:3]) for it in topics])
    page.locator(".topic h3 a").nth(2).click()
    page.get_by_role("link", name="Next").click()
    hits = api.get("/v1/topic?k=10&topic=3&offset=20&n=20").json()
    expect(page.locator(".hits h3")).to_have_text([hit["title"] or hit["id"] for hit in hits])
    expect(page.get_by_text(f"Documents 21 to 40 of {topics[2]['size']}")).to_be_visible()


def test_a_span_is_dragged_and_a_trending_word_leads_to_its_timeline(page, api):
    visit(page, api, "trending?since=2020-01-03&until=2020-01-04")
    box = page.locator(".span-picker .area").bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.92, box["y"] + 10)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.98, box["y"] + 10)
    page.mouse.up()
    expect(page.get_by_label("From")).to_have_value("2020-01-19")
    first = page.locator(".trends > li").first
    expect(first.locator("h3")).to_have_text(f"{NEWCOMER}new")
    expect(first.locator(".sparkline")).to_be_visible()
    documents = first.get_by_role("link", name="Documents")
    expect(documents).to_have_attribute("href", f"#documents?q={NEWCOMER}&since=2020-01-19")
    first.get_by_role("link", name=NEWCOMER, exact=True).click()
    documents = page.get_by_role("link", name="Its documents in 19 Jan 2020 – 20 Jan 2020")
    expect(documents).to_have_attribute("href", re.compile("since=2020-01-19&until=2020-01-21$"))
    count = api.get(f"/v1/history?word={NEWCOMER}").json()[-1]["count"]
    expect(page.locator(".readout")).to_contain_text(f"20 Jan 2020 {count} times")
    page.get_by_role("slider").press("ArrowLeft")
    expect(page.locator(".readout")).to_contain_text("19 Jan 2020 0 times")


@pytest.mark.slow
def test_drift_offers_only_older_snapshots_and_names_both_sides(page, api, corpus):
    visit(page, api, "drift?since=2020-01-11")
    expect(heading(page)).to_contain_text("in 11 Jan 2020 – 20 Jan 2020, against 1 Jan 2020")
    expect(page.locator(".changes h3 a").first).to_have_text(corpus.moved)
    choice = page.get_by_label("Compare with")
    assert choice.evaluate("it => [...it.options].map(({value}) => value)") == ["", corpus.older]
    choice.select_option(corpus.older)
    expect(heading(page)).to_contain_text("against snapshot #1")
    expect(heading(page)).to_contain_text("in snapshot #2")
    expect(page.locator(".changes h3 a").first).to_have_text(corpus.moved)
    expect(page.locator("#result .hint")).to_contain_text("standard deviations")
    for snapshot in corpus.older, corpus.newer:
        visit(page, api, f"drift?before={corpus.newer}&snapshot={snapshot}")
        expect(heading(page)).to_contain_text("older than this one")

"""What the page's tests share."""

from playwright.sync_api import expect

from tests.http.serving import words_in

# Each tab's screens, by their names in the address and their titles.
TABS = {
    "What’s new": {"stories": "Stories", "trending": "Trending", "drift": "Drift"},
    "Documents": {"documents": "Search", "topics": "Topics"},
    "Words": {
        "words": "Neighbours",
        "timeline": "Timeline",
        "phrases": "Phrases",
        "analogy": "Analogy",
    },
    "Glossary": {"glossary": "Review", "seeds": "List from seeds"},
    "Snapshots": {"snapshots": "Snapshots"},
}
SCREENS = {name: title for screens in TABS.values() for name, title in screens.items()}
# The shared corpus has no story and no proposed pair, so these have test files of their own.
EMPTY_IN_CORPUS = "stories", "glossary"

# The text of each element that is cut off, or that sticks out of the window.
CUT_OFF = """[...document.querySelectorAll("main *:not(.unseen, svg *, .grid-line), aside *")]
  .filter((it) => it.checkVisibility() && it.textContent && !it.matches("select, option, .area"))
  .filter((it) => {
    const { left, right } = it.getBoundingClientRect();
    const clips = getComputedStyle(it).overflowX !== "visible" && it.scrollWidth > it.clientWidth;
    return clips || left < 0 || right > document.documentElement.clientWidth;
  })
  .map((it) => it.textContent)"""

# The labels of an axis that touch the next one.
COLLIDING = """[...document.querySelectorAll(".time-axis")].flatMap((axis) => {
  const shown = [...axis.children].filter((it) => it.checkVisibility());
  const box = (it) => it.getBoundingClientRect();
  return shown.filter((it, at) => at && box(shown[at - 1]).right >= box(it).left);
}).map((it) => it.textContent)"""


def visit(page, api, place=""):
    """Loads the page afresh, and waits for its answer."""
    page.goto("about:blank")
    page.goto(f"{api.base_url}/#{place}")
    expect(page.locator("#result")).to_have_attribute("aria-busy", "false")


def go(page, place):
    """Changes the address of the loaded page, which is quicker than a visit."""
    script = "place => { document.querySelector('#result').ariaBusy = null; location.hash = place }"
    page.evaluate(script, place)
    expect(page.locator("#result")).to_have_attribute("aria-busy", "false")


def assert_legible_and_accessible(page, place):
    """axe-core must have been loaded."""
    expect(page.locator(".map line:not([x1])")).to_have_count(0)
    found = page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")
    assert [(it["id"], it["nodes"][0]["html"]) for it in found["violations"]] == [], place
    page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
    assert page.evaluate(CUT_OFF) == page.evaluate(COLLIDING) == [], place


def poll(page):
    """Makes the page ask for the status now, and not in two seconds."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def heading(page):
    return page.locator("#result h2").first


def listed(page):
    return page.locator(".ranking a")


def figure(page, name):
    return page.locator("#figures div", has=page.get_by_text(name, exact=True)).locator("dd")


def neighbours(api, word, **more):
    return words_in(api.get("/v1/similar", params={"word": word, "n": 20, **more}))

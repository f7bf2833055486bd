import shutil

import pytest

from ri_stream import Index
from tests.http.page.browsers import chromium
from tests.http.page.news import build_news
from tests.http.serving import serving


@pytest.fixture(scope="session")
def news_path(tmp_path_factory):
    return build_news(tmp_path_factory.mktemp("page") / "news").path


@pytest.fixture
def news(news_path, tmp_path):
    """A copy, which the test may change."""
    return Index(shutil.copytree(news_path, tmp_path / "news"))


@pytest.fixture
def news_api(news):
    with serving(news.path) as client:
        yield client


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """Fails the test on a script's error, a dialog, or anything that the page's policy blocked."""
    errors = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("dialog", lambda dialog: errors.append(dialog))
        page.on("console", lambda said: "Failed to load" in said.text or errors.append(said.text))
        yield page
    assert not errors

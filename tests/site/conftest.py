import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from aspects_db.site import serve_site
from tests.site.support import Reviewer
from tests.support import require


@pytest.fixture
def serve():
    with ExitStack() as sites:
        yield lambda workspace, port=0, **options: sites.enter_context(
            serve_site(workspace.root, port=port, **options)
        )


@pytest.fixture
def sign_in():
    with ExitStack() as sessions:
        yield lambda url, name="one": sessions.enter_context(Reviewer(url, name))


@pytest.fixture(scope="module")
def chromium():
    require(shutil.which("chromium"), "needs chromium on the PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def browse(chromium, serve):
    """Opens the site as a reviewer. A script's error, or a request to another host, fails."""
    contexts, faults = [], []

    def browse(url, name="one"):
        contexts.append(chromium.new_context(viewport={"width": 1280, "height": 720}))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on(
            "console", lambda line: "Content Security" in line.text and faults.append(line.text)
        )
        page.on("request", lambda one: one.url.startswith(url) or faults.append(one.url))
        page.goto(url)
        page.get_by_label("Your name").fill(name)
        page.keyboard.press("Enter")
        page.wait_for_selector("[data-ready]")
        return page

    yield browse
    for context in contexts:
        context.close()
    assert faults == []

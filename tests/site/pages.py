"""Working the site's pages in a browser."""

import shutil
from contextlib import contextmanager
from urllib.parse import urlencode

from playwright.sync_api import expect, sync_playwright

from tests.support import require


@contextmanager
def launched():
    """Chromium, to which any name that ends in .test is this machine."""
    # The shell, where Debian's package of it is installed, does the same work for less.
    program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    require(program, "needs chromium on the PATH")
    expect.set_options(timeout=30_000)
    options = ["--host-resolver-rules=MAP *.test 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=options)


def enter(page, credential):
    page.goto("/sign-in")
    page.locator("#credential").fill(credential)
    page.keyboard.press("Enter")
    page.wait_for_selector("[data-ready]")
    return page


def open_pair(page, pair):
    adjective, noun = pair.split()
    page.goto(f"/pair?{urlencode({'adjective': adjective, 'noun': noun})}")
    page.wait_for_selector("[data-ready]")


def part(page, selector):
    """Of the sheet on screen, and not of the one that waits unseen behind it."""
    return page.locator("#stage > :not([inert])").locator(selector)


def showing(page):
    expect(page.locator("#stage")).not_to_have_attribute("aria-busy", "true")
    return part(page, "h1").inner_text()


def press(page, key):
    """Press a key that leads to another sheet, and return the pair that it was pressed on."""
    before = showing(page)
    page.keyboard.press(key)
    expect(part(page, "h1")).not_to_have_text(before)
    return before


def rows(page):
    return part(page, ".grid .tile").evaluate_all("tiles => tiles.map(t => t.dataset.row)")


def saved(page):
    """Wait until nothing is loading or unsent."""
    showing(page)
    page.wait_for_function("() => !Object.keys(localStorage).some(k => k.startsWith('outbox'))")


def says(page, text):
    expect(page.locator("body")).to_contain_text(text, use_inner_text=True)

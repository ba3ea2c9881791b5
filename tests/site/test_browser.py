"""The site in Chromium, by the keyboard alone unless a test is about the mouse."""

from playwright.sync_api import expect

from aspects_db.pipeline.release.format import read_release
from tests.photos import TWO_CELLS, add_photos
from tests.site.pages import part, press, rows, showing
from tests.site.support import log, states, status
from tests.support import SPEC, cli, eventually

TWO_REVIEWERS = SPEC + "[review]\nreviewers_per_pair = 2\n"


def test_verdicts_undo_and_approval(workspace, serve, browse):
    add_photos(workspace, TWO_CELLS)
    page = browse(serve(workspace))
    expect(part(page, ".grid img")).to_have_count(len(rows(page)))

    first = press(page, "r")
    expect(page.locator("#tally")).to_contain_text("2 pending")
    press(page, "u")
    assert showing(page) == first
    expect(page.locator("#tally")).to_contain_text("4 pending")
    assert log(workspace) == [f"one reject {first}", f"one undo {first}"]

    press(page, "s")
    page.keyboard.press("n")
    page.keyboard.type("a rare sort")  # whose letters are all keys
    page.keyboard.press("Enter")
    expect(part(page, ".notes")).to_contain_text("one a rare sort")
    assert [press(page, "a") for _ in TWO_CELLS][-1] == first
    assert showing(page) == "The queue is empty"
    assert set(states(workspace).values()) == {"accepted"}

    page.keyboard.press("g")
    expect(page.locator("#preview")).to_contain_text("40 images in 2 balanced cells")
    expect(page.get_by_role("button", name="Approve")).to_be_enabled()
    page.get_by_role("button", name="Approve").press("Enter")
    expect(page.locator("#approval")).to_contain_text("one approved the review")
    cli("-w", workspace.root, "build")
    assert len(read_release(workspace.releases_path / "v1").manifest) == 40


def test_a_rejection_takes_its_cell_out_of_the_pairs_ahead(workspace, serve, browse):
    add_photos(workspace, TWO_CELLS)
    page = browse(serve(workspace))
    expect(part(page, ".cost")).to_contain_text("falls below 3")
    seen = [press(page, "r"), press(page, "a"), press(page, "a")]
    assert showing(page) == "The queue is empty"
    assert [states(workspace)[pair] for pair in seen] == ["rejected", "accepted", "accepted"]


def test_striking_out_a_photo_and_an_owner(workspace, serve, browse):
    add_photos(workspace, {"old dog": 20, "young dog": 5}, owner="a")
    add_photos(workspace, {"old dog": 20}, start=100, owner="b")
    url = serve(workspace)
    page = browse(url)
    page.goto(f"{url}/pair?adjective=old&noun=dog")
    expect(part(page, ".grid img")).to_have_count(24)
    before = rows(page)

    for key in ("ArrowRight", "ArrowRight", "x"):
        page.keyboard.press(key)
    expect(part(page, ".range")).to_have_text("1\N{EN DASH}24 of 39 photos")
    assert [place for place, row in enumerate(rows(page)) if row != before[place]] == [1]

    owner = page.locator(".chosen").get_attribute("data-owner")
    page.keyboard.press("z")
    expect(page.locator("#zoom")).to_contain_text(f"By {owner}")
    page.keyboard.press("o")
    page.keyboard.press("Escape")
    expect(part(page, ".strikes")).to_contain_text(f"All of {owner}")
    expect(part(page, f".grid [data-owner={owner}]")).to_have_count(0)
    assert [p["photos"] for p in status(workspace)["pairs"]] == [len(rows(page)), 5]

    page.keyboard.press("u")
    expect(part(page, ".range")).to_contain_text("of 39 photos")
    showing(page)
    page.get_by_role("button", name="Restore").press("Enter")
    expect(part(page, ".range")).to_contain_text("of 40 photos")
    assert sorted(rows(page)) == sorted(before)
    page.keyboard.press("m")
    expect(part(page, ".grid img")).to_have_count(16)
    assert not set(rows(page)) & set(before)


def test_a_tie_goes_to_the_disagreements(make_workspace, serve, browse):
    workspace = make_workspace(TWO_REVIEWERS)
    add_photos(workspace, {"young dog": 5, "old dog": 5})
    url = serve(workspace)
    one = browse(url)
    disputed = press(one, "a")
    press(one, "a")
    assert showing(one) == "Your part is done"

    two = browse(url, "two")
    assert showing(two) == disputed
    expect(part(two, "aside")).to_contain_text("one voted. You see how once you have.")
    press(two, "r")
    press(two, "a")
    expect(two.locator("#disputes")).to_have_text("1")
    assert states(workspace)[disputed] == "pending"

    two.get_by_role("link", name="1 disagreement").press("Enter")
    expect(two.locator("main")).to_contain_text("50% agreement on 2 pairs")
    two.get_by_role("link", name="Go through them").press("Enter")
    two.wait_for_selector("[data-ready]")
    expect(part(two, "aside")).to_contain_text("one accepted")
    two.keyboard.press("a")
    expect(two.locator("main")).to_contain_text("No disagreement is open")
    assert set(states(workspace).values()) == {"accepted"}
    expect(part(one, "h1")).to_have_text("The queue is empty")


def test_a_held_key_or_a_double_click_judges_one_pair(workspace, serve, browse):
    add_photos(workspace, TWO_CELLS)
    page = browse(serve(workspace))
    for _ in range(4):
        page.keyboard.down("a")
        showing(page)
    page.keyboard.up("a")
    page.get_by_role("button", name="Accept").dblclick(delay=100)
    showing(page)
    page.keyboard.press("g")
    expect(page.locator("#progress")).to_be_visible()
    assert len(log(workspace)) == 2


def test_what_users_wrote_stays_text(make_workspace, serve, browse):
    markup = "<img src=x onerror=alert(1)> & \"'"
    workspace = make_workspace(SPEC.replace('"old"', '"<b>o&d"'))
    fields = {"title": markup, "owner": markup, "page_url": "javascript:alert(1)"}
    add_photos(workspace, {"young dog": 4, "bod dog": 5}, **fields)
    url = serve(workspace)
    page = browse(url, markup)
    page.goto(f"{url}/pairs")
    page.get_by_role("link", name="<b>o&d dog").click()
    page.wait_for_selector("[data-ready]")
    page.get_by_label("Note").fill(markup)
    page.keyboard.press("Enter")
    expect(part(page, ".notes p")).to_have_text(f"{markup} {markup}")
    page.keyboard.press("z")
    expect(page.locator("#zoom h2")).to_have_text(markup)
    assert page.locator("[href^=javascript], [onerror]").count() == 0
    press(page, "a")
    eventually(lambda: states(workspace)["<b>o&d dog"] == "accepted")
    for path in ("overview", "pairs"):
        page.goto(f"{url}/{path}")
        expect(page.locator("main")).to_contain_text(markup)
        assert page.locator("[onerror]").count() == 0

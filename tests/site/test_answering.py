"""The answering screen: blind, shared, and with a log that equals what the page said."""

import hashlib
import random
import re
import time

import pytest
from playwright.sync_api import expect

from aspects_db.db.answers import load_questions, load_replies
from aspects_db.pipeline.labels.precision import measure_precision
from aspects_db.pipeline.labels.suspects import suspect_questions
from aspects_db.pipeline.release.format import read_release
from aspects_db.pipeline.release.verifying import verify
from aspects_db.pipeline.rules.answers import standing
from aspects_db.sandbox import Generated
from aspects_db.site import question_queue, serve_site
from tests.features.models import no_extra  # noqa: F401
from tests.labels.support import is_right, plant
from tests.photos import release
from tests.site.pages import saved, says
from tests.site.support import words_of
from tests.support import SPEC, cli, eventually

COUNTS = {"young dog": 18, "old dog": 18, "small dog": 18, "big dog": 18}
KEYS = {"left": "ArrowLeft", "right": "ArrowRight", "neither": "n", "absent": "a", "unsafe": "x"}
SAMPLE = {"ask": "sample", "release": "v1", "count": 28}


@pytest.fixture
def planted(make_workspace):
    """Gives a workspace with wrong tags, and what each image shows."""

    def make(extra="", built=True):
        workspace = make_workspace(SPEC + extra)
        truth = plant(workspace, COUNTS)
        if built:
            release(workspace)
        return workspace, truth

    return make


def question(workspace, item):
    with workspace.database.read() as connection:
        return load_questions(connection, [item])[item]


def replies(workspace):
    with workspace.database.read() as connection:
        return load_replies(connection)


def answers(workspace):
    return [(one.question.item, one.answer) for one in standing(replies(workspace)).values()]


def phase(page, *names):
    expect(page.locator("#stage")).to_have_attribute("data-phase", re.compile("|".join(names)))


def shown(page):
    """The item on screen, or "" once none is left."""
    script = "() => ['asking', 'done'].includes(stage.dataset.phase) && [stage.dataset.showing]"
    return page.wait_for_function(script).json_value()[0]


def open_sample(page, count=40):
    page.goto(f"/labels/answer?ask=sample&release=v1&count={count}")
    return page


def press(page, answer):
    item = shown(page)
    page.keyboard.press(KEYS[answer])
    return item, answer


def answer_truly(page, workspace, truth):
    while item := shown(page):
        press(page, truth[question(workspace, item).sha256])


class Tab:
    """The screen's requests, without a browser."""

    def __init__(self, session, topic=SAMPLE, tab="first"):
        self.session, self.topic, self.tab, self.holding = session, topic, tab, []

    def step(self, action=None, status=200):
        body = {"action": action, "topic": self.topic, "tab": self.tab, "holding": self.holding}
        reply = self.session.post("/api/answer", json=body)
        assert reply.status_code == status, reply.text
        if status == 200:
            self.holding = [one["item"] for one in reply.json()["questions"]]
        return reply.json()

    def ready(self):
        return eventually(lambda: not (given := self.step())["activity"] and given)

    def answer(self, kind="left", item=None, status=200):
        item = item or self.holding[0]
        return self.step({"id": f"{time.time_ns()}", "kind": kind, "item": item}, status)


def test_a_sample_is_answered_blind_and_ends_in_its_report(planted, serve, browse):
    workspace, truth = planted()
    page = browse(url := serve(workspace))
    page.get_by_role("link", name="Labels").click()
    page.get_by_label("Images").first.fill("20")
    page.get_by_role("button", name="Measure precision").click()
    received = []
    page.on("response", lambda one: received.append(one))
    page.reload()
    first = question(workspace, shown(page))
    says(page, f"Is this dog {'young or old' if first.aspect == 'age' else 'small or big'}?")
    says(page, "0 answered, 20 left")
    for _ in range(5):
        press(page, truth[question(workspace, shown(page)).sha256])
    says(page, "5 answered, 15 left, under a minute")

    page.wait_for_load_state("networkidle")
    texts = [page.content()]
    for response in (one for one in received if "/static/" not in one.url):
        texts += [response.url, str(response.all_headers())]
        if "/api/answer" in response.url:
            texts.append(response.text())
            for one in response.json()["questions"]:
                assert list(one) == ["item", "noun", "left", "right"]
    assert not re.search(r"[0-9a-f]{64}|(young|old|small|big) ?dog|photo_id", "".join(texts))
    image = page.request.get(url + page.locator("#picture img").get_attribute("src")).body()
    assert hashlib.sha256(image).hexdigest() == question(workspace, shown(page)).sha256

    answer_truly(page, workspace, truth)
    found = measure_precision(workspace, read_release(workspace.releases_path / "v1"))
    assert found.answers == 20 and found.precision < 1
    says(page, found.summary())
    says(page, "Worst adjectives")
    examples = "() => [...ending.querySelectorAll('img')].map((one) => one.naturalWidth)"
    assert eventually(lambda: (widths := page.evaluate(examples)) and all(widths))


def test_an_images_own_caption_is_not_served(planted, serve, sign_in, monkeypatch):
    plain, comment = Generated.jpeg, b"\xff\xd8\xff\xfe\x00\x0bmy oldest"
    monkeypatch.setattr(Generated, "jpeg", lambda self: comment + plain(self)[2:])
    workspace, _ = planted()
    tab = Tab(sign_in(serve(workspace)))
    item = tab.ready()["questions"][0]["item"]
    assert b"my oldest" in workspace.images.get(question(workspace, item).sha256)
    served = tab.session.get(f"/api/items/{item}.jpg").content
    assert served.startswith(b"\xff\xd8") and b"my oldest" not in served


def test_approval_leads_to_the_answers_that_a_build_needs(planted, serve, browse):
    workspace, truth = planted('[release]\nverified = ["test"]', built=False)
    page = browse(serve(workspace))
    page.goto("/overview")
    page.get_by_role("link", name="Answer them").click()
    answer_truly(page, workspace, truth)
    says(page, "Next: aspects-db build")
    assert len(dict(answers(workspace))) == len(answers(workspace))

    cli("-w", workspace.root, "build")
    folder = read_release(workspace.releases_path / "v1")
    test = folder.manifest.query("split == 'test'")
    assert verify(folder) == [] and is_right(test, truth).all()
    assert len(test) < len(answers(workspace))  # so it asked for more than at first
    page.goto("/overview")
    says(page, f"{len(folder.manifest)} images in 2 balanced cells")
    assert len(folder.manifest) < 72 and "Answer them" not in page.content()


def test_suspects_come_in_ranked_order_and_need_no_model(planted, serve, browse, no_extra):  # noqa: F811
    workspace, _ = planted()
    folder = read_release(workspace.releases_path / "v1")
    ranked = [one.item for one in suspect_questions(workspace, folder, 5, features="histogram")]
    page = browse(serve(workspace))
    page.goto("/labels/answer?ask=suspects&release=v1")
    says(page, "Ranking suspects needs the models extra.")
    page.get_by_role("link", name="Labels").click()
    page.get_by_label("Images").last.fill("4")
    page.get_by_role("button", name="Check suspects").click()
    asked = [press(page, "neither")[0] for _ in range(4)]
    assert asked == ranked[:4]
    page.get_by_role("button", name="Check 4 more").click()
    says(page, "0 answered, 4 left")
    assert shown(page) == ranked[4] and measure_precision(workspace, folder).answers == 0


def test_reviewers_share_the_queue_and_some_images_get_a_second(planted, serve, sign_in):
    workspace, truth = planted("[review]\nasked_twice = 0.5")
    url = serve(workspace)
    tabs = [
        Tab(sign_in(url, "Ana")),
        Tab(sign_in(url, "ana"), tab="other"),
        Tab(sign_in(url, "Bo")),
    ]
    for tab in tabs:
        tab.ready()
    chance = random.Random(0)
    while busy := [tab for tab in tabs if tab.step()["questions"]]:
        held = [item for tab in tabs for item in tab.holding]
        assert len(held) == len(set(held))
        tab = chance.choice(busy)
        tab.answer(truth[question(workspace, tab.holding[0]).sha256])
    by_item = {}
    for reply in replies(workspace).values():
        by_item.setdefault(reply.question.item, []).append(reply.reviewer.lower())
    twice = [sorted(names) for names in by_item.values() if len(names) > 1]
    assert len(by_item) == 28 and 1 < len(twice) < 27 and twice == [["ana", "bo"]] * len(twice)
    assert tabs[0].step()["agreement"] == {"pairs": len(twice), "share": 1, "alpha": 1}


def test_a_lone_reviewer_finishes_and_gives_nothing_away(planted, serve, sign_in):
    workspace, _ = planted("[review]\nasked_twice = 1")
    url, topic = serve(workspace), SAMPLE | {"count": 6}
    one, two = Tab(sign_in(url, "one"), topic), Tab(sign_in(url, "two"), topic)
    one.ready()
    while one.holding:
        given = one.answer("neither")
    assert (given["answered"], given["left"], given["awaiting_others"]) == (6, 0, 6)
    assert "/api/items/" not in two.session.get("/labels/precision?release=v1").text
    assert "neither" not in str(two.ready()) and len(two.holding) == 6
    while two.holding:
        two.answer("neither")
    assert "/api/items/" in two.session.get("/labels/precision?release=v1").text


def test_an_idle_reviewers_questions_go_to_another(planted, serve, sign_in, monkeypatch):
    workspace, _ = planted()
    url, topic = serve(workspace), SAMPLE | {"count": 5}
    idle, other = Tab(sign_in(url, "one"), topic), Tab(sign_in(url, "two"), topic)
    items = [one["item"] for one in idle.ready()["questions"]]
    given = other.step()
    assert (given["questions"], given["left"], given["company"]) == ([], 5, ["one"])
    monkeypatch.setattr(question_queue, "LEASE_SECONDS", 0.5)
    assert eventually(lambda: idle.step() and other.step() and other.holding) == items
    assert idle.step()["questions"] == []


def test_what_cannot_be_asked_or_answered_is_explained(planted, serve, sign_in):
    workspace, _ = planted()
    url = serve(workspace)
    session = sign_in(url)
    assert 'no release "v9"' in Tab(session, SAMPLE | {"release": "v9"}).ready()["problem"]
    assert "count" in words_of(session.get("/labels/answer?ask=sample&release=v1&count=0").text)
    assert Tab(session, {"ask": "build"}).ready()["left"] == 0
    tab, other = Tab(session), Tab(sign_in(url, "two"))
    item = tab.ready()["questions"][0]["item"]
    assert "never asked" in tab.answer(item="b" * 14, status=400)["error"]
    tab.answer("maybe", status=400)
    for _ in range(2):
        tab.step({"id": "1", "kind": "left", "item": item})
    undo = {"id": "2", "kind": "undo", "item": item, "undoes": "1"}
    assert "your own" in other.step(undo, 400)["error"]
    assert answers(workspace) == [(item, "left")]
    session.cookies.clear()
    assert session.get(f"/api/items/{item}.jpg").status_code == 401


def test_a_taken_down_image_leaves_the_screen(planted, serve, browse):
    workspace, _ = planted()
    page = open_sample(browse(url := serve(workspace)), 3)
    gone = question(workspace, shown(page))
    file = workspace.images.get(gone.sha256)
    cli("-w", workspace.root, "takedown", "--photo", gone.photo_id)
    workspace.images.put(gone.sha256, file)  # as if a purge had been cut short
    assert page.request.get(f"{url}/api/items/{gone.item}.jpg").status == 404
    says(page, "It has been taken down.")
    expect(page.locator("#picture img")).to_have_count(0)
    page.keyboard.press("n")
    says(page, "Not counted")
    page.keyboard.press("s")
    given = [press(page, "left"), press(page, "right")]
    phase(page, "done")
    assert answers(workspace) == given


def test_an_image_that_fails_or_hangs_says_so(planted, relayed, browse):
    workspace, _ = planted()
    relay = relayed(workspace)
    page = browse(relay.url)
    page.clock.install()
    relay.fail("/api/items", 502)
    says(open_sample(page, 2), "This image cannot be shown. The site answered with HTTP 502.")
    relay.hold("/api/items")
    page.keyboard.press("t")
    phase(page, "loading")
    page.keyboard.press("ArrowLeft")
    says(page, "Not counted, as no image was shown.")
    page.clock.fast_forward(10_000)
    says(page, "It did not come in 10 seconds.")
    relay.heal()
    first = shown(page)
    page.keyboard.press("s")
    says(page, "Not skipped")
    assert shown(page) == first and not replies(workspace)


def test_unsent_answers_outlast_a_reload_and_a_restart(planted, browse, serve):
    workspace, _ = planted()
    with serve_site(workspace.root, port=0) as url:
        page = open_sample(browse(url), 6)
        given = [press(page, "left")]
        saved_answers(page)
        page.wait_for_load_state("networkidle")
    given.append(press(page, "absent"))
    undone, _ = press(page, "unsafe")
    page.keyboard.press("u")
    says(page, "Undid “unsafe” on this image.")
    assert shown(page) == undone
    says(page, "3 (answer “no dog”, answer “unsafe”, undo of “unsafe”)")

    page.route("**/api/answer*", lambda route: route.abort())
    serve(workspace)
    page.reload()
    says(page, "3 unsent")
    page.goto("/")  # any page sends them
    page.unroute_all()
    saved(page)
    assert answers(workspace) == given
    says(open_sample(page, 6), "2 answered, 4 left")
    page.keyboard.press("u")
    assert shown(page) == given[-1][0]


def saved_answers(page):
    page.wait_for_function("() => !localStorage.length")


def test_it_fits_a_phone_and_two_tabs_keep_their_reviewers(planted, serve, browse):
    workspace, _ = planted()
    page = browse(serve(workspace), viewport={"width": 360, "height": 640}, has_touch=True)
    first = shown(open_sample(page))
    other = page.context.new_page()
    other.goto("/sign-in")
    other.locator("#credential").fill("two")
    other.keyboard.press("Enter")
    other.wait_for_selector("[data-ready]")
    second, _ = press(open_sample(other), "neither")
    for size in {"width": 640, "height": 360}, {"width": 360, "height": 640}:
        page.set_viewport_size(size)
        for button in page.locator(".answers button").all():
            expect(button).to_be_in_viewport(ratio=1)
            assert min(button.bounding_box()[edge] for edge in ("width", "height")) >= 44
        assert page.locator("#picture").bounding_box()["height"] > 0.4 * size["height"]
        assert page.evaluate("document.documentElement.scrollWidth") == size["width"]
    page.locator("[data-do=right]").tap()
    saved_answers(page)
    assert {(one.reviewer, one.question.item) for one in replies(workspace).values()} == {
        ("one", first),
        ("two", second),
    }


_WITNESS = """() => {
  window.presses = [];
  addEventListener("keydown", () => presses.push([picture.querySelector("img")?.src]), true);
  const after = () => [message.textContent, stage.dataset.showing];
  addEventListener("keydown", () => presses.at(-1).push(...after()));
}"""


def test_under_random_keys_the_log_equals_what_the_page_said(planted, relayed, browse):
    workspace, _ = planted()
    relay = relayed(workspace)
    page = open_sample(browse(relay.url), 72)
    shown(page)
    page.evaluate(_WITNESS)
    keys, faults, late = random.Random(1), random.Random(2), []

    def meddle(path, forward):
        time.sleep(faults.uniform(0, 0.1))
        fault = faults.choices(["none", "refused", "reply lost", "late"], [88, 4, 4, 4])[0]
        if fault == "late":
            late.append(forward)
        reply = forward() if fault in ("none", "reply lost") else faults.choice([500, 503, 429])
        return None if fault == "reply lost" else reply

    relay.meddle = meddle
    pressed = keys.choices([*KEYS, "u", "t"], [4, 4, 2, 1, 1, 4, 2], k=60)
    for number, key in enumerate(pressed):
        page.keyboard.press(KEYS.get(key, key))
        if number % 30 == 29:
            saved_answers(page)
    for forward in late:
        forward()

    expected, ignored, undone = [], 0, 0
    for key, (image, message, after) in zip(pressed, page.evaluate("presses"), strict=True):
        if key in KEYS and image:
            expected.append((image[-18:-4], key, message.removeprefix("Answered ").rstrip(".")))
            assert message.startswith("Answered “")
        elif key in KEYS:
            ignored += 1
            assert message.startswith("Not counted")
        elif key == "u" and expected:
            (item, _, name), undone = expected.pop(), undone + 1
            assert message.startswith(f"Undid {name}") and after in (item, "")
    assert answers(workspace) == [one[:2] for one in expected]
    assert len(replies(workspace)) == len(expected) + 2 * undone
    assert len(dict(answers(workspace))) == len(expected) and ignored and undone and expected

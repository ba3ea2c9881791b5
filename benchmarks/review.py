"""Key press to next sheet, on 140,000 photos with a crawl writing: alone, then as one of ten.

python -m benchmarks.review

The timed reviewer is Chromium. The clock runs from the key's event to the end of the first frame
that has the next sheet with its images loaded. The other nine make the page's requests without a
browser.

Images are generated, at Flickr's 500 pixels. Those of the first sheets are stored beforehand,
as no site can outrun the download limit; the crawl's new photos are fetched as they turn up.
"""

import http.client
import io
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from importlib import resources
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

import numpy as np
import tomlkit
from PIL import Image
from playwright.sync_api import sync_playwright

from aspects_db.db.downloads import Problem, save_outcomes
from aspects_db.db.photos import Photo, count_photos, photos_by_row, save_photos
from aspects_db.db.review import load_events
from aspects_db.pipeline.images import prepare_image
from aspects_db.pipeline.review.board import Board
from aspects_db.pipeline.review.samples import SAMPLE_SIZE
from aspects_db.pipeline.snapshot import take_snapshot
from aspects_db.sandbox import Generated, Quirks, Sandbox, SandboxPhoto
from aspects_db.spec import clean_tag
from aspects_db.workspace import Workspace
from benchmarks.populations import table3_population

SECONDS_A_PAIR = 1.0  # far quicker than anyone can judge a sheet
REJECTED_SHARE = 0.2
NEW_PHOTOS, CALL_SECONDS = 12_000, 1.0  # Flickr allows about a call a second

_STOPWATCH = """
let pressed;
addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
window.times = [];
window.unfetched = 0;
new MutationObserver(async () => {
  const late = [...stage.querySelectorAll("img")].filter((image) => !image.complete);
  unfetched += stage.querySelectorAll(".absent").length;
  await Promise.all(late.map((image) => image.decode()));
  await new Promise(requestAnimationFrame);
  await new Promise(requestAnimationFrame);
  times.push(performance.now() - pressed);
}).observe(stage, { attributeFilter: ["data-showing"] });
"""


@dataclass
class Work:
    reviewer: str
    votes: list[tuple[str, str, str]] = field(default_factory=list)
    milliseconds: list[float] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    unfetched: int = 0

    def decide(self, key: str) -> str:
        """A share of the pairs is wrong, and each reviewer misjudges one pair in ten."""
        wrong = random.Random(key).random() < REJECTED_SHARE
        kind = (
            "reject" if wrong != (random.Random(key + self.reviewer).random() < 0.1) else "accept"
        )
        self.votes.append((*pair_of(key), kind))
        return kind


def pair_of(key: str) -> tuple[str, str]:
    (_, adjective), (_, noun) = parse_qsl(key)
    return adjective, noun


def prepare(root: Path, population: list[SandboxPhoto]) -> None:
    spec = resources.files("aspects_db.data").joinpath("paper.toml").read_text("utf-8")
    workspace = Workspace.create(root, spec.replace("max_per_pair = 5000", "max_per_pair = 50000"))
    with workspace.database.write() as connection:
        save_photos(
            connection,
            (
                Photo("table", p.id, frozenset(map(clean_tag, p.tags)), p.title, p.owner, p.license)
                for p in population
            ),
        )
    board = Board.of(take_snapshot(workspace))
    rows = {row for w in board.queue for row in board.rows(board.pair_links(w))[:SAMPLE_SIZE]}
    with workspace.database.write() as connection:
        for row in photos_by_row(connection, list(map(int, rows))):
            large = io.BytesIO()
            small = Image.open(io.BytesIO(Generated(row).jpeg()))
            small.resize((500, 375)).save(large, "JPEG", quality=98)
            prepared = prepare_image(large.getvalue())
            assert not isinstance(prepared, Problem)
            workspace.images.put(prepared[1].sha256, prepared[0])
            save_outcomes(connection, {row: prepared[1]})


@contextmanager
def command(root: Path, *arguments: str) -> Iterator[subprocess.Popen[str]]:
    line = [sys.executable, "-m", "aspects_db", "-w", str(root), *arguments]
    with subprocess.Popen(
        line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as one:
        try:
            yield one
        finally:
            one.terminate()


def review_in_chromium(url: str, pairs: int, when_ready) -> Work:
    work = Work("timed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 860})
        page.on("pageerror", lambda error: work.errors.append(str(error)))
        page.on("response", lambda one: one.status < 400 or work.errors.append(one.url))
        page.goto(url)
        page.keyboard.type(f"{work.reviewer}\n")
        page.wait_for_selector("[data-ready]")
        page.evaluate(f"() => {{ {_STOPWATCH} }}")
        when_ready()
        for done in range(pairs):
            page.wait_for_timeout(1000 * SECONDS_A_PAIR)
            if not (key := page.get_attribute("#stage", "data-showing")):
                break
            page.keyboard.press(work.decide(key)[0])
            page.wait_for_function(f"() => times.length > {done}", polling=250)
        page.wait_for_function("() => !localStorage.length")
        work.milliseconds, work.unfetched = page.evaluate("[times, unfetched]")
    return work


def review_over_http(url: str, name: str, pairs: int) -> Work:
    """Its times are those of saving a vote."""
    work, cookie, loaded = Work(name), "", set()

    def ask(path: str, body: str | None = None, kind: str = "application/json") -> bytes:
        nonlocal cookie
        line.request(
            "POST" if body else "GET", path, body, {"Cookie": cookie, "Content-Type": kind}
        )
        reply = line.getresponse()
        cookie = reply.getheader("Set-Cookie", cookie).split(";")[0]
        if reply.status >= 400:
            work.errors.append(f"{path}: {reply.status}")
        return reply.read()

    def load(key: str, urgency: int) -> int:
        sheet = ask(f"/api/sheet?{key}&urgency={urgency}").decode()
        for image in set(re.findall(r' src="(/[^"]+)"', sheet)) - loaded:
            loaded.add(image)
            ask(image)
        loaded.add(key)
        return int(re.findall(r'data-seen="(\d+)"', sheet)[0])

    with closing(http.client.HTTPConnection(urlsplit(url).netloc)) as line:
        ask("/sign-in", urlencode({"credential": name}), "application/x-www-form-urlencoded")
        ahead = json.loads(ask("/api/step", "{}"))["ahead"]
        while ahead and len(work.votes) < pairs:
            key, *ahead = ahead
            due, seen = time.monotonic() + SECONDS_A_PAIR, load(key, 0)
            for urgency, later in enumerate(ahead, 1):
                if later not in loaded:
                    load(later, urgency)
            time.sleep(max(0, due - time.monotonic()))
            action = {"kind": work.decide(key), "pair": pair_of(key), "seen": seen}
            step = {"action": action, "showing": pair_of(ahead[0]) if ahead else None}
            started = time.monotonic()
            ahead = ahead[:1] + json.loads(ask("/api/step", json.dumps(step)))["ahead"]
            work.milliseconds.append(1000 * (time.monotonic() - started))
    return work


def measure(root: Path, uploads: list[SandboxPhoto], others: int, needed: int, pairs: int) -> None:
    spec = tomlkit.parse((path := root / "aspects.toml").read_text())
    spec["review"]["reviewers_per_pair"] = needed
    path.write_text(tomlkit.dumps(spec))
    database = Workspace.open(root).database

    def stored() -> int:
        with database.read() as connection:
            return count_photos(connection)

    with Sandbox(uploads, Quirks(delay=CALL_SECONDS)) as sandbox, ThreadPoolExecutor(10) as threads:
        os.environ.update(sandbox.environment)
        with (
            command(root, "review", "serve", "--port", "0") as site,
            command(root, "crawl") as crawl,
        ):
            url, team, before = site.stdout.readline().split()[-1], [], stored()

            def start_the_others() -> None:
                team.extend(
                    threads.submit(review_over_http, url, f"r{n}", pairs) for n in range(others)
                )

            timed = review_in_chromium(url, pairs, start_the_others)
            crawled, still_crawling = stored() - before, crawl.poll() is None
            works = [timed, *(one.result() for one in team)]
    with database.read() as connection:
        log = {(e.reviewer, e.adjective, e.noun, e.kind) for e in load_events(connection).values()}
    cast = [(work.reviewer, *vote) for work in works for vote in work.votes]
    print(
        f"{len(works)} at once, {needed} to a pair, {before:,} photos. The crawl added {crawled:,} "
        f"and {'was still running' if still_crawling else 'ended early'}. "
        f"Load average {os.getloadavg()[0]:.1f}."
    )
    saves = [one for work in works[1:] for one in work.milliseconds]
    for name, times in [("key press to next sheet", timed.milliseconds), ("saving a vote", saves)]:
        if times:
            median, high, most = np.percentile(times, [50, 95, 100])
            print(
                f"  {name}: median {median:.0f} ms, p95 {high:.0f}, max {most:.0f}, n {len(times)}"
            )
    errors = [error for work in works for error in work.errors]
    print(f"  photos not yet fetched: {timed.unfetched / len(timed.votes):.1f} a sheet")
    print(
        f"  {len(cast)} votes, {len(set(cast) - log)} lost, {len(errors)} errors {errors[:3] or ''}"
    )


def new_uploads(population: list[SandboxPhoto]) -> list[SandboxPhoto]:
    return [replace(p, picture=None) for p in random.Random(0).sample(population, NEW_PHOTOS)]


def main() -> None:
    population = table3_population().photos
    with tempfile.TemporaryDirectory() as folder:
        prepare(first := Path(folder, "alone"), population)
        shutil.copytree(first, second := Path(folder, "team"))
        uploads = new_uploads(population)
        del population
        measure(first, uploads, others=0, needed=1, pairs=60)
        measure(second, uploads, others=9, needed=3, pairs=45)


if __name__ == "__main__":
    main()

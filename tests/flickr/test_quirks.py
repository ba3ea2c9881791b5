"""Every photo is found, whatever is inexact about search."""

from dataclasses import replace

import pytest

from aspects_db.pipeline.sources.flickr import crawl
from aspects_db.sandbox import ALL_QUIRKS, Quirks, faults
from tests.flickr.support import edited, ids, stored, uploads
from tests.support import cli

NOON = 1_500_000_000
EVERYTHING = replace(ALL_QUIRKS, delay=0)
QUIRKS = {
    "exact": Quirks(),
    "totals drift": Quirks(total_drift=0.2),
    "pages overlap": Quirks(page_overlap=0.03),
    "some pages are short": Quirks(short_pages=0.3),
    "every page is short": Quirks(short_pages=1, total_drift=0.1),
    "dates are out of order": Quirks(date_disorder=300),
    "dates are far out of order": Quirks(date_disorder=10**8),
    "windows leak": Quirks(window_leak=300),
    "numbers are strings": Quirks(numbers_as_strings=True, missing_extras=0.5),
    "all at once": EVERYTHING,
    "all at once, with error 20": replace(EVERYTHING, seed=1, past_cap="error"),
}


@pytest.mark.parametrize("quirks", QUIRKS.values(), ids=QUIRKS)
def test_finds_every_photo(workspace, serve, quirks):
    busy_hour = uploads(700, first_id=10_000, start=NOON, end=NOON + 3600)
    photos = uploads(1200) + busy_hour
    serve(photos, quirks)
    report = crawl(workspace)
    assert set(stored(workspace)) == ids(photos)
    assert (report.new_photos, report.overflows) == (len(photos), [])


@pytest.mark.parametrize("past_cap", ["repeat", "error"])
def test_narrows_by_date_past_4000_results(workspace, serve, past_cap):
    photos = uploads(4600, ["olddog"])
    serve(photos, Quirks(past_cap=past_cap))
    assert crawl(workspace).calls == 10
    assert set(stored(workspace)) == ids(photos)


def test_inexact_totals_cost_about_twice_the_calls(workspace, serve):
    serve(uploads(4600), Quirks(total_drift=0.1))
    assert crawl(workspace).calls <= 25


@pytest.mark.parametrize("past_cap", ["repeat", "error"])
def test_splits_one_crowded_second_by_tag_and_licence(workspace, serve, past_cap):
    second = {"start": NOON, "end": NOON}
    photos = [
        *uploads(1300, ["olddog"], **second),
        *uploads(300, ["bigcat"], first_id=10_000, **second),
        *uploads(200, first_id=20_000, start=NOON - 2000, end=NOON + 2000),
    ]
    serve(photos, Quirks(cap=1000, past_cap=past_cap, window_leak=300))
    assert crawl(workspace).overflows == []
    assert set(stored(workspace)) == ids(photos)


def test_narrows_below_the_floor_if_windows_do_not_leak(workspace, serve):
    photos = uploads(2500, ["olddog"], start=NOON, end=NOON + 200, license=4)
    serve(photos, Quirks(cap=1000, total_drift=0.1))
    assert crawl(edited(workspace, crawl={"licenses": [4]})).overflows == []
    assert set(stored(workspace)) == ids(photos)


@pytest.mark.parametrize("past_cap", ["repeat", "error"])
def test_reports_what_stays_over_the_cap(workspace, serve, past_cap):
    others = uploads(100, first_id=10_000)
    crowd = uploads(2300, ["olddog"], start=NOON, end=NOON, license=4)
    sandbox = serve(crowd + others, Quirks(cap=1000, past_cap=past_cap, window_leak=300))
    result = cli("-w", workspace.root, "crawl")
    assert "possibly incomplete: olddog." in result.stdout
    assert "licence 4 alone and the uploads around 2017-07-14" in result.stderr
    assert ids(others) <= set(stored(workspace))
    assert len(stored(workspace)) == 100 + 2000  # the cap's worth from each end
    assert len(sandbox.calls) < 150


@pytest.mark.parametrize("place", range(3))
def test_an_empty_page_is_not_the_end(workspace, serve, place):
    photos = uploads(1200)
    serve(photos).script_api(*[None] * place, faults.empty_page(), faults.empty_page())
    crawl(workspace)
    assert set(stored(workspace)) == ids(photos)

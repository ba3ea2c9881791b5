"""Licences, names and origins, from a source's records to what a release and its exports say."""

import csv
import json

import pytest

from aspects_db.pipeline.release.card.facts import origins
from aspects_db.pipeline.release.format import license_columns
from aspects_db.sandbox import Generated, SandboxPhoto
from tests.export.support import rewrite
from tests.importing.test_yfcc import row, text
from tests.photos import add_photos, edit_spec, release
from tests.support import SPEC, cli

COMMERCIAL = SPEC.replace("[crawl]", "[crawl]\nlicenses = [4, 5, 9, 10]")
FREE = ["CC BY-SA 3.0", "Public domain", "https://creativecommons.org/licenses/by/4.0/"]
PAGE = "http://www.flickr.com/photos/1@N00/1/"
TAGS = ["young dog", "old dog"]


def import_licensed(workspace, licenses, *options):
    """A photo on each side for each licence."""
    lines = [["id", "tags", "file", "license", "owner", "Owner name"]]
    for number in range(2 * len(licenses)):
        (workspace.root.parent / f"{number}.jpg").write_bytes(Generated(number).jpeg())
        photo = [number, TAGS[number % 2], f"{number}.jpg", licenses[number // 2]]
        lines.append([*photo, f"{number}@N00", "=Zoë <b>*B*"])
    with (table := workspace.root.parent / "photos.csv").open("w", newline="") as file:
        csv.writer(file).writerows(lines)
    cli("-w", workspace.root, "import", table, *options)


def export(built, out, format="parquet"):
    cli("export", built.path, out, "--format", format)
    names = "README.md", "NOTICE.txt", "croissant.json", "ATTRIBUTION.csv"
    return {name: (out / name).read_text() for name in names}


def test_a_commercial_release_has_every_free_licence_and_no_other(make_workspace, tmp_path):
    workspace = make_workspace(COMMERCIAL)
    import_licensed(workspace, [*FREE, "cc-by-nc", "CC BY-NC 3.0"])
    built = release(workspace)
    cli("verify", built.path)
    columns = built.manifest[["license", "license_name", "license_url"]]
    assert set(map(tuple, columns.to_numpy(object, na_value=None))) == {
        (None, "CC BY-SA 3.0", "https://creativecommons.org/licenses/by-sa/3.0/"),
        (None, "Public domain", None),
        (11, "CC BY 4.0", "https://creativecommons.org/licenses/by/4.0/"),
    }
    files = export(built, tmp_path / "out")
    first = next(csv.DictReader(files["ATTRIBUTION.csv"].splitlines()))
    assert (first["license"], first["owner_name"]) == ("CC BY-SA 3.0", "'=Zoë <b>*B*")
    assert r"by =Zoë \<b\>\*B\*, [CC BY-SA 3.0](https://" in files["README.md"]
    assert "2 images: must keep their licence when altered" in files["README.md"]
    assert "Public domain" in json.loads(files["croissant.json"])["license"]

    rewrite(built, **license_columns(["cc-by-nc"] * 6))
    assert "CC BY-NC, which crawl.licenses excludes" in cli("verify", built.path, status=1).output


def test_unknown_licences_block_pixels_until_the_spec_excludes_them(workspace, tmp_path):
    import_licensed(workspace, [*FREE, "", "Our own terms"])
    built = release(workspace)
    assert "Our own terms" in built.manifest["license_name"].dropna().tolist()
    refusal = cli("export", built.path, tmp_path / "out", "--format", "parquet", status=2).stderr
    assert "4 of unknown licence" in refusal
    assert "filters.exclude_unknown_licenses" in refusal

    strict = edit_spec(workspace, "[filters]", "[filters]\nexclude_unknown_licenses = true")
    narrowed = release(strict)
    assert sorted(narrowed.manifest["photo_id"]) == list("012345")
    assert "exclude_unknown_licenses = true" in export(narrowed, tmp_path / "out")["README.md"]
    rewrite(narrowed, **license_columns([None] * 6))
    assert "unknown licence" in cli("verify", narrowed.path, status=1).output


def test_status_counts_unknown_licences_whether_or_not_they_are_excluded(workspace):
    def counts():
        status = json.loads(cli("-w", workspace.root, "status", "--json").stdout)
        return status["unknown_licenses"], status["photos"], status["steps"][2]["lost"]

    import_licensed(workspace, [*FREE, "All rights reserved"])
    assert counts() == (0, 6, {"excluded licence": 2})
    assert "unknown licence" not in cli("-w", workspace.root, "status").stdout
    import_licensed(workspace, ["", "Our own terms"], "--replace")
    add_photos(workspace, {"sunset": 1}, start=50)  # no pair, so its licence does not matter
    assert counts() == (4, 6, {"excluded licence": 2})
    assert "Of unknown licence: 4 photos" in cli("-w", workspace.root, "status").stdout
    edit_spec(workspace, "[filters]", "[filters]\nexclude_unknown_licenses = true")
    assert counts() == (4, 2, {"excluded licence": 6})


def test_diff_sees_a_change_between_licences_that_have_no_id(workspace):
    import_licensed(workspace, FREE)
    release(workspace)
    import_licensed(workspace, ["CC BY-NC 3.0"])
    release(workspace)
    [cell] = json.loads(cli("-w", workspace.root, "diff", "v1", "v2", "--json").stdout)["cells"]
    assert cell["changed"] == {"license": ["0", "1"]}


@pytest.mark.parametrize("origin", ["crawl", "yfcc", "table", "table of flickr's ids"])
def test_only_true_origins_are_named(workspace, serve, tmp_path, origin):
    photos = [SandboxPhoto(str(n), [TAGS[n % 2]], owner_name="Zoë B") for n in range(6)]
    sandbox, here = serve(photos), ["-w", workspace.root]
    if origin == "crawl":
        cli(*here, "crawl")
    elif origin == "yfcc":
        rows = [
            row(one.id, *one.tags, downloadurl=sandbox.image_url(one), pageurl=PAGE)
            for one in photos
        ]
        (tmp_path / "yfcc.tsv").write_bytes(text(rows))
        cli(*here, "import", tmp_path / "yfcc.tsv", "--format", "yfcc")
    else:
        import_licensed(workspace, FREE, *["--source", "flickr"] * (origin != "table"))
    built = release(workspace)
    assert built.manifest["owner_name"].str.contains("Zoë").sum() == 6
    files = export(built, tmp_path / "out") | {"card": (built.path / "README.md").read_text()}

    def saying(words):
        return {name for name, content in files.items() if words in content}

    cards = {"card", "README.md", "croissant.json"}
    assert saying("Flickr") == ({*cards, "NOTICE.txt"} if origin == "crawl" else set())
    assert saying("Flickr API") == saying("Flickr")
    assert saying("uploader") == (set() if "table" in origin else cards)
    assert saying("imported tables") == (cards if "table" in origin else set())
    assert bool(saying("YFCC100M")) == (origin == "yfcc")
    if origin != "table of flickr's ids":  # which a release that records none cannot tell
        unrecorded = built.record.model_copy(update={"origins": []})
        assert origins(unrecorded, built.manifest) == set(built.record.origins)

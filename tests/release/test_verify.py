"""Break each rule in a sound release, with its checksum mended, and see `verify` name it."""

import hashlib
import json
import shutil

import pandas as pd
import pytest
from PIL import Image

from aspects_db.workspace import Workspace
from tests.photos import TWO_CELLS, add_photos, release
from tests.support import SPEC, cli


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    spec = SPEC + '[release]\nzero_shot = ["dog/size"]'
    workspace = Workspace.create(tmp_path_factory.mktemp("sound") / "workspace", spec)
    add_photos(workspace, TWO_CELLS, owner="one", license=4)
    return release(workspace).path


@pytest.fixture
def copy(sound, tmp_path):
    return shutil.copytree(sound, tmp_path / "copy")


def edit_record(folder, change):
    record = json.loads((folder / "release.json").read_text())
    change(record)
    (folder / "release.json").write_text(json.dumps(record))


def edit_manifest(folder, change):
    path = folder / "manifest.parquet"
    change(pd.read_parquet(path)).to_parquet(path)
    checksum = hashlib.sha256(path.read_bytes()).hexdigest()
    edit_record(folder, lambda record: record.update(manifest_sha256=checksum))


def first_row(**values):
    def change(manifest):
        for column, value in values.items():
            manifest.loc[0, column] = value(manifest) if callable(value) else value
        return manifest

    return change


def test_a_sound_release_verifies_away_from_its_workspace(copy):
    assert "40 images in 2 cells" in cli("verify", copy).stdout


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (first_row(adjective="old"), "the lexicon has no"),
        (first_row(polarity=0), "the lexicon has no"),
        (first_row(adjective="new"), "is not tagged"),
        (first_row(tags="olddog youngdog"), "both sides of dog/age"),
        (first_row(license=0), "crawl.licenses excludes"),
        (first_row(photo_id=lambda m: m["photo_id"][30]), "used twice"),
        (first_row(sha256=lambda m: m["sha256"][30], file=lambda m: m["file"][30]), "used twice"),
        (first_row(phash=lambda m: f"{int(m['phash'][30], 16) ^ 63:016x}"), "is a duplicate of"),
        (first_row(phash="0" * 16), "manifest's pHash"),
        (first_row(phash="?"), "no valid pHash"),
        (first_row(width=1), "width and height"),
        (first_row(split="validation"), "split has"),
        (first_row(zero_shot_split="test"), "zero_shot_split has"),
        (lambda m: m.assign(split=m["split"].replace("dev", "train")), "7/0/3 images"),
        (lambda m: m.assign(zero_shot_split=m["zero_shot_split"].shift(1).bfill()), "not 0/0/10"),
        (lambda m: m[1:], "unbalanced: 9 left, 10 right"),
        (lambda m: m[20:], "counts in release.json"),
    ],
)
def test_a_broken_manifest(copy, change, message):
    edit_manifest(copy, change)
    assert message in cli("verify", copy, status=1).stdout


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("pair_min", 11),
        ("pair_min_owners", 2),
        ("max_per_owner", 9),
        ("polarity_min", 11),
        ("noun_min_images", 41),
        ("noun_min_aspects", 3),
        ("aspect_min", 11),
    ],
)
def test_a_missed_threshold(copy, key, value):
    edit_record(copy, lambda record: record["spec"]["filters"].update({key: value}))
    assert key in cli("verify", copy, status=1).stdout


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda r: r["verdicts"][0].update(verdict="reject"), '"big dog" is not an accepted pair'),
        (lambda r: r["verdicts"].pop(0), '"big dog" is not an accepted pair'),
        (lambda r: r["strikes"].append(["young", "dog", "table", "3", None]), "3 was struck out"),
        (lambda r: r["strikes"].append(["big", "dog", "table", None, "one"]), "was struck out"),
        (lambda r: r.update(manifest_sha256="0"), "manifest.parquet does not match"),
    ],
)
def test_a_broken_record(copy, change, message):
    edit_record(copy, change)
    assert message in cli("verify", copy, status=1).stdout


def test_missing_changed_stray_and_grey_files(copy):
    files = [copy / file for file in pd.read_parquet(copy / "manifest.parquet")["file"]]
    Image.open(files[0]).convert("L").save(files[0])
    edit_manifest(copy, first_row(sha256=hashlib.sha256(files[0].read_bytes()).hexdigest()))
    files[1].rename(files[1].with_name("stray.jpg"))
    files[2].write_bytes(files[2].read_bytes() + b"\0")
    lines = cli("verify", copy, status=1).stdout.splitlines()
    assert [line.split(" ", 1)[1] for line in lines] == [
        "is not in the manifest",
        "is not an upright RGB JPEG",
        "is missing",
        "does not match its checksum",
    ]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: (f / "release.json").unlink(), "has no release.json"),
        (lambda f: (f / "release.json").write_text("[1"), "release.json is damaged"),
        (lambda f: edit_record(f, lambda r: r.pop("approval")), "damaged: approval"),
        (lambda f: edit_record(f, lambda r: r.update(format_version=99)), "newer aspects-db"),
        (lambda f: (f / "manifest.parquet").write_text("x"), "manifest.parquet is damaged"),
        (lambda f: edit_manifest(f, lambda m: m.drop(columns="split")), "no column split"),
        (lambda f: edit_manifest(f, first_row(file="../other.jpg")), "leaves the release"),
        (lambda f: edit_manifest(f, first_row(file="/other.jpg")), "leaves the release"),
    ],
)
def test_a_damaged_release_is_refused_by_name(copy, damage, message):
    damage(copy)
    assert message in cli("verify", copy, status=2).stderr

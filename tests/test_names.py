"""Users' words stay what they were, and stay apart, from a table to an export."""

import csv
import json
from collections import Counter

import datasets
import pytest

import aspects_db
from aspects_db.db.photos import Photo
from aspects_db.workspace import Workspace
from tests.export.support import FORMATS
from tests.photos import make_photos, release, store
from tests.released import check_out
from tests.support import SPEC, cli

LIKE_NULL = ["NA", "Nan", "nan", "None", "null", "NULL"]


def import_rows(workspace, rows, *options):
    return cli("-w", workspace.root, "import", write_rows(workspace.root.parent, rows), *options)


def write_rows(folder, rows):
    """Each row is an id, tags and an owner."""
    files = [photo.file for photo in make_photos(folder / "files", {"": len(rows)})]
    with (folder / "photos.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "tags", "owner", "title", "file", "license"])
        writer.writerows([*row, row[2], name, 4] for row, name in zip(rows, files, strict=True))
    return folder / "photos.csv"


def test_words_that_look_like_null(make_workspace, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    spec = SPEC.replace('"dog"', '"nan"').replace("aspects.age", "aspects.NA")
    spec = spec.replace('"young"', '"null"').replace("[filters]", "[filters]\nmax_per_owner = 1")
    workspace = make_workspace(spec)
    rows = [[name, "null nan", name] for name in LIKE_NULL]
    rows += [[f"{name} {n}", "old nan", name] for name in LIKE_NULL for n in range(3)]
    rows += [[str(n), "null nan", ""] for n in range(6)]
    assert "in 24 rows, an owner such as NA was taken" in import_rows(workspace, rows).stderr

    path = release(workspace).path
    cli("verify", path)
    table = aspects_db.open_release(path).table
    assert Counter(table["owner"][table["polarity"] == 1]) == Counter(LIKE_NULL)
    assert set(zip(table["noun"], table["aspect"], strict=True)) == {("nan", "NA")}
    named = {name: owner for name, _, owner in rows if owner and name in set(table["photo_id"])}
    assert set(named) & set(LIKE_NULL)
    for format in FORMATS:
        cli("export", path, out := tmp_path / format, "--format", format)
        loaded = datasets.load_dataset(str(out), cache_dir=str(tmp_path / "cache")).values()
        found = [row.get("json", row) for split in loaded for row in split]
        for column in "owner", "title":
            assert {row["photo_id"]: row[column] for row in found if row[column]} == named
        assert {(row["noun"], row["aspect"]) for row in found} == {("nan", "NA")}


RICE, NEWS, NEW, OLD = "ข้าว", "ข่าว", "ใหม่", "เก่า"
THAI = SPEC.replace('"dog"', f'"{RICE}"').replace('"young"', f'"{NEW}"')
THAI = THAI.replace('"old"', f'"{OLD}"')


def status(root):
    found = json.loads(cli("-w", root, "status", "--json").stdout)
    pairs = {(p["adjective"], p["noun"]): (p["photos"], p["state"]) for p in found["pairs"]}
    return found["approved"], {words: one for words, one in pairs.items() if one[0]}


def test_words_that_differ_only_in_their_marks(make_workspace):
    workspace = make_workspace(THAI.replace('"cat"', f'"{NEWS}"'))
    tags = [f"{OLD} {RICE}", f"{OLD} {NEWS}", f"{OLD} {NEWS}", f"{OLD} ขาว"]
    import_rows(workspace, [[str(n), tag, ""] for n, tag in enumerate(tags)])
    counts = {words: photos for words, (photos, _) in status(workspace.root)[1].items()}
    assert counts == {(OLD, RICE): 1, (OLD, NEWS): 2}


def test_tags_that_were_stored_without_their_marks_keep_matching(tmp_path):
    root, old = tmp_path / "workspace", check_out("479d7cf", tmp_path / "code")
    tags = [f"{NEW} {RICE}", f"{OLD} {RICE}"] * 5
    rows = [[str(n), tag, ""] for n, tag in enumerate(tags)]
    (tmp_path / "spec.toml").write_text(THAI, "utf-8")
    (tmp_path / "votes.csv").write_text(f"adjective,noun,verdict\n{OLD},{RICE},accept", "utf-8")
    old(
        ["init", root, "--spec", tmp_path / "spec.toml"],
        ["-w", root, "import", write_rows(tmp_path, rows)],
        ["-w", root, "review", "import", tmp_path / "votes.csv", "--reviewer", "ann"],
        ["-w", root, "approve", "--reviewer", "ann", "--accept-pending"],
        ["-w", root, "build"],
    )
    before = True, {(NEW, RICE): (5, "accepted"), (OLD, RICE): (5, "accepted")}
    assert status(root) == before
    assert "Nothing has changed" in cli("-w", root, "build").stdout
    cli("-w", root, "verify", "v1")

    # A photo that gains a tag keeps its pair. A new one that truly has no marks is another word.
    workspace = Workspace.open(root)
    import_rows(workspace, [["0", "park", ""], rows[1], ["new", "เกา ขาว", ""]])
    assert status(root) == before
    # Replaced, as by a crawl, it is known exactly.
    store(workspace, [Photo("table", "0", frozenset({"ใหมขาว"}))])
    assert status(root)[1][NEW, RICE][0] == 4


@pytest.mark.parametrize(
    "names",
    [
        ("apparent age of the subject in years", "apparent age of the subject in size"),
        ("age/size", "age size"),
        ("straße", "strasse"),  # one name on a disk that ignores case
    ],
)
def test_imagefolder_keeps_cells_apart(make_workspace, tmp_path, names):
    spec = SPEC.replace("aspects.age", f'aspects."{names[0]}"')
    workspace = make_workspace(spec.replace("aspects.size", f'aspects."{names[1]}"'))
    tags = ["young dog", "old dog", "small dog", "big dog"] * 4
    import_rows(workspace, [[str(n), tag, ""] for n, tag in enumerate(tags)])
    made = release(workspace)
    cli("export", made.path, tmp_path / "out", "--format", "imagefolder")
    folders = {file.stem: file.parent.name.casefold() for file in tmp_path.glob("out/*/*/*.jpg")}
    sides = made.manifest.groupby(made.manifest["sha256"].map(folders))[["aspect", "polarity"]]
    assert sides.nunique().to_numpy().tolist() == [[1, 1]] * 4

"""Users' words stay what they were, and stay apart, from a table to an export."""

import csv
from collections import Counter

import datasets
import pytest

import aspects_db
from tests.export.support import FORMATS
from tests.photos import make_photos, release
from tests.support import SPEC, cli

LIKE_NULL = ["NA", "Nan", "nan", "None", "null", "NULL"]


def import_rows(workspace, rows):
    """Each row is an id, tags and an owner."""
    folder = workspace.root.parent
    files = [photo.file for photo in make_photos(folder / "files", {"": len(rows)})]
    with (folder / "photos.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "tags", "owner", "title", "file", "license"])
        writer.writerows([*row, row[2], name, 4] for row, name in zip(rows, files, strict=True))
    return cli("-w", workspace.root, "import", folder / "photos.csv")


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

"""A population with wrong tags, and a reviewer who knows what each generated image shows."""

import csv
import hashlib
import random
from dataclasses import replace
from pathlib import Path

from aspects_db.pipeline.review.approval import approve
from tests.photos import make_photos, store
from tests.support import cli

SIDES = {"youngdog": "left", "olddog": "right", "smalldog": "left", "bigdog": "right"}
OTHER = {"left": "right", "right": "left"}


def plant(workspace, counts, wrong=0.25, start=0, owners=0):
    """Store and approve photos, and return what each one's image shows, by checksum."""
    chance, truth = random.Random(start), {}
    photos = make_photos(workspace.root.parent / "files", counts, start)
    if owners:
        photos = [replace(one, owner=f"o{chance.randrange(owners)}") for one in photos]
    for photo in store(workspace, photos):
        [side] = {SIDES[tag] for tag in photo.tags}
        shown = chance.choice([OTHER[side], "neither"]) if chance.random() < wrong else side
        truth[checksum(Path(photo.file))] = shown
    approve(workspace, "tester", "accept")
    return truth


def checksum(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()


def read_sheet(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def write_sheet(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def export(workspace, *options, name="sheet.csv"):
    cli("-w", workspace.root, "label", "export", path := workspace.root.parent / name, *options)
    return path, read_sheet(path)


def answer(workspace, truth, *options, reviewer="generated"):
    """Export a sheet, fill it in and import it. Return its rows, each with its image's checksum."""
    path, rows = export(workspace, *options)
    checksums = [checksum(path.parent / row["file"]) for row in rows]
    rows = [row | {"answer": truth[one]} for row, one in zip(rows, checksums, strict=True)]
    if rows:
        write_sheet(path, rows)
        cli("-w", workspace.root, "label", "import", path, "--reviewer", reviewer)
    return [row | {"sha256": one} for row, one in zip(rows, checksums, strict=True)]


def answer_all(workspace, truth):
    asked = []
    while rows := answer(workspace, truth):
        asked += rows
    return asked


def is_right(manifest, truth):
    return manifest["sha256"].map(truth) == manifest["polarity"].map({-1: "left", 1: "right"})

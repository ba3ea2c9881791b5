"""Generated images in which each concept is a colour, tagged as sparsely as people tag."""

import csv

import numpy as np
from PIL import Image

CONCEPTS = {
    "dog": ((200, 30, 30), ["dog", "dogs", "poodle"]),
    "sky": ((40, 90, 230), ["sky"]),
    "plant_life": ((30, 190, 50), ["tree", "flower", "fern"]),  # no tag names these two
    "vehicle": ((235, 220, 40), ["car", "truck", "bicycle"]),
}
NOISE = ["canon", "summer", "holiday", "london", "2008"]


def scene(generator):
    names = generator.choice(list(CONCEPTS), generator.integers(1, 3), replace=False).tolist()
    pixels = generator.integers(60, 160, (32, 32, 1)).repeat(3, axis=2)
    for place, name in zip(generator.permutation(2), names, strict=False):
        pixels[place * 16 : place * 16 + 16] = CONCEPTS[name][0] + generator.integers(-20, 20, 3)
    tags = [generator.choice(CONCEPTS[name][1]) for name in names if generator.random() < 0.6]
    return Image.fromarray(pixels.astype(np.uint8)), [*tags, generator.choice(NOISE)], names


def write_scenes(folder):
    generator = np.random.default_rng(0)
    (folder / "concepts.txt").write_text("\n".join(CONCEPTS))
    for table, column, count in ("train", "tags", 300), ("dev", "concepts", 60):
        with (folder / f"{table}.csv").open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["id", "file", column])
            for number in range(count):
                image, tags, names = scene(generator)
                image.save(folder / (name := f"{table}{number}.png"))
                words = tags if column == "tags" else names
                writer.writerow([f"{table}{number}", name, ", ".join(words)])
    return folder

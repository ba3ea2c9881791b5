"""Build from 35,000 generated photos in 32 nouns by 6 aspects, each cell near its threshold.

python -m benchmarks.thin [--across SHARE] [--dry-run]

40% of the photos carry two or three pairs. --across is the chance that a further pair names another
noun, which ties the nouns together.
"""

import argparse
import json
import random
import tempfile
from pathlib import Path

import pandas as pd

from aspects_db.sandbox import Generated
from benchmarks.commands import measure

NOUNS, ASPECTS = [f"noun{n:02}" for n in range(32)], [f"aspect{n}" for n in range(6)]


def thin_spec(nouns: list[str]) -> str:
    aspects = (f'[aspects.{a}]\nleft = ["left{a}"]\nright = ["right{a}"]\n' for a in ASPECTS)
    return f"[nouns]\nall = {json.dumps(nouns)}\n{''.join(aspects)}[thesaurus]\nrounds = 0\n"


def thin_tags(nouns: list[str], count: int, across: float) -> list[str]:
    chance, photos = random.Random(0), []
    for _ in range(count):
        noun, pairs = chance.choice(nouns), chance.choices([1, 2, 3], [0.6, 0.3, 0.1])[0]
        others = [chance.choice(nouns) if chance.random() < across else noun for _ in range(2)]
        named = zip(chance.sample(ASPECTS, pairs), [noun, *others], strict=False)
        photos.append(",".join(f"{chance.choice(['left', 'right'])}{a} {n}" for a, n in named))
    return photos


def prepare(folder: Path, across: float, with_images: bool) -> Path:
    (folder / "spec.toml").write_text(thin_spec(NOUNS))
    table = pd.DataFrame({"tags": thin_tags(NOUNS, 35_000, across)}).rename_axis("id")
    if with_images:
        table["file"] = [folder / f"{number}.jpg" for number in table.index]
        for number, file in enumerate(table["file"]):
            file.write_bytes(Generated(number).jpeg())
    else:
        table["url"] = [f"http://127.0.0.1:1/{number}.jpg" for number in table.index]
    table.to_csv(folder / "photos.csv")
    measure("init", workspace := folder / "workspace", "--spec", folder / "spec.toml")
    measure("-w", workspace, "import", folder / "photos.csv")
    measure("-w", workspace, "approve", "--reviewer", "benchmark", "--accept-pending")
    return workspace


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--across", type=float, default=0)
    parser.add_argument("--dry-run", action="store_true", help="make no images, and no release")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        workspace = prepare(Path(folder), options.across, not options.dry_run)
        cost = measure("-w", workspace, "build", "--dry-run", "--json")
        plan = json.loads(cost.output)
        print(f"dry run: {cost}")
        print(f"  {plan['images']:,} images in {len(plan['cells'])} cells; bound: {plan['bound']}")
        if not options.dry_run:
            print(f"build: {measure('-w', workspace, 'build')}")
            print(" ", measure("-w", workspace, "verify", "v1").output, end="")


if __name__ == "__main__":
    main()

"""How fast `import` reads YFCC100M and tables, and whether its memory grows with the file.

    python -m benchmarks.yfcc [--rows 1400000] [--sample FILE]

The sample's real rows (25 columns) are repeated under new ids, and one in a hundred is given a
pair. Each import is a whole command in a new workspace, at a tenth of the size and in full.
"""

import argparse
import csv
import shutil
import sys
import tempfile
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from urllib.parse import unquote_plus

from benchmarks.commands import Cost, measure

SAMPLE = Path(__file__).resolve().parents[2] / "shared/corpus/yfcc/25-columns.tsv"
SPEC = """
[nouns]
animals = ["dog"]
[aspects.age]
left = ["young"]
right = ["old"]
[thesaurus]
rounds = 0
"""
TARGET_ROWS_PER_SECOND = 100_000


def repeated(sample: Path, count: int) -> Iterator[list[str]]:
    rows = [line.split("\t") for line in sample.read_text("utf-8").splitlines()]
    for number, row in zip(range(count), cycle(rows)):
        photo_id = str(number * 2_654_435_761 % 9_999_999_967)  # distinct, and in no order
        tags = row[10] + (",old+dog" if number % 100 == 0 else "")
        yield [str(number), photo_id, *row[2:10], tags, *row[11:]]


def write_yfcc(path: Path, rows: Iterator[list[str]]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines("\t".join(row) + "\n" for row in rows)


def write_table(path: Path, rows: Iterator[list[str]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "tags", "url", "owner", "license", "uploaded"])
        writer.writerows([r[1], unquote_plus(r[10]), r[16], r[3], r[18], r[6]] for r in rows)


def time_import(path: Path, kind: str, rows: int) -> Cost:
    workspace, spec = path.parent / "workspace", path.parent / "spec.toml"
    spec.write_text(SPEC)
    measure("init", workspace, "--spec", spec)
    cost = measure("-w", workspace, "import", path, "--format", kind)
    if f"Read {rows:,} rows" not in cost.output or ", 0 bad" not in cost.output:
        sys.exit(f"The import of {path.name} went wrong: {cost.output}")
    shutil.rmtree(workspace)
    return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_400_000)
    parser.add_argument("--sample", type=Path, default=SAMPLE)
    options = parser.parse_args()
    if not options.sample.is_file():
        parser.error(f"{options.sample} is missing. Give the top of YFCC100M with --sample.")
    most = options.rows
    print(f"{'file':10}{'rows':>11}{'seconds':>9}{'rows/s':>9}{'rows/CPU s':>12}{'peak MB':>9}")
    for name, kind, write in [
        ("yfcc.tsv", "yfcc", write_yfcc),
        ("table.csv", "table", write_table),
    ]:
        costs = []
        for rows in (most // 10, most):
            with tempfile.TemporaryDirectory() as folder:
                write(path := Path(folder, name), repeated(options.sample, rows))
                costs.append(cost := time_import(path, kind, rows))
            print(
                f"{name:10}{rows:11,}{cost.seconds:9.1f}{rows / cost.seconds:9,.0f}"
                f"{rows / cost.cpu_seconds:12,.0f}{cost.megabytes:9.0f}",
                flush=True,
            )
        small, large = costs
        print(
            f"  Ten times the rows took {large.cpu_seconds / small.cpu_seconds:.1f} times the CPU "
            f"and {large.megabytes / small.megabytes:.2f} times the memory."
        )
        if kind == "yfcc":
            print(f"  {most / large.seconds / TARGET_ROWS_PER_SECOND:.2f} times the target speed.")


if __name__ == "__main__":
    main()

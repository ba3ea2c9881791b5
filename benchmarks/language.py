"""How well and how fast pairs are found in text, beside the reader of version 479d7cf.

python -m benchmarks.language [Validation_GCC-1.1.0-Validation.tsv]

The file is the validation set of Conceptual Captions, for the figures on web alt-text.
"""

import csv
import hashlib
import re
import subprocess
import sys
import time
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from urllib.parse import unquote_plus

from aspects_db.pipeline.rules.language import MAX_TEXT, PairFinder
from aspects_db.thesaurus.lexicon import Pair

HERE = Path(__file__).resolve().parent
CORPUS = HERE.parents[1] / "shared" / "corpus"
LABELS = [tomllib.loads(file.read_text("utf-8")) for file in sorted(HERE.glob("language_*.toml"))]

Reader = Callable[[str], set[str]]


def todays_reader(adjectives: list[str], nouns: list[str]) -> Reader:
    finder = PairFinder(adjectives, {noun: noun for noun in nouns})
    return lambda text: set(map(" ".join, finder.pairs_in(text)))


def earlier_reader(adjectives: list[str], nouns: list[str]) -> Reader:
    module: dict[str, Any] = {}
    show = ["git", "show", "479d7cf:pipeline/sources/captions.py"]
    exec(subprocess.check_output(show, cwd=HERE), module)
    pairs = [Pair(adjective, noun, "any", 1) for adjective in adjectives for noun in nouns]
    names = {pair.tag: f"{pair.adjective} {pair.noun}" for pair in pairs}
    finder = module["PairFinder"](pairs)
    return lambda text: {names[tag] for tag in finder.tags_in(text)}


def flickr8k() -> dict[str, str]:
    with (CORPUS / "flickr8k" / "photos.csv").open(encoding="utf-8") as file:
        return {
            f"{photo['id']}-{number}": caption
            for photo in csv.DictReader(file)
            for number, caption in enumerate(re.split(r"(?<= \.) ", photo["caption"]))
        }


def yfcc() -> dict[str, str]:
    texts = {}
    for path in (CORPUS / "yfcc").glob("*.tsv"):
        for row in (line.split("\t") for line in path.read_text("utf-8").splitlines()):
            photo, title = (row[0], 6) if len(row) == 23 else (row[1], 8)
            texts[f"{photo}-title"] = unquote_plus(row[title])
            texts[f"{photo}-description"] = unquote_plus(row[title + 1])
    return texts


def alt_text(path: Path) -> dict[str, str]:
    captions = (line.partition("\t")[0] for line in path.read_text("utf-8").splitlines())
    return {hashlib.sha256(text.encode()).hexdigest()[:10]: text for text in captions}


def score(read: Reader, texts: dict[str, str], labels: dict[str, list[str]]) -> str:
    found = {(key, pair) for key in labels for pair in read(texts[key])}
    true = {(key, pair) for key, pairs in labels.items() for pair in pairs}
    right = len(found & true)
    return (
        f"precision {right / len(found):.3f} ({right} of {len(found)}), "
        f"recall {right / len(true):.3f} ({right} of {len(true)})"
    )


def cpu_seconds(read: Reader, texts: Iterable[str]) -> float:
    start = time.process_time()
    for text in texts:
        read(text)
    return time.process_time() - start


def main() -> None:
    samples = {"flickr8k": flickr8k(), "yfcc": yfcc()}
    if sys.argv[1:]:
        samples["alt-text"] = alt_text(Path(sys.argv[1]))
    for labels in reversed(LABELS):  # speed is measured with the larger vocabulary
        words = labels["adjectives"].split(), labels["nouns"].split()
        readers = {"today": todays_reader(*words), "479d7cf": earlier_reader(*words)}
        for sample in filter(labels.__contains__, samples):
            print(f"{sample}, {len(labels[sample])} texts")
            for name, read in readers.items():
                print(f"  {name}: {score(read, samples[sample], labels[sample])}")

    captions = list(samples["flickr8k"].values())
    for name, read in readers.items():
        seconds = cpu_seconds(read, captions * 5)
        print(f"{name}: {5 * len(captions) / seconds:,.0f} captions a CPU-second")

    print(f"Ten times the text, up to {MAX_TEXT:,} characters, takes")
    for piece in ("old dog ", "big, ", "dog is smiling and ", "old-", "<a ", "#olddog", "Old Dog "):
        short, long = (
            cpu_seconds(readers["today"], [piece * (length // len(piece) - 3) + " old dog"] * 20)
            for length in (MAX_TEXT // 10, MAX_TEXT)
        )
        print(f"  {long / short:.0f} times as long ({long / 20 * 1000:.1f} ms) for {piece!r}")


if __name__ == "__main__":
    main()

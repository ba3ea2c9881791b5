"""How much of the paper's Table 2 grows from its first few words, and how long that takes.

python -m benchmarks.thesaurus
"""

import time
from importlib import resources
from typing import NamedTuple

from aspects_db.spec import Aspect, Spec, Thesaurus, parse_spec
from aspects_db.thesaurus.expanding import expand
from aspects_db.thesaurus.lexicon import Lexicon
from aspects_db.thesaurus.wordnet import open_wordnet

SEEDS = {
    "evaluation": Aspect(left=["good", "great"], right=["bad", "stupid"]),
    "size": Aspect(left=["small"], right=["big", "large"]),
    "age": Aspect(left=["young", "new"], right=["old"]),
    "happiness": Aspect(left=["happy"], right=["sad"]),
    "rareness": Aspect(left=["unusual"], right=["normal"]),
    "activity": Aspect(left=["active"], right=["lazy"]),
}


class Recovery(NamedTuple):
    recovered: list[str]
    misplaced: list[str]  # on the wrong side, or in the wrong aspect
    missed: list[str]


def paper() -> Spec:
    return parse_spec(resources.files("aspects_db.data").joinpath("paper.toml").read_text("utf-8"))


def seeded() -> Spec:
    return paper().model_copy(update={"aspects": SEEDS, "thesaurus": Thesaurus()})


def compare_with_table_2(lexicon: Lexicon) -> Recovery:
    recovery = Recovery([], [], [])
    for word, printed in expand(paper()).origins.items():
        grown = lexicon.origins.get(word)
        if grown is None:
            recovery.missed.append(word)
        elif grown.side != printed.side:
            recovery.misplaced.append(word)
        elif grown.relation != "seed":
            recovery.recovered.append(word)
    return recovery


def main() -> None:
    started = time.perf_counter()
    open_wordnet()
    opened = time.perf_counter()
    lexicon = expand(seeded())
    expanded = time.perf_counter()
    for name, words in compare_with_table_2(lexicon)._asdict().items():
        print(f"{name}: {len(words)}  {', '.join(words)}")
    print(f"words in all: {len(lexicon.origins)}")
    print(f"opening WordNet: {opened - started:.1f} s; expanding: {expanded - opened:.1f} s")


if __name__ == "__main__":
    main()

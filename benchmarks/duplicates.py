"""Near-duplicates among 1,000,000 generated hashes, checked against brute force on a sample.

python -m benchmarks.duplicates
"""

import time

import numpy as np

from aspects_db.pipeline.rules.duplicates import Hashes, combine_nearby

COUNT, COPIES, SAMPLE, DISTANCE = 1_000_000, 100_000, 5000, 6


def generate(chance: np.random.Generator) -> Hashes:
    """Like pHashes, 32 of the 64 bits are set. A tenth are copies with up to 10 bits changed."""
    bits = chance.permuted(np.tile(np.arange(64) < 32, (COUNT, 1)), axis=1)
    changed = np.arange(64) < chance.integers(0, 11, (COPIES, 1))
    bits[:COPIES] = bits[chance.integers(COPIES, COUNT, COPIES)] ^ chance.permuted(changed, axis=1)
    return chance.permutation(np.packbits(bits, axis=1).view(np.uint64).ravel())


def main() -> None:
    chance, ranks = np.random.default_rng(0), np.arange(COUNT)
    hashes, sample = generate(chance), chance.choice(COUNT, SAMPLE, replace=False)
    started = time.perf_counter()
    best = combine_nearby(hashes, ranks, DISTANCE, np.minimum)
    ours, started = time.perf_counter() - started, time.perf_counter()
    brute = np.array([(np.bitwise_count(hashes ^ hashes[i]) <= DISTANCE).argmax() for i in sample])
    all_pairs = (time.perf_counter() - started) * COUNT / SAMPLE / 2
    print(f"{COUNT:,} hashes, {(best < ranks).sum():,} duplicates, {ours:.1f} s")
    print(f"{all_pairs / ours:.0f} times as fast as all pairs, projected from the sample")
    print(
        f"of {SAMPLE:,} checked by brute force, {(brute < sample).sum():,} are duplicates, "
        f"and {(brute != best[sample]).sum()} answers differ"
    )


if __name__ == "__main__":
    main()

import numpy as np
import pytest

from aspects_db.pipeline.rules.duplicates import combine_nearby, parse_hashes


@pytest.mark.parametrize("distance", [0, 1, 3, 6, 10, 16])
@pytest.mark.parametrize("count", [0, 1, 40, 1500])
def test_equal_to_brute_force(count, distance):
    chance = np.random.default_rng([count, distance])
    hashes = chance.integers(0, 2**64, count, dtype=np.uint64)
    for copy in range(count // 2, count):  # copies of copies, at the distance and just past it
        bits = chance.choice(64, chance.integers(max(distance - 1, 0), distance + 2), replace=False)
        hashes[copy] = hashes[chance.integers(copy + 1)] ^ np.uint64(sum(1 << int(b) for b in bits))
    ranks = chance.permutation(count)
    expected = [ranks[np.bitwise_count(hashes ^ one) <= distance].min() for one in hashes]
    assert combine_nearby(hashes, ranks, distance, np.minimum).tolist() == expected


def test_any_hash_can_be_read():
    assert parse_hashes(["8000000000000000", "ffffffffffffffff"]).tolist() == [2**63, 2**64 - 1]

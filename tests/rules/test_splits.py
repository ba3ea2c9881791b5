import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from aspects_db.pipeline.rules.splits import UNSET, split_sides
from tests.photos import on_sides


@given(
    sizes=st.lists(st.integers(1, 120), min_size=1, max_size=3),
    weights=st.tuples(*[st.integers(0, 20)] * 3).filter(any),
)
def test_each_side_is_within_one_image_of_its_shares(sizes, weights):
    shares = np.divide(weights, sum(weights))
    side = np.random.default_rng(0).permutation(np.repeat(range(len(sizes)), sizes))
    splits = split_sides(on_sides(side), np.full(len(side), UNSET), shares)
    for number, size in enumerate(sizes):
        counts = np.bincount(splits[side == number], minlength=3)
        assert (abs(counts - shares * size) < 1).all()


def test_new_images_fill_the_shortest_split():
    earlier = np.array([2] * 5 + [UNSET] * 5)
    splits = split_sides(on_sides(np.zeros(10, int)), earlier, [0.5, 0.2, 0.3])
    assert splits[:5].tolist() == [2] * 5
    assert np.bincount(splits).tolist() == [4, 1, 5]

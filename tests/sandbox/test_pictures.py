import io
from dataclasses import replace

import imagehash
import numpy as np
import pytest
from PIL import Image
from sklearn.linear_model import LogisticRegression

from aspects_db.pipeline.features.histogram import histogram_features
from aspects_db.sandbox import Generated
from aspects_db.sandbox.pictures import NUMBERED_SEEDS


def opened(picture):
    return Image.open(io.BytesIO(picture.jpeg()))


def varied(seeds, aspects=4):
    return [
        Generated(seed, n % 7, n // 2 % aspects, aspects, polarity=n % 2 * 2 - 1, arrow=n % 3 == 0)
        for n, seed in enumerate(seeds)
    ]


def test_different_seeds_are_never_duplicates():
    # Neighbouring numbers are the closest that the code allows, so one wrong bit would show.
    seeds = [*range(300), *range(NUMBERED_SEEDS - 100, NUMBERED_SEEDS), *map(str, range(100))]
    hashes = np.array([int(str(imagehash.phash(opened(p))), 16) for p in varied(seeds)], np.uint64)
    distances = np.bitwise_count(hashes[:, None] ^ hashes)
    assert distances[np.triu_indices(len(seeds), 1)].min() == 10


def test_a_resaved_picture_is_a_near_duplicate():
    for picture in varied(range(20)):
        resaved = replace(picture, quality=60)
        assert picture.jpeg() == picture.jpeg() != resaved.jpeg()
        assert imagehash.phash(opened(picture)) == imagehash.phash(opened(resaved))


@pytest.mark.parametrize("aspects", [2, 6])
def test_a_linear_model_learns_aspect_and_polarity_well_but_not_perfectly(aspects):
    pictures = varied(range(200 * aspects), aspects)
    features = np.array([histogram_features(opened(picture)) for picture in pictures])
    aspect, polarity = np.array([(picture.aspect, picture.polarity) for picture in pictures]).T

    def accuracy(x, y):
        half = len(y) // 2
        model = LogisticRegression(C=10, max_iter=500).fit(x[:half], y[:half])
        return model.score(x[half:], y[half:])

    assert 0.7 < accuracy(features, aspect) < 0.97
    by_aspect = [accuracy(features[aspect == a], polarity[aspect == a]) for a in range(aspects)]
    assert 0.75 < np.mean(by_aspect) < 0.97

"""The features stage: a vector for each image."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from aspects_db.errors import BadInput
from aspects_db.pipeline.features.histogram import histogram_features
from aspects_db.progress import Progress, silent

Features = NDArray[np.float32]
HISTOGRAM = "histogram"


def extract_features(name: str, files: Sequence[Path], progress: Progress = silent) -> Features:
    if name != HISTOGRAM:
        raise BadInput(f'There are no features called "{name}". Use --features {HISTOGRAM}.')
    vectors = []
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        for vector in threads.map(_of_file, files):
            vectors.append(vector)
            progress("Extracting features", len(vectors), len(files))
    return np.stack(vectors)


def _of_file(file: Path) -> Features:
    try:
        with Image.open(file) as image:
            return histogram_features(image)
    except OSError:
        raise BadInput(f"{file} is missing or is not an image.") from None

"""The grey 32 x 32 picture from which a pHash is taken, exactly as imagehash makes it.

For a photo of Flickr's usual size, Pillow takes nearly as long to narrow it as to decode it. A
matrix product does the same integer sums in under half the time. Other sizes are left to Pillow.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_SIDE = 32
_LOBES = 3
_BITS = 22  # of Pillow's fixed point
_LOW_BITS = 9  # each weight is cut in two here, so that float32 holds every sum exactly
_BANDS = 4  # a band of output columns draws on only some of the input columns
_QUICK_EDGES = range(128, 1025)  # a wider picture's sums could outgrow float32


def thumbnail(image: Image.Image) -> Image.Image:
    grey = image.convert("L")
    if all(edge in _QUICK_EDGES for edge in grey.size) and _agrees_with_pillow(*grey.size):
        grey = _narrow(grey)
    return _resize(grey)


def _resize(grey: Image.Image) -> Image.Image:
    return grey.resize((_SIDE, _SIDE), Image.Resampling.LANCZOS)


def _narrow(grey: Image.Image) -> Image.Image:
    pixels = np.asarray(grey).astype(np.float32)
    products = [pixels[:, columns] @ weights for columns, weights in _bands(grey.width)]
    parts = np.hstack(products).astype(np.int32)
    sums = (parts[:, ::2] << _LOW_BITS) + parts[:, 1::2] + (1 << _BITS - 1)
    return Image.fromarray((sums >> _BITS).clip(0, 255).astype(np.uint8))


@lru_cache(maxsize=len(_QUICK_EDGES))
def _bands(width: int) -> list[tuple[slice, NDArray[np.float32]]]:
    """Each band's input columns, and the weight of each of them in each of its output columns."""
    distance = (np.arange(width)[:, None] + 0.5) * _SIDE / width - (np.arange(_SIDE) + 0.5)
    weights = np.sinc(distance) * np.sinc(distance / _LOBES) * (abs(distance) < _LOBES)
    whole = np.round(weights / weights.sum(axis=0) * (1 << _BITS))
    high = np.round(whole / (1 << _LOW_BITS))
    parts = np.dstack([high, whole - high * (1 << _LOW_BITS)]).reshape(width, -1)
    bands = []
    for band in np.split(parts.astype(np.float32), _BANDS, axis=1):
        used = np.flatnonzero(band.any(axis=1))
        columns = slice(used[0], used[-1] + 1)
        bands.append((columns, band[columns].copy()))
    return bands


@lru_cache(maxsize=4096)
def _agrees_with_pillow(width: int, height: int) -> bool:
    """Pillow rounds differently when it shortens first, as some versions do with tall images."""
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width), np.uint8))
    return _resize(_narrow(noise)).tobytes() == _resize(noise).tobytes()

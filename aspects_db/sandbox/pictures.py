"""Generated pictures: quick to draw, learnable, and with a pHash chosen in advance."""

import io
import math
import random
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

WIDTH, HEIGHT = 160, 120
NUMBERED_SEEDS = 2**21

_BCH_31_21 = 0b111_0110_1001  # any two multiples of this polynomial differ in 5 bits or more
_WAVE_HEIGHT, _STRIPE_HEIGHT, _STRIPE_PERIOD = 4.5, 14, 9
_PALE, _VIVID = 12, 42
_HUE_NOISE, _ANGLE_NOISE = 0.15, 0.3
_ACROSS, _DOWN = np.arange(WIDTH, dtype=np.float32), np.arange(HEIGHT, dtype=np.float32)


def _cosines(length: int) -> NDArray[np.float32]:
    """The eight slowest waves of the DCT, which are all that a pHash looks at."""
    return np.cos(np.outer(np.arange(8), np.arange(length) + 0.5) * np.pi / length).astype("f4")


_WAVES_ACROSS, _WAVES_DOWN = _cosines(WIDTH), _cosines(HEIGHT).T
_WAVE_ORDER = random.Random(0).sample(range(1, 64), 63)


@dataclass(frozen=True, slots=True)
class Generated:
    """A striped picture of a coloured shape. Equal values give equal bytes.

    The stripes' angle shows the aspect, the shape's hue the aspect and polarity, and its corners
    and the background the noun, all with noise. With no polarity it shows no aspect. An `arrow`
    points to its side with no noise, for people to answer by.

    The seed alone fixes the pHash. Different numbers below `NUMBERED_SEEDS` give hashes 10 or more
    apart. Text gives a random hash: one chance in 4 * 10**10 for two to be within 6. The same seed
    at another `quality` is a near duplicate.
    """

    seed: int | str
    noun: int = 0
    aspect: int = 0
    aspects: int = 1  # how many there are to tell apart
    polarity: int = 0
    quality: int = 85
    arrow: bool = False

    def jpeg(self) -> bytes:
        chance = random.Random(f"picture {self.seed}")
        brightness = 128 + self._clouds(chance)
        if self.polarity:
            turn = (self.aspect + chance.gauss(0, _ANGLE_NOISE)) / self.aspects
            hue = (self.aspect / self.aspects + (self.polarity > 0)) / 2
            hue += chance.gauss(0, _HUE_NOISE)
        else:
            turn, hue = chance.random(), chance.random()
        brightness += _stripes(turn * math.pi)

        # The shape differs from its background only in colour, so it leaves the pHash alone.
        background = _colour(self.noun * 0.382 + chance.gauss(0, 0.05), _PALE)
        colours = Image.new("YCbCr", (WIDTH, HEIGHT), background)
        ImageDraw.Draw(colours).regular_polygon(
            (chance.uniform(55, 105), chance.uniform(50, 70), chance.uniform(40, 54)),
            n_sides=3 + self.noun % 6,
            rotation=chance.uniform(0, 360),
            fill=_colour(hue, _VIVID),
        )
        grey = Image.fromarray(brightness.clip(0, 255).astype(np.uint8))
        if self.arrow and self.polarity:
            _draw_arrow(grey, self.polarity)
        output = io.BytesIO()
        Image.merge("YCbCr", (grey, *colours.split()[1:])).save(
            output, "JPEG", quality=self.quality
        )
        return output.getvalue()

    def _clouds(self, chance: random.Random) -> NDArray[np.float32]:
        """Slow waves, one for each bit of the pHash.

        A pHash compares each wave with their median, so exactly half must be positive.
        """
        if isinstance(self.seed, int) and 0 <= self.seed < NUMBERED_SEEDS:
            word = 0
            for bit in range(self.seed.bit_length()):
                word ^= (self.seed >> bit & 1) * _BCH_31_21 << bit
            half = [1 if word >> bit & 1 else -1 for bit in range(31)]
            signs = [*half, *(-sign for sign in half), -1]
        else:
            signs = chance.sample([1] * 31 + [-1] * 32, 63)
        heights = np.zeros(64, np.float32)
        heights[_WAVE_ORDER] = signs
        return _WAVES_DOWN @ (heights.reshape(8, 8) * _WAVE_HEIGHT) @ _WAVES_ACROSS


def _stripes(angle: float) -> NDArray[np.float32]:
    step = math.tau / _STRIPE_PERIOD
    phase = np.add.outer(_DOWN * (step * math.sin(angle)), _ACROSS * (step * math.cos(angle)))
    stripes: NDArray[np.float32] = _STRIPE_HEIGHT * np.sin(phase)
    return stripes


def _draw_arrow(grey: Image.Image, polarity: int) -> None:
    """White in a black outline, which is grey on average and so leaves the pHash alone."""
    pen = ImageDraw.Draw(grey)
    for fill, width, reach in (0, 5, 1), (255, 3, 0):
        tail, barb, tip = (WIDTH // 2 + polarity * x for x in (-14 - reach, 5, 14))
        pen.line([(tail, 60), (tip, 60)], fill, width)
        pen.line([(barb, 51), (tip, 60), (barb, 69)], fill, width, "curve")


def _colour(hue: float, strength: int) -> tuple[int, int, int]:
    angle = hue * math.tau
    return 128, round(128 + strength * math.cos(angle)), round(128 + strength * math.sin(angle))

"""Small ICC profiles, written from the specification's tables."""

import itertools
import struct

import numpy as np
from PIL import ImageCms

_D50 = (0.9642, 1.0, 0.8249)


def _xyz(values):
    return b"XYZ \0\0\0\0" + struct.pack(">3i", *(round(one * 65536) for one in values))


def _gamma(value):
    return b"curv\0\0\0\0" + struct.pack(">IH2x", 1, round(value * 256))


def _profile(kind, space, connection, tags):
    tags = {b"wtpt": _xyz(_D50), **tags}
    table, at = struct.pack(">I", len(tags)), 132 + 12 * len(tags)
    for name, data in tags.items():
        table += struct.pack(">4sII", name, at, len(data))
        at += len(data)
    head = struct.pack(">I4xI4s4s4s12x4s28x", at, 0x02100000, kind, space, connection, b"acsp")
    return (head + _xyz(_D50)[8:]).ljust(128, b"\0") + table + b"".join(tags.values())


def _cmyk():
    """Dull inks, far from the pure ones that a conversion without the profile assumes."""
    corners = [
        (100 - 30 * c - 35 * m - 8 * y - 26 * k, 128 - 25 * c + 40 * m, 128 - 30 * c + 45 * y)
        for c, m, y, k in itertools.product((0, 1), repeat=4)
    ]
    table = (np.array(corners) * (2.55, 1, 1)).round().astype(np.uint8).tobytes()
    matrix, line = (np.eye(3) * 65536).astype(">i4").tobytes(), bytes(range(256))
    lut = b"mft1\0\0\0\0" + bytes([4, 3, 2, 0]) + matrix + line * 4 + table + line * 3
    return _profile(b"prtr", b"CMYK", b"Lab ", {b"A2B0": lut})


SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
WIDE = _profile(  # the primaries of Adobe RGB
    b"mntr",
    b"RGB ",
    b"XYZ ",
    {
        b"rXYZ": _xyz((0.6097, 0.3111, 0.0195)),
        b"gXYZ": _xyz((0.2053, 0.6257, 0.0609)),
        b"bXYZ": _xyz((0.1492, 0.0632, 0.7445)),
        **dict.fromkeys([b"rTRC", b"gTRC", b"bTRC"], _gamma(2.2)),
    },
)
GREY = _profile(b"mntr", b"GRAY", b"XYZ ", {b"kTRC": _gamma(1.2)})
CMYK = _cmyk()

"""Drawing an SVG, as a browser would in a page: with nothing from outside the file."""

import re
import signal
import subprocess
import sys
from importlib import resources
from xml.etree import ElementTree

from PIL import Image

EDGE = 1024

_MAX_BYTES = 5_000_000
_SECONDS = 30
_OPENING = re.compile(rb"(\xef\xbb\xbf)?\s*(<!--.*?-->\s*|<[?!][^>]*>[\s\]>]*)*+<svg\b", re.S)
_INSIDE = re.compile(r"#[^/]*$|data:[^,]*,")  # an address that cannot be taken for a path

# In a process of its own, since a few lines of SVG can take any amount of time and memory.
# One set of fonts gives the same pixels, and so the same checksum, on every computer.
_DRAW = f"""
import resource, sys, resvg_py
if sys.platform == "linux":
    resource.setrlimit(resource.RLIMIT_AS, (1 << 31, 1 << 31))
sys.stdout.buffer.write(resvg_py.svg_to_bytes(
    sys.stdin.buffer.read().decode(), width={EDGE}, height={EDGE}, dpi=96,
    skip_system_fonts=True, font_dirs=sys.argv[1:], font_family="DejaVu Serif",
    serif_family="DejaVu Serif", sans_serif_family="DejaVu Sans",
    monospace_family="DejaVu Sans Mono",
))
"""


def is_svg(data: bytes) -> bool:
    return _OPENING.match(data[:10_000]) is not None


def as_png(data: bytes) -> bytes:
    """`EDGE` pixels on its longer side. Raises as Pillow would."""
    if len(data) > _MAX_BYTES:
        raise Image.DecompressionBombError
    root = ElementTree.fromstring(data)
    for element in root.iter():  # resvg would read any file on this computer that one names
        for name, value in list(element.attrib.items()):
            if name.endswith("href") and not _INSIDE.match(value):
                del element.attrib[name]
    fonts = resources.files("matplotlib") / "mpl-data/fonts/ttf"
    command = [sys.executable, "-P", "-c", _DRAW, str(fonts)]
    try:
        return subprocess.check_output(
            command, input=ElementTree.tostring(root), stderr=subprocess.DEVNULL, timeout=_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise Image.DecompressionBombError from None
    except subprocess.CalledProcessError as error:
        if error.returncode == -signal.SIGINT:
            raise KeyboardInterrupt from None
        raise ValueError("The SVG cannot be drawn.") from None

"""Opening users' image files."""

import hashlib
from pathlib import Path

from PIL import Image, ImageOps

from aspects_db.errors import BadInput


def read_image(file: Path, at_least: int | None = None) -> Image.Image:
    """Upright and RGB. With `at_least`, a JPEG may be decoded faster at about that edge."""
    try:
        with Image.open(file) as image:
            if at_least:
                image.draft("RGB", (at_least, at_least))
            ImageOps.exif_transpose(image, in_place=True)
            return image.convert("RGB")
    except Image.DecompressionBombError:
        raise BadInput(f"{file} has too many pixels. Scale it down.") from None
    except (OSError, ValueError, SyntaxError):
        raise _unreadable(file) from None


def file_checksum(file: Path) -> str:
    try:
        return hashlib.sha256(file.read_bytes()).hexdigest()
    except (OSError, ValueError):
        raise _unreadable(file) from None


def _unreadable(file: Path) -> BadInput:
    return BadInput(f"{file} is missing or is not an image.")

"""From any bytes to an upright RGB JPEG and its hashes, or the reason why there is none."""

import hashlib
import io
import struct
import warnings

import imagehash
import numpy as np
from PIL import ExifTags, Image

from aspects_db.db.downloads import Problem, StoredImage

MAX_BYTES = 50_000_000
MAX_PIXELS = 80_000_000  # under the size at which Pillow warns whoever opens a release's file
MAX_EDGE = 65_500  # the most that a JPEG can hold

# Pillow's other decoders are little used, and one of them runs Ghostscript.
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF")
_FLAT_RANGE = 6  # of 255: what compression can add to one plain colour
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# Pillow has no one error for a damaged file.
_DAMAGE = (
    OSError,
    ValueError,
    SyntaxError,
    EOFError,
    LookupError,
    TypeError,
    ArithmeticError,
    struct.error,
)

# Its warnings name no photo, and catch_warnings is not safe among threads.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.\w+ImagePlugin")


def prepare_image(data: bytes) -> tuple[bytes, StoredImage] | Problem:
    """The JPEG to store and its description. An upright RGB JPEG comes back byte for byte."""
    if len(data) > MAX_BYTES:
        return Problem.OVERSIZED
    try:
        image: Image.Image = Image.open(io.BytesIO(data), formats=_FORMATS)
        if image.width * image.height > MAX_PIXELS or max(image.size) > MAX_EDGE:
            return Problem.OVERSIZED
        image.load()
        turn = _turn(image)
        if turn is not None or (image.format, image.mode) != ("JPEG", "RGB"):
            data = _encode(image, turn)
            image = Image.open(io.BytesIO(data))  # the hash is of the pixels as stored
    except Image.DecompressionBombError:
        return Problem.OVERSIZED
    except _DAMAGE:
        return Problem.UNDECODABLE
    small = image.convert("L").resize((32, 32), Image.Resampling.LANCZOS)  # as imagehash would
    if _is_flat(small) and _is_flat(image):
        return Problem.FLAT
    sha256 = hashlib.sha256(data).hexdigest()
    phash = np.packbits(imagehash.phash(small).hash).tobytes().hex()
    return data, StoredImage(sha256, phash, image.width, image.height, len(data))


def _turn(image: Image.Image) -> Image.Transpose | None:
    """ImageOps.exif_transpose also rewrites the EXIF, and fails on tags that cameras get wrong."""
    try:
        return _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except _DAMAGE:
        return None  # the pixels are sound, and viewers show them as they lie


def _encode(image: Image.Image, turn: Image.Transpose | None) -> bytes:
    profile = image.info.get("icc_profile") if image.mode in ("RGB", "RGBA") else None
    image = _as_rgb(image)
    if turn is not None:
        image = image.transpose(turn)
    image.info = {}
    output = io.BytesIO()
    image.save(output, "JPEG", quality=95, subsampling=0, icc_profile=profile)
    return output.getvalue()


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):  # Pillow's conversion would clip it to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.mode in ("I", "F"):  # these have no agreed white, so the brightest pixel is
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0).clip(0)
        image = Image.fromarray((values / (values.max() or 1) * 255).astype(np.uint8))
    if not image.has_transparency_data:
        return image.convert("RGB")
    ground, image = Image.new("RGB", image.size, "white"), image.convert("RGBA")
    ground.paste(image, mask=image)
    return ground


def _is_flat(image: Image.Image) -> bool:
    extrema = np.reshape(image.getextrema(), (-1, 2))
    return all(high - low <= _FLAT_RANGE for low, high in extrema.tolist())

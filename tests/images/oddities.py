"""One generated picture, in the forms that the open web serves."""

import io
import struct
import zlib

import numpy as np
from PIL import ExifTags, Image

from tests.images import profiles

_BLOCKS = np.random.default_rng(0).integers(40, 216, (3, 4, 3), np.uint8)
PICTURE = Image.fromarray(_BLOCKS).resize((64, 48), Image.Resampling.BILINEAR)
OTHER = PICTURE.rotate(180)


def encode(image, format="JPEG", **options):
    if format == "AVIF":  # decoders differ in how they enlarge subsampled colours
        options["subsampling"] = "4:4:4"
    output = io.BytesIO()
    image.save(output, format, **options)
    return output.getvalue()


def oriented(value):
    exif = Image.Exif()
    exif[0x0112] = value
    return exif


def segment(marker, content):
    return struct.pack(">BBH", 0xFF, marker, len(content) + 2) + content


def with_segments(jpeg, *segments):
    return jpeg[:2] + b"".join(segments) + jpeg[2:]


def _png_with(kind, content, checksum=None):
    png, checksum = encode(PICTURE, "PNG"), checksum or zlib.crc32(kind + content)
    chunk = struct.pack(f">I4s{len(content)}sI", len(content), kind, content, checksum)
    return png[:33] + chunk + png[33:]


def _fading(mode):
    image = PICTURE.convert(mode)
    image.putalpha(Image.linear_gradient("L").resize(image.size))
    return image


def _moving(format):
    return encode(PICTURE, format, save_all=True, append_images=[OTHER], duration=60_000)


def _deep():
    return Image.fromarray(np.asarray(PICTURE.convert("L")).astype(np.uint16) * 257)


def oddities():
    jpeg, png, palette = encode(PICTURE), encode(PICTURE, "PNG"), PICTURE.quantize(64)
    wide, ink = {"icc_profile": profiles.WIDE}, PICTURE.convert("CMYK")
    return {
        **{one: encode(PICTURE, one) for one in ("AVIF", "WEBP", "GIF", "BMP")},
        **{f"moving {one}": _moving(one) for one in ("AVIF", "WEBP", "GIF", "PNG", "MPO")},
        **{f"fading {one}": encode(_fading("RGB"), one) for one in ("AVIF", "WEBP", "PNG")},
        **{
            f"turned {one}": encode(PICTURE, one, exif=oriented(6))
            for one in ("JPEG", "AVIF", "PNG")
        },
        **{f"wide {one}": encode(PICTURE, one, **wide) for one in ("AVIF", "WEBP", "PNG")},
        "wide, turned JPEG": encode(PICTURE, exif=oriented(8), **wide),
        "wide, fading": encode(_fading("RGB"), "PNG", **wide),
        "wide palette": encode(palette, "PNG", **wide),
        "palette with a hole": encode(palette, "GIF", transparency=3),
        "fading grey": encode(_fading("L"), "PNG"),
        "one bit": encode(PICTURE.convert("1"), "PNG"),
        "16 bits": encode(_deep(), "PNG"),
        "16 bits with a profile": encode(_deep(), "PNG", icc_profile=profiles.GREY),
        "grey with a profile": encode(PICTURE.convert("L"), icc_profile=profiles.GREY),
        "CMYK": encode(ink),
        "CMYK with a profile": encode(ink, icc_profile=profiles.CMYK),
        "CMYK with an RGB profile": encode(ink, **wide),
        "RGB with a CMYK profile": encode(PICTURE, "WEBP", icc_profile=profiles.CMYK),
        "sRGB profile": encode(PICTURE, "PNG", icc_profile=profiles.SRGB),
        "half a profile": encode(PICTURE, "PNG", icc_profile=profiles.WIDE[:200]),
        "nonsense for a profile": encode(ink, icc_profile=b"nonsense"),
        "empty profile segment": with_segments(jpeg, segment(0xE2, b"ICC_PROFILE\0")),
        "cut JFIF segment": with_segments(jpeg, segment(0xE0, b"JFIF\0")),
        "cut Photoshop segment": with_segments(jpeg, segment(0xED, b"Photoshop 3.0\08BIM\4\4")),
        "nonsense for EXIF": with_segments(jpeg, segment(0xE1, b"Exif\0\0nonsense")),
        "nonsense for MPF": with_segments(jpeg, segment(0xE2, b"MPF\0nonsense")),
        "progressive JPEG with no end": encode(PICTURE, progressive=True)[:-2],
        "JPEG with a page after it": jpeg + b"<html>",
        "PNG with no end": png[:-12],
        "linear gamma": _png_with(b"gAMA", struct.pack(">I", 100_000)),
        "usual gamma": _png_with(b"gAMA", struct.pack(">I", 45_455)),
        "text with a bad checksum": _png_with(b"tEXt", b"Title\0dog", checksum=1),
        "huge text": _png_with(b"zTXt", b"Raw\0\0" + zlib.compress(bytes(2_000_000))),
        "profile packed wrongly": _png_with(b"iCCP", b"name\0\1nonsense"),
    }


def located():
    """EXIF as a phone writes it."""
    exif = oriented(1)
    exif[ExifTags.Base.Artist] = "secret artist"
    exif[ExifTags.IFD.GPSInfo] = {
        ExifTags.GPS.GPSLatitudeRef: "N",
        ExifTags.GPS.GPSLatitude: (1, 2, 3),
    }
    return segment(0xE1, exif.tobytes())

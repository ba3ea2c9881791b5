"""An image's pixels as the sRGB colours that a browser would show."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

_SRGB_GAMMA, _GAMMA_TOLERANCE = 1 / 2.2, 0.05


def in_srgb(image: Image.Image) -> Image.Image:
    """RGB, on white where it was transparent. It keeps a profile only if that is sRGB's own."""
    profile, gamma = image.info.get("icc_profile"), image.info.get("gamma")
    if "srgb" in image.info:  # which a PNG puts before its gamma
        gamma = None
    kept = None
    image = _in_eight_bits(image)
    mode = "CMYK" if image.mode == "CMYK" else "L" if image.mode in ("1", "L", "LA") else "RGB"
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    colours = image.convert("RGB")
    if isinstance(profile, bytes) and (transform := _transform(profile, mode)):
        if mode == "RGB" and _changes_nothing(transform):
            kept = profile if image.mode in ("RGB", "RGBA") else None
        else:
            colours = transform.apply(colours if mode == "RGB" else image.convert(mode))
    elif isinstance(gamma, float) and gamma and abs(gamma / _SRGB_GAMMA - 1) > _GAMMA_TOLERANCE:
        light = np.linspace(0, 1, 256) ** (1 / gamma)
        levels = np.where(light > 0.0031308, 1.055 * light ** (1 / 2.4) - 0.055, 12.92 * light)
        colours = colours.point(np.round(levels * 255).astype(int).tolist() * 3)
    colours = _on_white(colours, alpha)
    colours.info = {"icc_profile": kept}
    return colours


def ignoring_profile(image: Image.Image) -> Image.Image:
    """As versions that did not convert profiles had it, whose checksums are in users' releases."""
    profile = image.info.get("icc_profile") if image.mode in ("RGB", "RGBA") else None
    image = _in_eight_bits(image)
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    colours = _on_white(image.convert("RGB"), alpha)
    colours.info = {"icc_profile": profile}
    return colours


def _in_eight_bits(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):  # Pillow's conversion would clip it to white
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode in ("I", "F"):  # these have no agreed white, so the brightest pixel is
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0).clip(0)
        return Image.fromarray((values / (values.max() or 1) * 255).astype(np.uint8))
    return image


def _on_white(colours: Image.Image, alpha: Image.Image | None) -> Image.Image:
    if alpha is None:
        return colours
    return Image.composite(colours, Image.new("RGB", colours.size, "white"), alpha)


@lru_cache(maxsize=8)  # a press profile is slow to read, and many files carry the same one
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that is broken or of another colour space. Browsers ignore those too."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (ImageCms.PyCMSError, OSError):
        return None


def _changes_nothing(transform: ImageCms.ImageCmsTransform) -> bool:
    colours = (np.indices((16, 16, 16)).T.reshape(64, 64, 3) * 17).astype(np.uint8)
    converted = np.asarray(transform.apply(Image.fromarray(colours)), int)
    return bool(np.abs(converted - colours).mean() < 1)

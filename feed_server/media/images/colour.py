"""Conversions to sRGB, from each way in which a file can name its colour space."""

import math
from collections.abc import Callable
from contextlib import suppress
from io import BytesIO

from PIL import Image, ImageCms, ImageFilter

# Takes an image in mode L, RGB, RGBA or CMYK. Returns RGBA for RGBA, and otherwise RGB.
Conversion = Callable[[Image.Image], Image.Image]

# The codes are those of ITU-T H.273. These turn linear light in BT.2020 (9) and Display P3 (12) into linear sRGB.
_TO_SRGB_PRIMARIES = {
    9: ((1.6605, -0.5876, -0.0728), (-0.1246, 1.1329, -0.0083), (-0.0182, -0.1006, 1.1187)),
    12: ((1.2249, -0.2249, 0.0), (-0.0421, 1.0421, 0.0), (-0.0196, -0.0786, 1.0983)),
}
_SAME_PRIMARIES = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))
_LINEAR, _PQ, _HLG = 8, 16, 18
# In candelas per square metre: how bright white paper is in an HDR image.
_HDR_WHITE = 203
# Above this share of white, an HDR image's highlights are compressed to fit.
_KNEE = 0.75
_TABLE_POINTS = 33


def unchanged(image: Image.Image) -> Image.Image:
    return image if image.mode == "RGBA" else image.convert("RGB")


def from_profile(profile: bytes | None) -> Conversion:
    """From an ICC profile. One that is broken is ignored, as browsers ignore it."""

    def convert(image: Image.Image) -> Image.Image:
        mode = "RGBA" if image.mode == "RGBA" else "RGB"
        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(image, BytesIO(profile or b""), srgb, outputMode=mode) or image
        return unchanged(image)

    return convert if profile else unchanged


def from_gamma(gamma: float) -> Conversion:
    """From a PNG's gamma. Browsers take one near 1/2.2 to mean sRGB."""
    if abs(gamma * 2.2 - 1) < 0.05:
        return unchanged
    levels = [round(255 * _encode_srgb((level / 255) ** (1 / gamma))) for level in range(256)]
    return lambda image: unchanged(image).point(levels * 3 + list(range(256)) * (image.mode == "RGBA"))


def from_codes(primaries: int, transfer: int) -> Conversion:
    """From the codes that HEIC, AVIF and PNG use for wide colour and HDR. Other codes are close to sRGB."""
    if primaries not in _TO_SRGB_PRIMARIES and transfer not in (_PQ, _HLG):
        return from_gamma(1) if transfer == _LINEAR else unchanged
    matrix = _TO_SRGB_PRIMARIES.get(primaries, _SAME_PRIMARIES)
    decode = {_LINEAR: float, _PQ: _decode_pq, _HLG: _decode_hlg}.get(transfer, _decode_srgb)
    fit = _compress_highlights if transfer in (_PQ, _HLG) else float

    def convert(*encoded: float) -> tuple[float, ...]:
        red, green, blue = map(decode, encoded)
        return tuple(_encode_srgb(fit(r * red + g * green + b * blue)) for r, g, b in matrix)

    table = ImageFilter.Color3DLUT.generate(_TABLE_POINTS, convert)
    return lambda image: unchanged(image).filter(table)


def _decode_srgb(value: float) -> float:
    return value / 12.92 if value <= 0.04045 else math.pow((value + 0.055) / 1.055, 2.4)


def _encode_srgb(light: float) -> float:
    return max(0, light * 12.92) if light <= 0.0031308 else min(1, 1.055 * math.pow(light, 1 / 2.4) - 0.055)


def _decode_pq(value: float) -> float:
    """The curve of SMPTE ST 2084, scaled so that white is 1."""
    power = math.pow(value, 1 / 78.84375)
    return (
        math.pow(max(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power), 1 / 0.1593017578125) * 10_000 / _HDR_WHITE
    )


def _decode_hlg(value: float) -> float:
    """The curve of BT.2100 for a display of 1,000 candelas per square metre, scaled so that white is 1."""
    scene = value**2 / 3 if value <= 0.5 else (math.exp((value - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return math.pow(scene, 1.2) * 1000 / _HDR_WHITE


def _compress_highlights(light: float) -> float:
    excess, room = light - _KNEE, 1 - _KNEE
    return light if excess <= 0 else _KNEE + room * excess / (excess + room)

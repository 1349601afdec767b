"""From an uploaded picture to its renditions: upright, in sRGB, and made of its pixels alone."""

import struct
from contextlib import suppress
from io import BytesIO
from typing import NamedTuple

from PIL import ExifTags, Image, ImageCms

from feed_server.media.formats import MOST_PIXELS
from feed_storage.errors import Invalid

# The longer side of each, largest first. A picture is never enlarged.
SIDES = {"large": 2048, "medium": 1080, "small": 320}

_DECODERS = ("JPEG", "PNG", "WEBP", "GIF")
_QUALITY = 85
# By the value of the orientation tag.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_TOO_LARGE = f"the image has more than the limit of {MOST_PIXELS:,} pixels; scale it down"


class Rendered(NamedTuple):
    name: str
    content_type: str
    width: int
    height: int
    content: bytes


def render(original: bytes) -> list[Rendered]:
    """Smallest first."""
    try:
        picture = _decode(original)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise Invalid(_TOO_LARGE) from None
    except (OSError, SyntaxError, ValueError, EOFError, struct.error):
        raise Invalid("the image is damaged or cut short") from None
    kind = "webp" if picture.mode == "RGBA" else "jpeg"
    made = []
    for name, side in SIDES.items():
        picture.thumbnail((side, side), Image.Resampling.LANCZOS)
        picture.save(content := BytesIO(), kind, quality=_QUALITY)
        made.append(Rendered(name, f"image/{kind}", *picture.size, content.getvalue()))
    return made[::-1]


def _decode(original: bytes) -> Image.Image:
    with Image.open(BytesIO(original), formats=_DECODERS) as file:
        # Only the header has been read so far.
        if file.width * file.height > MOST_PIXELS:
            raise Invalid(_TOO_LARGE)
        side = max(SIDES.values())
        shrink = max(1, max(file.size) // side)
        file.draft(None, (max(1, file.width // shrink), max(1, file.height // shrink)))
        turn = _TURNS.get(file.getexif().get(ExifTags.Base.Orientation, 1))
        profile, picture = file.info.get("icc_profile"), _smooth(file)
    picture.thumbnail((side, side), Image.Resampling.LANCZOS)
    picture = _in_srgb(picture if turn is None else picture.transpose(turn), profile)
    # Pillow would write comments and profiles of the original out again.
    return Image.frombytes(picture.mode, picture.size, picture.tobytes())


def _smooth(picture: Image.Image) -> Image.Image:
    """A copy in a mode that can be scaled, with 8 bits for each channel."""
    if picture.mode.startswith("I"):
        return picture.convert("I").point(lambda level: level / 257).convert("L")
    if picture.has_transparency_data and (clear := picture.convert("RGBA")).getchannel("A").getextrema()[0] != 255:
        return clear
    return picture.convert(picture.mode if picture.mode in ("L", "CMYK") else "RGB")


def _in_srgb(picture: Image.Image, profile: bytes | None) -> Image.Image:
    mode = "RGBA" if picture.mode == "RGBA" else "RGB"
    if profile:
        # Browsers too show a picture whose profile is broken as if it had none.
        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(picture, BytesIO(profile), srgb, outputMode=mode) or picture
    return picture.convert(mode)

"""Makes an image's renditions: upright, in sRGB, and holding nothing but its pixels."""

import math
import struct
from collections.abc import Sequence
from io import BytesIO

from PIL import Image

from feed_server.media.formats import DAMAGED, Rendered
from feed_server.media.images.decoding import Source, open_source
from feed_storage.errors import Invalid

# The longer side of each, largest first. An image is never enlarged.
SIDES = {"large": 2048, "medium": 1080, "small": 320}
# The most pixels in all the frames of one rendition, which bounds the time that it takes to encode.
ANIMATION_PIXELS = 50_000_000

_QUALITY = 85
_LONGEST_WEBP_SIDE = 16_383
# An icon or a sticker of up to this size is cheap to keep almost exactly.
_ICON_PIXELS = 256 * 256
_ICON_QUALITY = 98
_STRIP_PIXELS = 4_000_000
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


def render(original: bytes) -> list[Rendered]:
    """Smallest first. Its time and memory are not bounded, so the server calls it through `pool`."""
    frames, durations = [], []
    try:
        source = open_source(original, lambda size: _rendition_size("large", size))
        largest = _rendition_size("large", source.size, source.frame_count)
        for frame, duration in source.frames:
            frames.append(_prepare(frame, source, largest))
            durations.append(duration)
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError, IndexError, struct.error):
        raise Invalid(DAMAGED) from None
    is_webp = len(frames) > 1 or frames[0].mode == "RGBA"
    content_type = "image/webp" if is_webp else "image/jpeg"
    upright = source.size[::-1] if source.orientation in (5, 6, 7, 8) else source.size
    made: list[Rendered] = []
    for name in SIDES:
        size = _rendition_size(name, (upright[0], upright[1]), len(frames), _LONGEST_WEBP_SIDE if is_webp else math.inf)
        if made and size == frames[0].size:
            content = made[-1].content
        else:
            frames = [frame.resize(size, Image.Resampling.LANCZOS) for frame in frames]
            content = _encode(frames, durations, source)
        made.append(Rendered(name, content_type, *size, content))
    return made[::-1]


def _rendition_size(name: str, size: tuple[int, int], frames: int = 1, longest: float = math.inf) -> tuple[int, int]:
    width, height = size
    scale = SIDES[name] / max(size)
    if name != "small":
        # A long screenshot or a panorama would be unreadable if its longer side had to fit.
        scale = max(scale, SIDES[name] / 2 / min(size))
    if frames > 1:
        scale = min(scale, math.sqrt(ANIMATION_PIXELS / (frames * width * height)))
    scale = min(scale, longest / max(size), 1)
    return max(1, round(width * scale)), max(1, round(height * scale))


def _prepare(frame: Image.Image, source: Source, size: tuple[int, int]) -> Image.Image:
    """A copy of the frame at this size, then turned upright, as RGB or, if any of it is transparent, RGBA."""
    picture = _scale_down(frame, size)
    if picture.mode == "RGBA" and picture.getchannel("A").getextrema()[0] == 255:
        picture = picture.convert("RGB")
    if source.orientation in _TURNS:
        picture = picture.transpose(_TURNS[source.orientation])
    picture = source.to_srgb(picture)
    # Pillow would write the original's comments and profiles out again.
    return Image.frombytes(picture.mode, picture.size, picture.tobytes())


def _scale_down(frame: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Converts and reduces a strip at a time, so that a large image is in memory only once."""
    mode = "RGBA" if frame.has_transparency_data else frame.mode if frame.mode in ("L", "CMYK") else "RGB"
    factor = max(1, min(frame.width // size[0], frame.height // size[1]) // 2)
    rows = factor * max(1, _STRIP_PIXELS // (frame.width * factor))
    reduced = Image.new(mode, (math.ceil(frame.width / factor), math.ceil(frame.height / factor)))
    for top in range(0, frame.height, rows):
        strip = frame.crop((0, top, frame.width, min(top + rows, frame.height)))
        reduced.paste(strip.convert(mode).reduce(factor), (0, top // factor))
    return reduced.resize(size, Image.Resampling.LANCZOS, (0, 0, frame.width / factor, frame.height / factor))


def _encode(frames: Sequence[Image.Image], durations: Sequence[int], source: Source) -> bytes:
    first, content = frames[0], BytesIO()
    is_icon = source.has_sharp_edges and first.width * first.height <= _ICON_PIXELS
    if len(frames) > 1:
        first.save(content, "webp", save_all=True, append_images=frames[1:], duration=durations, loop=source.plays)
    elif first.mode == "RGBA":
        first.save(content, "webp", quality=_QUALITY, lossless=is_icon)
    else:
        quality = _ICON_QUALITY if is_icon else _QUALITY
        first.save(content, "jpeg", quality=quality, subsampling="4:4:4" if source.has_sharp_edges else "4:2:0")
    return content.getvalue()

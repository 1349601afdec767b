"""Opens an image of any format that is taken, and refuses one that is too large before its pixels are read."""

import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from io import BytesIO

import pi_heif  # type: ignore[import-untyped]
from PIL import AvifImagePlugin, ExifTags, GifImagePlugin, Image, JpegImagePlugin, WebPImagePlugin

from feed_server.media import formats
from feed_server.media.images import colour, jpeg, png
from feed_storage.errors import Invalid

Size = tuple[int, int]

# `_check_size` has the limits.
Image.MAX_IMAGE_PIXELS = None
AvifImagePlugin.DEFAULT_MAX_THREADS = 2


@dataclass(frozen=True)
class Source:
    # As stored, before it is turned upright.
    size: Size
    # Each with its duration in milliseconds. A frame is valid until the next is asked for.
    frames: Iterable[tuple[Image.Image, int]]
    to_srgb: colour.Conversion
    orientation: int = 1
    frame_count: int = 1
    # How often an animation plays; 0 is for ever.
    plays: int = 0
    # PNG and GIF mostly hold text and drawings, which the usual compression for photos would blur.
    has_sharp_edges: bool = False


def open_source(original: bytes, size_needed: Callable[[Size], Size]) -> Source:
    """A JPEG's frame is decoded at a fraction of its size, where that is at least `size_needed`."""
    match formats.real_type(original):
        case "image/jpeg":
            return _open_jpeg(original, size_needed)
        case "image/png":
            return _open_png(original)
        case "image/gif":
            return _open_gif(original)
        case "image/webp":
            return _open_webp(original)
        case "image/avif":
            return _open_avif(original)
        case _:
            return _open_heic(original)


def _open_jpeg(original: bytes, size_needed: Callable[[Size], Size]) -> Source:
    def draft(content: bytes) -> Image.Image:
        file = JpegImagePlugin.JpegImageFile(BytesIO(content))
        file.draft(None, size_needed(file.size))
        return file

    header = JpegImagePlugin.JpegImageFile(BytesIO(original))
    _check_size(header.size, formats.MOST_PHOTO_PIXELS)
    to_srgb = colour.from_profile(header.info.get("icc_profile"))
    return Source(header.size, [(jpeg.decode(original, draft), 0)], to_srgb, _orientation(header))


def _open_png(original: bytes) -> Source:
    file = png.Png(original)
    image, count = file.image, file.frame_count
    _check_size(image.size, formats.MOST_PIXELS, count)
    frames, plays = _with_durations(file.frames()), image.info.get("loop", 0)
    return Source(image.size, frames, file.conversion(), _orientation(image), count, plays, has_sharp_edges=True)


def _open_gif(original: bytes) -> Source:
    file = GifImagePlugin.GifImageFile(BytesIO(original))
    _check_size(file.size, formats.MOST_PIXELS, file.n_frames)
    # A GIF counts its repeats, and without that number plays once.
    repeats = file.info.get("loop")
    plays = 1 if repeats is None else repeats and min(repeats + 1, 0xFFFF)
    frames = _with_durations(_frames(file, file.n_frames))
    return Source(file.size, frames, colour.unchanged, 1, file.n_frames, plays, has_sharp_edges=True)


def _open_webp(original: bytes) -> Source:
    if original[12:16] == b"VP8X":
        # Opening the file already allocates its canvas, and only this kind of header can declare a vast one.
        side = partial(int.from_bytes, byteorder="little")
        _check_size((side(original[24:27]) + 1, side(original[27:30]) + 1), formats.MOST_PIXELS)
    file = WebPImagePlugin.WebPImageFile(BytesIO(original))
    _check_size(file.size, formats.MOST_PIXELS, file.n_frames)
    frames, to_srgb = _with_durations(_frames(file, file.n_frames)), colour.from_profile(file.info.get("icc_profile"))
    return Source(file.size, frames, to_srgb, _orientation(file), file.n_frames, file.info["loop"])


def _open_avif(original: bytes) -> Source:
    file = AvifImagePlugin.AvifImageFile(BytesIO(original))
    _check_size(file.size, formats.MOST_PHOTO_PIXELS, file.n_frames)
    to_srgb = _avif_conversion(original, file.info.get("icc_profile"))
    return Source(file.size, _with_durations(_frames(file, file.n_frames)), to_srgb, _orientation(file), file.n_frames)


def _open_heic(original: bytes) -> Source:
    """The decoder turns the image upright itself. Of a burst or a live photo, this is the main image."""
    file = pi_heif.open_heif(original)
    _check_size(file.size, formats.MOST_PHOTO_PIXELS)
    # It scales colour to 8 bits, but not grey.
    mode, stored_as = ("L", "L;16") if file.mode == "I;16" else (file.mode, file.mode)
    # Decoding can change its size, so it comes first.
    pixels = file.data
    image = Image.frombytes(mode, file.size, pixels, "raw", stored_as, file.stride)
    to_srgb = colour.from_profile(file.info.get("icc_profile"))
    if codes := file.info.get("nclx_profile"):
        to_srgb = colour.from_codes(codes["color_primaries"], codes["transfer_characteristics"])
    return Source(image.size, [(image, 0)], to_srgb)


def _avif_conversion(original: bytes, profile: bytes | None) -> colour.Conversion:
    """Pillow doesn't report a colour space that is named by codes. The file's first such box is the main image's."""
    if not profile and (box := original.find(b"colrnclx")) >= 0:
        return colour.from_codes(*struct.unpack_from(">HH", original, box + 8))
    return colour.from_profile(profile)


def _check_size(size: Size, most_pixels: int, frames: int = 1) -> None:
    pixels = size[0] * size[1]
    if not pixels:
        raise Invalid(formats.DAMAGED)
    if max(size) > formats.LONGEST_IMAGE_SIDE:
        raise Invalid(f"a side of the image is over the limit of {formats.LONGEST_IMAGE_SIDE:,} pixels; scale it down")
    if pixels > most_pixels:
        raise Invalid(f"the image has more than the limit of {most_pixels:,} pixels; scale it down")
    if frames > formats.MOST_FRAMES or frames * pixels > formats.MOST_ANIMATION_PIXELS:
        limits = f"{formats.MOST_FRAMES:,} frames, or of {formats.MOST_ANIMATION_PIXELS:,} pixels in all of them"
        raise Invalid(f"the animation is over the limit of {limits}; upload it as a video")


def _frames(file: Image.Image, count: int) -> Iterator[Image.Image]:
    for index in range(count):
        file.seek(index)
        file.load()
        yield file


def _with_durations(frames: Iterable[Image.Image]) -> Iterator[tuple[Image.Image, int]]:
    for frame in frames:
        # Browsers show a frame of 10 ms or less for 100 ms, and files rely on it.
        duration = round(frame.info.get("duration", 0))
        yield frame, duration if duration > 10 else 100


def _orientation(file: Image.Image) -> int:
    exif = Image.Exif()
    try:
        exif.load(file.info.get("exif", b""))
        return int(exif.get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, ValueError, TypeError, struct.error):
        # Browsers too show an image whose metadata is broken.
        return 1

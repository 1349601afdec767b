"""The kinds of file that are taken and served, and how large they may be."""

from typing import NamedTuple

from feed_storage.errors import Invalid
from feed_storage.records.media import MediaKind

MOST_BYTES = {MediaKind.IMAGE: 100 * 2**20, MediaKind.VIDEO: 2**30}
# For JPEG, HEIC and AVIF, which cameras write: a phone's photo has up to 200 million.
MOST_PHOTO_PIXELS = 250_000_000
MOST_PIXELS = 100_000_000
# The most that a JPEG can have.
LONGEST_IMAGE_SIDE = 65_500
MOST_FRAMES = 2000
MOST_ANIMATION_PIXELS = 250_000_000
# Encoders write about 10.
MOST_JPEG_SCANS = 100

DAMAGED = "the image is damaged or cut short"

# No browser runs any of these as a page. SVG is left out because it holds scripts.
SERVED = {"image/jpeg": "jpg", "image/png": "png", "image/webp": "webp", "video/mp4": "mp4", "video/webm": "webm"}
TAKEN = {
    MediaKind.IMAGE: tuple(f"image/{name}" for name in ("jpeg", "png", "apng", "webp", "gif", "heic", "heif", "avif")),
    MediaKind.VIDEO: ("video/mp4", "video/quicktime", "video/webm"),
}
HEAD_BYTES = 64

_STARTS = {
    b"\xff\xd8\xff": "image/jpeg",
    b"\x89PNG\r\n\x1a\n": "image/png",
    b"GIF8": "image/gif",
    b"\x1a\x45\xdf\xa3": "video/webm",
}
# QuickTime, AVIF and HEIC use the container of MP4, and are told from it by a brand.
_BRANDS = {
    b"qt  ": "video/quicktime",
    **dict.fromkeys((b"avif", b"avis"), "image/avif"),
    **dict.fromkeys((b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx"), "image/heic"),
    **dict.fromkeys((b"mif1", b"msf1"), "image/heif"),
}


class Rendered(NamedTuple):
    name: str
    content_type: str
    width: int
    height: int
    content: bytes


def real_type(head: bytes) -> str:
    """What a file's first bytes say that it is, or nothing."""
    if head[4:8] == b"ftyp":
        brand, compatible = head[8:12], head[16 : min(int.from_bytes(head[:4]), HEAD_BYTES)]
        content_type = _BRANDS.get(brand, "video/mp4")
        return "image/avif" if content_type == "image/heif" and b"avif" in compatible else content_type
    if head[:4] == b"RIFF" and head[8:12] == b"WEBP":
        return "image/webp"
    return next((name for start, name in _STARTS.items() if head.startswith(start)), "")


def kind_of(content_type: str) -> MediaKind:
    for kind, types in TAKEN.items():
        if content_type.partition(";")[0].strip().lower() in types:
            return kind
    raise Invalid(f"content_type: must be one of {', '.join(name for types in TAKEN.values() for name in types)}")


def check_file_size(kind: MediaKind, size: int) -> int:
    if size <= 0:
        raise Invalid("size_bytes: give the file's exact size")
    if size > MOST_BYTES[kind]:
        raise Invalid(f"size_bytes: {size:,} is over the limit of {MOST_BYTES[kind]:,} for each {kind.name.lower()}")
    return size

"""The kinds of file that are taken and served, and how large they may be."""

from feed_storage.errors import Invalid
from feed_storage.records.media import MediaKind

MOST_BYTES = {MediaKind.IMAGE: 20 * 2**20, MediaKind.VIDEO: 2**30}
MOST_PIXELS = 50_000_000

# No browser runs any of these as a page. SVG is left out because it holds scripts.
SERVED = {"image/jpeg": "jpg", "image/png": "png", "image/webp": "webp", "video/mp4": "mp4", "video/webm": "webm"}
TAKEN = {
    MediaKind.IMAGE: ("image/jpeg", "image/png", "image/webp", "image/gif"),
    MediaKind.VIDEO: ("video/mp4", "video/quicktime", "video/webm"),
}
HEAD_BYTES = 12

_STARTS = {
    b"\xff\xd8\xff": "image/jpeg",
    b"\x89PNG\r\n\x1a\n": "image/png",
    b"GIF8": "image/gif",
    b"\x1a\x45\xdf\xa3": "video/webm",
}
# Still pictures in the container that MP4 uses.
_PICTURE_BRANDS = (b"avif", b"avis", b"heic", b"heix", b"mif1", b"msf1")


def real_type(head: bytes) -> str:
    """What a file's first bytes say that it is, or nothing."""
    if head[4:8] == b"ftyp" and head[8:12] not in _PICTURE_BRANDS:
        return "video/quicktime" if head[8:12] == b"qt  " else "video/mp4"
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

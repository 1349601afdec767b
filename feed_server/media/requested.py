"""The media that a caller or an import file names for a post, checked as far as they can be by themselves."""

import re
from collections.abc import Sequence

from feed_server import limits
from feed_storage.errors import Invalid
from feed_storage.records.media import Media, MediaKind, Rendition

PER_POST = 10
DESCRIPTION_CHARACTERS = 5000
LONGEST_SIDE = 65_535

_ENDINGS = {
    MediaKind.IMAGE: re.compile(r"[^?#]*\.(jpe?g|png|gif|webp|avif|heic)([?#].*)?", re.IGNORECASE),
    MediaKind.VIDEO: re.compile(r"[^?#]*\.(mp4|m4v|mov|webm|m3u8|mpd)([?#].*)?", re.IGNORECASE),
}


def check_sides(field: str, width: int, height: int) -> tuple[int, int]:
    if not (0 <= width <= LONGEST_SIDE and 0 <= height <= LONGEST_SIDE):
        raise Invalid(f"{field}: width and height must be from 0 to {LONGEST_SIDE:,}")
    return width, height


def own_media(url: str, kind: MediaKind | None, description: str = "", width: int = 0, height: int = 0) -> Media:
    """A file that the caller serves. It is never fetched, so only its ending can stand in for its kind."""
    rendition = Rendition("original", limits.check_url("media.url", url), "", *check_sides("media", width, height))
    return Media(kind or _kind_by_ending(url), "", (rendition,), check_description(description))


def uploaded_media(upload_id: str, description: str) -> Media:
    """Its kind and renditions come from the upload, when it is attached."""
    return Media(MediaKind.IMAGE, limits.check_id("media.upload_id", upload_id), (), check_description(description))


def check_media(media: Sequence[Media]) -> tuple[Media, ...]:
    limits.check_count("media", media, PER_POST)
    uploads = [each.upload_id for each in media if each.upload_id]
    if len(set(uploads)) < len(uploads):
        raise Invalid("media.upload_id: the same upload is named twice")
    return tuple(media)


def check_description(text: str, field: str = "media.description") -> str:
    if len(text) > DESCRIPTION_CHARACTERS:
        raise Invalid(f"{field}: {len(text):,} characters is over the limit of {DESCRIPTION_CHARACTERS:,}")
    return limits.check_size(field, text, limits.TEXT_BYTES)


def _kind_by_ending(url: str) -> MediaKind:
    for kind, ending in _ENDINGS.items():
        if ending.fullmatch(url):
            return kind
    raise Invalid("media.kind: the URL's ending doesn't tell whether it is an image or a video; give the kind")

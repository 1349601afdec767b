"""The `media` cell of a posts file: URLs, or a list of URLs and objects."""

import re

import msgspec

from feed_server.media.requested import check_media, own_media
from feed_storage.errors import Invalid
from feed_storage.records.media import Media, MediaKind
from feed_tools.importing.nested import as_list

# A comma can be part of a URL, so it separates only where another URL begins.
_BETWEEN = re.compile(r"\s*[,;|]\s*(?=https?://|$)|\s+", re.IGNORECASE)
_KINDS = {"": None} | {kind.name.lower(): kind for kind in MediaKind}


class _Item(msgspec.Struct):
    url: str
    kind: str | None = None
    description: str | None = None
    width: int | None = None
    height: int | None = None


def parse_media(cell: str) -> tuple[Media, ...]:
    if not cell.startswith(("[", "{", "c(")):
        return check_media([own_media(url, None) for url in _BETWEEN.split(cell) if url])
    try:
        items = msgspec.convert(as_list(cell), type=list[str | _Item], strict=False)
    except msgspec.ValidationError as error:
        raise Invalid(f"media: must be URLs, or a JSON list of URLs or of objects with a url ({error})") from None
    return check_media([_media(_Item(item) if isinstance(item, str) else item) for item in items])


def _media(item: _Item) -> Media:
    if (kind := (item.kind or "").lower().removeprefix("media_kind_")) not in _KINDS:
        raise Invalid("media.kind: is neither image nor video")
    return own_media(item.url, _KINDS[kind], item.description or "", item.width or 0, item.height or 0)

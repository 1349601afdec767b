"""The pictures and videos of a post."""

from collections.abc import Mapping
from enum import IntEnum

from msgspec import Struct


class MediaKind(IntEnum):
    """The numbers are the API's."""

    IMAGE = 1
    VIDEO = 2


class Rendition(Struct, frozen=True, array_like=True, gc=False):
    name: str
    # A blob's key, or a whole URL of the caller's own.
    location: str
    content_type: str = ""
    width: int = 0
    height: int = 0


# By upload ID: its renditions, or None if it has been deleted.
UploadResults = Mapping[str, tuple[Rendition, ...] | None]


class Media(Struct, frozen=True, array_like=True, gc=False):
    kind: MediaKind
    # Empty for a URL of the caller's own.
    upload_id: str = ""
    # Empty until it is ready.
    renditions: tuple[Rendition, ...] = ()
    description: str = ""

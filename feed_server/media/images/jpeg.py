"""What Pillow's JPEG decoder lacks: a limit on scans, and tolerance of a missing end marker."""

import re
from collections.abc import Callable

from PIL import Image

from feed_server.media.formats import DAMAGED, MOST_JPEG_SCANS
from feed_storage.errors import Invalid

# Within compressed data, FF is followed only by 00 or by a restart marker, D0 to D7.
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")
_START_OF_SCAN, _END = b"\xff\xda", b"\xff\xd9"
_FILLER = bytes(range(1, 255, 4))


def decode(original: bytes, open_image: Callable[[bytes], Image.Image]) -> Image.Image:
    if _check_scans(original):
        return open_image(original)
    # If only the marker is missing, the decoder has no use for further data, and adding some changes nothing.
    data = original.removesuffix(b"\xff")
    image = open_image(data + _END)
    if image.tobytes() != open_image(data + _FILLER + _END).tobytes():
        raise Invalid(DAMAGED)
    return image


def _check_scans(original: bytes) -> bool:
    """Returns whether the end marker is there. Each scan costs a pass over the image, however few bytes it has."""
    position = scans = 0
    while marker := _MARKER.search(original, position):
        if marker[0] == _END:
            return True
        scans += marker[0] == _START_OF_SCAN
        if scans > MOST_JPEG_SCANS:
            raise Invalid(f"the JPEG has more than the limit of {MOST_JPEG_SCANS} scans; save it again")
        position = marker.end() + int.from_bytes(original[marker.end() : marker.end() + 2])
    return False

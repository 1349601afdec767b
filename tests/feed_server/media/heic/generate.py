"""Writes the HEIC files beside it. They are kept because the encoder, `pillow-heif`, is not a dependency.

pip install pillow-heif && python -m tests.feed_server.media.heic.generate
"""

from pathlib import Path

import pillow_heif
from PIL import Image

from tests.pictures import opened, photo

pillow_heif.register_heif_opener()
here = Path(__file__).parent
for orientation in (1, 5, 6):
    opened(photo((30, 40), orientation, "PNG")).save(here / f"orientation-{orientation}.heic")
Image.new("RGBA", (8, 8), (255, 0, 0, 100)).save(here / "transparent.heic")
Image.new("I;16", (8, 8), 0x8000).save(here / "grey-10-bit.heic")
colour_spaces = {
    "display-p3": ((200, 100, 50), 12, 13),
    # Both are the grey that has 18% of white's light.
    "pq": ((106, 106, 106), 9, 16),
    "hlg": ((111, 111, 111), 9, 18),
}
for name, (colour, primaries, transfer) in colour_spaces.items():
    codes = {"color_primaries": primaries, "transfer_characteristics": transfer}
    Image.new("RGB", (8, 8), colour).save(here / f"{name}.heic", quality=95, **codes)

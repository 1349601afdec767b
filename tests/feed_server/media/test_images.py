import struct
import zlib

import pytest
from PIL import Image, ImageCms, ImageOps

from feed_server.media.images import render
from feed_storage.errors import Invalid
from tests.pictures import BLUE, RED, SECRET, UPRIGHT, corners, encoded, opened, photo


@pytest.mark.parametrize(("kind", "orientation"), [*(("JPEG", n) for n in range(1, 9)), ("PNG", 6), ("WEBP", 8)])
def test_renditions_are_upright_and_hold_nothing_but_pixels(kind, orientation):
    original = photo((30, 40), orientation, kind)
    assert SECRET.encode() in original
    assert corners(ImageOps.exif_transpose(opened(original))) == UPRIGHT
    for made in render(original):
        picture = opened(made.content)
        assert (picture.size, (made.width, made.height), corners(picture)) == ((30, 40), (30, 40), UPRIGHT)
        assert not picture.getexif()
        assert SECRET.encode() not in made.content


@pytest.mark.parametrize(
    ("size", "sizes"),
    [((4200, 2100), [(320, 160), (1080, 540), (2048, 1024)]), ((1, 5000), [(1, 320), (1, 1080), (1, 2048)])],
)
def test_a_large_picture_is_scaled_down(size, sizes):
    assert [opened(made.content).size for made in render(photo(size))] == sizes


@pytest.mark.parametrize(
    ("mode", "colour", "kind", "shown"),
    [
        ("RGBA", (255, 0, 0, 100), "PNG", (255, 0, 0, 100)),
        ("RGBA", (255, 0, 0, 255), "PNG", RED),
        ("LA", (80, 100), "PNG", (80, 80, 80, 100)),
        ("I;16", 0x8000, "PNG", (128, 128, 128)),
        ("1", 1, "PNG", (255, 255, 255)),
        ("P", BLUE, "GIF", BLUE),
        ("CMYK", (0, 255, 255, 0), "JPEG", RED),
    ],
)
def test_colours_and_transparency_are_kept(mode, colour, kind, shown):
    made = render(encoded(Image.new(mode, (8, 8), colour), kind))[0]
    assert opened(made.content).getpixel((4, 4)) == pytest.approx(shown, abs=4)
    assert made.content_type == opened(made.content).get_format_mimetype()


def test_a_colour_profile_is_applied_and_dropped():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    red_is_blue = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    for profile, shown in ((red_is_blue, BLUE), (b"broken", RED)):
        picture = opened(render(encoded(Image.new("RGB", (8, 8), RED), "PNG", icc_profile=profile))[0].content)
        assert (corners(picture)[0], picture.info.get("icc_profile")) == (shown, None)


@pytest.mark.parametrize("side", [7072, 10_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header_alone(side):
    small = encoded(Image.new("L", (1, 1)), "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + small[24:29]
    with pytest.raises(Invalid, match="limit of 50,000,000 pixels"):
        render(small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:])


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("share", [0.02, 0.7])
def test_a_picture_that_is_cut_short_is_refused(kind, share):
    whole = encoded(Image.linear_gradient("L").rotate(30), kind)
    with pytest.raises(Invalid, match="damaged or cut short"):
        render(whole[: int(len(whole) * share)])

import struct
from pathlib import Path
from random import Random

import pytest
from PIL import Image, ImageCms, ImageOps, ImageSequence

from feed_server.media.images import rendering
from feed_server.media.images.rendering import render
from feed_storage.errors import Invalid
from tests.pictures import BLUE, GREEN, RED, SECRET, UPRIGHT, corners, encoded, opened, photo, png_file

HEIC = Path(__file__).parent / "heic"
NOISE = Image.frombytes("RGB", (64, 64), Random(1).randbytes(64 * 64 * 3))


@pytest.mark.parametrize(
    ("kind", "orientation"),
    [
        *(("JPEG", n) for n in range(1, 9)),
        ("PNG", 6),
        ("WEBP", 8),
        ("AVIF", 6),
        ("AVIF", 7),
        *(("HEIC", n) for n in (1, 5, 6)),
    ],
)
def test_renditions_are_upright_and_hold_nothing_but_pixels(kind, orientation):
    is_heic = kind == "HEIC"
    original = (
        (HEIC / f"orientation-{orientation}.heic").read_bytes() if is_heic else photo((30, 40), orientation, kind)
    )
    assert SECRET.encode() in original
    assert is_heic or corners(ImageOps.exif_transpose(opened(original))) == UPRIGHT
    for made in render(original):
        picture = opened(made.content)
        assert (picture.size, (made.width, made.height), corners(picture)) == ((30, 40), (30, 40), UPRIGHT)
        assert not picture.getexif()
        assert SECRET.encode() not in made.content


@pytest.mark.parametrize(
    ("size", "sizes"),
    [
        ((4200, 2100), [(320, 160), (1080, 540), (2048, 1024)]),
        ((1000, 11_000), [(29, 320), (540, 5940), (1000, 11_000)]),
        ((8000, 2000), [(320, 80), (2160, 540), (4096, 1024)]),
        ((1, 5000), [(1, 320), (1, 5000), (1, 5000)]),
    ],
)
def test_a_large_picture_is_scaled_down_and_a_long_one_stays_readable(size, sizes):
    assert [opened(made.content).size for made in render(photo(size))] == sizes


def test_a_picture_that_is_reduced_in_strips_is_whole(monkeypatch):
    monkeypatch.setattr(rendering, "SIDES", {"large": 50})
    monkeypatch.setattr(rendering, "_STRIP_PIXELS", 10_000)
    [made] = render(encoded(Image.linear_gradient("L").resize((1003, 1003)), "PNG"))
    column = [opened(made.content).getpixel((25, y))[0] for y in range(50)]
    assert column == pytest.approx([(y + 0.5) * 255 / 50 for y in range(50)], abs=3)


def test_a_transparent_picture_is_no_longer_than_webp_allows():
    assert opened(render(encoded(Image.new("RGBA", (2, 20_000)), "PNG"))[-1].content).size == (2, 16_383)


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


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("transparent", (255, 0, 0, 100)),
        ("grey-10-bit", (128, 128, 128)),
        ("display-p3", (215, 93, 31)),
        ("pq", (118, 118, 118)),
        ("hlg", (118, 118, 118)),
    ],
)
def test_the_colours_of_a_heic_are_kept(name, shown):
    made = render((HEIC / f"{name}.heic").read_bytes())[0]
    assert opened(made.content).getpixel((4, 4)) == pytest.approx(shown, abs=5)


def test_an_avif_in_display_p3_is_converted():
    original = encoded(Image.new("RGB", (8, 8), (200, 100, 50)), "AVIF", quality=100)
    # The second file also begins with the brand that AVIF shares with HEIC.
    in_p3 = original.replace(b"nclx\0\1", b"nclx\0\x0c")
    for content in (in_p3, in_p3.replace(b"ftypavif", b"ftypmif1")):
        assert opened(render(content)[0].content).getpixel((4, 4)) == pytest.approx((215, 93, 31), abs=5)


def test_broken_metadata_is_ignored():
    assert corners(opened(render(photo((30, 40), 1).replace(b"Exif\0\0MM", b"Exif\0\0??"))[0].content)) == UPRIGHT


def test_a_photo_of_50_megapixels_is_taken():
    made = render(encoded(Image.new("L", (8160, 6144)), "JPEG"))
    assert opened(made[-1].content).size == (2048, 1542)


@pytest.mark.parametrize(
    ("size", "cause"),
    [((10_001, 10_000), "100,000,000 pixels"), ((60_000, 60_000), "100,000,000 pixels"), ((1, 50_000_000), "65,500")],
)
def test_too_large_an_image_is_refused_from_the_header_alone(size, cause):
    with pytest.raises(Invalid, match=f"limit of {cause}"):
        render(png_file(size, 8, 0, b""))


def test_every_format_has_its_size_read_from_the_header():
    jpeg, gif = (encoded(Image.new("L", (77, 77)), kind) for kind in ("JPEG", "GIF"))
    webp = photo((77, 77), 1, "WEBP")
    for content in (
        jpeg.replace(struct.pack(">HH", 77, 77), struct.pack(">HH", 16_000, 16_000)),
        gif.replace(struct.pack("<HH", 77, 77), struct.pack("<HH", 16_000, 16_000)),
        webp[:24] + (16_000).to_bytes(3, "little") * 2 + webp[30:],
    ):
        with pytest.raises(Invalid, match=r"limit of .* pixels"):
            render(content)


def test_a_jpeg_with_too_many_scans_is_refused_before_it_is_decoded():
    whole = encoded(Image.linear_gradient("L"), "JPEG", progressive=True)
    last_scan = whole[whole.rindex(b"\xff\xda") : -2]
    with pytest.raises(Invalid, match="limit of 100 scans"):
        render(whole[:-2] + last_scan * 150 + whole[-2:])
    # A motion photo has a video after its end, and any bytes may be in that or in a comment.
    commented = encoded(Image.linear_gradient("L"), "JPEG", progressive=True, comment=last_scan[:2] * 150)
    assert render(commented + last_scan * 150) == render(whole)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("missing", [1, 2])
def test_a_jpeg_that_lacks_only_its_end_marker_is_whole(options, missing):
    whole = encoded(NOISE, "JPEG", **options)
    assert render(whole[:-missing]) == render(whole)
    with pytest.raises(Invalid, match="damaged or cut short"):
        render(whole[:-300])


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "GIF", "AVIF"])
@pytest.mark.parametrize("share", [0.02, 0.7])
def test_a_picture_that_is_cut_short_is_refused(kind, share):
    whole = encoded(Image.linear_gradient("L").rotate(30), kind)
    with pytest.raises(Invalid, match="damaged or cut short"):
        render(whole[: int(len(whole) * share)])


def animation(kind, size=(40, 30), **options):
    first, *others = (Image.new("RGB", size, colour) for colour in (RED, GREEN, BLUE))
    return encoded(first, kind, save_all=True, append_images=others, **options)


def played(content):
    """The colour in the middle of each frame, and its duration."""
    frames = (each.convert("RGBA") for each in ImageSequence.Iterator(opened(content)))
    return [(each.getpixel((each.width // 2, each.height // 2)), each.info["duration"]) for each in frames]


@pytest.mark.parametrize("kind", ["GIF", "WEBP", "PNG", "AVIF"])
def test_an_animation_stays_animated(kind):
    original = animation(kind, (400, 300), duration=[50, 10, 200], loop=0, comment=SECRET, xmp=SECRET.encode())
    made = render(original)
    assert [opened(each.content).size for each in made] == [(320, 240), (400, 300), (400, 300)]
    for each in made:
        expected = zip((RED, GREEN, BLUE), (50, 100, 200), strict=True)
        assert played(each.content) == [(pytest.approx((*colour, 255), abs=6), ms) for colour, ms in expected]
        assert (each.content_type, opened(each.content).info["loop"]) == ("image/webp", 0)
        assert SECRET.encode() not in each.content


@pytest.mark.parametrize(
    ("kind", "options", "plays"),
    [("GIF", {}, 1), ("GIF", {"loop": 2}, 3), ("WEBP", {"loop": 2}, 2), ("PNG", {"loop": 2}, 2)],
)
def test_an_animation_plays_as_often_as_its_original(kind, options, plays):
    assert opened(render(animation(kind, **options))[0].content).info["loop"] == plays


def test_the_frames_of_an_animated_png_are_blended_and_its_still_image_is_left_out():
    still, *frames = (Image.new("RGBA", (8, 8), colour) for colour in (GREEN, RED, (0, 0, 255, 128)))
    original = encoded(still, "PNG", save_all=True, append_images=frames, default_image=True, blend=1)
    shown = [colour for colour, _ in played(render(original)[0].content)]
    assert shown == [pytest.approx(colour, abs=6) for colour in ((255, 0, 0, 255), (127, 0, 128, 255))]


def test_a_long_animation_is_scaled_down_and_a_longer_one_refused(monkeypatch):
    monkeypatch.setattr(rendering, "ANIMATION_PIXELS", 3 * 20 * 15)
    assert [opened(each.content).size for each in render(animation("GIF"))] == [(20, 15)] * 3
    first, second = Image.new("1", (2, 2)), Image.new("1", (2, 2), 1)
    many = encoded(first, "GIF", save_all=True, append_images=[second, first] * 1000)
    wide = animation("GIF", (300, 300), duration=50).replace(
        struct.pack("<HH", 300, 300), struct.pack("<HH", 9999, 9999), 1
    )
    for content in (many, wide[:-1] + wide[wide.index(b"\x21\xf9") : -1] * 3 + wide[-1:]):
        with pytest.raises(Invalid, match="animation is over the limit"):
            render(content)


def test_a_jpeg_that_holds_a_second_image_is_not_an_animation():
    assert [each.content_type for each in render(animation("MPO"))] == ["image/jpeg"] * 3

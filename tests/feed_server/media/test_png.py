"""Every colour type, bit depth, kind of transparency and interlacing that PngSuite covers, in generated files."""

import struct
from itertools import product

import pytest

from feed_server.media.images.rendering import render
from feed_storage.errors import Invalid
from tests.pictures import opened, png_chunk, png_file

GREY, RGB, PALETTE, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6
DEPTHS = {GREY: (1, 2, 4, 8, 16), RGB: (8, 16), PALETTE: (1, 2, 4, 8), GREY_ALPHA: (8, 16), RGBA: (8, 16)}
# Each pass of interlacing: its first column and row, and its steps across and down.
ADAM7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)]
# Stripes as wide as JPEG's blocks, and a height that fills neither those nor a pass.
STRIPE, HEIGHT = 8, 13


def striped(colour_type, depth, stripes, *chunks, interlaced=False):
    width, rows = STRIPE * len(stripes), b""
    for left, top, across, down in ADAM7 if interlaced else [(0, 0, 1, 1)]:
        bits = "".join(f"{sample:0{depth}b}" for x in range(left, width, across) for sample in stripes[x // STRIPE])
        bits += "0" * (-len(bits) % 8)
        rows += (b"\0" + int(bits, 2).to_bytes(len(bits) // 8)) * len(range(top, HEIGHT, down))
    return png_file((width, HEIGHT), depth, colour_type, rows, *chunks, interlaced=interlaced)


def shown(content):
    """The colour of each stripe, or None where it is wholly transparent."""
    image = opened(render(content)[-1].content).convert("RGBA")
    pixels = [image.getpixel((x, HEIGHT - 1)) for x in range(STRIPE // 2, image.width, STRIPE)]
    return [pixel if pixel[3] else None for pixel in pixels]


@pytest.mark.parametrize(
    ("colour_type", "depth", "has_trns", "interlaced"),
    [
        (colour_type, *others)
        for colour_type, depths in DEPTHS.items()
        for others in product(depths, (False, True) if colour_type < GREY_ALPHA else (False,), (False, True))
    ],
)
def test_every_kind_of_png_is_shown_as_the_standard_says(colour_type, depth, has_trns, interlaced):
    top = 2**depth - 1
    # The second differs from the first only in its lowest bit, and must not become transparent with it.
    levels = [top * 2 // 3, top * 2 // 3 ^ 1, 0, top]
    chunks = []
    if colour_type == PALETTE:
        palette = [(255 - index, index * 50 % 256, 30) for index in range(top + 1)]
        # It may be shorter than the palette.
        alphas = [0, 100, 200][: top + 1] if has_trns else []
        chunks = [png_chunk(b"PLTE", b"".join(map(bytes, palette)))] + [png_chunk(b"tRNS", bytes(alphas))] * has_trns
        stripes = [(level,) for level in levels]
        expected = [(*palette[level], [*alphas, *[255] * 256][level]) for level in levels]
    else:
        colours = [(level, top // 3, top - level) if colour_type in (RGB, RGBA) else (level,) for level in levels]
        if colour_type in (GREY_ALPHA, RGBA):
            alphas = [top, top // 2, top // 4, 0]
            stripes = [(*colour, alpha) for colour, alpha in zip(colours, alphas, strict=True)]
        else:
            alphas = [0 if has_trns and colour == colours[0] else top for colour in colours]
            stripes = colours
            chunks = [png_chunk(b"tRNS", struct.pack(f">{len(colours[0])}H", *colours[0]))] * has_trns
        samples = [(*(colour * 3)[:3], alpha) for colour, alpha in zip(colours, alphas, strict=True)]
        expected = [tuple(sample * 255 / top for sample in pixel) for pixel in samples]
    content = striped(colour_type, depth, stripes, *chunks, interlaced=interlaced)
    assert shown(content) == [pytest.approx(pixel, abs=3) if pixel[3] else None for pixel in expected]


def gamma(value):
    return png_chunk(b"gAMA", struct.pack(">I", value))


@pytest.mark.parametrize(
    ("chunks", "in_chromium"),
    [
        ([gamma(100_000)], (133, 188, 229)),
        ([gamma(35_000)], (34, 104, 187)),
        ([gamma(45_455)], (60, 128, 200)),
        ([gamma(0)], (60, 128, 200)),
        ([gamma(100_000), png_chunk(b"sRGB", b"\0")], (60, 128, 200)),
        ([png_chunk(b"cICP", bytes([12, 13, 0, 1]))], (20, 130, 206)),
        ([gamma(100_000)[:-1] + b"?"], (60, 128, 200)),
        ([png_chunk(b"zTXt", b"note\0\7not compressed")], (60, 128, 200)),
    ],
)
def test_optional_chunks_are_applied_or_if_broken_ignored(chunks, in_chromium):
    assert shown(striped(RGB, 8, [(60, 128, 200)], *chunks)) == [pytest.approx((*in_chromium, 255), abs=4)]


def test_a_corrupt_png_is_refused_and_one_without_its_last_chunk_is_not():
    whole = striped(GREY, 8, [(9,)])
    assert shown(whole[:-12]) == shown(whole)
    for content in (
        whole[:29] + b"????" + whole[33:],
        whole[:-16] + b"????" + whole[-12:],
        whole[:33] + whole[-12:],
        png_file((8, 8), 3, RGB, bytes(200)),
        png_file((8, 8), 8, 9, bytes(200)),
        png_file((0, 0), 8, GREY, b""),
        png_file((8, 8), 8, GREY, b"\x09" * 72),
    ):
        with pytest.raises(Invalid, match="damaged"):
            render(content)

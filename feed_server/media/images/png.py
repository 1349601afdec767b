"""Reads a PNG as browsers do, where Pillow differs: checksums, transparent colours, gamma and blended frames."""

import struct
import zlib
from collections.abc import Iterator, Sequence
from functools import reduce
from io import BytesIO

from PIL import Image, ImageChops
from PIL.PngImagePlugin import Blend, Disposal, PngImageFile

from feed_server.media.formats import DAMAGED
from feed_server.media.images import colour
from feed_storage.errors import Invalid

_SIGNATURE_BYTES = 8
_GREY, _RGB = 0, 2
_NEEDED = (b"IHDR", b"PLTE", b"IDAT", b"acTL", b"fcTL", b"fdAT")
_OPTIONAL = (b"tRNS", b"iCCP", b"sRGB", b"gAMA", b"cICP", b"eXIf")


class Png:
    def __init__(self, original: bytes) -> None:
        # Only the chunks that affect how it looks, so that a fault in another can't fail it.
        kept = [original[:_SIGNATURE_BYTES]]
        self._chunks: dict[bytes, bytes] = {}
        for name, chunk in _chunks(original):
            kept.append(chunk)
            self._chunks.setdefault(name, chunk[8:-4])
        if b"IHDR" not in self._chunks or b"IDAT" not in self._chunks:
            raise Invalid(DAMAGED)
        self._content = b"".join(kept)
        self._depth, self._colour_type = self._chunks[b"IHDR"][8:10]
        self.image = PngImageFile(BytesIO(self._content))
        # An animated PNG may begin with a still image for programs that can't play it.
        self._first = int(bool(self.image.default_image) and self.image.n_frames > 1)
        self.frame_count: int = self.image.n_frames - self._first
        # Pillow compares this colour with samples that it has already scaled to 8 bits.
        has_key = self._colour_type in (_GREY, _RGB) and self._depth not in (1, 8)
        self._key = self.image.info.pop("transparency", None) if has_key else None

    def conversion(self) -> colour.Conversion:
        """The chunks that name a colour space, in the standard's order of precedence."""
        info = self.image.info
        if len(codes := self._chunks.get(b"cICP", b"")) == 4:
            return colour.from_codes(codes[0], codes[1])
        if not info.get("icc_profile") and "srgb" not in info and info.get("gamma"):
            return colour.from_gamma(info["gamma"])
        return colour.from_profile(info.get("icc_profile"))

    def frames(self) -> Iterator[Image.Image]:
        if self.image.n_frames == 1:
            yield self._current()
            return
        canvas = Image.new("RGBA", self.image.size)
        for index in range(self._first, self.image.n_frames):
            self.image.seek(index)
            box, blend, disposal = (self.image.info[name] for name in ("bbox", "blend", "disposal"))
            # Pillow's own blending lets a half-transparent frame make a hole in the one below it.
            self.image.blend_op = Blend.OP_SOURCE
            patch, below = self._current().crop(box).convert("RGBA"), canvas.crop(box)
            canvas.paste(Image.alpha_composite(below, patch) if blend == Blend.OP_OVER else patch, box)
            canvas.info["duration"] = self.image.info["duration"]
            yield canvas
            if disposal != Disposal.OP_NONE:
                canvas.paste(below if disposal == Disposal.OP_PREVIOUS else (0, 0, 0, 0), box)

    def _current(self) -> Image.Image:
        """The current frame with 8 bits for each sample, and its transparent colour applied."""
        image: Image.Image = self.image
        if image.mode == "I;16":
            samples = image.tobytes()
            image, low = (Image.frombytes("L", image.size, samples, "raw", order) for order in ("L;16", "L;16B"))
            if self._key is not None:
                image.putalpha(_where_not([image, low], divmod(self._key, 256)))
        elif self._key is not None and self._colour_type == _GREY:
            image = image.copy()
            image.info["transparency"] = self._key * 255 // (2**self._depth - 1)
        elif self._key is not None:
            # Pillow keeps the high byte of each sample. Decoding it again as little-endian gives the low one.
            low_bytes = PngImageFile(BytesIO(self._content))
            low_bytes.tile = [tile._replace(args="RGB;16L") for tile in low_bytes.tile]
            bands = image.split() + (low_bytes.split() if self.image.n_frames == 1 else ())
            image = image.convert("RGBA")
            image.putalpha(_where_not(bands, [key >> 8 for key in self._key] + [key & 255 for key in self._key]))
        return image


def _where_not(bands: Sequence[Image.Image], levels: Sequence[int]) -> Image.Image:
    """An alpha channel that is transparent only where every band has its level."""
    masks = (
        band.point([255 * (each != level) for each in range(256)]) for band, level in zip(bands, levels, strict=False)
    )
    return reduce(ImageChops.lighter, masks)


def _chunks(original: bytes) -> Iterator[tuple[bytes, bytes]]:
    position = _SIGNATURE_BYTES
    while position + 12 <= len(original):
        length, name = struct.unpack_from(">I4s", original, position)
        if name == b"IEND":
            return
        chunk = original[position : position + length + 12]
        position += length + 12
        is_intact = zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:])
        if name in _NEEDED and not is_intact:
            raise Invalid(DAMAGED)
        if is_intact and name in _NEEDED + _OPTIONAL:
            yield name, chunk

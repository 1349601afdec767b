"""Generated pictures, with what cameras and editors leave in them."""

import struct
import zlib
from io import BytesIO

from PIL import ExifTags, Image, ImageOps

SECRET = "written-by-the-camera"
RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)
UPRIGHT = [RED, GREEN, BLUE, WHITE]


def encoded(picture, kind, **options):
    picture.save(content := BytesIO(), kind, **options)
    return content.getvalue()


def photo(size=(300, 400), orientation=6, kind="JPEG"):
    """Stored turned, with a location. Shown as Pillow reads its tag, it has this size and `UPRIGHT` corners."""
    picture, exif = Image.new("RGB", (2, 2)), Image.Exif()
    picture.putdata(UPRIGHT)
    picture = picture.resize(size, Image.Resampling.NEAREST)
    # Every turn but these two undoes itself.
    picture.getexif()[ExifTags.Base.Orientation] = {6: 8, 8: 6}.get(orientation, orientation)
    exif[ExifTags.Base.Orientation], exif[ExifTags.Base.Make] = orientation, SECRET
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitudeRef: "N", ExifTags.GPS.GPSLatitude: (46.0, 33.0, 0.0)}
    return encoded(ImageOps.exif_transpose(picture), kind, exif=exif, comment=SECRET, xmp=SECRET.encode())


def corners(picture):
    """Each to the nearest pure colour."""
    pixels = (
        picture.convert("RGB").getpixel((picture.width * x // 4, picture.height * y // 4))
        for y in (1, 3)
        for x in (1, 3)
    )
    return [tuple(255 * (level > 127) for level in pixel) for pixel in pixels]


def png_chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png_file(size, depth, colour_type, rows, *chunks, interlaced=False):
    """`rows` is the data before it is compressed, and need not fit the size."""
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", *size, depth, colour_type, 0, 0, interlaced))
    data = png_chunk(b"IDAT", zlib.compress(rows))
    return b"".join([b"\x89PNG\r\n\x1a\n", header, *chunks, data, png_chunk(b"IEND", b"")])


def opened(content):
    return Image.open(BytesIO(content))

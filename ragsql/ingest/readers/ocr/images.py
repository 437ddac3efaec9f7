"""An image file's pages as they are meant to be seen, in 256 greys."""

import io
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageOps

from ragsql.ingest.readers.errors import Unreadable

_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "WEBP", "TIFF")
_PIXELS = 8_700_000  # A4 at 300 dpi. An image is scaled to this, but to at most twice its size.


def count(data: bytes) -> int:
    """Only a TIFF's frames are pages."""
    image = _opened(data)
    return getattr(image, "n_frames", 1) if image.format == "TIFF" else 1


def pages(data: bytes) -> Iterator[Image.Image]:
    image = _opened(data)
    for index in range(count(data)):
        try:
            image.seek(index)
            across, down = map(float, image.info.get("dpi", (1, 1)))
            page = _grey(ImageOps.exif_transpose(image))
        except OSError as error:
            raise Unreadable(f"truncated or damaged ({error})", "Save it again.") from error
        stretch = across / down if 0 < down < across < 3 * down else 1  # A fax has tall pixels.
        scale = min((_PIXELS / page.width / page.height / stretch) ** 0.5, 2)
        yield page.resize(
            (round(page.width * scale) or 1, round(page.height * scale * stretch) or 1)
        )


def _opened(data: bytes) -> Image.Image:
    try:
        return Image.open(io.BytesIO(data), formats=_FORMATS)
    except Image.DecompressionBombError as error:
        raise Unreadable("has too many pixels", "Scale it down.") from error
    except OSError as error:
        raise Unreadable("not an image, or a damaged one", "Save it again.") from error


def _grey(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255, not scale them.
        levels = np.nan_to_num(np.asarray(image, np.float32))
        levels = levels - min(levels.min(), 0)
        return Image.fromarray((levels * (255 / (levels.max() or 1))).astype(np.uint8))
    if image.mode == "LAB":
        return image.getchannel("L")
    if not image.has_transparency_data:
        return image.convert("L")
    grey, opacity = image.convert("RGBA").convert("LA").split()
    drawn = grey.histogram(opacity)
    is_light_ink = (
        sum(drawn[:128]) < sum(drawn) / 1000 and sum(drawn) < grey.width * grey.height / 2
    )
    return Image.composite(grey, Image.new("L", grey.size, 0 if is_light_ink else 255), opacity)

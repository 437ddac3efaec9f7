"""Recognising the text of scanned pages and of images, with the Tesseract inside liteparse."""

import io
import re
from collections import Counter
from collections.abc import Sequence

from liteparse import LiteParse
from PIL import Image, ImageOps, ImageSequence

from ragsql.ingest.readers.document import Document
from ragsql.ingest.readers.errors import Unreadable
from ragsql.ingest.readers.text import markdown

_DPI = 200
_LONGEST_SIDE = 3500  # Pixels. An image is scaled to about this, but to at most twice its size.
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "WEBP", "TIFF")


def read_image(data: bytes) -> Document:
    """Only a TIFF's frames are pages."""
    image = _opened(data)
    pages = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
    return Document([], scans=tuple(range(1, pages + 1)))


def recognise(
    data: bytes, pages: Sequence[int], is_image: bool, folder: str, code: str
) -> Document:
    """`folder` has Tesseract's data for the language `code`."""
    parser = LiteParse(
        ocr_language=code,
        tessdata_path=folder,
        target_pages=",".join(map(str, pages)),
        max_pages=max(pages),
        dpi=_DPI,
        output_format="markdown",
        keep_headers_footers=True,
        image_mode="off",
        extract_links=False,
        quiet=True,
    )
    pdf = _as_pdf(data, len(pages)) if is_image else data[data.find(b"%PDF-") :]
    return markdown.read_pages(
        {
            page.page_num: _plain(page.text)
            if _words(page.text) - _words(page.markdown)
            else page.markdown
            for page in parser.parse(pdf).pages
            if _words(page.text)
        }
    )


def _words(text: str) -> Counter[str]:
    return Counter(re.findall(r"[^\W_]+", text))


def _plain(laid_out: str) -> str:
    return re.sub(r"(?m)^ +", "", re.sub(r" {3,}", "   ", laid_out))


def _opened(data: bytes) -> Image.Image:
    try:
        return Image.open(io.BytesIO(data), formats=_FORMATS)
    except Image.DecompressionBombError as error:
        raise Unreadable("has too many pixels", "Scale it down.") from error
    except OSError as error:
        raise Unreadable("not an image, or a damaged one", "Save it again.") from error


def _as_pdf(data: bytes, count: int) -> bytes:
    pdf = io.BytesIO()
    for index, frame in zip(range(count), ImageSequence.Iterator(_opened(data)), strict=False):
        upright = ImageOps.exif_transpose(frame).convert("RGBA")
        page = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("L")
        resolution = _DPI * max(max(page.size) / _LONGEST_SIDE, 0.5)
        page.save(pdf, "PDF", append=index > 0, resolution=resolution, quality=95)
    return pdf.getvalue()

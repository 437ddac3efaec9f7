"""The parts of a PDF that only OCR can read, and the place of what it finds among typed text."""

import heapq
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import reduce
from zlib import crc32

import pypdfium2
from PIL import Image
from pypdfium2 import raw

from ragsql.ingest.readers.pdf.guesses import Guess
from ragsql.ingest.readers.pdf.lines import Box, Line, Page

_MANY_STROKES = 200  # A page with so many may have its letters drawn as shapes.
_LARGE = 0.1  # Of a page that has typed text. Less than this in pictures is a logo or a figure.
_COVERED = 0.2  # A picture with typed text on so much of it is only a background.
_UNIT = Box(0, 0, 1, 1)
_DPI = 200
_PIXELS = (2_500_000, 16_000_000)  # Of a whole page, since the size that it states may be any.


@dataclass(frozen=True)
class Scan:
    """What was recognised in a picture."""

    paragraphs: list[list[Line]] = field(default_factory=list)
    box: Box = _UNIT  # The picture's, in the measure of its lines.
    guess: Guess = field(default_factory=Guess)
    is_whole: bool = True  # Or else some or all of it is illegible.


def regions(pdf: pypdfium2.PdfDocument, pages: Sequence[Page]) -> Iterator[tuple[int, Box]]:
    """The number of each page that may hold a scan, and where on it that is."""
    backgrounds: set[int] = set()
    for number, text in enumerate(pages, 1):
        with closing(pdf[number - 1]) as page:
            if all(map(text.is_in_margin, text.lines)):
                found = [text.box] if _is_picture(page, text) else []
            else:
                found = _beside_text(page, text, backgrounds)
        if found:
            yield number, reduce(Box.union, found)


def drawn(pdf: pypdfium2.PdfDocument, number: int, region: Box) -> Image.Image:
    """Without the typed text, which is known exactly."""
    with closing(pdf[number - 1]) as page:
        for text in page.get_objects([raw.FPDF_PAGEOBJ_TEXT]):
            raw.FPDFPageObj_SetIsActive(text, False)
        box, turn = Box(*page.get_bbox()), page.get_rotation()
        pixels = min(max(box.area * (_DPI / 72) ** 2, _PIXELS[0]), _PIXELS[1])
        margins = [abs(inner - outer) for inner, outer in zip(region, box, strict=True)]
        bitmap = page.render((pixels / box.area) ** 0.5, -turn % 360, margins, grayscale=True)
        image: Image.Image = bitmap.to_pil().convert("L")
        return image.rotate(-turn, expand=True)


def placed(scan: Scan, region: Box, typed: list[Line]) -> list[list[Line]]:
    """Its paragraphs on the page, less those that the file has as text behind the picture."""
    behind = set(_words([line for line in typed if line.box.overlap(region)]))
    return [
        [Line(line.text, line.box.moved(scan.box, region)) for line in lines]
        for lines in scan.paragraphs
        if sum(word in behind for word in _words(lines)) < 0.8 * len(_words(lines))
    ]


def merged(typed: list[list[Line]], recognised: list[list[Line]]) -> list[list[Line]]:
    """From the top down, with each kind in its own order."""
    return list(heapq.merge(typed, recognised, key=lambda lines: -lines[0].box.top))


def _words(lines: list[Line]) -> list[str]:
    return re.findall(r"\w+", " ".join(line.text for line in lines).casefold())


def _is_picture(page: pypdfium2.PdfPage, text: Page) -> bool:
    """A scanner's stamp may stand in the margin of a picture, as a header does on an empty page."""
    kinds = [part.type for part in page.get_objects()]
    return raw.FPDF_PAGEOBJ_IMAGE in kinds or (
        not text.lines and kinds.count(raw.FPDF_PAGEOBJ_PATH) >= _MANY_STROKES
    )


def _beside_text(page: pypdfium2.PdfPage, text: Page, backgrounds: set[int]) -> list[Box]:
    """Its pictures, if they are large. One that lies under the text of many pages counts once."""
    images = [
        (image, box)
        for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])
        if (box := _bounds(image).overlap(text.box))
    ]
    if sum(box.area for _, box in images) < _LARGE * text.box.area or _has_had_ocr(page):
        return []
    found = []
    for image, box in images:
        covered = sum(part.area for line in text.lines if (part := line.box.overlap(box)))
        if covered > _COVERED * box.area:
            continue
        if covered and box.area > text.box.area / 2:
            if (key := crc32(image.get_data())) in backgrounds:
                continue
            backgrounds.add(key)
        found.append(box)
    return found if sum(box.area for box in found) >= _LARGE * text.box.area else []


def _has_had_ocr(page: pypdfium2.PdfPage) -> bool:
    """A program that recognises a scan lays its words over it as invisible text."""
    return any(
        raw.FPDFTextObj_GetTextRenderMode(text) == raw.FPDF_TEXTRENDERMODE_INVISIBLE
        for text in page.get_objects([raw.FPDF_PAGEOBJ_TEXT])
    )


def _bounds(part: pypdfium2.PdfObject) -> Box:
    """On the page, even if it is drawn inside a form."""
    bounds = part.get_bounds()
    while part := part.container:
        bounds = part.get_matrix().on_rect(*bounds)
    return Box(*bounds)

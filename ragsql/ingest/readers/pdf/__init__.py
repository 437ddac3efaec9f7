"""PDF. The words are the pages' plain text, and guesses at the layout only arrange them."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import replace

import pypdfium2
from PIL.Image import Image

from ragsql.ingest.readers.document import Document
from ragsql.ingest.readers.errors import Unreadable
from ragsql.ingest.readers.outline import Heading, listed
from ragsql.ingest.readers.pdf import guesses, layout, lines, pictures, titles
from ragsql.ingest.readers.pdf.guesses import Guess
from ragsql.ingest.readers.pdf.hyphens import Hyphens
from ragsql.ingest.readers.pdf.lines import Line
from ragsql.ingest.readers.pdf.markup import Markup
from ragsql.ingest.readers.pdf.pictures import Scan

Recogniser = Callable[[Iterable[Image]], Iterable[Scan]]


def read(data: bytes, recognise: Recogniser | None = None) -> Document:
    """Without `recognise`, its scans are only listed."""
    start = data.find(b"%PDF-", 0, 1024)
    if start < 0:
        raise Unreadable("not a PDF, despite its name", "Give it the right suffix.")
    try:
        with closing(pypdfium2.PdfDocument(data[start:])) as pdf:
            return _read(pdf, data[start:], recognise)
    except pypdfium2.PdfiumError as error:
        if "password" in str(error):
            raise Unreadable("encrypted", "Save a copy without the password.") from error
        raise Unreadable(f"truncated or damaged ({error})") from error


def of_scans(scans: Iterable[Scan]) -> Document:
    """Pages that are nothing but pictures."""
    pages = dict(enumerate(scans, 1))
    return _document(
        [scan.paragraphs for scan in pages.values()], [scan.guess for scan in pages.values()], pages
    )


def _read(pdf: pypdfium2.PdfDocument, data: bytes, recognise: Recogniser | None) -> Document:
    pages = [lines.read(pdf, index) for index in range(len(pdf))]
    regions = dict(pictures.regions(pdf, pages))
    texts = [layout.paragraphs(p) if p.lines else [] for p in layout.without_running_heads(pages)]
    guessed, scans = guesses.of(pdf, data), {}
    found = recognise(pictures.drawn(pdf, *place) for place in regions.items()) if recognise else ()
    for (number, region), scan in zip(regions.items(), found, strict=False):
        new = pictures.placed(scan, region, pages[number - 1].lines)
        scans[number] = replace(scan, paragraphs=new)
        texts[number - 1] = pictures.merged(texts[number - 1], new)
        guess = guessed[number - 1]  # A scanner may bookmark each page as "Page 1" and so on.
        guess.titles = [t for t in guess.titles if titles.is_real(t.text)] + scan.guess.titles
        guess.tables += scan.guess.tables
    document = _document(texts, guessed, scans)
    return replace(document, title=titles.of(pdf) or document.title, scans=tuple(regions))


def _document(
    pages: list[list[list[Line]]], guessed: list[Guess], scans: Mapping[int, Scan]
) -> Document:
    markup = Markup(Hyphens(line.text for page in pages for lines in page for line in lines))
    outlines = {
        number: markup.outline(page, guess)
        for number, (page, guess) in enumerate(zip(pages, guessed, strict=True), 1)
        if page
    }
    recognised = [number for number, scan in scans.items() if scan.paragraphs]
    illegible = listed([number for number, scan in scans.items() if not scan.is_whole])
    path: list[Heading] = []
    return Document(
        [part for number, page in outlines.items() for part in page.sections(None, number, path)],
        next((page.title for page in outlines.values()), None),
        {"ocr_pages": recognised} if recognised else {},
        warning=f"OCR left out what it could not read on page {illegible}" if illegible else None,
    )

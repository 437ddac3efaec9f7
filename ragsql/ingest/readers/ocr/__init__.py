"""Recognising the text of scanned pages and of images."""

from functools import partial

from ragsql.ingest.readers import pdf
from ragsql.ingest.readers.document import Document
from ragsql.ingest.readers.ocr import engine, images


def read_image(data: bytes) -> Document:
    return Document([], scans=tuple(range(1, images.count(data) + 1)))


def recognise(data: bytes, is_image: bool, folder: str, code: str) -> Document:
    """All of the file, with its typed text. `folder` has Tesseract's data for the language."""
    read = partial(engine.read, folder, code)
    return pdf.of_scans(read(images.pages(data))) if is_image else pdf.read(data, read)

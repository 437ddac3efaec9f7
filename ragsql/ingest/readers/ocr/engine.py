"""Tesseract: which way up a page is, what it says, and how much of that can be believed."""

import os
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from statistics import fmean

from PIL import Image
from tesserocr import OEM, PSM, RIL, PyTessBaseAPI, iterate_level

from ragsql.ingest.readers.errors import Unfinished
from ragsql.ingest.readers.ocr import paper, structure
from ragsql.ingest.readers.ocr.structure import Paragraph, Word
from ragsql.ingest.readers.pdf.lines import Box
from ragsql.ingest.readers.pdf.pictures import Scan

_THREADS = min(max((os.cpu_count() or 1) - 1, 1), 8)
_EXCERPT = (600, 200)  # Pixels: some words of a few lines.
_BLANK = 0.001  # A page with a smaller share of ink has only specks.

# Tesseract's confidence in a word runs to 100. Clean print gets over 90, and noise about 30.
_SURE = 80
_LEGIBLE = 55
_MOST_LEFT_OUT = 0.1  # Of a page's characters, with no warning: a signature, a logo, a smudge.


def read(folder: str, code: str, pages: Iterable[Image.Image]) -> Iterator[Scan]:
    """Several at a time, with few more than those in memory."""
    own = threading.local()

    def read_one(page: Image.Image) -> Scan:
        if not hasattr(own, "engine"):
            own.engine = _engine(folder, code)
        return _read(own.engine, page)

    waiting: deque[Future[Scan]] = deque()
    with ThreadPoolExecutor(_THREADS) as threads:
        for page in pages:
            waiting.append(threads.submit(read_one, page))
            if len(waiting) > _THREADS:
                yield waiting.popleft().result()
        yield from (scan.result() for scan in waiting)


def _engine(folder: str, code: str) -> PyTessBaseAPI:
    try:
        return PyTessBaseAPI(path=folder, lang=code, oem=OEM.LSTM_ONLY)
    except RuntimeError as error:
        raise Unfinished(
            f"Tesseract can't load {code}.traineddata from {folder}",
            "Replace that file, or name a folder that has a sound one in TESSDATA_PREFIX.",
        ) from error


def _read(engine: PyTessBaseAPI, picture: Image.Image) -> Scan:
    page = _upright(engine, paper.levelled(paper.cleaned(picture)))
    found = _paragraphs(engine, page, PSM.AUTO)
    if not _sure_letters(found):  # The search for columns can overlook a few lone words.
        found = _paragraphs(engine, page, PSM.SPARSE_TEXT)
    kept = _legible(found)
    if not kept:
        return Scan(is_whole=paper.ink(page).mean() < _BLANK)
    is_whole = _letters(_words(kept)) >= (1 - _MOST_LEFT_OUT) * _letters(_words(found))
    return structure.scan(kept, Box(0, -page.height, page.width, 0), is_whole)


def _upright(engine: PyTessBaseAPI, page: Image.Image) -> Image.Image:
    """The way up in which an excerpt reads best. Reading all of it in each way takes long."""
    scores = {}
    for turn in (0, 90, 270, 180):
        size = _EXCERPT[::-1] if turn % 180 else _EXCERPT
        excerpt = paper.excerpt(page, *size).rotate(turn, expand=True)
        found = _paragraphs(engine, excerpt, PSM.SINGLE_BLOCK)
        scores[turn] = _sure_letters(found)
        if scores[turn] > max(_letters(_words(found)) / 2, 15):
            break
    turn = max(scores, key=lambda turn: scores[turn] + 3 * (turn == 0))
    return page.rotate(turn, expand=True)


def _paragraphs(engine: PyTessBaseAPI, page: Image.Image, mode: PSM) -> list[Paragraph]:
    """In Tesseract's order. Heights count upwards, as in a PDF."""
    engine.SetPageSegMode(mode)
    engine.SetImageBytes(page.tobytes(), page.width, page.height, 1, page.width)
    engine.Recognize()
    found: list[Paragraph] = []
    place = engine.GetIterator()
    for word in iterate_level(place, RIL.WORD) if place else ():
        if word.Empty(RIL.WORD):
            continue
        if word.IsAtBeginningOf(RIL.PARA) or not found:
            found.append([[]])
        elif word.IsAtBeginningOf(RIL.TEXTLINE):
            found[-1].append([])
        left, top, right, bottom = word.BoundingBox(RIL.WORD)
        box, size = Box(left, -bottom, right, -top), word.RowAttributes()["row_height"]
        if text := word.GetUTF8Text(RIL.WORD).strip():
            found[-1][-1].append(Word(text, box, size, word.Confidence(RIL.WORD)))
    return found


def _legible(found: list[Paragraph]) -> list[Paragraph]:
    """Amid noise, as in a photograph or another script, a line must be surer to be believed."""
    least = _LEGIBLE if _sure_letters(found) > _letters(_words(found)) / 3 else _SURE

    def is_legible(line: list[Word]) -> bool:
        weights = [_letters([word]) for word in line]
        return any(weights) and fmean([word.confidence for word in line], weights) >= least

    kept = [lines for paragraph in found if (lines := [*filter(is_legible, paragraph)])]
    return kept if _sure_letters(kept) else []


def _words(paragraphs: list[Paragraph]) -> Iterator[Word]:
    return (word for paragraph in paragraphs for line in paragraph for word in line)


def _letters(words: Iterable[Word]) -> int:
    return sum(letter.isalnum() for word in words for letter in word.text)


def _sure_letters(paragraphs: list[Paragraph]) -> int:
    """Any speck may pass for a letter or two."""
    return _letters(w for w in _words(paragraphs) if w.confidence >= _SURE and _letters([w]) > 2)

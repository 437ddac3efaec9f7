"""Tesseract: which way up a page is, what it says, and how much of that can be believed."""

import os
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, lru_cache
from statistics import fmean

from PIL import Image
from tesserocr import OEM, PSM, RIL, PyTessBaseAPI, iterate_level

from ragsql.ingest.readers.errors import Unfinished
from ragsql.ingest.readers.ocr import paper, structure
from ragsql.ingest.readers.ocr.structure import Paragraph, Word
from ragsql.ingest.readers.pdf.lines import Box
from ragsql.ingest.readers.pdf.pictures import Scan

_THREADS = min(max((os.cpu_count() or 1) - 1, 1), 8)
_EXCERPT = (500, 150)  # Pixels: some words of a few lines.
_BLANK = 0.001  # A page with a smaller share of ink has only specks.

# Tesseract's confidence in a word runs to 100. Clean print gets over 90, and noise about 30.
_SURE = 80
_NOISY = 70  # Of a whole page.
_LEGIBLE = 55
_BY_CHANCE = 10  # Letters that noise may seem sure to say.
_MOST_LEFT_OUT = 20  # Letters of a page, with no warning: a signature, a logo, a smudge.


def read(folder: str, code: str, pages: Iterable[Image.Image]) -> Iterator[Scan]:
    """Several at a time, with few more than those in memory."""

    def read_one(page: Image.Image) -> Scan:
        engine = _engine(folder, code, threading.get_ident())
        try:
            return _read(engine, page)
        finally:
            engine.Clear()

    waiting: deque[Future[Scan]] = deque()
    for page in pages:
        waiting.append(_threads().submit(read_one, page))
        if len(waiting) > _THREADS:
            yield waiting.popleft().result()
    yield from (scan.result() for scan in waiting)


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_THREADS)


@lru_cache(_THREADS)
def _engine(folder: str, code: str, thread: int) -> PyTessBaseAPI:
    """Each thread keeps its own, from one file to the next."""
    try:
        return PyTessBaseAPI(path=folder, lang=code, oem=OEM.LSTM_ONLY)
    except RuntimeError as error:
        raise Unfinished(
            f"Tesseract can't load {code}.traineddata from {folder}",
            "Replace that file, or name a folder that has a sound one in TESSDATA_PREFIX.",
        ) from error


def _read(engine: PyTessBaseAPI, picture: Image.Image) -> Scan:
    page = paper.without_rules(_upright(engine, paper.levelled(paper.cleaned(picture))))
    found = _paragraphs(engine, page, PSM.AUTO)
    kept = _legible(found)
    is_whole = _letters(_words(found)) - _letters(_words(kept)) <= _MOST_LEFT_OUT
    # A little that was illegible gets another try: a column of digits may pass for one word.
    kept = structure.with_strays(kept, _strays(engine, page, kept if is_whole else found))
    if not kept:  # Letters may be too large to be taken for any.
        kept = _legible(_paragraphs(engine, page := page.reduce(5), PSM.SPARSE_TEXT))
    if not kept:
        return Scan(is_whole=paper.ink(page).mean() < _BLANK)
    return structure.scan(kept, Box(0, -page.height, page.width, 0), is_whole)


def _strays(engine: PyTessBaseAPI, page: Image.Image, read: list[Paragraph]) -> list[Paragraph]:
    """What the search for columns overlooks: a lone word, or all the prices of a receipt."""
    rest = page.copy()
    for word in _words(read):
        left, bottom, right, top = map(int, word.box)
        margin = int(word.size / 4)
        rest.paste(255, (left - margin, -top - margin, right + margin, margin - bottom))
    if not (marks := paper.marks(rest)):
        return []
    rows = [word.box for word in _words(read)]

    def is_text(words: list[Word]) -> bool:
        """A speck may pass for one character, but seldom for a digit in a row of words."""
        is_figure = words[0].text.isdigit() and any(map(words[0].box.shares_row, rows))
        return _confidence(words) >= _SURE and (_letters(words) > 1 or is_figure)

    lines = (line for lines in _paragraphs(engine, marks, PSM.SINGLE_BLOCK) for line in lines)
    return [[cell] for line in lines for cell in structure.cells(line) if is_text(cell)]


def _upright(engine: PyTessBaseAPI, page: Image.Image) -> Image.Image:
    """The way up in which an excerpt reads best. Reading all of it in each way takes long."""
    scores = {}
    for turn in (90, 270, 0, 180) if paper.runs_down(page) else (0, 180, 90, 270):
        size = _EXCERPT[::-1] if turn % 180 else _EXCERPT
        excerpt = paper.excerpt(page, *size).rotate(turn, expand=True)
        found = _paragraphs(engine, excerpt, PSM.SINGLE_BLOCK)
        scores[turn] = _sure_letters(found)
        if scores[turn] > max(_letters(_words(found)) / 2, _BY_CHANCE):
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
        if text := word.GetUTF8Text(RIL.WORD).strip().strip("_"):  # A wide space may pass for "_".
            least = _LEGIBLE if len(text) > 4 and word.WordIsFromDictionary() else 0
            found[-1][-1].append(Word(text, box, size, max(word.Confidence(RIL.WORD), least)))
    return [lines for paragraph in found if (lines := [*filter(None, paragraph)])]


def _legible(found: list[Paragraph]) -> list[Paragraph]:
    """Amid noise, as in a photograph or another script, it takes more to be believed."""
    is_noisy = bool(found) and _confidence([*_words(found)]) < _NOISY

    def is_legible(words: list[Word]) -> bool:
        sure = _sure_letters([[words]])
        if is_noisy:
            return sure > max(0.7 * _letters(words), _BY_CHANCE)
        return sure > _letters(words) / 2 or (
            _letters(words) > 0 and _confidence(words) >= _LEGIBLE
        )

    def legible(line: list[Word]) -> list[Word]:
        parts = [line] if is_legible(line) else filter(is_legible, structure.cells(line))
        return [word for part in parts for word in part]

    kept = [lines for paragraph in found if (lines := [*filter(None, map(legible, paragraph))])]
    return kept if kept and (_sure_letters(kept) or _confidence([*_words(found)]) > _SURE) else []


def _confidence(words: list[Word]) -> float:
    return fmean([word.confidence for word in words], [len(word.text) for word in words])


def _words(paragraphs: list[Paragraph]) -> Iterator[Word]:
    return (word for paragraph in paragraphs for line in paragraph for word in line)


def _letters(words: Iterable[Word]) -> int:
    return sum(map(str.isalnum, "".join([word.text for word in words])))


def _sure_letters(paragraphs: list[Paragraph]) -> int:
    """Any speck may pass for a letter or two."""
    return _letters(w for w in _words(paragraphs) if w.confidence >= _SURE and _letters([w]) > 2)

"""Making a picture of a page look as Tesseract expects: dark on even white, with level lines."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageFilter, ImageOps, ImageStat

_LONGEST_SIDE = 20_000  # Pixels. Tesseract takes 32,767, and turning a page makes it larger.
_FAINTEST = 110  # Fainter ink is not made black, as it may show through from the back.
_DUSTY = 0.01  # Of all the ink, in specks.
_MOST_TEXT = 0.15  # Of a page, in ink.
_LEAST_INK = 60  # Pixels, of any mark.
_INK = 170  # What is darker, on a cleaned page.
_SPECK, _MARK = 10, 80  # How much ink is around each, of 255.
_MOST_TILT = 20  # Degrees.
_LEAST_TILT = 0.3  # Less is not worth the blur that turning adds.
_SOME_LINES = 3000  # Pixels of ink, at half the size.
_RULE_ACROSS, _RULE_DOWN = 400, 100  # Pixels: longer than a word, and taller than a letter.
_RULE_WIDTH = 7  # Pixels, at most.
_FREE = 0.75  # Of its length, with paper on both sides. A dark band has none.
_STRIDE = 4  # Pixels between the places at which a rule is looked for.
_SAMPLE = 10_000  # Pixels of ink by which the tilt is judged.


def cleaned(page: Image.Image) -> Image.Image:
    """Without the paper's tint and shadows. Light on dark is inverted."""
    page.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    small = page.reduce(2)
    around = small.filter(ImageFilter.BoxBlur(12))
    lighter, darker = (
        ImageStat.Stat(ImageChops.subtract(*pair)).sum2[0]
        for pair in ((small, around), (around, small))
    )
    if lighter > 1.5 * darker:  # Ink is what stands out most from its surroundings.
        page, small = ImageOps.invert(page), ImageOps.invert(small)
    paper = _paper(small)
    light = paper.resize(page.size, Image.Resampling.BILINEAR)
    # Shadow dims ink's contrast too. To undo all of that would bring out the grain of a desk.
    dimmest = np.uint8(max(0.6 * np.asarray(paper).max(), 1))
    contrast = np.asarray(ImageChops.subtract(light, page), np.uint16) * 255
    depth = Image.fromarray((contrast // np.maximum(np.asarray(light), dimmest)).astype(np.uint8))
    deepest = max(np.quantile(np.asarray(depth)[::4, ::4], 0.999), _FAINTEST)
    return _without_dust(depth.point(lambda level: max(255 - int(255 * level / deepest), 0)))


def _paper(page: Image.Image) -> Image.Image:
    """How light it would be with no ink, at an eighth of the size."""
    means = page.reduce(8)
    paper = means.filter(ImageFilter.MaxFilter(5)).filter(ImageFilter.MinFilter(7))
    # A dark band with light letters on it is no shadow, and Tesseract reads it as it is.
    peaks = np.maximum.reduceat(np.asarray(page), range(0, page.height, 8), axis=0)
    peaks = np.maximum.reduceat(peaks, range(0, page.width, 8), axis=1)
    is_letter = peaks > np.asarray(means.filter(ImageFilter.MaxFilter(3)), int) + 50
    letters = Image.fromarray(peaks * is_letter).filter(ImageFilter.MaxFilter(7))
    return ImageChops.lighter(paper, letters)


def _without_dust(page: Image.Image) -> Image.Image:
    """A full stop has letters near it, and a speck has nothing. A few specks do no harm."""
    alone = _ink_around(page, 5).point(lambda share: 255 * (0 < share < _SPECK))
    inked = ink(page)[::2, ::2]
    if (np.asarray(alone)[inked] > 0).sum() > _DUSTY * inked.sum():
        page.paste(255, mask=alone.resize(page.size, Image.Resampling.NEAREST))
    return page


def without_rules(page: Image.Image) -> Image.Image:
    """Tesseract may take a ruled table for a picture, or its lines for parts of letters."""
    if not _erase_rules(levels := np.array(page), _RULE_ACROSS):
        return page
    _erase_rules(levels.T, _RULE_DOWN)
    return Image.fromarray(levels)


def _erase_rules(levels: NDArray[np.uint8], length: int) -> bool:
    """Those that run along its rows, except where something crosses them. Were there any?"""
    inked = levels[:, ::_STRIDE] < _INK
    near = inked[:-2] | inked[1:-1] | inked[2:]  # No line is quite level.
    runs = np.flatnonzero(np.diff(near, prepend=False, append=False)).reshape(-1, 2)
    has_any = False
    for first, last in runs[(runs[:, 1] - runs[:, 0]) * _STRIDE >= length]:
        y, x = divmod(first, near.shape[1] + 1)
        strip = levels[:, x * _STRIDE : (x + last - first) * _STRIDE]
        sides = strip[np.clip([y + 1 - _RULE_WIDTH, y + 1 + _RULE_WIDTH], 0, len(strip) - 1)]
        if (is_free := (sides >= _INK).all(axis=0)).mean() > _FREE:
            strip[y : y + 3, is_free], has_any = 255, True
    return has_any


def marks(page: Image.Image) -> Image.Image | None:
    """What it has besides dust and ruled lines, if that is something and not a photograph."""
    if not _LEAST_INK <= np.count_nonzero(ink(page)) <= _MOST_TEXT * page.width * page.height:
        return None
    marked = _ink_around(page, 3).point(lambda share: 255 * (share >= _MARK))
    if marked.histogram()[255] < 10:
        return None
    far = marked.filter(ImageFilter.BoxBlur(10)).point(lambda share: 255 * (share == 0))
    return ImageChops.lighter(page, far.resize(page.size, Image.Resampling.NEAREST))


def _ink_around(page: Image.Image, radius: int) -> Image.Image:
    """At half the size."""
    inked = page.point(lambda level: 255 * (level < _INK))
    return inked.reduce(2).filter(ImageFilter.BoxBlur(radius))


def ink(page: Image.Image) -> NDArray[np.bool_]:
    return np.asarray(page) < _INK


def levelled(page: Image.Image) -> Image.Image:
    """Turned so that its lines run straight across or straight down."""
    if page.height > page.width:
        return _levelled(page.rotate(90, expand=True)).rotate(-90, expand=True)
    return _levelled(page)


def _levelled(page: Image.Image) -> Image.Image:
    """Each half of an open book has a tilt of its own."""
    inked = ink(page.reduce(2))
    middle = inked.sum(axis=0)[(start := inked.shape[1] * 2 // 5) : inked.shape[1] * 3 // 5]
    if len(gap := np.flatnonzero(middle == 0)):
        fold = start + int(gap[len(gap) // 2])
        halves = inked[:, :fold], inked[:, fold:]
        if min(half.sum() for half in halves) > _SOME_LINES:
            left, right = map(_tilt, halves)
            if abs(left - right) < 1:
                return _turned(page, (left + right) / 2)
            first = _turned(page.crop((0, 0, 2 * fold, page.height)), left)
            second = _turned(page.crop((2 * fold, 0, *page.size)), right)
            size = first.width + second.width, max(first.height, second.height)
            (both := Image.new("L", size, 255)).paste(first)
            both.paste(second, (first.width, 0))
            return both
    return _turned(page, _tilt(inked))


def _turned(page: Image.Image, tilt: float) -> Image.Image:
    if abs(tilt) < _LEAST_TILT:
        return page
    return page.rotate(tilt, Image.Resampling.BILINEAR, expand=True, fillcolor=255)


def _tilt(inked: NDArray[np.bool_]) -> float:
    if not len(places := np.argwhere(inked)):
        return 0
    random = np.random.default_rng(0)
    # Left on their grid, the pixels would line up best with no tilt at all.
    y, x = random.choice(places, _SAMPLE).T + random.random((2, _SAMPLE))

    def sharpness(degrees: float) -> float:
        """How abruptly ink and paper alternate, seen along lines of that slope."""
        sin, cos = np.sin(np.radians(degrees)), np.cos(np.radians(degrees))
        views = (y * cos - x * sin, x * cos + y * sin)
        counts = (np.bincount(((view - view.min()) / 2).astype(int)) for view in views)
        return float(max(np.square(count[2:] - count[:-2]).sum() for count in counts))

    rough = max(np.arange(-_MOST_TILT, _MOST_TILT + 0.1, 0.5), key=sharpness)
    tilt = float(max(rough + np.arange(-0.3, 0.35, 0.1), key=sharpness))
    return tilt if sharpness(tilt) > 1.2 * sharpness(0) else 0


def runs_down(page: Image.Image) -> bool:
    """Whether the lines of a level page seem to."""
    inked = ink(page)[::2, ::2]
    down, across = (np.square(np.diff(inked.sum(axis))).sum() for axis in (0, 1))
    return bool(down > across)


def excerpt(page: Image.Image, width: int, height: int) -> Image.Image:
    """The part of that size in which ink and paper alternate most, as they do in text."""
    dark = ink(page)[::2, ::2]
    edges = (dark[1:, 1:] != dark[1:, :-1]) & (dark[1:, 1:] != dark[:-1, 1:])
    top = _densest(edges.sum(axis=1), height // 2)
    left = _densest(edges[top : top + height // 2].sum(axis=0), width // 2)
    right, bottom = min(2 * left + width, page.width), min(2 * top + height, page.height)
    return page.crop((2 * left, 2 * top, right, bottom))


def _densest(counts: NDArray[np.int_], length: int) -> int:
    """Where the best stretch starts. Its middle counts most, so that a lone line is not cut."""
    weighted = np.convolve(np.append(counts, 0), np.bartlett(length))
    return max(int(weighted.argmax()) - length, 0)

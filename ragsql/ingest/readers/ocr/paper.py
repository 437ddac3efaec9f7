"""Making a picture of a page look as Tesseract expects: dark on even white, with level lines."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageFilter, ImageOps, ImageStat

_LONGEST_SIDE = 20_000  # Pixels. Tesseract takes 32,767, and turning a page makes it larger.
_INK = 190  # What is darker, on a cleaned page.
_MOST_TILT = 20  # Degrees.
_LEAST_TILT = 0.3  # Less is not worth the blur that turning adds.
_SAMPLE = 20_000  # Pixels of ink by which the tilt is judged.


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
    paper = small.reduce(8).filter(ImageFilter.MaxFilter(5)).filter(ImageFilter.MinFilter(3))
    light = np.asarray(paper.resize(page.size, Image.Resampling.BILINEAR))
    levels = np.asarray(page, np.uint16) * 255 // np.maximum(light, 64)
    return Image.fromarray(np.minimum(levels, 255).astype(np.uint8))


def ink(page: Image.Image) -> NDArray[np.bool_]:
    return np.asarray(page) < _INK


def levelled(page: Image.Image) -> Image.Image:
    """Turned so that its lines run straight across or straight down."""
    down, across = np.nonzero(ink(page.reduce(2)))
    if not len(down):
        return page
    random = np.random.default_rng(0)
    chosen = random.integers(len(down), size=_SAMPLE)
    # Left on their grid, the pixels would line up best with no tilt at all.
    y, x = np.array([down[chosen], across[chosen]]) + random.random((2, _SAMPLE))

    def sharpness(degrees: float) -> float:
        """How abruptly ink and paper alternate, seen along lines of that slope."""
        sin, cos = np.sin(np.radians(degrees)), np.cos(np.radians(degrees))
        views = (y * cos - x * sin, x * cos + y * sin)
        counts = (np.bincount(((view - view.min()) / 2).astype(int)) for view in views)
        return float(max(np.square(count[2:] - count[:-2]).sum() for count in counts))

    rough = max(np.arange(-_MOST_TILT, _MOST_TILT + 0.1, 0.5), key=sharpness)
    tilt = float(max(rough + np.arange(-0.3, 0.35, 0.1), key=sharpness))
    if abs(tilt) < _LEAST_TILT or sharpness(tilt) < 1.2 * sharpness(0):
        return page
    return page.rotate(tilt, Image.Resampling.BILINEAR, expand=True, fillcolor=255)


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

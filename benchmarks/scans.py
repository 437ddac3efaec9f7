"""How many sentences of drawn scans are stored whole, and OCR's CPU time beside the release's."""

import io
import json
import os
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from benchmarks.release import Release
from benchmarks.rig import Rig
from ragsql.aliases import Json

PAGES = 10
TILTS = {"straight": (0, 0), "tilted": (0, 3), "steep": (3, 10), "turned": (0, 3)}  # Degrees.
FONTS = (None, "DejaVuSerif.ttf", "DejaVuSansCondensed.ttf")  # None is Pillow's own.
ALIGNMENTS = ("left", "justified", "centred", "right")
_PARTS = [
    part.split(",")
    for part in (
        "The tenant,Our surveyor,Each buyer,The harbour master,A second witness,Her neighbour",
        "must repair,has measured,will never sell,agreed to paint,should inspect,refused to insure",
        "the boundary fence,every window,both wooden barns,the orchard,a narrow bridge,24 lamps",
        "before winter,within 30 days,without written notice,after the flood,for a modest fee",
        "as the contract requires,if the council agrees,unless prices rise,though nobody asked",
    )
]
# Run from each version's folder. The parser's child is stopped so that its time is counted.
_READ = """
import json, os, sys
from pathlib import Path
from ragsql.ingest.readers import isolation
from ragsql.ingest.readers.choice import Choice
from ragsql.ingest.readers.reading import Reading

texts, before = [], sum(os.times()[:4])
for file in map(Path, sys.argv[1:]):
    found = Reading(Choice(), None, "english").found(file.name, file.read_bytes())
    texts.append(" ".join(part.text for _, one in found for part in getattr(one, "sections", ())))
for child in isolation._children.values():
    child.stop()
print(json.dumps([texts, sum(os.times()[:4]) - before]))
"""


@dataclass(frozen=True)
class Layout:
    alignment: str = "left"
    columns: int = 1
    tilt: float = 0
    turn: int = 0
    font: str | None = None
    points: int = 11
    inches: tuple[float, float] = (8.3, 11.7)
    dpi: int = 200


def measure(rig: Rig) -> Json:
    return compare(Release(rig).source, rig.folder / "scans")


def compare(release: Path, folder: Path, pages: int = PAGES, seed: int = 1) -> Json:
    """So many pages in each position. The versions take turns."""
    folder.mkdir(exist_ok=True)
    random = Random(seed)
    versions = {"today": Path(__file__).parent.parent, "release": release}
    figures: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(int))
    for position in TILTS:
        drawn = {}
        for number in range(pages):
            layout = any_layout(random, position)
            image, sentences = page(random, layout)
            kind = random.choice(["PDF", "PDF", "JPEG"])
            file = folder / f"{position}-{number}.{kind.lower()}"
            file.write_bytes(saved(image, kind, layout.dpi))
            drawn[file] = sentences
        for version, source in versions.items():
            texts, seconds = _read(source, [*drawn])
            for group in (position, "all"):
                figures[group][f"whole, {version}"] += sum(map(whole, drawn.values(), texts))
                figures[group][f"pages with no text, {version}"] += texts.count("")
                figures[group][f"CPU seconds, {version}"] += seconds
        for group in (position, "all"):
            figures[group]["sentences"] += sum(map(len, drawn.values()))
    return {
        group: of | {"today to release": of["CPU seconds, today"] / of["CPU seconds, release"]}
        for group, of in sorted(figures.items())
    }


def any_layout(random: Random, position: str) -> Layout:
    return Layout(
        alignment=random.choice(ALIGNMENTS),
        columns=random.choice([1, 2, 3]),
        tilt=random.choice([-1, 1]) * random.uniform(*TILTS[position]),
        turn=random.choice([90, 180, 270]) if position == "turned" else 0,
        font=random.choice(FONTS),
        points=random.randint(9, 12),
        dpi=random.choice([150, 200, 300]),
    )


def page(random: Random, layout: Layout) -> tuple[Image.Image, list[str]]:
    """A scan that is slightly blurred and grainy, and its sentences in order."""
    size, (width, height) = (
        layout.points * layout.dpi / 72,
        (int(n * layout.dpi) for n in layout.inches),
    )
    font = ImageFont.truetype(layout.font, size) if layout.font else ImageFont.load_default(size)
    margin, gutter, leading = 0.1 * width, 0.3 * layout.dpi, size * random.uniform(1.2, 1.5)
    column = (width - 2 * margin + gutter) / layout.columns - gutter
    rows = int(0.8 * height / leading)
    lines: list[tuple[list[str], bool]] = []
    sentences: list[str] = []
    while True:
        more = [" ".join(map(random.choice, _PARTS)) + "." for _ in range(random.randint(1, 4))]
        *full, last = _wrapped(" ".join(more).split(), font, column)
        if len(lines) + len(full) >= rows * layout.columns:
            break
        lines += [*((line, True) for line in full), (last, False), ([], False)]
        sentences += more

    image = Image.new("L", (width, height), 245)
    draw = ImageDraw.Draw(image)
    for number, (words, is_full) in enumerate(lines):
        spare, space = column - font.getlength(" ".join(words)), font.getlength(" ")
        if layout.alignment == "justified" and is_full:
            space += spare / max(len(words) - 1, 1)
        x = margin + number // rows * (column + gutter)
        x += spare * {"centred": 0.5, "right": 1}.get(layout.alignment, 0)
        for word in words:
            draw.text((x, 0.1 * height + number % rows * leading), word, 25, font)
            x += font.getlength(word) + space
    image = image.rotate(layout.tilt, Image.Resampling.BICUBIC, expand=True, fillcolor=245)
    levels = np.asarray(image.filter(ImageFilter.GaussianBlur(layout.dpi / 400)))
    grain = np.random.default_rng(random.getrandbits(32)).normal(0, 4, levels.shape)
    image = Image.fromarray((levels + grain).clip(0, 255).astype(np.uint8))
    return image.rotate(layout.turn, expand=True), sentences


def saved(image: Image.Image, kind: str, dpi: int = 200, **options: object) -> bytes:
    image.save(buffer := io.BytesIO(), kind, resolution=dpi, **options)
    return buffer.getvalue()


def whole(sentences: Sequence[str], text: str) -> int:
    """How many are in the text to the letter. One that was drawn twice must be there twice."""
    flowing = " ".join(text.split())
    return sum(min(flowing.count(sentence), n) for sentence, n in Counter(sentences).items())


def _wrapped(
    words: list[str], font: ImageFont.FreeTypeFont | ImageFont.ImageFont, width: float
) -> list[list[str]]:
    lines: list[list[str]] = [[]]
    for word in words:
        if font.getlength(" ".join([*lines[-1], word])) > width:
            lines.append([])
        lines[-1].append(word)
    return lines


def _read(source: Path, files: list[Path]) -> tuple[list[str], float]:
    one_thread = os.environ | {"OMP_THREAD_LIMIT": "1", "OPENBLAS_NUM_THREADS": "1"}
    line = [sys.executable, "-c", _READ, *map(str, files)]
    texts, seconds = json.loads(subprocess.check_output(line, cwd=source, env=one_thread))
    return texts, seconds

"""The time and memory that one large file takes, at two sizes."""

import sys
from pathlib import Path

from benchmarks import stand_in
from benchmarks.rig import Rig, usage
from ragsql.aliases import Json

NAME, MEGABYTES = "large", (5, 50)
PROSE = "The ferry leaves the north quay at seven, and is back before the evening tide turns. " * 5
PIECES = {
    "line.txt": PROSE,
    "line.md": PROSE,
    "sections.md": f"## The ferry\n\n{PROSE}\n\n",
    "sections.rst": f"The ferry\n---------\n\n{PROSE}\n\n",
    "sections.html": f"<h2>The ferry</h2>\n<p>{PROSE}</p>\n",
}
_READ = """
import pathlib, sys
from ragsql.ingest.readers import read_bytes
file = pathlib.Path(sys.argv[1])
assert read_bytes(file.name, file.read_bytes())[0].sections"""


def measure(rig: Rig) -> Json:
    figures = {}
    for size in MEGABYTES:
        files = [_written(rig.folder / name, piece, size) for name, piece in PIECES.items()]
        read = {file.name: usage(sys.executable, "-c", _READ, file) for file in files}
        figures[f"{size} MB"] = read | {"ingest of line.txt": _ingest(rig, files[0])}
        for file in files:
            file.unlink()
    return figures


def _written(file: Path, piece: str, megabytes: int) -> Path:
    """Each piece has a number of its own, as equal chunks would be embedded only once."""
    count = megabytes * 1_000_000 // len(piece)
    file.write_text("".join(piece.replace("seven", f"{n:05}") for n in range(count)))
    return file


def _ingest(rig: Rig, file: Path) -> Json:
    with stand_in.serving():
        used = usage(*rig.command("ingest", file, "-c", NAME, "--embedder", stand_in.NAME))
    chunks = rig.rag.collections.show(NAME)["chunks"]
    rig.rag.collections.delete(NAME)
    return used | {"chunks": chunks}

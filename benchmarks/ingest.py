"""The time and memory of `ragsql ingest` on Debian's manuals, beside the bare model's time."""

import shutil
import statistics
from functools import partial
from pathlib import Path

from benchmarks import release
from benchmarks.rig import Rig, seconds, usage
from ragsql.aliases import Json
from ragsql.ingest.writing.chunking import embedded_text

MANUALS = {
    "linux-doc-6.1": ("html/_sources", "*.txt"),
    "python3.11": ("html/_sources", "*.txt"),
    "postgresql-doc-15": ("html", "*.html"),
}
SAMPLE = 25  # The bare model embeds one chunk in this many.
RENEWALS = 9


def measure(rig: Rig) -> Json:
    tenth, whole = (
        copy_manuals(rig.folder / "tenth", every=10),
        copy_manuals(rig.folder / "manuals", every=1),
    )
    _, small_memory = _ingest(rig, tenth, "tenth")
    rig.rag.collections.delete("tenth")
    name = "manuals"
    first, memory = _ingest(rig, whole, name)
    again, again_in_release = _renewals(rig, whole, name)
    moved = _move(rig, whole, name)

    rows = rig.chunks(name)
    texts = [embedded_text(row["prefix"], row["content"]) for row in rows[::SAMPLE]]
    rig.model.embed_documents(texts[:10])
    bare = seconds(lambda: rig.model.embed_documents(texts)) * len(rows) / len(texts)
    return {
        "embedder": rig.rag.collections.show(name)["embedder"],
        "chunks": len(rows),
        "first_seconds": first,
        "bare_model_seconds": bare,
        "unchanged_seconds": again,
        "unchanged_seconds_in_the_last_release": again_in_release,
        "moved_seconds": moved,
        "peak_megabytes": memory,
        "peak_megabytes_on_a_tenth": small_memory,
    }


def _renewals(rig: Rig, folder: Path, collection: str) -> tuple[float, float]:
    """The median seconds of a run with nothing to do, today and in the last release, in turns."""
    last, line = release.Release(rig), ("ingest", folder, "-c", collection, "--uri-prefix=")
    last.run(*line)
    runs = partial(release.run, Path(__file__).parents[1], rig.url, *line), partial(last.run, *line)
    today, before = zip(*([*map(seconds, runs)] for _ in range(RENEWALS)), strict=True)
    return statistics.median(today), statistics.median(before)


def _move(rig: Rig, folder: Path, collection: str) -> float:
    """The seconds for a move in which every document gets a new uri, as it does with no prefix."""
    run = partial(release.run, Path(__file__).parents[1], rig.url, "ingest", "-c", collection)
    run(folder, "--reset")
    elsewhere = folder.rename(folder.with_name("moved"))
    taken = seconds(lambda: run(elsewhere))
    run(elsewhere.rename(folder), "--uri-prefix=")
    return taken


def copy_manuals(folder: Path, every: int) -> Path:
    for package, (inner, pattern) in MANUALS.items():
        root = Path("/usr/share/doc", package, inner)
        if not root.is_dir():
            raise SystemExit("Run: apt-get install linux-doc-6.1 python3.11-doc postgresql-doc-15")
        files = [file for file in sorted(root.rglob(pattern)) if "translations" not in file.parts]
        for file in files[::every]:
            (copy := folder / package / file.relative_to(root)).parent.mkdir(
                parents=True, exist_ok=True
            )
            shutil.copyfile(file, copy)
    return folder


def _ingest(rig: Rig, folder: Path, collection: str) -> tuple[float, float]:
    """The seconds and peak megabytes of the whole process, which makes the collection."""
    if rig.collection(collection).exists():
        rig.rag.collections.delete(collection)
    used = usage(*rig.command("ingest", folder, "-c", collection, "--uri-prefix="))
    return used["seconds"], used["peak_megabytes"]

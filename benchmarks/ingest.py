"""The time and memory of `ragsql ingest` on Debian's manuals, beside the bare model's time."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.rig import Rig, seconds
from ragsql.aliases import Json
from ragsql.ingest.writing.chunking import embedded_text

MANUALS = {
    "linux-doc-6.1": ("html/_sources", "*.txt"),
    "python3.11": ("html/_sources", "*.txt"),
    "postgresql-doc-15": ("html", "*.html"),
}
SAMPLE = 25  # The bare model embeds one chunk in this many.
# A process inherits the peak memory of the one that starts it, so a small one goes between.
_PRINT_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def measure(rig: Rig) -> Json:
    tenth, whole = _copy(rig.folder / "tenth", every=10), _copy(rig.folder / "manuals", every=1)
    _, small_memory = _ingest(rig, tenth, rig.fresh("tenth").name)
    rig.rag.collections.delete("tenth")
    name = rig.fresh("manuals").name
    first, memory = _ingest(rig, whole, name)
    again, _ = _ingest(rig, whole, name)

    rows = rig.chunks(name)
    texts = [embedded_text(row["prefix"], row["content"]) for row in rows[::SAMPLE]]
    rig.model.embed_documents(texts[:10])
    bare = seconds(lambda: rig.model.embed_documents(texts)) * len(rows) / len(texts)
    return {
        "chunks": len(rows),
        "first_seconds": first,
        "bare_model_seconds": bare,
        "unchanged_seconds": again,
        "peak_megabytes": memory,
        "peak_megabytes_on_a_tenth": small_memory,
    }


def _copy(folder: Path, every: int) -> Path:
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
    """The seconds and peak megabytes of the whole process."""
    line = rig.command("ingest", folder, "-c", collection, "--uri-prefix=")
    started = time.perf_counter()
    kilobytes = subprocess.check_output([sys.executable, "-c", _PRINT_PEAK, *line])
    return time.perf_counter() - started, int(kilobytes) / 1024

"""An export and an import of the manuals beside their ingest, and searches during swaps."""

import os
import resource
import subprocess
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import psycopg
from psycopg.conninfo import make_conninfo
from tenacity import retry, retry_if_exception_type, stop_after_attempt

import ragsql
from benchmarks.ingest import copy_manuals
from benchmarks.rig import Rig, seconds
from ragsql.aliases import Json

SWAPS = 20
QUERY = "how to mount a file system"


def measure(rig: Rig) -> Json:
    """With $EVERY=10, it takes one file in ten."""
    every = int(os.environ.get("EVERY", 1))
    folder = copy_manuals(rig.folder / f"promoted-{every}", every)
    for name in ("staged", "live", "live-old"):
        if rig.collection(name).exists():
            rig.rag.collections.delete(name)
    rig.rag.collections.create("staged")  # So the ingest does not pay for loading the weights.
    ingest = cost(rig, "ingest", folder, "-c", "staged", "--uri-prefix=")
    return {"one_file_in": every} | promotion(rig, ingest) | swaps(rig)


def promotion(rig: Rig, ingest: Json) -> Json:
    """The import goes to a new database, so it also installs the schema and loads the weights."""
    file = rig.folder / "staged.ragsql"
    rig.connection.execute("drop database if exists production")
    rig.connection.execute("create database production")
    target = make_conninfo(rig.url, dbname="production")
    export = cost(rig, "collections", "export", file, "-c", "staged")
    taken_in = cost(rig, "collections", "import", file, "--database", target)
    return {
        "chunks": rig.rag.collections.show("staged")["chunks"],
        "file_megabytes": file.stat().st_size / 1e6,
        "ingest": ingest,
        "export": export,
        "import": taken_in,
        "share_of_ingest": {key: (export[key] + taken_in[key]) / ingest[key] for key in ingest},
    }


def swaps(rig: Rig) -> Json:
    """Two copies take turns under one name, while SQL and Python each search it."""
    catalog, done = rig.rag.collections, Event()
    for name in ("live", "live-old"):
        catalog.import_(rig.folder / "staged.ragsql", name)

    def from_python() -> object:
        return rig.rag.search(QUERY, "live")

    def from_sql() -> object:
        return rig.connection.execute("select ragsql.search(%s, 'live')", [QUERY]).fetchall()

    def keep_searching(search: Callable[[], object]) -> Counter[str]:
        outcomes = Counter[str]()
        while not done.is_set():
            try:
                outcomes["found" if search() else "failed"] += 1
            except (ragsql.Error, psycopg.Error):
                outcomes["failed"] += 1
        return outcomes

    with ThreadPoolExecutor() as threads:
        searchers = [threads.submit(keep_searching, each) for each in (from_python, from_sql)]
        try:
            times = []
            for _ in range(SWAPS):
                done.wait(0.5)
                times.append(seconds(lambda: catalog.rename("live-old", "live", replace=True)))
        finally:
            done.set()
    outcomes = sum((searcher.result() for searcher in searchers), Counter[str]())
    return {
        "swaps": SWAPS,
        "slowest_swap_seconds": max(times),
        "searches": outcomes.total(),
        "failed_searches": outcomes["failed"],
    }


def cost(rig: Rig, *arguments: str | Path) -> Json:
    """A command's seconds on the clock, and those of its processes and the server's on a core."""
    before = _processor_seconds(rig)
    wall = seconds(lambda: subprocess.run(rig.command(*arguments), check=True))
    return {"seconds": wall, "processor_seconds": _processor_seconds(rig) - before}


@retry(
    retry=retry_if_exception_type((FileNotFoundError, ProcessLookupError)),
    stop=stop_after_attempt(9),
)
def _processor_seconds(rig: Rig) -> float:
    """Linux counts a process that has ended towards its parent. One may end while this reads."""
    pid = rig.connection.info.backend_pid
    pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])  # The server's.
    running = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    stats = (Path(f"/proc/{each}/stat").read_text().rpartition(")")[2] for each in [pid, *running])
    ticks = sum(int(field) for stat in stats for field in stat.split()[11:15])
    ours = resource.getrusage(resource.RUSAGE_CHILDREN)
    return ticks / os.sysconf("SC_CLK_TCK") + ours.ru_utime + ours.ru_stime

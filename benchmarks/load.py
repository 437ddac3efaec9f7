"""Search under load: from eight clients, and while an ingest writes to the same collection."""

import re
import subprocess
from itertools import cycle
from statistics import median

from benchmarks import queries
from benchmarks.queries import Query
from benchmarks.rig import Rig
from ragsql.aliases import Json


def measure(rig: Rig) -> Json:
    drawn = queries.draw(rig)
    return {
        "searches_per_second": {size: _pgbench(rig, drawn[size][:100]) for size in (3, 12)},
        "milliseconds": _around_an_ingest(rig, drawn[12]),
    }


def _pgbench(rig: Rig, asked: list[Query]) -> float:
    scripts = []
    for number, query in enumerate(asked):
        (script := rig.folder / f"pgbench-{number}.sql").write_text(
            f"select * from ragsql.search('{query.text}', 'manuals', embedding => '{query.vector}')"
        )
        scripts.append(f"--file={script}")
    line = [rig.server.program("pgbench"), "--no-vacuum", "--client=8", "--time=15", *scripts]
    report = subprocess.run([*line, rig.url], check=True, capture_output=True, text=True).stdout
    return float(re.findall(r"tps = ([\d.]+)", report)[0])


def _around_an_ingest(rig: Rig, asked: list[Query]) -> dict[str, float]:
    """The new text is some of the manuals' files, with their lines in reverse."""
    (folder := rig.folder / "reversed").mkdir(exist_ok=True)
    for file in sorted((rig.folder / "manuals").rglob("*.txt"))[::25]:
        (folder / file.name).write_text("\n".join(reversed(file.read_text().split("\n"))))
    time = queries.timer(rig, "search", "manuals")

    before, during = median(map(time, asked)), []
    with subprocess.Popen(rig.command("ingest", folder, "-c", "manuals")) as ingest:
        for query in cycle(asked):
            if ingest.poll() is not None:
                break
            during.append(time(query))
    after = median(map(time, asked))

    rig.rag.paths.forget(folder, "manuals")
    return {"before": before, "during": median(during), "after": after}

"""The times that no change to search may give back: to the last release's, and to LanceDB's.

Only the systems that are compared take turns. Among more, ragsql's other timers would keep its
caches warm, and flatter it.
"""

from functools import partial

import psycopg

from benchmarks import queries, release
from benchmarks.queries import Query
from benchmarks.rig import Rig, seconds
from ragsql.aliases import Json


def measure(rig: Rig) -> Json:
    drawn = queries.draw(rig)
    rig.share_chunks("manuals", "english")
    in_release = psycopg.connect(release.Release(rig).url, autocommit=True)

    def from_python(method: str, query: Query, **request: object) -> float:
        call = partial(getattr(rig.rag, method), query.text, collection="manuals", **request)
        return 1000 * seconds(call)

    groups: list[dict[str, queries.Timer]] = [
        {
            "search": queries.timer(rig, "search", "manuals"),
            release.COMMIT: queries.timer(rig, "search", "manuals", connection=in_release),
            "LanceDB": lambda query: rig.ask_peer("LanceDB", query.text, query.vector)[1],
        },
        {
            "rag.find, no counts": partial(from_python, "find", counts=False),
            "rag.search": partial(from_python, "search"),
        },
    ]
    return {
        f"{size} words": [_compared(queries.in_turns(timers, drawn[size])) for timers in groups]
        for size in (3, 12)
    }


def _compared(times: dict[str, Json]) -> Json:
    """The medians, and the first of them divided by each of the others."""
    medians = {name: time["median"] for name, time in times.items()}
    first, *others = medians
    return medians | {f"{first} to {name}": medians[first] / medians[name] for name in others}

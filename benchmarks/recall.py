"""The share of the exact top ten that search finds through its indexes."""

import json
from statistics import fmean

from benchmarks import queries, scale
from benchmarks.queries import Query
from benchmarks.rig import Rig
from ragsql.aliases import Json

_ARGUMENTS = "%(query)s, %(collection)s, options => %(options)s"
CALLS = {
    "keyword": f"select keyword_score from ragsql.keyword_search({_ARGUMENTS})",
    "dense": f"select dense_score from ragsql.dense_search({_ARGUMENTS}, embedding => %(vector)s)",
    "search": f"select parent_id from ragsql.search({_ARGUMENTS}, embedding => %(vector)s)",
}


def measure(rig: Rig) -> Json:
    drawn = queries.draw(rig)
    # An exact search of the tenfold collection takes seconds, so it gets fewer.
    work = {"manuals": 100, scale.NAME: 40}
    return {
        f"{collection}, {size} words": {
            kind: fmean(_share(rig, collection, kind, query) for query in drawn[size][:count])
            for kind in CALLS
        }
        for collection, count in work.items()
        for size in (3, 12)
    }


def _share(rig: Rig, collection: str, kind: str, query: Query) -> float:
    """On one side alone, a tie with the tenth counts."""
    given = {"query": query.text, "collection": collection, "vector": json.dumps(query.vector)}
    found, exact = (
        rig.connection.execute(CALLS[kind], given | {"options": options}).fetchall()
        for options in (None, '{"exact": true}')
    )
    shared = [row in exact if kind == "search" else row >= exact[-1] for row in found]
    return sum(shared) / len(exact) if exact else 1

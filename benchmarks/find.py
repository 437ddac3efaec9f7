"""What `find` costs beside `search`, and how well its confidence knows a collection's subject."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cache
from itertools import combinations
from statistics import fmean

from benchmarks import queries
from benchmarks.rig import Rig
from ragsql import evaluation
from ragsql.aliases import Json
from ragsql.evaluation import questions

# Each set's questions are asked of every set. XQuAD and ClapNQ are both from Wikipedia.
SETS = ("scifact", "cranfield", "talk-clapnq", "talk-cloud", "xquad-en")
FOREIGN_SETS = ("xquad-de", "xquad-ru", "xquad-zh")  # They are one set, and so no pair.
QUESTIONS_PER_SET = 100


def measure(rig: Rig) -> Json:
    return {
        "milliseconds": times(rig),
        "confidence": confidence(rig, SETS),
        "multilingual_confidence": confidence(rig, SETS + FOREIGN_SETS, "-multi", "multilingual"),
    }


def times(rig: Rig) -> Json:
    drawn = queries.draw(rig)
    queries.deal_buckets(rig, "manuals")
    common = " ".join(query.text for query in drawn[60][:5]).split()
    requests: dict[str, Json] = {
        "find": {},
        "two facets": {"facets": ["format", "bucket"]},
        "tenth page": {"offset": 90},
        "distinct": {"distinct": "document"},
        "boost": {"boost": [{"recent": "modified", "half_life_days": 30, "weight": 0.5}]},
        "without 100 common words": {"without": common[:100]},
    }
    timers = {"search": queries.timer(rig, "search", "manuals")}
    timers |= {name: queries.finder(rig, "manuals", **r) for name, r in requests.items()}
    return {str(size): queries.in_turns(timers, drawn[size]) for size in (3, 12)}


def confidence(
    rig: Rig, names: Sequence[str], suffix: str = "", embedder: str | None = None
) -> Json:
    """A question's confidence is the best of its first three hits. A pair's AUC is between the
    questions of both sets where they belong, and the same questions in the other's collection."""
    assert rig.data
    pairs = [pair for pair in combinations(names, 2) if not all("xquad" in n for n in pair)]
    asked = {}
    for name in names:
        collection = rig.collection(name + suffix)
        evaluation.ingest_beir(collection, rig.data / name, {"embedder": embedder})
        model, every = collection.setup().load_embedder(), questions.from_beir(rig.data / name, "")
        some = every[:: max(len(every) // QUESTIONS_PER_SET, 1)][:QUESTIONS_PER_SET]
        asked[name] = {q.text: model.embed_query(q.text).tolist() for q in some}

    @cache
    def best(source: str, target: str) -> list[float]:
        found = (
            rig.rag.search(text, target + suffix, 3, embedding=vector)
            for text, vector in asked[source].items()
        )
        return [max((hit.confidence for hit in hits), default=0.0) for hits in found]

    by_pair = {
        f"{a} and {b}": _auc(best(a, a) + best(b, b), best(a, b) + best(b, a)) for a, b in pairs
    }
    own = [c for name in names for c in best(name, name)]
    other = [c for a, b in pairs for c in best(a, b) + best(b, a)]
    return {
        "questions": len(own),
        "auc": _auc(own, other),
        "lowest_auc": min(by_pair.values()),
        "auc_by_pair": by_pair,
        "own_pass": fmean(c >= 0.5 for c in own),
        "others_fail": fmean(c < 0.5 for c in other),
    }


def _auc(own: list[float], other: list[float]) -> float:
    other = sorted(other)
    return fmean(bisect_left(other, c) + bisect_right(other, c) for c in own) / 2 / len(other)

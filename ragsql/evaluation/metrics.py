"""Measures of one ranking, defined as trec_eval defines them."""

import math
from collections.abc import Iterable, Mapping, Sequence

DEPTH = 10


def measure(ranking: Sequence[str], gains: Mapping[str, float]) -> dict[str, float]:
    """`gains` holds the relevant documents, each above zero."""
    found = [gains.get(document, 0) for document in ranking[:DEPTH]]
    ideal = _discounted(sorted(gains.values(), reverse=True)[:DEPTH])
    return {
        "ndcg@10": _discounted(found) / ideal if gains else 0,
        "recall@10": sum(gain > 0 for gain in found) / len(gains) if gains else 0,
        "mrr@10": next((1 / rank for rank, gain in enumerate(found, 1) if gain), 0),
    }


def _discounted(gains: Iterable[float]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, 1))

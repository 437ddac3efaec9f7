"""Embedding a query in the client. SQL says which texts that takes, and with what weights."""

import json
from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import TYPE_CHECKING

from ragsql.aliases import Json
from ragsql.database.connection import Database
from ragsql.storage import statements as sql

if TYPE_CHECKING:
    from ragsql.storage.collection import Setup


def wants_vector(request: Json) -> bool:
    query, mode = request.get("query"), request.get("mode")
    is_wanted = mode == "dense" or (mode != "keyword" and not request.get("quick"))
    return is_wanted and isinstance(query, str) and bool(query.strip())


def embedded(database: Database, request: Json, setups: Sequence["Setup"]) -> Json:
    """The request with its query corrected, and with a vector for each of these embedders.

    They go by name, so that none is used for a collection that has just moved to another.
    """
    if not (setups and wants_vector(request)):
        return request
    wording = database.rows(*sql.wording(request=request))[0]
    vectors = _vectors(database, wording, setups)
    if not wording["is_settled"]:
        wording = database.rows(*sql.wording(request=request | {"embedding": vectors}))[0]
        if wording["query"] != request["query"]:
            vectors = _vectors(database, wording, setups)
    return request | {"query": wording["query"], "typos": False, "embedding": vectors}


def _vectors(database: Database, wording: Json, setups: Sequence["Setup"]) -> Json:
    vectors: Json = {}
    for name, setup in {setup.embedder: setup for setup in setups}.items():
        embed = setup.load_embedder().embed_query
        vectors[name] = embed(wording["query"]).tolist()
        if wording["turns"]:
            turns = zip(wording["weights"], wording["turns"], strict=True)
            earlier = reduce(add, (weight * embed(text) for weight, text in turns)).tolist()
            blend = sql.followed_up(query=str(vectors[name]), earlier=str(earlier))
            vectors[name] = json.loads(database.value(*blend))
    return vectors

"""Putting an embedder's weights in the database, where `ragsql.embed` runs them."""

import logging

from psycopg.types.json import Jsonb

from ragsql import embedders
from ragsql.database.connection import Cursor, Database
from ragsql.database.copying import copy
from ragsql.errors import Error

log = logging.getLogger(__name__)

_PROBE = "Does the café's 2nd Straße-map work?"
_TABLES = ("_model_letters", "_model_pieces", "_model_matrices")


class CannotRunInSqlError(Error):
    def __init__(self, embedder: str, was_tried: bool = False) -> None:
        self.was_tried = was_tried  # It took an export of the model to find out.
        super().__init__(
            f"the embedder {embedder} can't run in SQL, as only a BERT with safetensors can",
            "SQL clients get keyword search, unless they pass the query's vector as embedding.",
        )


def load(database: Database, collection: str) -> None:
    """Lets the collection embed in SQL. Collections with the same embedder share its weights."""
    with database.transaction() as cursor:
        cursor.execute("select ragsql._require_owner('load weights')")
        cursor.execute("select embedder from ragsql._collection(%s)", [collection])
        embedder = cursor.fetchall()[0]["embedder"]
        cursor.execute(
            "update ragsql._collections set wants_weights = true, model_id = %s "
            "where name = %s and embedder = %s",
            [_stored(cursor, embedder), collection, embedder],
        )


def prepare(database: Database, embedder: str) -> None:
    """Stores the weights, if they can run in SQL, for a collection that is about to use them."""
    try:
        with database.transaction() as cursor:
            _stored(cursor, embedder)
    except CannotRunInSqlError as error:
        log.info("%s", error)


def drop(database: Database, collection: str) -> None:
    """Stops the collection embedding in SQL, and deletes the weights that none uses any more."""
    with database.transaction() as cursor:
        cursor.execute(
            "select ragsql._require_owner('drop weights'), ragsql._collection(%s)", [collection]
        )
        cursor.execute(
            "update ragsql._collections set wants_weights = false, model_id = null where name = %s",
            [collection],
        )
        cursor.execute(
            """delete from ragsql._models as m
               where not exists (select from ragsql._collections where model_id = m.id)"""
        )
        for table in _TABLES:
            cursor.execute(
                f"delete from ragsql.{table} where model_id not in (select id from ragsql._models)"
            )


def _stored(cursor: Cursor, embedder: str) -> int:
    cursor.execute("lock table ragsql._models in share row exclusive mode")
    cursor.execute("select id from ragsql._models where embedder = %s", [embedder])
    return int(found["id"]) if (found := cursor.fetchone()) else _store(cursor, embedder)


def _store(cursor: Cursor, name: str) -> int:
    from ragsql.embedders.export import Export
    from ragsql.embedders.local import LocalEmbedder

    embedder = embedders.load(name) if embedders.is_local(name) else None
    if not isinstance(embedder, LocalEmbedder) or not embedder.checkpoint.weights:
        raise CannotRunInSqlError(name)
    export = Export(embedder.checkpoint, embedder.checkpoint.weights)
    if not export.has_known_tokenizer:
        raise CannotRunInSqlError(name, was_tried=True)
    log.info("Loading %s into the database, so that SQL can embed queries", name)
    cursor.execute(
        "insert into ragsql._models (embedder, config) values (%s, %s) returning id",
        [name, Jsonb(export.config())],
    )
    model: int = cursor.fetchall()[0]["id"]
    letters, pieces, matrices = _TABLES
    copy(cursor, f"ragsql.{letters}", ((model, *row) for row in export.letters()))
    copy(cursor, f"ragsql.{pieces}", ((model, *row) for row in export.pieces()))
    copy(cursor, f"ragsql.{matrices}", ((model, key, list(m)) for key, m in export.matrices()))

    # A model may differ from a plain BERT in a way that its config does not show.
    cursor.execute(
        """select ragsql._encode(m, (m.config ->> 'prompt') || %s)::real[] as vector
           from ragsql._models as m where id = %s""",
        [_PROBE, model],
    )
    vector = cursor.fetchall()[0]["vector"]
    if not vector or embedder.embed_query(_PROBE) @ vector < 0.9999:
        raise CannotRunInSqlError(name, was_tried=True)
    return model

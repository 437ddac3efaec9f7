"""An embedder in the database: its pinned revision, and the weights that `ragsql.embed` runs."""

import logging

from ragsql.database.connection import Database
from ragsql.database.cursors import Cursor
from ragsql.errors import Error
from ragsql.models import embedders
from ragsql.storage import statements as sql

log = logging.getLogger(__name__)

_PROBE = "Does the café's 2nd Straße-map work?"
_PIECES_AT_ONCE = 10_000


class CannotRunInSqlError(Error):
    def __init__(self, embedder: str, was_tried: bool = False) -> None:
        self.was_tried = was_tried  # It took an export of the model to find out.
        super().__init__(
            f"the embedder {embedder} can't run in SQL, as only a BERT with safetensors can",
            "SQL clients get keyword search, unless they pass the query's vector as embedding.",
        )


def pin(database: Database, name: str) -> embedders.Embedder:
    """The embedder at the revision that this database holds it to, or from now on will."""
    revision = database.value(*sql.pin_embedder(embedder=name))
    if not revision and embedders.is_on_hub(name):
        revision = embedders.revision(name)
    dimensions = embedders.load(name, revision).dimensions
    pinning = sql.pin_embedder(embedder=name, revision=revision, dimensions=dimensions)
    return embedders.load(name, database.value(*pinning))


def store(database: Database, name: str) -> int:
    """The id of an embedder's weights. Collections with the same embedder share them."""
    embedder = pin(database, name) if embedders.is_local(name) else None
    with database.for_upkeep(lock_timeout="0").transaction() as cursor:
        return int(cursor.value(*sql.claim_model(embedder=name)) or _add(cursor, name, embedder))


def _add(cursor: Cursor, name: str, embedder: embedders.Embedder | None) -> int:
    if embedder is None:  # It is on a server, and ONNX Runtime need not load to say so.
        raise CannotRunInSqlError(name)

    import numpy as np

    from ragsql.models.embedders.export import Export
    from ragsql.models.embedders.local import LocalEmbedder

    if not isinstance(embedder, LocalEmbedder) or not embedder.checkpoint.weights:
        raise CannotRunInSqlError(name)
    export = Export(embedder.checkpoint, embedder.checkpoint.weights)
    if not export.has_known_tokenizer:
        raise CannotRunInSqlError(name, was_tried=True)

    log.info("Loading %s into the database, so that SQL can embed queries", name)
    codes, templates = map(list, zip(*export.letters(), strict=True))
    model: int = cursor.value(
        *sql.add_model(
            embedder=name, config=export.config(), first_codes=codes, templates=templates
        )
    )
    vocabulary = list(export.pieces())
    for start in range(0, len(vocabulary), _PIECES_AT_ONCE):
        pieces, likelihoods, vectors = zip(
            *vocabulary[start : start + _PIECES_AT_ONCE], strict=True
        )
        cursor.execute(
            *sql.add_pieces(
                model=model,
                pieces=list(pieces),
                log_probabilities=list(likelihoods),
                embeddings=np.array(vectors),
            )
        )
    for key, matrix in export.matrices():
        cursor.execute(*sql.add_matrix(model=model, matrix=key, vectors=matrix))

    # A model may differ from a plain BERT in a way that its config does not show.
    vector = cursor.value(*sql.finish_model(model=model, query=_PROBE))
    if not vector or embedder.embed_query(_PROBE) @ vector < 0.9999:
        raise CannotRunInSqlError(name, was_tried=True)
    return model

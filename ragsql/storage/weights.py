"""An embedder in the database: its pinned revision, and the weights that `ragsql.embed` runs."""

import logging

from ragsql.database.connection import Database
from ragsql.errors import Error
from ragsql.models import embedders
from ragsql.storage import statements as sql

log = logging.getLogger(__name__)

_PROBE = "Does the café's 2nd Straße-map work?"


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


def store(database: Database, name: str) -> None:
    """Stores an embedder's weights, unless they are there: its collections share them."""
    if database.rows(*sql.pin_embedder(embedder=name))[0]["has_weights"]:
        return
    if not embedders.is_local(name):  # ONNX Runtime need not load to say so.
        raise CannotRunInSqlError(name)

    from ragsql.models.embedders.export import Export
    from ragsql.models.embedders.local import LocalEmbedder

    embedder = pin(database, name)
    if not isinstance(embedder, LocalEmbedder) or not embedder.checkpoint.weights:
        raise CannotRunInSqlError(name)
    export = Export(embedder.checkpoint, embedder.checkpoint.weights)
    if not export.has_known_tokenizer:
        raise CannotRunInSqlError(name, was_tried=True)

    codes, templates = map(list, zip(*export.letters(), strict=True))
    adding = sql.add_model(
        embedder=name, config=export.config(), first_codes=codes, templates=templates
    )
    with database.for_upkeep(lock_timeout="0").transaction() as cursor:
        if not (model := cursor.value(*adding)):  # Another has stored them meanwhile.
            return
        log.info("Loading %s into the database, so that SQL can embed queries", name)
        for part in export.parts():
            cursor.execute(*sql.add_weights(model=model, **part))
        # A model may differ from a plain BERT in a way that its config does not show.
        vector = cursor.value(*sql.finish_model(model=model, query=_PROBE))
        if not vector or embedder.embed_query(_PROBE) @ vector < 0.9999:
            raise CannotRunInSqlError(name, was_tried=True)

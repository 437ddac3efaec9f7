"""Listing, showing and deleting what a database holds."""

import os

from ragsql.collections import Collection
from ragsql.database.connection import Database
from ragsql.errors import Error
from ragsql.records import Json, Progress
from ragsql.settings import DEFAULT_COLLECTION
from ragsql.text import storable


class Collections:
    def __init__(self, database: Database) -> None:
        self._database = database

    def list(self) -> list[Json]:
        rows = self._database.rows("select name from ragsql.collections order by name")
        return [self.show(row["name"]) for row in rows]

    def show(self, name: str = DEFAULT_COLLECTION) -> Json:
        layout = Collection(self._database, name).layout()
        return self._database.rows(
            f"""select name, embedder, dimensions, language, dense_weight, embeds_in_sql,
                       next_embedder, created_at,
                       (select count(*) from {layout.documents}) as documents,
                       (select coalesce(sum(chunks), 0)::bigint from {layout.totals}) as chunks
                from ragsql.collections where name = %s""",
            [name],
        )[0]

    def create(
        self,
        name: str,
        *,
        embedder: str | None = None,
        language: str | None = None,
        dense_weight: float | None = None,
        weights: bool = True,
    ) -> bool:
        """Returns False if it was there already. Without `weights`, SQL can't embed its queries."""
        return Collection(self._database, name).ensure(embedder, language, dense_weight, weights)

    def delete(self, name: str) -> None:
        self._database.rows("select ragsql.drop_collection(name => %s)", [storable(name)])

    def reembed(self, name: str, embedder: str, *, progress: Progress | None = None) -> int:
        """Moves to another embedder, and returns how many chunks that took."""
        from ragsql.ingest.reembed import reembed

        return reembed(Collection(self._database, name), embedder, progress)

    def load_weights(self, name: str = DEFAULT_COLLECTION) -> None:
        from ragsql import weights

        weights.load(self._database, name)

    def drop_weights(self, name: str = DEFAULT_COLLECTION) -> None:
        from ragsql import weights

        weights.drop(self._database, name)


class Documents:
    def __init__(self, database: Database) -> None:
        self._database = database

    def list(self, collection: str = DEFAULT_COLLECTION) -> list[Json]:
        Collection(self._database, collection).layout()
        return self._database.rows(
            """select id, uri, title, metadata, status, error, updated_at
               from ragsql.documents where collection = %s order by uri""",
            [collection],
        )

    def show(self, uri: str, collection: str = DEFAULT_COLLECTION) -> Json:
        """A document with its parents, and their chunks."""
        document = self._find(uri, collection)
        parents = self._database.rows(
            """select id, position, heading, page, start_line, end_line, content, (
                   select jsonb_agg(to_jsonb(k) order by position)
                   from (select id, position, start_line, end_line, content
                         from {layout.chunks} where parent_id = p.id) as k) as chunks
               from {layout.parents} as p where document_id = %s order by position""".format(
                layout=Collection(self._database, collection).layout()
            ),
            [document["id"]],
        )
        return document | {"parents": parents}

    def delete(self, uri: str, collection: str = DEFAULT_COLLECTION) -> None:
        self._database.rows(
            "select ragsql.delete_document(uri => %s, collection => %s)",
            [self._find(uri, collection)["uri"], collection],
        )

    def _find(self, uri: str, collection: str) -> Json:
        """By its uri, or by its file's path as one would type it."""
        Collection(self._database, collection).layout()
        uri = storable(uri)
        for row in self._database.rows(
            """select id, uri, title, metadata, status, error, updated_at from ragsql.documents
               where collection = %s and uri in (%s, %s) order by uri = %s desc""",
            [collection, uri, os.path.realpath(uri), uri],
        ):
            return row
        raise Error(
            f'collection "{collection}" has no document "{uri}"',
            f"List them with: ragsql documents list -c {collection}",
        )

"""Listing, showing and deleting what a database holds."""

import builtins
import hashlib
import os
import shlex
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from psycopg.types.json import Jsonb

from ragsql.aliases import Json, Progress
from ragsql.database.connection import Database
from ragsql.errors import Error, NotFoundError, UsageError, require, require_within
from ragsql.filters import Filters
from ragsql.settings import DEFAULT_COLLECTION
from ragsql.storage import languages
from ragsql.storage import statements as sql
from ragsql.storage.collection import Collection
from ragsql.text import storable

AnyPath = str | os.PathLike[str]


class Collections:
    def __init__(self, database: Database) -> None:
        self._database = database

    def list(self) -> list[Json]:
        return [self.show(name) for name in self._database.column(*sql.collection_names)]

    def show(self, name: str = DEFAULT_COLLECTION) -> Json:
        return Collection(self._database, name).rows(sql.summary)[0]

    def status(self) -> builtins.list[Json]:
        """The rows of `ragsql.collection_status`."""
        return self._database.rows(*sql.collection_status)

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
        self._database.rows(*sql.drop_collection(name=storable(name)))

    def rename(self, name: str, new_name: str, *, replace: bool = False) -> str | None:
        """With `replace`, it takes the place of the collection that has the new name.

        Grants, sessions and the log stay with that name. Returns the name that the old one has now.
        """
        from ragsql.storage.renaming import rename

        require(str, new_name=new_name)
        self._database.require_pool()
        return rename(Collection(self._database, name), storable(new_name), bool(replace))

    def export(self, name: str, file: AnyPath, *, weights: bool = True) -> None:
        """Writes it to a file, with its embedder's `weights` if SQL embeds its queries."""
        from ragsql.storage.exports import export

        self._database.require_pool()
        export(Collection(self._database, name), Path(file), bool(weights))

    def import_(self, file: AnyPath, name: str | None = None) -> str:
        """Makes a collection of an export, by default under the name that it had. Returns that."""
        from ragsql.storage.exports import import_

        self._database.require_pool()
        return import_(self._database, Path(file), name)

    def reembed(self, name: str, embedder: str, *, progress: Progress | None = None) -> int:
        """Moves to another embedder, and returns how many chunks that took."""
        from ragsql.ingest.upkeep.reembed import reembed

        return reembed(Collection(self._database, name).for_upkeep(), embedder, progress)

    def advice(self, name: str = DEFAULT_COLLECTION) -> str | None:
        """How to switch, if its embedder does not know the languages of its visible documents."""
        advice = languages.advice(Collection(self._database, name))
        return str(advice) if advice else None

    def reindex(self, name: str = DEFAULT_COLLECTION, *, progress: Progress | None = None) -> int:
        """Rebuilds the keyword index, and returns how many parents that took.

        Documents with no file behind them are also cut again, if an older release cut them.
        """
        from ragsql.ingest.upkeep import health, reindex, worker

        collection = Collection(self._database, name).for_upkeep()
        parents = reindex.reindex(collection, progress)
        if health.requeue_outdated(collection):
            for problem in worker.drain(self._database, name).failed:
                raise Error(f"{problem.uri}: {problem.reason}", "Mend that, and run this again.")
        return parents

    def synonyms(self, name: str = DEFAULT_COLLECTION) -> builtins.list[builtins.list[str]]:
        return list(Collection(self._database, name).value(sql.synonym_groups))

    def set_synonyms(self, name: str, groups: Sequence[Sequence[str]]) -> None:
        """Replaces them all. The words and phrases of a group stand for each other."""
        setting = sql.set_synonyms(collection=storable(name), groups=Jsonb(storable(groups)))
        self._database.rows(*setting)

    def load_weights(self, name: str = DEFAULT_COLLECTION) -> None:
        Collection(self._database, name).load_weights()

    def drop_weights(self, name: str = DEFAULT_COLLECTION) -> None:
        Collection(self._database, name).for_upkeep().rows(sql.use_weights, is_wanted=False)


class Documents:
    def __init__(self, database: Database) -> None:
        self._database = database

    def list(
        self,
        collection: str = DEFAULT_COLLECTION,
        *,
        where: str | None = None,
        limit: int | None = None,
    ) -> list[Json]:
        """In the order of their uris."""
        if limit is not None:
            require_within(range(2**63), limit=limit)
        stored = Collection(self._database, collection)
        return stored.rows(sql.list_documents, request=Filters.of(where).request, size=limit)

    def show(self, uri: str, collection: str = DEFAULT_COLLECTION) -> Json:
        """A document with its parents, and their chunks."""
        document = self._find(uri, collection, "parents")
        return {key: document[key] for key in document if key not in ("content", "path", "sha256")}

    def text(self, uri: str, collection: str = DEFAULT_COLLECTION) -> str:
        """A document's whole text, as its reader gave it."""
        return self._find(uri, collection, "text")["content"] or ""

    def original(self, uri: str, collection: str = DEFAULT_COLLECTION) -> Path | None:
        """The file that a document was ingested from, if it is on this machine and unchanged.

        A writer can store any path, but not the hash of a file that it has never read.
        """
        found = self._find(uri, collection, "file")
        with suppress(OSError, ValueError):
            if found["path"] and (path := Path(os.fsdecode(found["path"]))).is_file():
                with path.open("rb") as file:
                    is_same = hashlib.file_digest(file, "sha256").digest() == found["sha256"]
                return path if is_same else None
        return None

    def around(
        self,
        parent_id: int,
        collection: str = DEFAULT_COLLECTION,
        *,
        reach: int = 1,
        where: str | None = None,
    ) -> builtins.list[Json]:
        """A hit's parent with `reach` others on either side, in the document's order."""
        return Collection(self._database, collection).around(parent_id, reach, Filters.of(where))

    def reading(
        self, uri: str, collection: str, parent_id: int | None, quote: str | None, reach: int
    ) -> Json:
        """For the web page alone: a document with its parents and rows around one passage."""
        require_within(range(2**63), parent_id=parent_id or 0)
        given = {"wanted_uri": uri, "parent_id": parent_id, "quote": quote, "reach": reach}
        if rows := Collection(self._database, collection).rows(
            sql.document_near, **storable(given)
        ):
            return rows[0]
        raise _missing(uri, collection)

    def delete(
        self,
        uri: str | Sequence[str] | None = None,
        collection: str = DEFAULT_COLLECTION,
        *,
        where: str | None = None,
    ) -> int:
        """Deletes one, those of a list, or those that pass a condition, and returns how many.

        A file's document stays out until that file is named to an ingest.
        """
        if (uri is None) == (where is None):
            raise UsageError("name the documents in one way", "Pass a uri, or else where.")
        if isinstance(uri, str):
            uris = [self._find(uri, collection)["uri"]]
        elif uri is None:
            uris = [row["uri"] for row in self.list(collection, where=where)]
        else:
            uris = storable([*uri])
        deleted = self._database.value(*sql.delete_documents(collection=collection, uris=uris))
        if self._database.is_pooled:  # In a caller's own transaction, this is left to a worker.
            self._database.rows(*sql.erase_deleted(c=collection))
        return int(deleted)

    def _find(self, uri: str, collection: str, part: str | None = None) -> Json:
        """By its uri, or by its file's path as one would type it."""
        typed = [uri := storable(uri), storable(os.path.realpath(uri))]
        uris = typed + [unicodedata.normalize(form, u) for u in typed for form in ("NFC", "NFD")]
        if rows := Collection(self._database, collection).rows(sql.document, uris=uris, part=part):
            return rows[0]
        raise _missing(uri, collection)


def _missing(uri: str, collection: str) -> Error:
    return NotFoundError(
        f'collection "{collection}" has no document "{uri}"',
        f"List them with: ragsql documents list -c {shlex.quote(collection)}",
    )


class StoredPaths:
    """The folders, files and web addresses that were named to an ingest."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def list(self, collection: str = DEFAULT_COLLECTION) -> list[Json]:
        from ragsql.ingest.paths import editing

        return editing.listed(Collection(self._database, collection))

    def move(self, old: AnyPath, new: AnyPath, collection: str = DEFAULT_COLLECTION) -> int:
        """Says that a path is now at another place. Returns how many documents it has."""
        from ragsql.ingest.paths import editing

        return editing.move(Collection(self._database, collection).for_upkeep(), old, new)

    def forget(
        self, path: AnyPath, collection: str = DEFAULT_COLLECTION, *, dry_run: bool = False
    ) -> int:
        """Deletes a path's documents, and returns how many. Its files stay."""
        from ragsql.ingest.paths import editing

        return editing.forget(Collection(self._database, collection).for_upkeep(), path, dry_run)

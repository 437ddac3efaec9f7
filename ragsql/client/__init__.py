"""The one object through which Python programs and the commands use ragsql."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack

from ragsql.aliases import Json, Progress
from ragsql.client.catalog import Collections, Documents, StoredPaths
from ragsql.database import probe, schema
from ragsql.database.askers import Name
from ragsql.database.connection import Database, open_database
from ragsql.database.lending import Lent, SyncLent
from ragsql.errors import UsageError, require
from ragsql.filters import Filters
from ragsql.ingest.report import IngestReport
from ragsql.settings import DEFAULT_COLLECTION
from ragsql.storage import statements as sql
from ragsql.storage.collection import Collection
from ragsql.storage.hits import Hits
from ragsql.storage.search import Searcher
from ragsql.storage.search_log import SearchLog
from ragsql.text import storable

if TYPE_CHECKING:
    from ragsql.agent import Agent, AgentOptions
    from ragsql.agent.scope import Scope
    from ragsql.evaluation.results import Evaluation
    from ragsql.ingest.paths.request import IngestOptions, Paths
    from ragsql.local.downloads import Consent
    from ragsql.models.chat import ChatModel
    from ragsql.storage.sessions import Sessions

Access = Literal["read", "write"]


def connect(database: str | SyncLent | None = None, *, embed_in_sql: bool = False) -> Client:
    """A client on a URL or on your own connection; else on $RAGSQL_DATABASE_URL, or embedded.

    With `embed_in_sql` the database embeds the queries where it can. That is slower for each, but
    saves loading a model.
    """
    return Client(opened(database), embed_in_sql)


def opened(source: str | Lent | None) -> Database:
    """The database, with a schema that suits this client."""
    database = open_database(source)
    try:
        schema.ensure(database)
    except BaseException:
        database.close()
        raise
    return database


class Client:
    """Safe to share between threads. Make one with `connect`."""

    collections: Collections
    documents: Documents
    paths: StoredPaths
    log: SearchLog

    def __init__(self, database: Database, embed_in_sql: bool = False) -> None:
        self._database, self._embed_in_sql = database, embed_in_sql
        self._searcher = Searcher(database, embed_in_sql)
        self.collections = Collections(database)
        self.documents = Documents(database)
        self.paths = StoredPaths(database)
        self.log = SearchLog(database)

    @property
    def url(self) -> str:
        """For another driver to connect with."""
        return self._database.url

    @property
    def sessions(self) -> Sessions:
        from ragsql.storage.sessions import Sessions

        return Sessions(self._database)

    def scoped(
        self, *, tenant: Name | None = None, user: Name | None = None, allows_shared: bool = False
    ) -> Client:
        """A client for one request, which sees one tenant's rows and one user's sessions.

        It shares this one's connections and caches, and needs no closing. With `allows_shared`, it
        may also read a collection that has no tenants by itself.
        """
        return self._on(self._for(tenant, user, allows_shared))

    def using(self, connection: Lent) -> Client:
        """A client for one request, on your own connection and inside its transaction.

        That is one of psycopg 3, or `django.db.connection`, to the same database.
        """
        return self._on(self._database.using(connection))

    def ingest(
        self,
        paths: Paths | None = None,
        collection: str = DEFAULT_COLLECTION,
        **options: Unpack[IngestOptions],
    ) -> IngestReport:
        """Brings a collection in step with these paths, or else with all that it remembers."""
        from ragsql.ingest.paths.request import Request
        from ragsql.ingest.syncing import runs

        return runs.run(self._collection(collection), Request.of(paths, options))

    def watch(
        self,
        paths: Paths | None = None,
        collection: str = DEFAULT_COLLECTION,
        *,
        stop: threading.Event | None = None,
        **options: Unpack[IngestOptions],
    ) -> Iterator[IngestReport]:
        """Ingests now and after every change, with a report each time, until `stop` is set."""
        from ragsql.ingest.paths.request import Request
        from ragsql.ingest.syncing.watch import watch

        request = Request.of(paths, options)
        return watch(self._collection(collection), request, stop or threading.Event())

    def add(
        self,
        uri: str,
        content: str,
        collection: str = DEFAULT_COLLECTION,
        *,
        title: str | None = None,
        metadata: Json | None = None,
    ) -> IngestReport:
        """Adds or replaces a document that has no file behind it."""
        from ragsql.ingest.writing import texts

        return texts.add(self._collection(collection), uri, content, title, metadata or {})

    def follow(
        self,
        table: str,
        collection: str = DEFAULT_COLLECTION,
        *,
        content: Sequence[str],
        title: str | None = None,
        metadata: Sequence[str] = (),
        columns: Mapping[str, str] | None = None,
        watch: Mapping[str, str] | None = None,
        where: str | None = None,
        formats: Mapping[str, str | Mapping[str, str]] | None = None,
        tenant: str | None = None,
        expose: Sequence[str] = (),
        embedder: str | None = None,
        progress: Progress | None = None,
    ) -> IngestReport:
        """Keeps a collection in step with a table from now on, and takes in the rows it has.

        The arguments from `columns` to `expose` are the options of `ragsql.follow_table`.
        """
        from ragsql.ingest.upkeep.follow import follow

        def listed(names: Sequence[str]) -> list[str]:
            return [names] if isinstance(names, str) else list(names)

        options = {
            "columns": columns,
            "watch": watch,
            "where": where,
            "formats": formats,
            "tenant": tenant,
            "expose": listed(expose),
        }
        layout = {
            "content": listed(content),
            "title": title,
            "metadata": listed(metadata),
            "options": {key: value for key, value in options.items() if value},
        }
        return follow(self._collection(collection), table, layout, embedder, progress)

    def unfollow(self, collection: str = DEFAULT_COLLECTION) -> None:
        """Frees the table. The documents stay, hidden from everyone until it is followed again."""
        self._database.rows(*sql.unfollow_table(collection=collection))

    def search(
        self,
        query: str,
        collection: str = DEFAULT_COLLECTION,
        k: int = 10,
        *,
        where: str | None = None,
        metadata: Json | None = None,
        filter: str | None = None,
        mode: str = "hybrid",
        dense_weight: float | None = None,
        embedding: Sequence[float] | None = None,
        tenant: Name | None = None,
        options: Json | None = None,
    ) -> Hits:
        """The hits of `ragsql.search`. `where` is a SQL condition on the documents' metadata."""
        require(str, query=query, collection=collection)
        require(dict, options=options)
        arguments: Json = {"query": query, "collection": collection, "k": k, "mode": mode}
        arguments |= {"dense_weight": dense_weight, "embedding": embedding}
        arguments |= Filters.of(where, metadata, filter).request
        for key in (options or {}).keys() & {*arguments, "sort", "facets", "counts"}:
            raise UsageError(f'unknown option "{key}"', "Pass it as an argument, or to find.")
        return self._searcher.on(self._for(tenant)).search(**options or {}, **arguments)

    def find(
        self,
        /,
        query: str | None = None,
        *,
        where: str | Json | None = None,
        tenant: Name | None = None,
        **request: Any,
    ) -> Json:
        """The response of `ragsql.find`: a page of hits, and the counts that go with it."""
        request |= Filters.of(where).request
        return self._searcher.on(self._for(tenant)).find(query=query, **request)

    def describe(
        self,
        /,
        collection: str = DEFAULT_COLLECTION,
        *,
        where: str | Json | None = None,
        tenant: Name | None = None,
        **filters: Any,
    ) -> Json:
        """What `ragsql.describe` tells of the documents that pass the filters of `find`."""
        require(str, collection=collection)
        filters |= Filters.of(where).request
        asking = sql.describe(collection=storable(collection), options=storable(filters))
        return dict(self._for(tenant).value(*asking))

    def matching_words(
        self, query: str, text: str, collection: str = DEFAULT_COLLECTION
    ) -> list[str]:
        """The words of `text` that keyword search takes for words of `query`, to mark them."""
        return self._collection(collection).matching_words(query, text)

    def agent(
        self,
        session: str | None = None,
        *,
        collection: str | Sequence[str] | None = None,
        tenant: Name | None = None,
        **options: Unpack[AgentOptions],
    ) -> Agent:
        """A chat agent. A stored session is resumed, by default in its collection and scope."""
        from ragsql.agent import build
        from ragsql.storage.sessions import Sessions

        database = self._for(tenant)
        collection = collection or (session and Sessions(database).collections(session))
        collections = self._collections(database, collection or DEFAULT_COLLECTION)
        return build(collections, session, **options)

    def scope(
        self, collection: str | Sequence[str] = DEFAULT_COLLECTION, *, where: str | None = None
    ) -> Scope:
        """The documents that ragsql's tools may reach, for a server that lends those tools."""
        from ragsql.agent.scope import Scope

        return Scope.of(self._collections(self._database, collection), Filters.of(where))

    def evaluate(
        self,
        path: str | os.PathLike[str],
        collection: str | None = None,
        *,
        embedder: str | None = None,
        language: str | None = None,
        progress: Progress | None = None,
    ) -> Evaluation:
        """Relevance and latency of each kind of search, on a BEIR folder or a file of questions."""
        from ragsql import evaluation

        options: IngestOptions = {"embedder": embedder, "language": language, "progress": progress}
        return evaluation.evaluate(self._database, os.fspath(path), collection, options)

    def generate_questions(
        self,
        path: str | os.PathLike[str],
        count: int,
        collection: str = DEFAULT_COLLECTION,
        *,
        model: str | ChatModel | None = None,
        base_url: str | None = None,
        options: Json | None = None,
        timeout: float | None = None,
        download: Consent | None = None,
        progress: Progress | None = None,
    ) -> int:
        """Has the chat model write a new file for `evaluate`. Returns how many questions it has."""
        from ragsql.agent.quizzing import Quizzer
        from ragsql.evaluation import generating

        quizzer = partial(
            Quizzer,
            model=model,
            base_url=base_url,
            options=options,
            timeout=timeout,
            download=download,
        )
        return generating.generate(
            self._collection(collection), Path(path), count, quizzer, progress
        )

    def drain(self, collection: str | None = None) -> IngestReport:
        """Cuts and embeds the documents that `ragsql.put_document` left waiting."""
        from ragsql.ingest.upkeep import worker

        return worker.drain(self._database, collection)

    def work(
        self, collection: str | None = None, *, stop: threading.Event | None = None
    ) -> Iterator[IngestReport]:
        """Drains whenever documents wait, with a report each time, until `stop` is set."""
        from ragsql.ingest.upkeep import worker

        return worker.serve(self._database, collection, stop or threading.Event())

    def grant(
        self, role: str, collection: str = DEFAULT_COLLECTION, access: Access = "read"
    ) -> None:
        self._database.rows(*sql.grant_access(role=role, collection=collection, access=access))

    def revoke(
        self, role: str, collection: str = DEFAULT_COLLECTION, access: Access = "read"
    ) -> None:
        """Revoking "read" takes every right, and revoking "write" leaves that to read."""
        self._database.rows(*sql.revoke_access(role=role, collection=collection, access=access))

    def health(self) -> probe.Health:
        """Whether the database answers. It returns within a second, whatever happens."""
        return probe.health(self._database)

    def close(self) -> None:
        """Closes the client's own connections. A borrowed one stays open."""
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _on(self, database: Database) -> Client:
        other = Client(database, self._embed_in_sql)
        other._searcher = self._searcher.on(database)
        return other

    def _for(
        self, tenant: Name | None, user: Name | None = None, allows_shared: bool = False
    ) -> Database:
        return self._database.asked_by(self._database.asker.narrowed(tenant, user, allows_shared))

    def _collections(self, database: Database, names: str | Sequence[str]) -> list[Collection]:
        listed: Any = names if isinstance(names, list | tuple) else [names]
        return [Collection(database, name, self._embed_in_sql) for name in dict.fromkeys(listed)]

    def _collection(self, name: str) -> Collection:
        return Collection(self._database, name, self._embed_in_sql)

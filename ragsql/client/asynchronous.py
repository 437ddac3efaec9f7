"""The client for async programs. Each call is the sync client's, run on a thread."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Sequence
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, Self, TypeVar, Unpack

import psycopg

from ragsql.client import Client, opened
from ragsql.client.catalog import Collections, Documents, StoredPaths
from ragsql.database.askers import Name
from ragsql.database.lending import is_sync
from ragsql.errors import UsageError
from ragsql.lanes import Lane, in_thread
from ragsql.storage.search_log import SearchLog
from ragsql.storage.sessions import Sessions

if TYPE_CHECKING:
    from pydantic import BaseModel

    from ragsql.agent import Agent, AgentOptions, Answer
    from ragsql.agent.events import Event

P = ParamSpec("P")
R = TypeVar("R")
S = TypeVar("S")


async def connect_async(
    database: str | psycopg.AsyncConnection[Any] | None = None, *, embed_in_sql: bool = False
) -> AsyncClient:
    """Like `connect`. On your own connection, each call is part of your transaction."""
    _refuse_sync(database)
    return AsyncClient(await in_thread(lambda: Client(opened(database), embed_in_sql)))


def _refuse_sync(source: object) -> None:
    if is_sync(source):
        raise UsageError("this is a sync connection", "Use ragsql.connect.")


class _Async(Generic[S]):
    def __init__(self, sync: S) -> None:
        self._sync = sync


def _threaded(
    method: Callable[Concatenate[S, P], R],
) -> Callable[Concatenate[_Async[S], P], Coroutine[Any, Any, R]]:
    @wraps(method)
    async def call(self: _Async[S], /, *arguments: P.args, **options: P.kwargs) -> R:
        return await in_thread(partial(method, self._sync, *arguments, **options))

    return call


class AsyncCollections(_Async[Collections]):
    list = _threaded(Collections.list)
    show = _threaded(Collections.show)
    status = _threaded(Collections.status)


class AsyncDocuments(_Async[Documents]):
    list = _threaded(Documents.list)
    show = _threaded(Documents.show)
    text = _threaded(Documents.text)
    original = _threaded(Documents.original)
    around = _threaded(Documents.around)
    reading = _threaded(Documents.reading)
    delete = _threaded(Documents.delete)


class AsyncPaths(_Async[StoredPaths]):
    list = _threaded(StoredPaths.list)


class AsyncSessions(_Async[Sessions]):
    list = _threaded(Sessions.list)
    search = _threaded(Sessions.search)
    get = _threaded(Sessions.get)
    scope = _threaded(Sessions.scope)
    delete = _threaded(Sessions.delete)


class AsyncSearchLog(_Async[SearchLog]):
    turn_on = _threaded(SearchLog.turn_on)
    turn_off = _threaded(SearchLog.turn_off)
    status = _threaded(SearchLog.status)
    queries = _threaded(SearchLog.queries)
    add = _threaded(SearchLog.add)


class AsyncClient(_Async[Client]):
    """Safe to share between tasks. Make one with `connect_async`."""

    search = _threaded(Client.search)
    find = _threaded(Client.find)
    describe = _threaded(Client.describe)
    matching_words = _threaded(Client.matching_words)
    add = _threaded(Client.add)
    health = _threaded(Client.health)
    close = _threaded(Client.close)

    @property
    def collections(self) -> AsyncCollections:
        return AsyncCollections(self._sync.collections)

    @property
    def documents(self) -> AsyncDocuments:
        return AsyncDocuments(self._sync.documents)

    @property
    def paths(self) -> AsyncPaths:
        return AsyncPaths(self._sync.paths)

    @property
    def sessions(self) -> AsyncSessions:
        return AsyncSessions(self._sync.sessions)

    @property
    def log(self) -> AsyncSearchLog:
        return AsyncSearchLog(self._sync.log)

    def scoped(
        self, *, tenant: Name | None = None, user: Name | None = None, allows_shared: bool = False
    ) -> AsyncClient:
        """Like `Client.scoped`. There is nothing to await."""
        return AsyncClient(self._sync.scoped(tenant=tenant, user=user, allows_shared=allows_shared))

    def using(self, connection: psycopg.AsyncConnection[Any]) -> AsyncClient:
        """Like `Client.using`. There is nothing to await."""
        _refuse_sync(connection)
        return AsyncClient(self._sync.using(connection))

    def agent(
        self,
        session: str | None = None,
        *,
        collection: str | Sequence[str] | None = None,
        tenant: Name | None = None,
        **options: Unpack[AgentOptions],
    ) -> AsyncAgent:
        """A chat agent. It is set up at its first question, or when you await it."""
        scoped = self._sync.scoped(tenant=tenant)
        return AsyncAgent(partial(scoped.agent, session, collection=collection, **options))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class AsyncAgent:
    """One conversation, for one task at a time."""

    def __init__(self, build: Callable[[], Agent]) -> None:
        self._build = build
        self._agent: Agent | None = None

    async def ask(self, question: str, schema: type[BaseModel] | None = None) -> Answer:
        from ragsql.agent import Answer

        events = self.stream(question, schema)
        [answer] = [event async for event in events if isinstance(event, Answer)]
        return answer

    async def stream(
        self, question: str, schema: type[BaseModel] | None = None
    ) -> AsyncGenerator[Event | Answer]:
        """Text, tool calls, results and notices as they come, and last the `Answer`."""
        events = (await self._built()).stream(question, schema)
        with Lane() as lane:
            try:
                while (event := await lane.run(partial(next, events, None))) is not None:
                    yield event
            finally:
                await lane.finish(events.close)

    def __await__(self) -> Generator[Any, None, Self]:
        yield from self._built().__await__()
        return self

    async def _built(self) -> Agent:
        self._agent = self._agent or await in_thread(self._build)
        return self._agent

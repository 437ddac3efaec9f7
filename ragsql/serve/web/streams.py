"""Replies that take long, and work that ends when its client leaves."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from fastapi import Response
from fastapi.responses import StreamingResponse
from sse_starlette import EventSourceResponse
from starlette.types import Receive, Scope, Send

from ragsql.aliases import Json
from ragsql.errors import Error
from ragsql.serve.web.replies import described

T = TypeVar("T")
Emit = Callable[[Json | str], None]  # Any thread may call it.
Work = Callable[[Emit], Coroutine[Any, Any, None]]

KEEP_ALIVE = 15.0  # Seconds. nginx cuts a reply that is silent for 60,
PATIENCE = 45.0  # and so its status can wait no longer than this for an error.


async def while_wanted(receive: Receive, work: Coroutine[Any, Any, T]) -> T | None:
    """The result, or None if the client left first. The request's body must have been read."""

    async def leaving() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        task.cancel()

    task, watch = asyncio.create_task(work), asyncio.create_task(leaving())
    try:
        await asyncio.wait([task])
    finally:
        watch.cancel()
        task.cancel()
    return None if task.cancelled() else task.result()


class Emitted(Response):
    """What some work emits: as server-sent events, or else as one JSON value.

    An error that comes before all else has its status. A later one is emitted last.
    """

    def __init__(self, work: Work, is_stream: bool = True) -> None:
        super().__init__()
        self._work, self._is_stream = work, is_stream

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        loop, queue = asyncio.get_running_loop(), asyncio.Queue[Json | str | None]()

        def emit(event: Json | str | None) -> None:
            loop.call_soon_threadsafe(queue.put_nowait, event)

        work, first = asyncio.create_task(self._work(emit)), asyncio.create_task(queue.get())
        work.add_done_callback(lambda _: emit(None))
        try:
            await while_wanted(receive, asyncio.wait([first], timeout=PATIENCE))
            if first.done() and first.result() is None:
                await work
            await self._reply(_texts(first, queue.get, work))(scope, receive, send)
        finally:
            first.cancel()
            work.cancel()

    def _reply(self, texts: AsyncIterator[str]) -> Response:
        if self._is_stream:
            return EventSourceResponse(texts, ping=KEEP_ALIVE, sep="\n")
        unbuffered = {"X-Accel-Buffering": "no"}  # For nginx. Events have that header too.
        return StreamingResponse(_after_spaces(texts), 200, unbuffered, "application/json")


async def _texts(
    coming: Awaitable[Json | str | None],
    following: Callable[[], Awaitable[Json | str | None]],
    work: Awaitable[None],
) -> AsyncIterator[str]:
    while (event := await coming) is not None:
        yield event if isinstance(event, str) else json.dumps(event)
        coming = following()
    try:
        await work
    except Error as error:
        yield json.dumps({"type": "error"} | described(error))


async def _after_spaces(texts: AsyncIterator[str]) -> AsyncIterator[str]:
    """JSON may start with spaces, which keep a proxy waiting."""
    text = asyncio.ensure_future(anext(texts))
    try:
        while not (await asyncio.wait([text], timeout=KEEP_ALIVE))[0]:
            yield " "
        yield text.result()
    finally:
        text.cancel()

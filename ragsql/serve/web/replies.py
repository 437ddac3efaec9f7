"""Errors as JSON, events as a stream, and work that ends when its client leaves."""

import asyncio
import json
from collections.abc import AsyncGenerator, Coroutine
from contextlib import aclosing
from typing import Any, TypeVar

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from sse_starlette import EventSourceResponse
from starlette.exceptions import HTTPException
from starlette.types import Receive

from ragsql.aliases import Json
from ragsql.errors import Error, NoModelError, UnavailableError

T = TypeVar("T")


def described(message: str, hint: str | None = None) -> Json:
    """In the shape that OpenAI's clients read."""
    return {"error": {"message": str(Error(message, hint))}}


def failure(status: int, message: str, hint: str | None = None) -> JSONResponse:
    return JSONResponse(described(message, hint), status)


async def _ours(_: Request, error: Error) -> JSONResponse:
    return failure(503 if isinstance(error, UnavailableError | NoModelError) else 400, str(error))


async def _invalid(_: Request, error: RequestValidationError) -> JSONResponse:
    faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5])
    return failure(400, "; ".join(faults), "See /openapi.json for what it takes.")


async def _refused(_: Request, error: HTTPException) -> JSONResponse:
    return failure(error.status_code, error.detail)


HANDLERS: dict[Any, Any] = {Error: _ours, RequestValidationError: _invalid, HTTPException: _refused}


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


class Events(EventSourceResponse):
    """Server-sent events, with keep-alive comments. A client that leaves ends them."""

    def __init__(self, events: AsyncGenerator[Json | str]) -> None:
        super().__init__(_data(events), sep="\n")


async def _data(events: AsyncGenerator[Json | str]) -> AsyncGenerator[str]:
    try:
        async with aclosing(events):
            async for event in events:
                yield event if isinstance(event, str) else json.dumps(event)
    except Error as error:
        yield json.dumps({"type": "error"} | described(str(error)))

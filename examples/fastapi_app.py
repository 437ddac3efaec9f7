"""A help desk for many tenants: uvicorn examples.fastapi_app:app

Set up its table with examples/tickets.sql, and keep `ragsql worker` running. DATABASE_URL may
point at PgBouncer in transaction mode. The app trusts the headers X-Tenant and X-User, as one
behind a signing-in proxy would. Put your own check there.
"""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any

from fastapi import Body, Depends, FastAPI, Header, Request
from fastapi.responses import JSONResponse, StreamingResponse
from psycopg import AsyncConnection
from psycopg_pool import AsyncConnectionPool

import ragsql

Field = Annotated[str, Body(embed=True)]


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    options = {"prepare_threshold": None}  # PgBouncer would lose a prepared statement.
    url = os.environ["DATABASE_URL"]
    async with (
        await ragsql.connect_async(url) as app.state.rag,
        AsyncConnectionPool(url, kwargs=options, max_size=10, open=False) as app.state.pool,
    ):
        yield


app = FastAPI(lifespan=lifespan)


class Caller:
    def __init__(self, x_tenant: Annotated[str, Header()], x_user: Annotated[str, Header()]):
        self.tenant, self.user = x_tenant, f"{x_tenant}\n{x_user}"

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[AsyncConnection]:
        """The setting ends with the transaction, so no other request can inherit it."""
        async with app.state.pool.connection() as connection:
            await connection.execute("select set_config('app.tenant', %s, true)", [self.tenant])
            yield connection


@app.post("/tickets")
async def open_ticket(subject: Field, body: Field, caller: Annotated[Caller, Depends()]) -> int:
    async with caller.transaction() as connection:
        insert = "insert into tickets (subject, body) values (%s, %s) returning id"
        [(id,)] = await (await connection.execute(insert, [subject, body])).fetchall()
        return id


@app.get("/search")
async def search(q: str, caller: Annotated[Caller, Depends()]) -> list[dict[str, Any]]:
    async with caller.transaction() as connection:
        rag = app.state.rag.using(connection)
        return [hit.to_dict() for hit in await rag.search(q, "tickets")]


@app.post("/ask")
async def ask(question: Field, caller: Annotated[Caller, Depends()]) -> StreamingResponse:
    async def words() -> AsyncIterator[str]:
        async with caller.transaction() as connection:
            rag = app.state.rag.using(connection).scoped(user=caller.user)
            agent = rag.agent("help", collection="tickets", model=os.getenv("RAGSQL_MODEL"))
            async for event in agent.stream(question):
                if isinstance(event, str):
                    yield event

    return StreamingResponse(words(), media_type="text/plain")


@app.exception_handler(ragsql.Error)
def explain(_: Request, error: ragsql.Error) -> JSONResponse:
    status = 400 if isinstance(error, ragsql.UsageError) else 503
    return JSONResponse({"error": str(error)}, status)

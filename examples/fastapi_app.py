"""A web API with one chat session for each user: uvicorn examples.fastapi_app:app

It trusts the header X-User, as an app behind a signing-in proxy would. Put your own check there.
"""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any

from fastapi import Body, FastAPI, Header, Request
from fastapi.responses import JSONResponse

import ragsql


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    with ragsql.connect() as app.state.rag:  # One client serves every thread.
        yield


app = FastAPI(lifespan=lifespan)


@app.get("/search")
def search(q: str) -> list[dict[str, Any]]:
    return [hit.to_dict() for hit in app.state.rag.search(q)]


@app.post("/ask")
def ask(
    question: Annotated[str, Body(embed=True)], x_user: Annotated[str, Header()]
) -> dict[str, Any]:
    agent: ragsql.Agent = app.state.rag.agent(f"web-{x_user}", model=os.getenv("RAGSQL_MODEL"))
    return agent.ask(question).to_dict()


@app.exception_handler(ragsql.Error)
def explain(_: Request, error: ragsql.Error) -> JSONResponse:
    status = 400 if isinstance(error, ragsql.UsageError) else 503
    return JSONResponse({"error": str(error)}, status)

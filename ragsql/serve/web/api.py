"""The routes under /api. Each passes one call of the client through."""

import asyncio
import hmac
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Body, HTTPException, Request
from fastapi.responses import FileResponse, JSONResponse
from pydantic import BaseModel, ConfigDict, Field, StrictInt

from ragsql.agent import Answer, Notice, Retraction, ToolCall, ToolResult
from ragsql.agent.events import Event
from ragsql.aliases import Json
from ragsql.client.asynchronous import AsyncClient
from ragsql.errors import UsageError
from ragsql.serve.web import rendering
from ragsql.serve.web.replies import Events, while_wanted
from ragsql.settings import DEFAULT_COLLECTION

router = APIRouter()

# Some 250,000 tokens. A body may hold far more, which takes seconds to find too long for the model.
CHAT_CHARACTERS = 1_000_000
TENANT_HEADER = "Ragsql-Tenant"


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid")

    question: str = Field(pattern=r"\S")
    session: str | None = None
    collection: str | None = None
    where: str | None = None
    metadata: Json | None = None
    filter: str | None = None
    tenant: str | StrictInt | None = None


class Searched(BaseModel):
    model_config = ConfigDict(extra="forbid")

    request: Json
    reply: Json


def client(request: Request) -> AsyncClient:
    """The server's tenant, a proxy's header and the request may each name one, and must agree."""
    rag: AsyncClient = request.state.rag
    headers = request.headers.getlist(TENANT_HEADER)
    for named in [
        *(value.encode("latin-1").decode(errors="surrogateescape") for value in headers),
        *request.query_params.getlist("tenant"),
    ]:
        rag = rag.scoped(tenant=named)
    return rag


def require_short(*texts: str) -> None:
    if sum(map(len, texts)) > CHAT_CHARACTERS:
        raise UsageError(
            f"the question or chat is longer than the limit of {CHAT_CHARACTERS:,} characters",
            "Add a long text as a document and ask about it, or start a new chat.",
        )


@router.post("/find")
async def find(
    request: Request, body: Annotated[dict[str, Any], Body(examples=[{"query": "refunds", "k": 5}])]
) -> JSONResponse:
    """The request and the response of `ragsql.find`."""
    return JSONResponse(await while_wanted(request.receive, client(request).find(**body)))


@router.post("/log")
async def log(request: Request, body: Searched) -> bool:
    """Logs a search that was made with `"log": false`, and says if a log took it."""
    return await client(request).log.add(body.request, body.reply)


@router.post("/ask", response_class=Events, status_code=200)
async def ask(request: Request, body: Question) -> Events:
    """Events whose `type` is text, call, result, notice, retraction, answer or error."""
    require_short(body.question)
    scope = body.model_dump(exclude={"question"})
    agent = await client(request).agent(**request.state.chat, **scope)

    async def events() -> AsyncGenerator[Json | str]:
        async with aclosing(agent.stream(body.question)) as stream:
            async for event in stream:
                yield _described(event)

    return Events(events())


def _described(event: Event | Answer) -> Json:
    match event:
        case ToolCall(name, arguments):
            return {"type": "call", "name": name, "arguments": arguments}
        case ToolResult(content, failed=failed):
            return {"type": "result", "content": content, "failed": failed}
        case Retraction(text):
            return {"type": "retraction", "text": text}
        case Notice(text):
            return {"type": "notice", "text": text}
        case Answer(text):
            answer = event.to_dict()
            return {"type": "answer", **answer, "html": rendering.answer(text, answer["sources"])}
    return {"type": "text", "text": event}


@router.get("/collections")
async def collections(request: Request) -> list[Json]:
    """The rows of `ragsql.collection_status`."""
    return await client(request).collections.status()


@router.get("/documents")
async def documents(
    request: Request, collection: str = DEFAULT_COLLECTION, status: str | None = None
) -> list[Json]:
    """A collection's documents, or only those with one status, such as `failed`."""
    listed = await client(request).documents.list(collection)
    return [document for document in listed if status in (None, document["status"])]


@router.get("/document")
async def document(
    request: Request, uri: str, collection: str = DEFAULT_COLLECTION, parent_id: int | None = None
) -> Json:
    """A document's text, and that text as HTML in which one parent is marked."""
    rag = client(request)
    hits = (await rag.find(collection=collection, uris=[uri], k=1))["hits"]
    if not hits:
        raise HTTPException(404, f'collection "{collection}" has no document "{uri}"')
    text = await rag.documents.text(uri, collection)
    passage: Json = {}
    if parent_id is not None:
        with suppress(UsageError):  # The document has changed since the link was made.
            [passage] = await rag.documents.around(parent_id, collection, reach=0)
    original = None
    if uri.lower().endswith(".pdf") and await rag.documents.original(uri, collection):
        signed = {"collection": collection, "uri": uri}
        query = urlencode(signed | {"signature": _signature(request, **signed)})
        original = f"/api/original?{query}#page={passage.get('page') or 1}"
    html = await asyncio.to_thread(rendering.document, uri, text, passage.get("content", ""))
    about = {key: hits[0][key] for key in ("uri", "title", "metadata")}
    return about | {"content": text, "html": html, "original": original}


@router.get("/original", response_class=FileResponse)
async def original(request: Request, collection: str, uri: str, signature: str) -> FileResponse:
    """A PDF, at the address that /api/document gives. A browser's link can't send the token."""
    if not hmac.compare_digest(signature.encode(), _signature(request, collection, uri).encode()):
        raise HTTPException(401, "this link has expired. Open the document again.")
    if not (path := await client(request).documents.original(uri, collection)):
        raise HTTPException(404, "the file has changed or is gone. Run ragsql ingest again.")
    return FileResponse(path, media_type="application/pdf")


def _signature(request: Request, collection: str, uri: str) -> str:
    signed = json.dumps([collection, uri]).encode()
    return hmac.digest(request.state.token.encode(), signed, "sha256").hex()


@router.get("/sessions")
async def sessions(request: Request) -> list[Json]:
    """A summary of each session, the most recent first."""
    return await client(request).sessions.list()


@router.get("/sessions/{name:path}")
async def session(request: Request, name: str) -> Json:
    """A session's turns, each with its answer as HTML too."""
    found = (await client(request).sessions.get(name)).to_dict()
    for turn in found["turns"]:
        turn["html"] = rendering.answer(turn["answer"] or "", turn["sources"])
    return found


@router.delete("/sessions/{name:path}", status_code=204)
async def delete_session(request: Request, name: str) -> None:
    await client(request).sessions.delete(name)

"""The routes that list and open documents."""

import asyncio
import hmac
import json
from contextlib import suppress
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, HTTPException, Query, Request
from fastapi.responses import FileResponse

from ragsql.aliases import Json
from ragsql.client.asynchronous import AsyncClient
from ragsql.errors import NotFoundError
from ragsql.serve.web import links, rendering
from ragsql.serve.web.callers import client
from ragsql.settings import DEFAULT_COLLECTION

router = APIRouter()

REACH = 200_000  # Characters that are drawn on either side of the passage.


@router.get("/documents")
async def documents(
    request: Request, collection: str = DEFAULT_COLLECTION, status: str | None = None
) -> list[Json]:
    """A collection's documents, or only those with one status, such as `failed`."""
    listed = await client(request).documents.list(collection)
    return [document for document in listed if status in (None, document["status"])]


@router.get("/document")
async def document(
    request: Request,
    uri: str,
    collection: str = DEFAULT_COLLECTION,
    parent_id: int | None = None,
    mark: Annotated[list[str] | None, Query()] = None,
    session: str | None = None,
    source: int | None = None,
) -> Json:
    """A document's text, and that text as HTML in which one parent and some words are marked.

    With a `session` and the number of one of its sources, it is marked as that chat quoted it.
    """
    rag = client(request)
    cited = await _cited(rag, session, source, uri) if session else {}
    quote = None if cited.get("query") else cited.get("content")
    stored = await rag.documents.reading(uri, collection, parent_id, quote, REACH)
    passage: Json = next((p for p in stored["parents"] if p["position"] == stored["passage"]), {})
    has_changed = parent_id is not None and passage.get("id") != parent_id
    if quote:
        mark = await rag.matching_words(cited["question"], quote, collection)
    elif cited:  # A query read the whole table.
        stored["passage"] = None
    words = rendering.Words(mark or ())
    is_lost = quote and not passage
    return {key: stored[key] for key in ("uri", "title", "metadata", "content", "error")} | {
        "html": await asyncio.to_thread(rendering.document, stored, words),
        "original": await _original(request, collection, uri, passage.get("page")),
        "has_changed": has_changed,
        "is_one_passage": len(stored["parents"]) == 1 and not stored["next_id"],
        "quoted": rendering.quote(stored | cited, words, stored["is_file"]) if is_lost else None,
    }


async def _cited(rag: AsyncClient, session: str, number: int | None, uri: str) -> Json:
    """A source, with the last question that it answered. It is empty if the chat has gone."""
    with suppress(NotFoundError):
        for turn in reversed((await rag.sessions.get(session)).turns):
            for source in turn.sources:
                if (source["number"], source["uri"]) == (number, uri):
                    return source | {"question": turn.question}
    return {}


@router.get("/link")
async def link(request: Request, uri: str, to: str, collection: str = DEFAULT_COLLECTION) -> Json:
    """The `uri` and the `parent_id` that a link in a document leads to."""
    return await links.followed(client(request), collection, uri, to)


async def _original(request: Request, collection: str, uri: str, page: int | None) -> str | None:
    if uri.lower().endswith(".pdf") and await client(request).documents.original(uri, collection):
        signed = {"collection": collection, "uri": uri}
        query = urlencode(signed | {"signature": _signature(request, **signed)})
        return f"/api/original?{query}#page={page or 1}"
    return None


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

"""The routes that search, and those that tell what a collection holds."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Body, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict

from ragsql.aliases import Json
from ragsql.serve.web import rendering
from ragsql.serve.web.callers import client
from ragsql.serve.web.streams import while_wanted
from ragsql.settings import DEFAULT_COLLECTION

router = APIRouter()


class Searched(BaseModel):
    model_config = ConfigDict(extra="forbid")

    request: Json
    reply: Json


@router.post("/find")
async def find(
    request: Request,
    body: Annotated[dict[str, Any], Body(examples=[{"query": "refunds", "k": 5}])],
    excerpts: bool = False,
) -> JSONResponse:
    """The request and the response of `ragsql.find`. With `excerpts`, each hit also has the
    `words` that matched, and an `excerpt` and a `marked_title` as HTML."""
    found = await while_wanted(request.receive, client(request).find(**body))
    if found and excerpts:
        found["hits"] = await asyncio.to_thread(lambda: [*map(_with_excerpt, found["hits"])])
    return JSONResponse(found)


def _with_excerpt(hit: Json) -> Json:
    title = hit["title"] or hit["uri"].rpartition("/")[2] or hit["uri"]
    matched = [hit["content"][start:end] for start, end in hit["highlights"]]
    matched += [title[start:end] for start, end in hit["title_highlights"]]
    words = rendering.Words(matched)
    shown = {"excerpt": rendering.excerpt(hit, words), "marked_title": words.html(title)}
    return hit | shown | {"words": words.chosen}


@router.post("/log")
async def log(request: Request, body: Searched) -> bool:
    """Logs a search that was made with `"log": false`, and says if a log took it."""
    return await client(request).log.add(body.request, body.reply)


@router.get("/log")
async def logged(request: Request, collection: str = DEFAULT_COLLECTION) -> Json:
    """Whether the log `is_on`, and its lists. Only the schema's owner may read it."""
    log = client(request).log
    return await log.status(collection) | {
        "commonest": await log.queries(collection, "commonest"),
        "nothing_found": await log.queries(collection, "nothing_found"),
        "slowest": await log.queries(collection, "slowest"),
    }


@router.get("/collections")
async def collections(request: Request) -> list[Json]:
    """The rows of `ragsql.collection_status`."""
    return await client(request).collections.status()


@router.get("/describe")
async def describe(request: Request, collection: str = DEFAULT_COLLECTION) -> Json:
    """What `ragsql.describe` tells."""
    return await client(request).describe(collection)


@router.get("/paths")
async def paths(request: Request, collection: str = DEFAULT_COLLECTION) -> list[Json]:
    """The paths that a collection remembers, if the role may write to it."""
    return await client(request).paths.list(collection)

"""The web app: a page and an HTTP API that pass through the async client."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from ragsql import lanes
from ragsql.agent import AgentOptions
from ragsql.client.asynchronous import connect_async
from ragsql.serve.web import chats, completions, documents, health, replies, searches
from ragsql.serve.web.guard import Guard

_LAST_WORDS = 3  # Seconds for the answers that a shutdown cuts off to be stored as such.


def app(database: str | None, token: str, chat: AgentOptions, tenant: str | None = None) -> Guard:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, object]]:
        async with await connect_async(database) as rag:
            scoped = rag.scoped(tenant=tenant, allows_shared=tenant is not None)
            yield {"rag": scoped, "chat": chat, "token": token}
            await lanes.ended(_LAST_WORDS)

    web = FastAPI(
        title="ragsql",
        version=version("ragsql"),
        lifespan=lifespan,
        exception_handlers=replies.HANDLERS,
        docs_url=None,  # Those pages load their scripts from another host.
        redoc_url=None,
    )
    described = [Depends(HTTPBearer(auto_error=False))]  # The guard is what checks it.
    for routes in (searches, documents, chats):
        web.include_router(routes.router, prefix="/api", dependencies=described)
    web.include_router(completions.router, prefix="/v1", dependencies=described)
    web.include_router(health.router)
    web.mount("/", StaticFiles(packages=[(__name__, "page")], html=True))
    return Guard(web, token)

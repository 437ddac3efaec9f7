"""The web app: a page and an HTTP API that pass through the async client."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from ragsql.agent import AgentOptions
from ragsql.client.asynchronous import connect_async
from ragsql.serve.web import api, completions, health, replies
from ragsql.serve.web.guard import Guard


def app(database: str | None, token: str, chat: AgentOptions, tenant: str | None = None) -> Guard:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, object]]:
        async with await connect_async(database) as rag:
            scoped = rag.scoped(tenant=tenant, allows_shared=tenant is not None)
            yield {"rag": scoped, "chat": chat, "token": token}

    web = FastAPI(
        title="ragsql",
        version=version("ragsql"),
        lifespan=lifespan,
        exception_handlers=replies.HANDLERS,
        docs_url=None,  # Those pages load their scripts from another host.
        redoc_url=None,
    )
    described = [Depends(HTTPBearer(auto_error=False))]  # The guard is what checks it.
    web.include_router(api.router, prefix="/api", dependencies=described)
    web.include_router(completions.router, prefix="/v1", dependencies=described)
    web.include_router(health.router)
    web.mount("/", StaticFiles(packages=[(__name__, "page")], html=True))
    return Guard(web, token)

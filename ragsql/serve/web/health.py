"""The route for a load balancer's probe. It needs no token, and so it gives no reason."""

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse

from ragsql.serve.web.callers import client

router = APIRouter()


@router.head("/health", include_in_schema=False)
@router.get("/health")
async def health(request: Request) -> JSONResponse:
    """200 if the database answers, and else 503, within a second."""
    is_ok = (await client(request).health()).ok
    return JSONResponse({"ok": is_ok}, 200 if is_ok else 503)

"""Errors as JSON."""

from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from ragsql.aliases import Json
from ragsql.errors import Error, NoModelError, NotDownloadedError, NotFoundError, UnavailableError


def described(error: Error) -> Json:
    """In the shape that OpenAI's clients read."""
    code = {"code": "not_downloaded"} if isinstance(error, NotDownloadedError) else {}
    return {"error": {"message": str(error), **code}}


def failure(status: int, message: str, hint: str | None = None) -> JSONResponse:
    return JSONResponse(described(Error(message, hint)), status)


async def _ours(_: Request, error: Error) -> JSONResponse:
    if isinstance(error, UnavailableError | NoModelError):
        return JSONResponse(described(error), 503)
    return JSONResponse(described(error), 404 if isinstance(error, NotFoundError) else 400)


async def _invalid(_: Request, error: RequestValidationError) -> JSONResponse:
    faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5])
    return failure(400, "; ".join(faults), "See /openapi.json for what it takes.")


async def _refused(_: Request, error: HTTPException) -> JSONResponse:
    return failure(error.status_code, error.detail)


HANDLERS: dict[Any, Any] = {Error: _ours, RequestValidationError: _invalid, HTTPException: _refused}

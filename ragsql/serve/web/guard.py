"""What stands before every request: the token, the origin, a size limit and strict headers."""

import hmac
import re
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ragsql.serve.web.replies import failure

BODY_BYTES = 16_000_000

_TOO_LARGE = f"the request is larger than the limit of {BODY_BYTES // 1_000_000} MB"
# The page's own files and the probe hold no data, and a link to an original carries a signature.
_OPEN = re.compile(r"/(\w+\.(js|css|svg))?|/health|/api/original")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        size = 0

        async def limited() -> Message:
            nonlocal size
            size += len((message := await receive()).get("body", b""))
            if size > BODY_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        return await (self._refusal(scope) or self._app)(scope, limited, with_headers)

    def _refusal(self, scope: Scope) -> ASGIApp | None:
        headers = Headers(scope=scope)
        scheme, _, token = headers.get("authorization", "").partition(" ")
        has_token = scheme.lower() == "bearer" and hmac.compare_digest(token.encode(), self._token)
        if not (has_token or _OPEN.fullmatch(scope["path"])):
            return failure(
                401,
                "the token is missing or wrong",
                "Open the address that ragsql serve printed, or send Authorization: Bearer TOKEN.",
            )
        if "origin" in headers and urlsplit(headers["origin"]).netloc != headers.get("host"):
            return failure(403, "another site's page may not call this", "Call it from a server.")
        if int(headers.get("content-length", 0)) > BODY_BYTES:
            return failure(413, _TOO_LARGE)
        return None

"""What stands before every request: the token, the origin, a size limit and strict headers."""

import hmac
import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ragsql.serve.web.replies import failure

BODY_BYTES = 16_000_000

_TOO_LARGE = f"the request is larger than the limit of {BODY_BYTES // 1_000_000} MB"
# The page's own files and the probe hold no data, and a link to an original carries a signature.
_FILE = re.compile(r"/(\w+\.(js|css|svg))?")
_OPEN = ("/health", "/api/original")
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
        if _FILE.fullmatch(scope["path"]):
            return None
        has_token = scheme.lower() == "bearer" and hmac.compare_digest(token.encode(), self._token)
        if not (has_token or scope["path"] in _OPEN):
            return failure(
                401,
                "the token is missing or wrong",
                "Open the address that ragsql serve printed, or send Authorization: Bearer TOKEN.",
            )
        if _is_from_another_site(headers):
            return failure(403, "another site's page may not call this", "Call it from a server.")
        if int(headers.get("content-length", 0)) > BODY_BYTES:
            return failure(413, _TOO_LARGE)
        return None


def _is_from_another_site(headers: Headers) -> bool:
    """A proxy may change `Host`, so the page names its origin in a header of its own. For another
    site to send that, a browser would first ask this server, which never agrees."""
    own = (f"{scheme}://{headers.get('host')}" for scheme in ("http", "https"))
    return headers.get("origin") not in (None, *own, headers.get("ragsql-origin"))

"""What a server's reply says of a web page."""

import mimetypes
import re
from contextlib import suppress
from datetime import UTC, datetime
from email.message import Message
from email.utils import parsedate_to_datetime

import httpx

from ragsql.ingest import readers
from ragsql.ingest.finding.fetching import Reply
from ragsql.text import storable

_VAGUE_TYPES = ("", "text/plain", "application/octet-stream", "application/zip")
_DEFAULT_CHARSETS = (None, "utf-8", "iso-8859-1", "us-ascii")  # Servers say so without looking.
_CONDITIONS = {b"etag": "If-None-Match", b"last-modified": "If-Modified-Since"}
_PASSWORD_FIELD = re.compile(rb"""(?i)type=["']?password""")
_SIGNING_IN = re.compile(r"(?i)(log|sign)[-_]?in|sso|auth")


def name(url: httpx.URL, reply: Reply) -> str:
    """A name whose suffix chooses the right reader. A server's type beats the address."""
    given = storable(_headers(reply).get_filename() or "")
    found = given.rpartition("/")[2] or url.path.strip("/") or "index"
    kind = reply.headers.get("content-type", "").partition(";")[0].strip().lower()
    if (given or kind in _VAGUE_TYPES) and readers.is_known(found):
        return found
    if reply.content.startswith(b"%PDF-"):
        return f"{found}.pdf"
    suffix = {"text/markdown": ".md", "": ".html"}.get(kind) or mimetypes.guess_extension(kind)
    return found + (suffix if suffix and not found.lower().endswith(suffix) else "")


def content(reply: Reply) -> bytes:
    """Text is put into an encoding that readers can't mistake, if the server names its own."""
    headers = _headers(reply)
    charset = headers.get_content_charset()
    if headers.get_content_type().startswith("text/") or headers.get_content_type().endswith("xml"):
        with suppress(LookupError, ValueError):
            if charset not in _DEFAULT_CHARSETS:
                return reply.content.decode(str(charset)).encode("utf-8-sig")
    return reply.content


def modified(reply: Reply) -> datetime | None:
    with suppress(ValueError, OverflowError):
        time = parsedate_to_datetime(reply.headers.get("last-modified", ""))
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
    return None


def validators(reply: Reply) -> dict[str, str]:
    """The headers that ask whether it has changed. Latin-1 keeps every byte of their values."""
    pairs = ((_CONDITIONS.get(key.lower()), value) for key, value in reply.headers.raw)
    return {header: value.decode("latin-1") for header, value in pairs if header}


def has_moved(url: httpx.URL, reply: Reply) -> bool:
    """Whether a redirect led to another page, and not just to another spelling of this one."""
    return url.path.rstrip("/").lower() != reply.url.path.rstrip("/").lower()


def asks_to_sign_in(url: httpx.URL, reply: Reply) -> bool:
    is_named_so = any(map(_SIGNING_IN.fullmatch, reply.url.path.replace(".", "/").split("/")[-2:]))
    has_form = bool(_PASSWORD_FIELD.search(reply.content))
    return has_moved(url, reply) and (has_form or (is_named_so and url.path not in reply.url.path))


def _headers(reply: Reply) -> Message:
    message = Message()
    for header in ("content-type", "content-disposition"):
        message[header] = reply.headers.get(header, "")
    return message

"""MIME: a message, and a web page that is saved as one."""

import mimetypes
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from email import message_from_bytes, policy
from email.message import Message
from email.utils import parsedate_to_datetime
from typing import Any

from ragsql.ingest.readers import files
from ragsql.ingest.readers.document import Document, Member, Section
from ragsql.ingest.readers.errors import Skipped, Unreadable
from ragsql.ingest.readers.mail import message
from ragsql.ingest.readers.outline import label
from ragsql.ingest.readers.text import html

_TEXT = ("text/plain", "text/html")
_WORD = re.compile(r"[^\W_\u2e80-\ud7ff]+|[^\W_]")  # In East Asia's scripts, each character.
_SAME = 0.7  # Of the words of a version, which another must have to stand for it.
_PADDED_BREAK = re.compile(rb"=[ \t]++(?=\r?\n)")  # A server may add spaces to a line.
_ENCRYPTED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")


def read(data: bytes) -> Document:
    mail = _parsed(data)
    found, date = headers(mail), None
    with suppress(ValueError):
        date = parsedate_to_datetime(found.get("Date", ""))
    return message.document(found, date, list(_parts(mail)))


def read_apple(data: bytes) -> Document:
    """An .emlx has the message's length, the message, and then Apple Mail's own notes."""
    length, _, rest = data.partition(b"\n")
    if not length.strip().isdigit():
        raise Unreadable("not a message of Apple Mail", "Save it again.")
    return read(rest[: int(length)])


def read_page(data: bytes) -> Document:
    """The first page is the one that was saved. Any others are its frames."""
    saved = _parsed(data)
    pages = [_text(part) for part in saved.walk() if part.get_content_type() == "text/html"]
    if not pages:
        raise Unreadable("has no web page in it", "Save it again.")
    page = html.read_saved(pages)
    return replace(page, title=page.title or label(headers(saved).get("Subject", "")) or None)


def headers(mail: Message) -> dict[str, str]:
    """Each as text, whatever its name: a parser of addresses would drop what it can't make out."""

    def decoded(raw: str) -> str:
        with suppress(Skipped):  # Old programs write other encodings than UTF-8, and don't say so.
            raw = files.decode(raw.encode(errors="surrogateescape"), "utf-8", *mail.get_charsets())
        return " ".join(files.legible(policy.default.header_fetch_parse("Subject", raw)).split())

    return {name.title(): decoded(value) for name, value in mail.raw_items()}


def _parsed(data: bytes) -> Message:
    if data.startswith(files.UTF_16):  # As an editor saves it.
        data = data.decode("utf-16", "replace").encode()
    if b"\n" not in data.rstrip():  # Quoted-printable knows no line that ends in a bare CR.
        data = data.replace(b"\r", b"\n")
    data = _PADDED_BREAK.sub(b"=", data)
    mail = message_from_bytes(data.removeprefix(BOM_UTF8).lstrip(), policy=policy.default)
    if not mail.keys():
        raise Unreadable("not a mail or a saved page: it has no headers", "Save it again.")
    for part in mail.walk():  # With a space after it, an encoding would be unknown.
        if encoding := part["Content-Transfer-Encoding"]:
            part.replace_header("Content-Transfer-Encoding", encoding.strip())
    return mail


def _parts(part: Any) -> Iterator[message.Part]:
    kind, name = part.get_content_type(), label(part.get_filename() or "")
    if kind == "multipart/alternative" and part.is_multipart():
        yield from _chosen([list(_parts(version)) for version in part.iter_parts()])
    elif kind == "message/rfc822":
        yield Member(
            f"{name.removesuffix('.eml') or 'message'}.eml", part.get_payload(0).as_bytes()
        )
    elif kind in _ENCRYPTED:
        yield Member(name or "body", Skipped("encrypted mail"))
    elif part.is_multipart():
        yield from (found for inner in part.get_payload() for found in _parts(inner))
    elif not name and (kind in _TEXT or kind.startswith("multipart/")):
        try:
            yield from (message.page if kind == "text/html" else message.plain)(_text(part))
        except Skipped as binary:
            yield Member("body", binary)
    elif not kind.endswith("-signature"):
        suffix = "" if "." in name else mimetypes.guess_extension(kind) or ""
        yield Member((name or "attachment") + suffix, part.get_payload(decode=True) or b"")


def _text(part: Any) -> str:
    return files.decode(part.get_payload(decode=True) or b"", part.get_content_charset("ascii"))


def _chosen(versions: list[list[message.Part]]) -> Iterator[message.Part]:
    """The plainest that is not much shorter than the rest, and any later one that says more.

    The first may only say that the message is in HTML, and be the longer for all that.
    """
    words = [
        [w for part in parts if isinstance(part, Section) for w in _WORD.findall(part.text.lower())]
        for parts in versions
    ]
    most = max(map(len, words), default=0)
    said: set[str] | None = None
    for parts, own in zip(versions, words, strict=True):
        if said is None:
            is_needed = 2 * len(own) >= most
        else:
            is_needed = sum(word in said for word in own) < _SAME * len(own)
        if is_needed:
            said = {*own, *(said or ())}
            yield from parts

"""Mail: a message as MIME or as Outlook saves it, and the messages of an mbox."""

import io
import mimetypes
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from email import message_from_bytes, policy
from email.message import EmailMessage
from email.utils import getaddresses, parsedate_to_datetime
from pathlib import Path
from typing import Any

from ragsql.errors import Error
from ragsql.ingest.readers import files, limits
from ragsql.ingest.readers.document import Document, Member, Section
from ragsql.ingest.readers.errors import Unreadable
from ragsql.ingest.readers.metadata import iso
from ragsql.ingest.readers.outline import Outline, label
from ragsql.ingest.readers.text import html
from ragsql.text import storable

_PEOPLE = ("From", "To", "Cc", "Bcc")
_SEPARATOR = re.compile(rb"(?:\xef\xbb\xbf)?From \S* .*\d:\d\d")
_ESCAPED = re.compile(rb"^>(?=>*From )")
_TEXT = ("text/plain", "text/html")


def read(data: bytes) -> Document:
    message = message_from_bytes(data.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=policy.default)
    headers = {name.title(): _header(value) for name, value in message.raw_items()}
    date = None
    with suppress(ValueError):
        date = parsedate_to_datetime(headers.get("Date", ""))
    return _document(headers, date, list(_parts(message)))


def read_outlook(data: bytes) -> Document:
    from oxmsg import Message

    try:
        message = Message.load(data)
    except (ValueError, OSError) as error:
        raise Unreadable("not an Outlook message, or a damaged one", "Save it again.") from error
    recipients = (f'"{to.name}" <{to.email_address}>' for to in message.recipients if to.name)
    headers = {"From": _header(message.sender or ""), "To": ", ".join(recipients)}
    headers |= {name.title(): _header(value) for name, value in message.message_headers.items()}
    parts: list[Section | Member] = [
        *(_body(message.body) if (message.body or "").strip() else _page(message.html_body))
    ]
    for attached in message.attachments:
        content = attached.file_bytes
        unread = Unreadable("a link or an Outlook item", "Save it as a file of its own.")
        parts.append(Member(attached.file_name or "item", unread if content is None else content))
    return _document(headers | {"Subject": message.subject}, message.sent_date, parts)


def messages(source: bytes | Path, start: int = 0) -> Iterator[Member]:
    """Those that end after `start`, each named by its place.

    The standard library's mailbox reads only from a path.
    """
    message, number = io.BytesIO(), 0
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        while True:
            line = file.readline(limits.MB)
            if line and not _SEPARATOR.match(line):
                if message.tell() <= limits.FILE_BYTES:
                    message.write(_ESCAPED.sub(b"", line))
                continue
            if message.getvalue().strip():
                number += 1
                if file.tell() - len(line) > start:
                    yield Member(str(number), message.getvalue())
            if not line:
                return
            message = io.BytesIO()


def _document(
    headers: dict[str, str], date: datetime | None, parts: list[Section | Member]
) -> Document:
    people = {name: getaddresses([headers.get(name, "")]) for name in _PEOPLE}
    sender, *recipients = ([at.lower() for _, at in people[name] if at] for name in _PEOPLE)
    metadata = {
        "sender": next(iter(sender), None),
        "recipients": list(dict.fromkeys(address for group in recipients for address in group)),
        "subject": storable(headers.get("Subject")),
    }
    if date:
        metadata["date"] = metadata["modified"] = iso(date.replace(tzinfo=date.tzinfo or UTC))
    shown = [f"{n}: {headers[n]}" for n in (*_PEOPLE, "Date", "Subject") if headers.get(n)]
    sections = _body("\n".join(shown)) + [part for part in parts if isinstance(part, Section)]
    if len(sections) > 1 and not sections[1].blocks:  # A short message is then one passage.
        sections[:2] = [replace(sections[1], text=f"{sections[0].text}\n\n{sections[1].text}")]
    return Document(
        sections,
        label(headers.get("Subject") or "") or None,
        {key: value for key, value in metadata.items() if value},
        key=label(headers.get("Message-Id", "")).strip("<>") or None,
        attachments=tuple(part for part in parts if isinstance(part, Member)),
    )


def _header(raw: str) -> str:
    """As text, whatever its name: a parser of addresses would drop what it can't make out."""
    return storable(" ".join(str(policy.default.header_fetch_parse("Subject", raw)).split()))


def _parts(part: Any) -> Iterator[Section | Member]:
    kind, name = part.get_content_type(), storable(part.get_filename() or "")
    if encoding := part["Content-Transfer-Encoding"]:  # With a space after it, it would be unknown.
        part.replace_header("Content-Transfer-Encoding", encoding.strip())
    if kind == "multipart/alternative" and part.is_multipart():
        # The first is the plainest, but may only say that the message is in HTML.
        versions = [list(_parts(version)) for version in part.iter_parts()]
        yield from next((v for v in versions if 2 * _size(v) >= max(map(_size, versions))), [])
    elif kind == "message/rfc822":
        inner: EmailMessage = part.get_payload(0)
        yield Member(f"{name.removesuffix('.eml') or 'message'}.eml", inner.as_bytes())
    elif part.is_multipart():
        yield from (found for inner in part.get_payload() for found in _parts(inner))
    elif not name and (kind in _TEXT or kind.startswith("multipart/")):
        yield from _page(_text(part)) if kind == "text/html" else _body(_text(part))
    elif not kind.endswith("-signature"):
        suffix = "" if "." in name else mimetypes.guess_extension(kind) or ""
        yield Member((name or "attachment") + suffix, part.get_payload(decode=True) or b"")


def _text(part: Any) -> str:
    content: bytes = part.get_payload(decode=True) or b""
    with suppress(LookupError, ValueError):
        return content.decode(part.get_content_charset("ascii"))
    with suppress(Error):
        return files.decode(content)
    return content.decode(errors="replace")


def _body(text: str | None) -> list[Section]:
    return Outline(files.normalise(text or "")).sections()


def _page(text: str | None) -> list[Section]:
    return [
        replace(section, anchor=None) for section in html.read(text or "", is_mail=True).sections
    ]


def _size(parts: list[Section | Member]) -> int:
    return sum(len(re.findall(r"\w+", part.text)) for part in parts if isinstance(part, Section))

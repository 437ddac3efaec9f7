"""A message as a document, however it was kept."""

import csv
import re
from dataclasses import replace
from datetime import UTC, datetime
from email.utils import getaddresses

from ragsql.ingest.readers import files
from ragsql.ingest.readers.document import Document, Member, Section
from ragsql.ingest.readers.metadata import iso
from ragsql.ingest.readers.outline import Outline, label
from ragsql.ingest.readers.text import html

Part = Section | Member

_PEOPLE = ("From", "To", "Cc", "Bcc")
_ADDRESS = re.compile(r"[^\s@]+@[^\s@]+")


def document(headers: dict[str, str], date: datetime | None, parts: list[Part]) -> Document:
    """`headers` are decoded, and their names are in title case."""
    sender, *recipients = (_addresses(headers.get(name, "")) for name in _PEOPLE)
    metadata = {
        "sender": next(iter(sender), None),
        "recipients": list(dict.fromkeys(address for group in recipients for address in group)),
        "subject": headers.get("Subject"),
        "labels": labels(headers),
    }
    if date:
        metadata["date"] = metadata["modified"] = iso(date.replace(tzinfo=date.tzinfo or UTC))
        if not str(metadata["date"]).startswith(day := date.date().isoformat()):
            metadata["dated"] = day  # Its sender's day, which was another in UTC.
    shown = [f"{n}: {headers[n]}" for n in (*_PEOPLE, "Date", "Subject") if headers.get(n)]
    sections = plain("\n".join(shown)) + [part for part in parts if isinstance(part, Section)]
    if len(sections) > 1 and not sections[1].blocks:  # A short message is then one passage.
        sections[:2] = [replace(sections[1], text=f"{sections[0].text}\n\n{sections[1].text}")]
    return Document(
        sections,
        label(headers.get("Subject", "")) or None,
        {key: value for key, value in metadata.items() if value},
        key=label(headers.get("Message-Id", "")).strip("<>") or None,
        attachments=tuple(part for part in parts if isinstance(part, Member)),
    )


def labels(headers: dict[str, str]) -> list[str]:
    return next(csv.reader([headers.get("X-Gmail-Labels", "")], skipinitialspace=True))


def plain(text: str) -> list[Section]:
    return Outline(files.normalise(text)).sections()


def page(text: str) -> list[Section]:
    return [replace(section, anchor=None) for section in html.read(text, is_mail=True).sections]


def _addresses(header: str) -> list[str]:
    """Once it is decoded, the "Reed" of `Reed, Ann <ann@example.org>` parses as an address."""
    return [at.lower() for _, at in getaddresses([header]) if _ADDRESS.fullmatch(at)]

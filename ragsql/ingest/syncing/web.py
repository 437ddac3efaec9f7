"""Bringing a collection in step with a web address: a page, a document or a sitemap."""

import hashlib
import json
import mimetypes
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from xml.etree import ElementTree

import httpx

from ragsql.errors import Error
from ragsql.ingest import readers
from ragsql.ingest.finding.fetching import Host, Reply
from ragsql.ingest.readers import Skipped, Unreadable, files, formats
from ragsql.ingest.report import Problem
from ragsql.ingest.syncing.intake import Intake, Source

PAGES = 50_000
SITEMAPS = 1_000

_SITEMAP = re.compile(rb"(?s)\W*(?:<[?!].*?>\s*)*?<(?:\w+:)?(urlset|sitemapindex)\b")
_VAGUE_TYPES = ("", "text/plain", "application/octet-stream", "application/zip")
_CONDITIONS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}


@dataclass(frozen=True)
class _Stamp:
    """What a page has for its source's digest, so that the next run can ask if it has changed."""

    named: str  # The address that led to it.
    recipe: str
    content: str
    conditions: dict[str, str]

    def packed(self) -> bytes:
        return json.dumps(asdict(self)).encode()

    @staticmethod
    def unpacked(digest: bytes | None) -> "_Stamp | None":
        with suppress(ValueError, TypeError):
            return _Stamp(**json.loads(digest or b""))
        return None


class Visit:
    def __init__(self, intake: Intake, host: Host, prune: bool) -> None:
        self._intake, self._host, self._prune = intake, host, prune
        self._named, self._report = str(host.url), intake.report
        self._recipe = intake.recipe.digest("any.zip").hex()
        self._choice = intake.recipe.choice()
        self._is_listed_whole = True

    def run(self) -> None:
        reply = self._get(self._host.url)
        if not (reply and (sitemap := _as_sitemap(reply))):
            with self._intake.taking(1):
                return self._take(self._host.url, reply)
        try:
            pages = self._pages(sitemap)
        except Unreadable as error:
            return self._note(self._named, error)
        with self._intake.taking(len(pages)):
            for url in pages:
                if reason := self._objection(url):
                    self._note(str(url), Skipped(reason))
                self._take(url, None if reason else self._get(url))
        if self._prune and self._is_listed_whole and pages:
            self._delete_all_but({*map(str, pages)})
        return None

    def _pages(self, sitemap: bytes) -> list[httpx.URL]:
        pages: dict[httpx.URL, None] = {}
        waiting, seen = [sitemap], {self._host.url}
        while waiting:
            for kind, url in _locations(waiting.pop(), self._host.url):
                if kind == "url":
                    pages[url] = None
                elif url not in seen:
                    seen.add(url)
                    waiting += self._inner_sitemap(url)
                if len(pages) > PAGES or len(seen) > SITEMAPS:
                    raise Unreadable(
                        f"it lists more than the limit of {PAGES:,} pages or {SITEMAPS:,} sitemaps",
                        "Name some of the sitemaps that it lists.",
                    )
        return list(pages)

    def _inner_sitemap(self, url: httpx.URL) -> list[bytes]:
        reply = None
        if self._host.has(url):
            reply = self._get(url)
        else:
            self._note(str(url), Skipped("on another host"))
        if reply and (sitemap := _as_sitemap(reply)):
            return [sitemap]
        if reply:
            self._note(str(url), Unreadable("not a sitemap"))
        self._is_listed_whole = False
        return []

    def _objection(self, url: httpx.URL) -> str | None:
        if not self._host.has(url):
            return "on another host"
        return self._choice.objection(url.path.lstrip("/") or "index.html")

    def _get(self, url: httpx.URL) -> Reply | None:
        """Nothing if there is nothing to read, and the report then says why."""
        uri, stored = str(url), self._intake.stored.get(str(url), {})
        stamp = _Stamp.unpacked(self._intake.stored_digest(uri))
        conditions = stamp.conditions if stamp and stamp.recipe == self._recipe else {}
        try:
            reply = self._host.get(url, conditions)
            if reply.status == 200:
                return reply
            if reply.status == 304 and conditions:
                self._report.unchanged += len(stored)
            elif reply.status == 410 and stored and self._prune:
                self._intake.delete(list(stored))
            else:
                phrase = httpx.codes.get_reason_phrase(reply.status)
                raise Unreadable(f"its server said {reply.status} {phrase}".strip())
        except (Skipped, Unreadable) as error:
            self._note(uri, error)
        return None

    def _take(self, url: httpx.URL, reply: Reply | None) -> None:
        if reply is None:
            return self._intake.advance(1)
        name = _name(url, reply)
        is_named = url == self._host.url
        if reason := self._choice.without_patterns().objection(name, is_named=is_named):
            self._note(str(url), Skipped(reason))
            return self._intake.advance(1)
        conditions = {ask: reply.headers[h] for h, ask in _CONDITIONS.items() if h in reply.headers}
        content = hashlib.sha256(reply.content).hexdigest()
        stamp = _Stamp(self._named, self._recipe, content, conditions)
        modified = datetime.now(UTC)
        with suppress(ValueError):
            modified = parsedate_to_datetime(reply.headers.get("last-modified", ""))
        metadata = {"format": formats.format_of(name)}
        source = Source(str(url), name, reply.content, stamp.packed(), modified, None, metadata)
        return self._intake.take(source, 1)

    def _delete_all_but(self, listed: set[str]) -> None:
        self._intake.delete(
            [
                uri
                for address, rows in self._intake.stored.items()
                for uri, row in rows.items()
                if address not in listed
                and (stamp := _Stamp.unpacked(row["source_digest"]))
                and stamp.named == self._named
            ]
        )

    def _note(self, uri: str, error: Error) -> None:
        problems = self._report.skipped if isinstance(error, Skipped) else self._report.failed
        problems.append(Problem(uri, str(error)))


def _as_sitemap(reply: Reply) -> bytes | None:
    content = reply.content
    with suppress(Unreadable):
        content = files.gunzip(content) if content.startswith(b"\x1f\x8b") else content
    return content if _SITEMAP.match(content[:2000]) else None


def _locations(sitemap: bytes, base: httpx.URL) -> Iterator[tuple[str, httpx.URL]]:
    """Each is a "url" or a "sitemap"."""
    try:
        for entry in ElementTree.fromstring(sitemap.lstrip()):
            if address := entry.findtext("{*}loc", "").strip():
                url = base.join(address).copy_with(userinfo=b"", fragment=None)
                yield entry.tag.rpartition("}")[2], url
    except (ElementTree.ParseError, httpx.InvalidURL) as error:
        raise Unreadable(f"a sitemap is damaged ({error})") from error


def _name(url: httpx.URL, reply: Reply) -> str:
    """A name whose suffix chooses the right reader. A server's type beats the address."""
    name = url.path.strip("/") or "index"
    kind = reply.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind in _VAGUE_TYPES and readers.is_known(name):
        return name
    if reply.content.startswith(b"%PDF-"):
        return f"{name}.pdf"
    suffix = {"text/markdown": ".md", "": ".html"}.get(kind) or mimetypes.guess_extension(kind)
    return name + (suffix if suffix and not name.lower().endswith(suffix) else "")

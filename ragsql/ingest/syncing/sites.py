"""Comparing a web address (a page, a document or a sitemap) with what is stored of it."""

import hashlib
import re
from collections.abc import Container, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import partial

import httpx

from ragsql.errors import Error
from ragsql.ingest.finding import pages, sitemaps
from ragsql.ingest.finding.fetching import REFUSED, Host, Reply
from ragsql.ingest.finding.sitemaps import Listed
from ragsql.ingest.paths.memory import Memory, Root
from ragsql.ingest.paths.rows import File
from ragsql.ingest.readers import Skipped, Unreadable, formats, secrets
from ragsql.ingest.syncing.account import DELETED, LONGEST_URI, Account, Loaded, Task

PAGES = 50_000
SITEMAPS = 1_000

_PAGE_BYTES = 50_000  # For the progress of a run, which can't know before it has them.
_DAYS_MISSING = 7  # A faulty release of a site says 404 too, and may last over some holidays.
_MISSING = "its server has said 404 Not Found since "


class Site:
    def __init__(self, root: Root, account: Account, memory: Memory, host: Host) -> None:
        self._account, self._memory, self._host = account, memory, host
        self._named, self._recipe = root.location, root.recipe
        self._url = httpx.URL(root.location)
        self._digest = root.recipe.digest(None)
        self._is_listed_whole = True

    def tasks(self, named_anew: Container[str]) -> Iterator[Task]:
        account, named = self._account, self._named
        is_whole = named == account.path.location  # Else it is one page of a sitemap.
        stored = {file.uri: file for file in account.files if is_whole or file.uri == named}
        page = stored.get(named) or File(named, named)
        for file in stored.values():
            if file.uri in named_anew:
                file.restore()
        listed = None
        try:
            reply = self._get(page, self._url)
            if (
                is_whole
                and reply.status == 200
                and (first := sitemaps.read(reply.content, reply.url)) is not None
            ):
                listed = self._pages(first)
            elif stored.keys() - {named}:
                self._require_ok(reply)
                raise Unreadable("it is no longer a sitemap", "Its pages are kept.")
        except (Skipped, Unreadable) as error:
            if stored.keys() - {named}:
                account.is_unsettled = True
                account.fail(named, str(error))
                for file in account.files:
                    account.keep_unread(file, f"its sitemap failed: {error.message}")
            else:
                yield from self._page_tasks({page: (Listed(self._url), error)})
            return
        if listed is None:
            yield from self._page_tasks({page: (Listed(self._url), reply)})
            return

        yield from self._page_tasks(
            {stored.get(uri) or File(uri, named): (entry, None) for uri, entry in listed.items()}
        )
        for uri in stored.keys() - listed.keys():
            if not self._is_listed_whole:
                account.keep_unread(stored[uri], "a sitemap that may list it failed")
            elif self._recipe.prune:
                account.drop(stored[uri])
                account.empty = None if listed else named

    def _page_tasks(self, found: dict[File, tuple[Listed, Reply | Error | None]]) -> Iterator[Task]:
        account, memory = self._account, self._memory
        taken = memory.taken_by_programs(file.uri for file in found)
        for file, (entry, reply) in found.items():
            if (other := memory.files.get(file.uri, file)) is not file and other.location is None:
                account.skip(file.uri, "in another path")
            elif other is not file or file.uri in taken:
                account.fail(file.uri, "a file or a program has a document with this uri")
            elif len(file.uri) > LONGEST_URI:
                account.fail(file.uri, f"its address is over {LONGEST_URI:,} bytes")
            elif "" in file.removed:
                account.skip(file.uri, DELETED)
            elif reason := file.uri != self._named and self._objection(entry.url):
                account.skip(file.uri, reason)
                account.drop(file)
            else:
                memory.files[file.uri] = file  # So that no other takes the uri.
                load = partial(self._load, file, entry.url, reply)
                is_due = not file.is_current(self._digest)
                yield Task(
                    file,
                    account,
                    self._recipe,
                    self._digest,
                    load,
                    _time(entry),
                    _PAGE_BYTES,
                    is_due,
                )

    def _pages(self, first: list[Listed]) -> dict[str, Listed]:
        found: dict[str, Listed] = {}
        waiting, seen = [first], {self._url}
        while waiting:
            for entry in waiting.pop():
                if not entry.is_sitemap:
                    found[str(entry.url)] = entry
                elif entry.url not in seen:
                    seen.add(entry.url)
                    waiting.append(self._inner_sitemap(entry.url))
                if len(found) > PAGES or len(seen) > SITEMAPS:
                    raise Unreadable(
                        f"it lists more than the limit of {PAGES:,} pages or {SITEMAPS:,} sitemaps",
                        "Name some of the sitemaps that it lists.",
                    )
        return found

    def _inner_sitemap(self, url: httpx.URL) -> list[Listed]:
        try:
            if not self._host.has(url):
                raise Skipped("on another host")
            self._require_ok(reply := self._get(None, url))
            if (listed := sitemaps.read(reply.content, reply.url)) is None:
                raise Unreadable("not a sitemap")
            return listed
        except (Skipped, Unreadable) as error:
            note = self._account.skip if isinstance(error, Skipped) else self._account.fail
            note(str(url), str(error))
            self._is_listed_whole = False
            return []

    def _objection(self, url: httpx.URL) -> str | None:
        """Only the reply can tell whether /docs/credentials is a page or a store of secrets."""
        if not self._host.has(url):
            return "on another host"
        if not self._host.allows(url):
            return REFUSED
        reason = self._recipe.choice.objection(url.path.lstrip("/") or "index.html")
        return None if reason in secrets.REASONS else reason

    def _get(self, file: File | None, url: httpx.URL) -> Reply:
        conditions = file.validators if file and file.is_current(self._digest) else {}
        try:
            return self._host.get(url, conditions)
        except (httpx.InvalidURL, ValueError) as error:  # A redirect may name anything.
            raise Unreadable(f"can't fetch it: {error}") from error

    def _require_ok(self, reply: Reply) -> None:
        if reply.status != 200:
            phrase = httpx.codes.get_reason_phrase(reply.status)
            raise Unreadable(f"its server said {reply.status} {phrase}".strip())

    def _load(self, file: File, url: httpx.URL, reply: Reply | Error | None) -> Loaded | None:
        if isinstance(reply := reply or self._get(file, url), Error):
            raise reply
        if reply.status == 304 and file.is_current(self._digest):
            return None
        if reply.status in (404, 410) and file.documents and self._recipe.prune:
            since = _missing_since(file)
            if reply.status == 410 or (_today() - since).days >= _DAYS_MISSING:
                raise Skipped("gone")
            raise Unreadable(f"{_MISSING}{since}", f"After {_DAYS_MISSING} days, it is deleted.")
        self._require_ok(reply)

        sha256 = hashlib.sha256(reply.content).digest()
        led_to = str(reply.url) if pages.has_moved(url, reply) else None
        is_new_detour = reply.is_diverted and led_to and file.documents and not file.led_to
        if sha256 != file.sha256 and (is_new_detour or pages.asks_to_sign_in(url, reply)):
            raise Unreadable(f"it leads to {led_to}", "If the page has moved there, name that.")
        name, choice = pages.name(url, reply), self._recipe.choice
        reason = choice.without_patterns().objection(name, is_named=file.uri == self._named)
        if reason and not (reason in secrets.REASONS and choice.insists_on(name)):
            raise Skipped(reason)
        modified = pages.modified(reply) or (sha256 == file.sha256 and file.modified)
        return Loaded(
            *(name, pages.content(reply), sha256, len(reply.content)),
            modified=modified or datetime.now(UTC),
            metadata={"format": formats.format_of(name)},
            validators=pages.validators(reply),
            led_to=led_to,
        )


def _missing_since(file: File) -> date:
    """The day is kept in the reason why it is stale, so any other reply starts the count anew."""
    reason = next(iter(file.documents.values())).stale_reason or ""
    found = re.match(rf"{_MISSING}(\d{{4}}-\d\d-\d\d)", reason)
    return date.fromisoformat(found[1]) if found else _today()


def _today() -> date:
    return datetime.now(UTC).date()


def _time(entry: Listed) -> float:
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromisoformat(entry.modified.strip()).timestamp()
    return 0

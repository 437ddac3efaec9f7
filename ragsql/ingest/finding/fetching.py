"""Asking one web host for what it has, politely and within limits."""

import logging
import time
from contextlib import closing
from dataclasses import dataclass, replace
from importlib.metadata import version

import httpx
from protego import Protego

from ragsql.errors import UsageError
from ragsql.ingest.readers import Skipped, Unreadable, files
from ragsql.local.proxies import is_this_machine, proxy_checked
from ragsql.models.servers import pause, seconds_to_wait

log = logging.getLogger(__name__)

AGENT = "ragsql"
REFUSED = "refused by robots.txt"
SILENT_SECONDS = 30.0
REPLY_SECONDS = 600.0
REDIRECTS = 10
LONGEST_DELAY = 30.0  # Between two requests, whatever robots.txt asks for.
FAILURES_IN_A_ROW = 5  # After these, the host is left alone.
PATIENCE = 3600.0  # Seconds of waiting for one reply, at a rate limit. Many limits are hourly.


@dataclass(frozen=True)
class Reply:
    url: httpx.URL  # After any redirects.
    status: int
    headers: httpx.Headers
    content: bytes
    is_diverted: bool = False  # One of the redirects was temporary.


def parsed(address: str) -> httpx.URL:
    try:
        if not (url := httpx.URL(address)).host:
            raise httpx.InvalidURL("it has no host")
    except (httpx.InvalidURL, ValueError) as error:
        raise UsageError(f"{address} is no web address: {error}", "Check it.") from error
    return url.copy_with(fragment=None)


class Host:
    def __init__(self, address: str) -> None:
        given = parsed(address)
        self.url = given.copy_with(userinfo=b"")
        self._login = (given.username, given.password) if given.userinfo else None
        with proxy_checked():
            self._client = httpx.Client(
                headers={"User-Agent": f"{AGENT}/{version('ragsql')}"},
                timeout=SILENT_SECONDS,
                trust_env=not is_this_machine(given.host),
            )
        self._robots: Protego | None = None
        self._last_request, self._failures = 0.0, 0

    def close(self) -> None:
        self._client.close()

    def has(self, url: httpx.URL) -> bool:
        is_as_safe = url.scheme in ("https", self.url.scheme)
        return is_as_safe and (url.host, url.port) == (self.url.host, self.url.port)

    def allows(self, url: httpx.URL) -> bool:
        return self._robots is None or self._robots.can_fetch(str(url), AGENT)

    def get(self, url: httpx.URL, headers: dict[str, str]) -> Reply:
        if self._robots is None:
            reply = self._follow(self.url.join("/robots.txt"), {})
            if reply.status >= 500 or reply.status == 429:
                raise Unreadable(f"its robots.txt gave HTTP {reply.status}", "Try again later.")
            rules = reply.content if reply.status == 200 else b""
            self._robots = Protego.parse(rules[:500_000].decode("utf-8-sig", "replace"))
        return self._follow(url, headers)

    def _follow(self, url: httpx.URL, headers: dict[str, str]) -> Reply:
        """Only the way to robots.txt may leave the host, as RFC 9309 has it."""
        is_diverted = False
        for redirects in range(REDIRECTS + 1):
            if redirects and not self.allows(url):
                raise Unreadable(f"it leads to {url}, which robots.txt refuses")
            if not self.allows(url):
                raise Skipped(REFUSED)
            reply = self._patiently(url, headers)
            if reply.status not in (301, 302, 303, 307, 308) or "location" not in reply.headers:
                return replace(reply, is_diverted=is_diverted)
            is_diverted |= reply.status not in (301, 308)
            url = url.join(reply.headers["location"]).copy_with(userinfo=b"", fragment=None)
            if self._robots is not None and not self.has(url):
                raise Unreadable(f"it leads to another host: {url}", "Name that, if you want it.")
        raise Unreadable(f"it redirects more than {REDIRECTS} times")

    def _patiently(self, url: httpx.URL, headers: dict[str, str]) -> Reply:
        """Waits out a rate limit, for as long as the server asks or else for longer each time."""
        waited = 0.0
        while True:
            reply = self._request(url, headers)
            asked = seconds_to_wait(reply.headers.get("retry-after", ""))
            if not (reply.status == 429 or (reply.status == 503 and asked)):
                return reply
            wait = max(asked, min(waited, 60), 1)
            if (waited := waited + wait) > PATIENCE:
                self._failures = FAILURES_IN_A_ROW
                return reply
            log.info("%s limits the rate of requests. Waiting %.0f s.", url.host, wait)
            pause(wait)

    def _request(self, url: httpx.URL, headers: dict[str, str]) -> Reply:
        if self._failures >= FAILURES_IN_A_ROW:
            raise Unreadable("its server keeps failing", "Try again later.")
        delay = min((self._robots and self._robots.crawl_delay(AGENT)) or 0, LONGEST_DELAY)
        time.sleep(max(self._last_request + delay - time.monotonic(), 0))
        self._last_request = time.monotonic()
        try:
            raw = {name.encode(): value.encode("latin-1") for name, value in headers.items()}
            request = self._client.build_request("GET", url, headers=raw)
            login = self._login if self.has(url) else None
            with closing(self._client.send(request, auth=login, stream=True)) as response:
                reply = Reply(url, response.status_code, response.headers, self._body(response))
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            self._failures += 1
            cause = str(error) or type(error).__name__
            raise Unreadable(f"can't fetch it: {cause}", "Check the address.") from error
        is_down = reply.status in (502, 503, 504) and "retry-after" not in reply.headers
        self._failures = self._failures + 1 if is_down else 0
        return reply

    def _body(self, response: httpx.Response) -> bytes:
        if not response.is_success:
            return b""
        if (declared := response.headers.get("content-length", "")).isdecimal():
            files.check_size(int(declared))
        body = bytearray()
        for piece in response.iter_bytes():
            body += piece
            files.check_size(len(body))
            if time.monotonic() - self._last_request > REPLY_SECONDS:
                raise Unreadable(f"it did not arrive in {REPLY_SECONDS:.0f} seconds")
        return bytes(body)

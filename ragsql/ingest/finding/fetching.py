"""Asking one web host for what it has, politely and within limits."""

import time
from contextlib import closing
from dataclasses import dataclass
from importlib.metadata import version

import httpx
from protego import Protego

from ragsql.errors import UsageError
from ragsql.ingest.readers import Skipped, Unreadable, files
from ragsql.local.proxies import is_this_machine, proxy_checked

AGENT = "ragsql"
SILENT_SECONDS = 30.0
REPLY_SECONDS = 600.0
REDIRECTS = 10
LONGEST_DELAY = 30.0  # Between two requests, whatever robots.txt asks for.
FAILURES_IN_A_ROW = 5  # After these, the host is left alone.


@dataclass(frozen=True)
class Reply:
    status: int
    headers: httpx.Headers
    content: bytes


class Host:
    def __init__(self, address: str) -> None:
        try:
            given = httpx.URL(address)
            if not given.host:
                raise httpx.InvalidURL("it has no host")
        except (httpx.InvalidURL, ValueError) as error:
            raise UsageError(f"{address} is no web address: {error}", "Check it.") from error
        self.url = given.copy_with(userinfo=b"", fragment=None)
        with proxy_checked():
            self._client = httpx.Client(
                auth=(given.username, given.password) if given.userinfo else None,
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

    def get(self, url: httpx.URL, headers: dict[str, str]) -> Reply:
        if self._robots is None:
            reply = self._follow(self.url.join("/robots.txt"), {})
            if reply.status >= 500 or reply.status == 429:
                raise Unreadable(f"its robots.txt gave HTTP {reply.status}", "Try again later.")
            rules = reply.content if reply.status == 200 else b""
            self._robots = Protego.parse(rules[:500_000].decode("utf-8-sig", "replace"))
        return self._follow(url, headers)

    def _follow(self, url: httpx.URL, headers: dict[str, str]) -> Reply:
        for _ in range(REDIRECTS):
            if self._robots is not None and not self._robots.can_fetch(str(url), AGENT):
                raise Skipped("refused by robots.txt")
            reply = self._request(url, headers)
            if reply.status not in (301, 302, 303, 307, 308) or "location" not in reply.headers:
                return reply
            if not self.has(url := url.join(reply.headers["location"])):
                raise Unreadable(f"it leads to another host: {url}", "Name that, if you want it.")
        raise Unreadable(f"it redirects more than {REDIRECTS} times")

    def _request(self, url: httpx.URL, headers: dict[str, str]) -> Reply:
        if self._failures >= FAILURES_IN_A_ROW:
            raise Unreadable("its server keeps failing", "Try again later.")
        delay = min((self._robots and self._robots.crawl_delay(AGENT)) or 0, LONGEST_DELAY)
        time.sleep(max(self._last_request + delay - time.monotonic(), 0))
        self._last_request = time.monotonic()
        try:
            request = self._client.build_request("GET", url, headers=headers)
            with closing(self._client.send(request, stream=True)) as response:
                reply = Reply(response.status_code, response.headers, self._body(response))
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            self._failures += 1
            cause = str(error) or type(error).__name__
            raise Unreadable(f"can't fetch it: {cause}", "Check the address.") from error
        self._failures = self._failures + 1 if reply.status in (429, 502, 503, 504) else 0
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

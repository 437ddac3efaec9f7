"""What a sitemap lists, in XML or in plain text."""

from contextlib import suppress
from typing import NamedTuple
from xml.etree import ElementTree

import httpx

from ragsql.ingest.finding import places
from ragsql.ingest.readers import Unreadable, files

_HEAD = 10_000  # Bytes, in which the first element of a sitemap begins.


class Listed(NamedTuple):
    url: httpx.URL
    is_sitemap: bool = False
    modified: str = ""


def read(content: bytes, base: httpx.URL) -> list[Listed] | None:
    """None if it is no sitemap."""
    with suppress(Unreadable):
        content = files.gunzip(content) if content.startswith(b"\x1f\x8b") else content
    content = content.removeprefix(b"\xef\xbb\xbf").lstrip()

    def url(address: str) -> httpx.URL:
        return base.join(address.strip()).copy_with(userinfo=b"", fragment=None)

    try:
        if _first_element(content[:_HEAD]) in (b"urlset", b"sitemapindex"):
            return [
                Listed(
                    url(address), entry.tag.endswith("sitemap"), entry.findtext("{*}lastmod", "")
                )
                for entry in ElementTree.fromstring(content)
                if (address := entry.findtext("{*}loc", "")).strip()
            ]
        if content.startswith(b"http"):
            words = content.decode(errors="replace").split()
            return [Listed(url(w)) for w in words] if all(map(places.is_address, words)) else None
    except (ElementTree.ParseError, httpx.InvalidURL, ValueError, LookupError) as error:
        raise Unreadable(f"a sitemap is damaged ({error})") from error
    return None


def _first_element(head: bytes) -> bytes:
    """Its name, even in XML that a parser refuses."""
    while head.startswith((b"<?", b"<!")):
        head = head.partition(b"-->" if head.startswith(b"<!--") else b">")[2].lstrip()
    name = head.replace(b">", b" ").replace(b"/", b" ").split(maxsplit=1)[:1]
    return name[0][1:].rpartition(b":")[2] if head.startswith(b"<") else b""

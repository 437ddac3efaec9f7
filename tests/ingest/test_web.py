"""Web addresses, against a server on this machine."""

import gzip
import threading
import zlib
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import files
import pytest
from embedding_support import names

from ragsql.ingest.finding import fetching
from ragsql.ingest.readers import limits
from ragsql.ingest.syncing import sites

PAGE = "<title>Help</title><h1 id='top'>Help</h1><p>{}</p>"


class Handler(BaseHTTPRequestHandler):
    """A path's reply is a status, an address to go to, or a type with a body and more headers.

    A list gives its replies in turn.
    """

    def do_GET(self):
        reply, headers, body = self.server.pages.get(self.path, 404), {}, b""
        if isinstance(reply, list):
            reply = reply.pop(0) if reply[1:] else reply[0]
        if reply == 429:
            headers = {"Retry-After": "2"}
        elif isinstance(reply, str):
            reply, headers = 302, {"Location": reply}
        elif isinstance(reply, tuple):
            kind, body = reply[0], reply[1].encode() if isinstance(reply[1], str) else reply[1]
            headers = {"Content-Type": kind, "ETag": f'"{zlib.crc32(body)}"'}
            headers["Last-Modified"] = "Tue, 04 Mar 2025 10:00:00 GMT"
            headers |= dict(reply[2:])
            reply = 304 if self.headers["If-None-Match"] == headers["ETag"] else 200
        self.server.asked.append((self.path, reply))
        self.send_response(reply)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body if reply == 200 else b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    servers = []

    def start():
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.pages, server.asked = {}, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def sitemap(*addresses, of="url"):
    root = {"url": "urlset", "sitemap": "sitemapindex"}[of]
    entries = "".join(f"<{of}><loc>{address}</loc></{of}>" for address in addresses)
    namespace = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'
    return "application/xml", f'<?xml version="1.0"?>\n<{root} {namespace}>{entries}</{root}>'


def test_a_page_is_fetched_again_only_if_it_has_changed(rag, serve):
    site = serve()
    site.pages["/help?a=1"] = "text/html; charset=utf-8", PAGE.format("Otters swim.")
    address = f"{site.url}/help?a=1"
    assert rag.ingest(address).added == 1
    [hit] = rag.find("otters", where="format = 'html' AND modified LIKE '2025-03-04%'")["hits"]
    assert (hit["uri"], hit["title"], hit["link"]) == (address, "Help", f"{address}#top")
    assert rag.ingest(address).unchanged == 1 and site.asked[-1][1] == 304
    assert rag.ingest(address, metadata={"team": "ops"}).updated == 1
    site.pages["/help?a=1"] = "text/html", PAGE.format("Otters dive.")
    assert rag.ingest(address, metadata={"team": "ops"}).embedded == 1


def test_a_sitemap_is_followed_within_its_host_and_its_robots_rules(rag, serve):
    site, other = serve(), serve()
    listed = ["/a", "/b.pdf", "/private/c", "/away", f"{other.url}/d"]
    site.pages |= {
        "/robots.txt": ("text/plain", "User-agent: *\nDisallow: /priv*/"),
        "/sitemap.xml": sitemap(f"{site.url}/part.xml.gz", of="sitemap"),
        "/part.xml.gz": ("application/gzip", gzip.compress(sitemap(*listed)[1].encode())),
        "/a": ("text/html", PAGE.format("Otters.")),
        "/b.pdf": ("application/octet-stream", files.pdf("Herons.")),
        "/away": f"{other.url}/e",
    }
    report = rag.ingest(f"{site.url}/sitemap.xml")
    assert (report.added, names(report.skipped), names(report.failed)) == (2, ["c", "d"], ["away"])
    assert other.asked == [] and "/private/c" not in dict(site.asked)


def test_only_what_has_left_a_sitemap_is_deleted(rag, serve, folder):
    site = serve()
    good = {f"/{name}": ("text/html", PAGE.format(name)) for name in "abc"}
    good["/map"] = sitemap("/a", "/b")
    site.pages |= good
    assert rag.ingest([f"{site.url}/map", f"{site.url}/c"]).added == 3
    faults = [{"/map": 500}, {"/map": 404}, {"/robots.txt": 503}, {"/a": 500, "/b": 404}]
    faults += [{"/map": sitemap("/gone", of="sitemap")}, {"/map": ("text/xml", "<urlset><url>")}]
    for fault in faults:
        site.pages = good | fault
        report = rag.ingest(f"{site.url}/map")
        assert report.failed and not report.deleted, fault
    site.pages = good | {"/map": sitemap("/a")}
    assert rag.ingest(folder).deleted == 0
    assert rag.ingest(f"{site.url}/map").deleted == 1
    assert [document["uri"][-1] for document in rag.documents.list()] == ["a", "c"]


def test_what_cannot_be_fetched_is_named(cli, serve, monkeypatch):
    site = serve()
    site.pages |= {"/loop": "/loop", "/large": ("text/plain", "x" * 2000)}
    monkeypatch.setattr(limits, "FILE_BYTES", 1000)
    errors = cli("ingest", f"{site.url}/loop", f"{site.url}/large").stderr
    assert "redirects more than" in errors and "larger than the limit" in errors
    assert "can't be watched" in cli("ingest", site.url, "--watch").stderr
    assert "no web address" in cli("ingest", "http://").stderr


def page(text, *headers):
    return "text/html", PAGE.format(text), *headers


def texts(rag):
    return {hit["uri"].rpartition("/")[2]: hit["content"] for hit in rag.find(k=100)["hits"]}


def test_an_address_is_remembered_with_its_flags_and_without_its_password(rag, serve):
    site = serve()
    site.pages |= {"/map": sitemap("/a", "/blog/b"), "/a": page("Old."), "/blog/b": page("Blog.")}
    rag.ingest(site.url.replace("//", "//ada:hunter2@") + "/map", exclude="blog/")
    site.pages["/a"] = page("New.")
    assert rag.ingest().updated == 1 and list(texts(rag)) == ["a"]
    assert [path["path"] for path in rag.paths.list()] == [f"{site.url}/map"]
    assert rag.ingest(f"{site.url}/map", exclude="/a").deleted == 1


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("/login", "leads to"),
        ("/closed", "leads to"),
        ("/account", "leads to"),
        (("text/html", "<html><script>start()</script></html>"), "no text"),
        (("text/html", ""), "no text"),
        (404, "404"),
        ("http://a:port/", "fetch"),
    ],
)
def test_a_page_that_goes_wrong_is_kept_and_marked_until_it_is_back(rag, serve, fault, cause):
    site = serve()
    site.pages |= {"/map": sitemap("/a"), "/a": page("Otters.")}
    site.pages |= {"/login": page("Sign in"), "/closed": page("Back soon")}
    site.pages["/robots.txt"] = "text/plain", "User-agent: *\nDisallow: /account"
    rag.ingest(f"{site.url}/map")
    site.pages["/a"] = fault
    for _ in range(2):
        [problem] = rag.ingest().failed
        [document] = rag.documents.list()
        assert cause in problem.reason and cause in document["error"]
        assert document["status"] == "stale" and "Otters." in texts(rag)["a"]
    site.pages["/a"] = page("Otters.")
    assert rag.ingest().failed == [] and rag.documents.list()[0]["status"] == "ready"


@pytest.fixture
def on_day(rag, monkeypatch):
    def ingest(day, **options):
        monkeypatch.setattr(sites, "_today", lambda: date(2026, 3, 1) + timedelta(day))
        return rag.ingest(**options)

    return ingest


@pytest.mark.parametrize("named", ["/map", "/a"])
@pytest.mark.parametrize("between", [page("A."), 500])
def test_a_page_is_deleted_after_a_week_of_nothing_but_404(rag, serve, on_day, named, between):
    site = serve()
    site.pages |= {"/map": sitemap("/a"), "/a": page("A.")}
    rag.ingest(site.url + named)
    for day, site.pages["/a"] in {0: 404, 3: between, 8: 404, 9: 404, 14: 404}.items():
        assert on_day(day).deleted == 0
    assert "404 Not Found since 2026-03-09" in rag.documents.list()[0]["error"]
    assert on_day(15).deleted == 1
    site.pages["/a"] = page("A.")
    assert on_day(16).added == 1


def test_a_site_that_says_404_to_everything_is_not_deleted_unasked(rag, serve, on_day):
    site = serve()
    site.pages |= {f"/{n}": page(n) for n in range(12)}
    site.pages["/map"] = listing = sitemap(*site.pages)
    rag.ingest(address := f"{site.url}/map")
    site.pages = {"/map": listing}
    on_day(0)
    assert "--prune-all" in on_day(7).failed[0].reason and len(texts(rag)) == 12
    assert on_day(8, paths=address, prune=False, prune_all=True, dry_run=True).deleted == 0
    assert on_day(8, prune_all=True).deleted == 12


def test_a_form_to_sign_in_is_not_stored_in_the_place_of_a_new_page(rag, serve):
    site = serve()
    site.pages |= {"/a": "/gate", "/gate": page("Welcome <input type='password'>")}
    assert names(rag.ingest(f"{site.url}/a").failed) == ["a"] and texts(rag) == {}


def test_a_page_that_always_redirected_follows_its_target(rag, serve):
    site = serve()
    site.pages |= {"/latest": "/v1", "/v1": page("One."), "/v2": page("Two.")}
    rag.ingest(f"{site.url}/latest")
    site.pages["/latest"] = "/v2"
    assert rag.ingest().updated == 1 and "Two." in texts(rag)["latest"]


def test_a_sitemap_that_turns_into_a_page_or_lists_nothing_deletes_nothing(rag, serve):
    site = serve()
    site.pages |= {"/map": sitemap("/a"), "/a": page("Otters.")}
    rag.ingest(f"{site.url}/map")
    for site.pages["/map"] in (page("Back soon"), sitemap(), 404, sitemap("/x", of="sitemap")):
        assert rag.ingest().failed and [d["status"] for d in rag.documents.list()] == ["stale"]


def test_a_page_has_one_owner(rag, serve):
    site = serve()
    site.pages |= {
        "/one": sitemap("/a", "/b"),
        "/two": sitemap("/a"),
        "/a": page("A."),
        "/b": page("B."),
    }
    rag.ingest(f"{site.url}/one", metadata={"team": "ops"})
    assert rag.ingest(f"{site.url}/two").skipped[0].reason == "in another path"
    rag.documents.delete(f"{site.url}/b")
    assert rag.ingest().added == 0 and rag.ingest(f"{site.url}/b").added == 1
    assert [d["metadata"]["team"] for d in rag.documents.list()] == ["ops", "ops"]
    assert len(rag.paths.list()) == 2
    assert rag.ingest(f"{site.url}/b", metadata={"n": 1}).updated == 1 and rag.ingest().updated == 0


def test_a_rate_limit_is_waited_out(rag, serve, monkeypatch, caplog):
    site, waits = serve(), []
    monkeypatch.setattr(fetching, "pause", waits.append)
    caplog.set_level("INFO", "ragsql")
    monkeypatch.setattr(fetching.log.parent, "propagate", True)
    site.pages |= {f"/{n}": [429, 429, page(n)] for n in range(8)}
    site.pages |= {"/robots.txt": [429, 404], "/map": sitemap(*(f"/{n}" for n in range(8)))}
    report = rag.ingest(f"{site.url}/map")
    assert (report.added, report.failed, waits) == (8, [], [2] * 17)
    assert "Waiting 2 s" in caplog.text
    site.pages["/3"] = 429
    assert "429" in rag.ingest().failed[0].reason and sum(waits) < 2 * fetching.PATIENCE


@pytest.mark.parametrize(
    "header",
    [
        ("ETag", '"caf\xe9"'),
        ("Last-Modified", "Tue, 04 Mar 99999999999999999999 10:00:00 GMT"),
        ("Last-Modified", "Fri, 31 Dec 9999 23:59:59 -2300"),
        ("Content-Type", "text/html; charset=no-such"),
        ("Content-Type", "text/html; charset=hex"),
    ],
)
def test_an_odd_header_costs_nothing(rag, serve, header):
    site = serve()
    site.pages["/a"] = page("Otters.", header)
    assert rag.ingest(f"{site.url}/a").added == 1
    assert rag.ingest().unchanged == 1 and site.asked[-1][1] == 304


@pytest.mark.parametrize("encoding", ["shift_jis", "no-such", "utf-16"])
def test_a_sitemap_that_the_parser_refuses_fails_alone(rag, serve, encoding):
    site = serve()
    site.pages["/bad"] = "text/xml", f'<?xml version="1.0" encoding="{encoding}"?><urlset/>'
    site.pages |= {"/map": sitemap("/bad", "/good", of="sitemap"), "/good": sitemap("/a")}
    site.pages["/a"] = page("Otters.")
    report = rag.ingest([f"{site.url}/map", f"{site.url}/bad"])
    assert (report.added, names(report.failed)) == (1, ["bad", "bad"])


def test_pages_are_read_however_they_are_served(rag, serve):
    site, other = serve(), serve()
    other.pages["/robots.txt"] = "text/plain", "User-agent: *\nDisallow: /private"
    listed = ["/private", "/0", "/polish", "/download?id=3", "/docs/credentials", "/comments"]
    site.pages |= {f"/{n}": f"/{n + 1}" for n in range(10)} | {
        "/robots.txt": f"{other.url}/robots.txt",
        "/map.txt": ("text/plain", "\r\n".join(site.url + path for path in listed)),
        "/10": page("Ten redirects."),
        "/polish": ("text/html; charset=iso-8859-2", "<p>Łódź, świt</p>".encode("iso-8859-2")),
        "/download?id=3": (
            *("application/octet-stream", files.docx("Beavers build.")),
            ("Content-Disposition", 'attachment; filename="dams.docx"'),
        ),
        "/docs/credentials": page("How to sign in."),
        "/comments": ("text/html", "<!doctype html>\n" + "<!-- a -->\n" * 200 + "<p>Voles.</p>"),
    }
    report = rag.ingest(f"{site.url}/map.txt")
    assert (report.failed, names(report.skipped)) == ([], ["private"])
    assert {name: text.split("\n")[-1] for name, text in texts(rag).items()} == {
        "0": "Ten redirects.",
        "polish": "Łódź, świt",
        "download?id=3": "Beavers build.",
        "credentials": "How to sign in.",
        "comments": "Voles.",
    }


def test_pages_of_one_host_share_its_robots_rules(rag, serve):
    site = serve()
    site.pages |= {f"/{n}": page(n) for n in range(3)}
    assert rag.ingest([site.url + path for path in site.pages]).added == 3
    assert [path for path, _ in site.asked].count("/robots.txt") == 1

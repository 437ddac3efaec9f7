"""The web app on a real socket, in this process, and Chromium to visit it with."""

import shutil
import socket
import threading

import httpx
import pytest
from embedding_support import eventually
from files import write
from playwright.sync_api import expect, sync_playwright

from ragsql.serve import web
from ragsql.serve.web.server import Server

expect.set_options(timeout=30_000)

TOKEN = "token-for-the-test"
FILLER = "".join(f"## Rule {n}\n\nKeep the workshop tidy, as rule {n} says.\n\n" for n in range(25))
FILES = {
    "refunds.md": f"---\nteam: shop\n---\n# Shop\n\n{FILLER}## Refunds\n\n🦦 Refunds take 30 days."
    "\n\n| Card | Days |\n|:-|-:|\n| Visa | 5 |\n",
    "cards.md": "---\nteam: shop\n---\n# Gift cards\n\nThere are no refunds on gift cards.",
    "travel.md": "---\nteam: staff\n---\n# Travel\n\nRefunds of tickets go to payroll. "
    "<img src=x onerror=alert(1)> ![map](http://127.0.0.1:9/map.png)",
}


@pytest.fixture
def filled(rag, folder):
    rag.ingest(write(folder, FILES), uri_prefix="")


@pytest.fixture
def serve(url, mock_server):
    """Starts it, and gives a client that has the token."""
    running = []

    def start(database=url, **chat):
        listener = socket.create_server(("127.0.0.1", 0))
        server = Server(web.app(database, TOKEN, chat))
        (thread := threading.Thread(target=server.run, args=[[listener]])).start()
        client = httpx.Client(
            base_url=f"http://127.0.0.1:{listener.getsockname()[1]}",
            headers={"Authorization": f"Bearer {TOKEN}"},
            timeout=60,
            trust_env=False,
        )
        running.append((server, thread, client))
        eventually(lambda: server.started)
        return client

    yield start
    mock_server.closing.set()
    for server, thread, client in running:
        client.close()
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser, serve):
    """Opens the page. No test may cause a script's error, or a request to another host."""
    faults, contexts = [], []

    def run(query="", token=TOKEN, address=None, **device):
        address = address or f"{serve().base_url}/"
        contexts.append(browser.new_context(**device))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda d: d.accept() if d.type == "confirm" else faults.append(d))
        page.on("console", lambda m: "Content Security" in m.text and faults.append(m.text))
        page.on("request", lambda r: r.url.startswith(address) or faults.append(r.url))
        page.goto(f"{address}?{query}#token={token}")
        return page

    yield run
    for context in contexts:
        context.close()
    assert faults == []

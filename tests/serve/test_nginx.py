"""The page and the API behind nginx, with nothing set but where to pass requests."""

import json
import os
import shutil
import subprocess

import httpx
import pytest
from chat_support import free_address, stalling
from embedding_support import eventually
from playwright.sync_api import expect

from ragsql.serve.web import streams

pytestmark = pytest.mark.xdist_group("browser")

TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


@pytest.fixture
def proxied(filled, serve, tmp_path):
    """A client of the server, by way of nginx and under a path."""
    if not (program := shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("needs nginx")
    api, address = serve(), free_address()
    (settings := tmp_path / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
            access_log off; {" ".join(f"{kind}_temp_path {kind};" for kind in TEMPORARY)}
            server {{ listen {address}; location /docs/ {{ proxy_pass {api.base_url}/; }} }}
        }}""")
    with subprocess.Popen([program, "-p", tmp_path, "-c", settings, "-e", "stderr"]) as nginx:
        eventually((tmp_path / "nginx.pid").exists)
        base = f"http://{address}/docs/"
        with httpx.Client(
            base_url=base, headers=api.headers, timeout=60, trust_env=False
        ) as client:
            yield client
        nginx.kill()


def test_the_page_searches_and_streams(proxied, visit, mock_server):
    mock_server.replies = [stalling("They go to payroll, and")]
    page = visit("q=payroll", address=str(proxied.base_url))
    page.get_by_role("link", name="Travel").click()
    page.get_by_text("Chat about this").click()
    expect(page.locator("#scope")).to_contain_text("travel.md")
    page.get_by_label("Question").fill("Where do refunds go?")
    page.keyboard.press("Enter")
    expect(page.locator(".pending")).to_contain_text("They go to payroll")
    page.get_by_role("button", name="Stop").click()
    assert mock_server.hung_up.wait(60)


@pytest.mark.parametrize("stream", [True, False])
def test_a_reply_is_never_silent_for_long(proxied, mock_server, monkeypatch, stream):
    assert streams.PATIENCE + 1 < 60 > streams.KEEP_ALIVE
    monkeypatch.setattr(streams, "KEEP_ALIVE", 0.05)
    monkeypatch.setattr(streams, "PATIENCE", 0.05)
    mock_server.replies = [stalling("", mock_server.closing, "To payroll.")]
    asked = {"model": "default", "messages": [{"role": "user", "content": "Refunds of tickets?"}]}
    with proxied.stream("POST", "v1/chat/completions", json=asked | {"stream": stream}) as response:
        pieces = response.iter_text()
        assert any(piece.isspace() or ": ping" in piece for piece in pieces)
        mock_server.closing.set()
        rest = "".join(pieces)
    assert "To payroll." in (
        rest if stream else json.loads(rest)["choices"][0]["message"]["content"]
    )

"""`ragsql serve`: the web page and the HTTP API."""

import html
import os
import secrets
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, cast
from urllib.parse import quote

import click

from ragsql import settings
from ragsql.aliases import Json
from ragsql.cli import background, options
from ragsql.cli.agent_options import agent_options
from ragsql.cli.output import say
from ragsql.errors import Error, UsageError

_LOOPBACK = "127.0.0.1"


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8723, show_default=True)
@click.option("--host", default=_LOOPBACK, show_default=True, help="The address to listen on.")
@click.option("--no-open", is_flag=True, help="Don't open the page in a browser.")
@click.option("--watch", is_flag=True, help="Also follow the paths of every collection.")
@options.tenant
@options.database
@agent_options
def serve(port: int, host: str, no_open: bool, watch: bool, yes: bool, **chat: Any) -> None:
    """Search, read and chat in a browser, and over HTTP.

    Every call needs a token: $RAGSQL_SERVE_TOKEN, or else a new one.
    """
    from ragsql.agent import AgentOptions
    from ragsql.client import connect
    from ragsql.serve import web
    from ragsql.serve.web.server import Server

    token = os.environ.get("RAGSQL_SERVE_TOKEN", "").strip() or secrets.token_urlsafe(24)
    if not (token.isascii() and token.isprintable()):
        raise UsageError("RAGSQL_SERVE_TOKEN can't go in a header", "Use ASCII letters and digits.")
    tenant = options.named_tenant()
    with connect(options.database_url()) as rag:  # Here, a fault gets its usual message.
        if tenant is not None:
            _require_tenants(rag.scoped(tenant=tenant).collections.list())
    listener = _listener(host, port)
    bound, port, *_ = listener.getsockname()
    if bound not in (_LOOPBACK, "::1"):
        say("Other machines can reach this, and it is not encrypted. Put it behind an HTTPS proxy.")
    shown = {"0.0.0.0": _LOOPBACK, "::": "[::1]"}.get(
        bound, f"[{bound}]" if ":" in bound else bound
    )
    click.echo(address := f"http://{shown}:{port}/#token={quote(token, safe='')}")
    say("Press Ctrl-C to stop.")
    background.start_worker(options.database_url())
    if watch:
        background.start_watches(options.database_url())
    chosen = cast(AgentOptions, chat | {"download": yes})
    app = web.app(options.database_url(), token, chosen, tenant)
    browser = _opened(address, port) if _has_screen() and not no_open else nullcontext()
    with suppress(KeyboardInterrupt), browser:
        Server(app).run([listener])


def _require_tenants(collections: list[Json]) -> None:
    if not any((collection["follows"] or {}).get("tenant") for collection in collections):
        raise UsageError(
            "no collection has tenants, so --tenant would hide nothing",
            "Leave it out, or follow a table with --tenant COLUMN.",
        )


def _listener(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host or _LOOPBACK, port), family=family)
    except (OSError, TypeError) as error:
        hint = "Choose another --port, or check --host."
        raise Error(
            f"can't listen on {host}:{port}: {str(error).partition(' (')[0]}", hint
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # Its connections inherit it.
    return listener


def _has_screen() -> bool:
    """Without one, a text browser would take over the terminal."""
    names = "BROWSER", "DISPLAY", "WAYLAND_DISPLAY"
    return sys.platform != "linux" or any(name in os.environ for name in names)


@contextmanager
def _opened(address: str, port: int) -> Iterator[None]:
    """Any user can read a browser's command line, so it gets a private file that leads on."""
    import webbrowser

    page = settings.home() / f"serve-{port}.html"
    try:
        page.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        page.unlink(missing_ok=True)
        page.touch(0o600, exist_ok=False)
        page.write_text(f'<meta http-equiv="refresh" content="0; url={html.escape(address)}">')
    except OSError as error:
        say(f"Open that address yourself, since {page} can't be written: {error.strerror}.")
    else:
        threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
    try:
        yield
    finally:
        with suppress(OSError):
            page.unlink()

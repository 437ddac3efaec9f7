"""The health probe. The database is never let go meanwhile, so a probe that waited would hang."""

import asyncio
import os
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psycopg
import pytest
from embedding_support import eventually
from psycopg.conninfo import make_conninfo

import ragsql
from ragsql.local.postgres import Server


class Relay:
    """Stands before the database. A connection that it has once held up stays dead."""

    def __init__(self, info):
        is_unix = info.host.startswith("/")
        self._family = socket.AF_UNIX if is_unix else socket.AF_INET
        self._server = f"{info.host}/.s.PGSQL.{info.port}" if is_unix else (info.host, info.port)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.holds = lambda data: False
        self.connections = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while client := self.listener.accept()[0]:
                self.connections += 1
                (server := socket.socket(self._family)).connect(self._server)
                for ends in (client, server), (server, client):
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, target):
        is_held = False
        with source, suppress(OSError):
            while data := source.recv(65536):
                if not (is_held := is_held or self.holds(data)):
                    target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def relay(connection, url):
    relay = Relay(connection.info)
    port = relay.listener.getsockname()[1]
    relay.url = make_conninfo(url, host="127.0.0.1", port=port, sslmode="disable")
    with relay.listener:
        yield relay


@pytest.mark.parametrize("held", [b"", b"_migrations"], ids=["connecting", "asking"])
def test_a_probe_needs_no_token_and_tells_only_whether_the_database_answers(serve, relay, held):
    web = serve(relay.url)
    del web.headers["Authorization"]
    eventually(lambda: web.head("/health").status_code == 200)

    relay.holds, before = lambda data: held in data, relay.connections
    with ThreadPoolExecutor(8) as threads:
        replies = list(threads.map(web.get, ["/health"] * 8))
    assert {(r.status_code, r.text) for r in replies} == {(503, '{"ok":false}')}
    assert relay.connections - before < 8

    relay.holds = lambda data: False
    eventually(lambda: web.get("/health").json() == {"ok": True})
    assert web.get("/api/collections").status_code == 401


def test_a_busy_pool_is_no_ill_health(rag):
    with ExitStack() as held:
        for _ in range(16):
            held.enter_context(rag._database.transaction())
        assert eventually(rag.health) == ragsql.Health(ok=True)


def test_a_schema_that_is_locked_or_gone_is_a_problem(rag, url, sql):
    with psycopg.connect(url) as migrating:
        migrating.execute("lock table ragsql._migrations")
        assert not rag.health()
    eventually(rag.health)
    sql("drop schema ragsql cascade")
    eventually(lambda: rag.health().problem == "the schema is missing or old")


def test_an_embedded_server_that_hangs_stops_no_probe(home):
    async def probes():
        async with await ragsql.connect_async() as rag:
            os.kill(pid := Server().pid, signal.SIGSTOP)
            try:
                waiting = asyncio.create_task(asyncio.to_thread(Server().start))
                return await rag.health(), await rag.health(), waiting.done()
            finally:
                os.kill(pid, signal.SIGCONT)

    late = ragsql.Health(False, "the database does not answer in time")
    assert asyncio.run(probes()) == (late, late, False)

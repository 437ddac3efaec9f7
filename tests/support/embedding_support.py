"""An embedding server that can be slow, large or broken, and checks on what a database holds."""

import json
import re
import subprocess
import sys
import threading
import time
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ragsql.models import embedders
from ragsql.models.embedders import outages


class EmbeddingServer(ThreadingHTTPServer):
    """Speaks Ollama's protocol and OpenAI's. A model's name ends in its dimensions."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.texts = []  # All that it has embedded.
        self.requests = 0
        self.authorization = None
        self.refuse = lambda texts: None  # May give a status, a message and headers, or just wait.
        self.spoil = lambda text, vector: vector
        self.bodies = []

    def handle_error(self, request, address):
        pass  # Tests kill its clients.


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(200, {})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/api/show":
            return self._send(200, {"capabilities": ["embedding"], "model_info": {}})
        self.server.requests += 1
        self.server.bodies.append(request)
        self.server.authorization = self.headers["Authorization"]
        if refusal := self.server.refuse(request["input"]):
            return self._send(refusal[0], {"error": refusal[1]}, *refusal[2:])
        assert self.path != "/api/embed" or request["truncate"] is False
        self.server.texts += request["input"]
        vectors = [
            self.server.spoil(text, _bag_of_words(text, request["model"]))
            for text in request["input"]
        ]
        data = [{"index": i, "embedding": vector} for i, vector in enumerate(vectors)]
        return self._send(
            200, {"embeddings": vectors} if "api" in self.path else {"data": data[::-1]}
        )

    def _send(self, status, body, *headers):
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


def _bag_of_words(text, model):
    vector = [0.01] * int(re.search(r"\d+$", model)[0])
    for word in re.findall(r"\w+", text.lower()):
        vector[zlib.crc32(f"{model} {word}".encode()) % len(vector)] += 1
    return vector


@pytest.fixture
def embedding_server(monkeypatch):
    """Serves `ollama:NAME-DIMENSIONS` and `openai:NAME-DIMENSIONS`."""
    with EmbeddingServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{server.server_port}")
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.delenv("OPENAI_API_KEY", raising=False)
        yield server
        embedders._remote.cache_clear()
        outages._breaker.cache_clear()
        server.shutdown()


def assert_statistics_equal_a_recount(connection, collection="default"):
    c = connection.execute("select to_jsonb(ragsql._collection(%s))", [collection]).fetchone()[0]
    (row,) = connection.execute(
        """select
            (select (count(*), coalesce(sum(length), 0)) from {chunks})::text,
            (select (coalesce(sum(chunks), 0), coalesce(sum(length), 0)) from {totals})::text,
            (select jsonb_object_agg(word, ndoc) from ts_stat('select lexemes from {chunks}')),
            (select jsonb_object_agg(term, n) from (
                select term, sum(chunks) as n from {terms} group by term) as t where n <> 0),
            (select jsonb_object_agg(term, n) from (
                select term, count(*) as n from {postings}, unnest(chunk_ids) as id
                where id in (select k.id from {chunks} as k) group by term) as t),
            (select count(*) from {vectors} where chunk_id not in (select id from {chunks}))
        """.format(**c)
    )
    size, totals, recount, terms, postings, orphans = row
    assert size == totals
    assert recount == terms == postings
    assert orphans == 0
    deep = "select * from ragsql._inconsistencies(ragsql._collection(%s), true)"
    assert connection.execute(deep, [collection]).fetchall() == []


def start(*arguments, url=None):
    """The real command, in a process of its own."""
    line = [sys.executable, "-m", "ragsql", *map(str, arguments)]
    line += ["--database", url] if url else []
    return subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def run(*arguments, url=None):
    process = start(*arguments, url=url)
    output, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    return output


def eventually(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def names(hits):
    return [hit.uri.rpartition("/")[2] for hit in hits]

"""The HTTP API: that it passes calls through, and what it refuses."""

import json
import os
import signal
import socket

import httpx
import pytest
from embedding_support import eventually, start
from files import pdf, write

from ragsql.serve.web import guard, streams

QUESTION = "How long do refunds take?"
ANSWER = "Refunds take 30 days [1]."


@pytest.fixture
def api(rag, serve):
    rag.add("refunds.md", "Refunds take 30 days.", metadata={"team": "shop"})
    rag.add("parking.md", "Parking is free.", metadata={"team": "staff"})
    return serve()


def events(response):
    lines = response.text.split("\n\n")
    return [json.loads(line.removeprefix("data: ")) for line in lines if line.startswith("data: ")]


def leaving(api, path, body):
    """A client that has sent its request, and hangs up when it is closed."""
    content = json.dumps(body)
    head = f"Authorization: {api.headers['Authorization']}\r\nContent-Type: application/json"
    client = socket.create_connection((api.base_url.host, api.base_url.port))
    line = f"POST {path} HTTP/1.1\r\nHost: x\r\n{head}\r\nContent-Length: {len(content)}\r\n\r\n"
    client.sendall((line + content).encode())
    return client


def test_find_gives_what_the_client_gives_and_errors_name_the_fix(api, rag):
    request = {"query": "refnuds", "facets": ["team"]}
    assert api.post("/api/find", json=request).json() == rag.find(**request)
    for body, words in [
        ({"size": 1}, "size"),
        ([], "openapi.json"),
        ({"collection": "x"}, "ingest"),
    ]:
        response = api.post("/api/find", json=body)
        assert response.status_code == 400 and words in response.json()["error"]["message"]
    assert api.post("/api/find", json={"self": 1, "query": 2}).status_code == 400


def test_ask_streams_its_steps_and_keeps_a_session(api, mock_server):
    mock_server.replies = [ANSWER, (500, '{"error": "out of memory"}')]
    body = {"question": QUESTION, "session": "a/b", "where": "team = 'shop'"}
    *steps, answer = events(api.post("/api/ask", json=body))
    failed = events(api.post("/api/ask", json=body))[-1]

    assert list(dict.fromkeys(step["type"] for step in steps)) == [
        "waiting",
        "call",
        "result",
        "text",
    ]
    assert (answer["answer"], answer["sources"][0]["uri"]) == (ANSWER, "refunds.md")
    assert "out of memory" in failed["error"]["message"]
    assert [t["status"] for t in api.get("/api/sessions/a%2Fb").json()["turns"]] == [
        "done",
        "failed",
    ]
    assert api.delete("/api/sessions/a%2Fb").is_success and api.get("/api/sessions").json() == []
    assert api.post("/api/ask", json=body | {"base_url": "http://x"}).status_code == 400


def test_what_is_too_deep_malformed_or_missing_has_its_own_status(api):
    for depth in (900, 5000):
        deep = '{"a": ' * depth + "1" + "}" * depth
        for path, key in {"/api/find": "query", "/api/ask": "question"}.items():
            for name in ("metadata", "where", "variables"):
                body = f'{{"{key}": "refunds", "{name}": {deep}}}'
                response = api.post(
                    path, content=body, headers={"Content-Type": "application/json"}
                )
                assert response.status_code == 400, (depth, path, name)
    assert api.get("/api/collections", headers={"Origin": "http://["}).status_code == 403
    assert api.get("/api/sessions/nope").status_code == 404
    assert api.delete("/api/sessions/nope").status_code == 404
    assert api.get("/api/document", params={"uri": "nope"}).status_code == 404
    assert api.post("/api/ask", json={"question": "Eh?", "where": "(("}).status_code == 400


def test_every_route_needs_the_token_and_no_other_site_may_call(api):
    paths = api.get("/openapi.json").json()["paths"]
    assert {"/api/find", "/api/ask", "/v1/chat/completions", "/v1/models"} <= paths.keys()
    query = {"collection": "default", "uri": "refunds.md", "signature": "0"}
    del paths["/health"]  # A probe has no token.
    for path, methods in {**paths, "/openapi.json": ["get"]}.items():
        for method in methods:
            wrong = api.request(method, path, params=query, headers={"Authorization": "Bearer x"})
            foreign = api.request(method, path, headers={"Origin": "http://example.com"})
            assert (wrong.status_code, foreign.status_code) == (401, 403), path
            assert "access-control-allow-origin" not in foreign.headers
    assert "default-src 'none'" in api.get("/").headers["content-security-policy"]


def test_a_body_has_a_limit_whether_or_not_it_states_its_size(api, monkeypatch):
    monkeypatch.setattr(guard, "BODY_BYTES", 1000)
    body = json.dumps({"query": "x" * 2000}).encode()
    for content in (body, iter([body])):
        assert api.post("/api/find", content=content).status_code == 413


def test_a_huge_question_or_chat_is_refused_before_any_work(api, mock_server):
    huge = "refunds " * 2**20
    messages = [{"role": "system", "content": huge}, {"role": "user", "content": QUESTION}]
    for path, body in {
        "/api/ask": {"question": huge},
        "/v1/chat/completions": {"model": "default", "messages": messages, "stream": True},
    }.items():
        response = api.post(path, json=body)
        assert response.status_code == 400
        assert "as a document" in response.json()["error"]["message"]
    assert api.get("/api/sessions").json() == mock_server.requests == []


def test_it_has_only_the_rights_of_its_role(rag, serve, postgres, url):
    rag.add("open", "Open."), rag.add("secret", "Secret.", "private")
    rag.grant(role := postgres.role())
    api = serve(postgres.as_role(url, role))

    assert [row["collection"] for row in api.get("/api/collections").json()] == ["default"]
    assert api.get("/api/document", params={"uri": "open"}).json()["content"] == "Open."
    assert api.get("/api/document", params={"uri": "secret", "collection": "private"}).is_error


def test_only_the_file_that_was_ingested_is_served(rag, sql, serve, folder, tmp_path):
    write(folder, {"a.pdf": pdf("Otters swim.", "Herons wade.")})
    (secret := tmp_path / "secret.pdf").write_text("Secret.")
    rag.ingest(folder)
    sql("select ragsql.put_document(%s, 'Bait.')", str(secret))
    api, hit = serve(), rag.search("herons")[0]

    def original(uri, **more):
        return api.get("/api/document", params={"uri": uri, **more}).json()["original"]

    link = original(hit.uri, parent_id=hit.parent_id)
    served = httpx.get(f"{api.base_url}{link}", trust_env=False)
    assert link.endswith("#page=2") and served.content == (folder / "a.pdf").read_bytes()
    assert original(str(secret)) is None
    assert api.get(link.replace("a.pdf", "b.pdf")).status_code == 401

    sql("update ragsql._files set location = %s where uri = %s", bytes(secret), hit.uri)
    assert original(hit.uri) is None and api.get(link).status_code == 404


@pytest.mark.parametrize(
    ("path", "stream"),
    [("/api/ask", True), ("/v1/chat/completions", True), ("/v1/chat/completions", False)],
)
@pytest.mark.parametrize("protocol", ["ollama", "openai"])
def test_a_client_that_leaves_stops_a_model_that_is_silent(
    rag, serve, mock_server, path, stream, protocol
):
    rag.add("refunds.md", "Refunds take 30 days.")
    api = serve(base_url=mock_server.base_url if protocol == "openai" else None)
    mock_server.replies = [None]
    completion = {"model": "default", "messages": [{"role": "user", "content": QUESTION}]}
    with leaving(
        api, path, {"question": QUESTION} if "ask" in path else completion | {"stream": stream}
    ):
        assert mock_server.hanging.wait(60)

    assert mock_server.hung_up.wait(60)
    session = rag.sessions.list()[0]["session"]
    eventually(lambda: rag.sessions.get(session).turns[0].status == "interrupted")


def test_a_stream_passes_a_proxy_at_once_and_is_kept_alive(api, mock_server, monkeypatch):
    monkeypatch.setattr(streams, "KEEP_ALIVE", 0.05)
    mock_server.replies = [None]
    with api.stream("POST", "/api/ask", json={"question": QUESTION}) as response:
        assert response.headers["X-Accel-Buffering"] == "no"
        assert any(line.startswith(":") for line in response.iter_lines())


def test_a_client_that_leaves_stops_its_query(api, connection, sql):
    def waiting():
        return sql(
            "select count(*) from pg_locks where not granted and database = "
            "(select oid from pg_database where datname = current_database())"
        )[0][0]

    with connection.transaction():
        sql("lock table ragsql._parents")
        with leaving(api, "/api/find", {"query": "refunds", "mode": "keyword"}):
            eventually(waiting)
        eventually(lambda: not waiting())
    assert api.post("/api/find", json={"query": "refunds"}).json()["hits"]


@pytest.mark.parametrize("path", ["/api/ask", "/v1/chat/completions"])
def test_ctrl_c_in_the_middle_of_an_answer_ends_cleanly(api, rag, url, mock_server, path):
    mock_server.replies = [None]
    completion = {"model": "default", "messages": [{"role": "user", "content": QUESTION}]}
    with start("serve", "--port", 0, "--no-open", url=url) as process:
        try:
            api.base_url, _, token = process.stdout.readline().strip().partition("/#token=")
            api.headers["Authorization"] = f"Bearer {token}"
            client = leaving(api, path, {"question": QUESTION} if "ask" in path else completion)
            assert mock_server.hanging.wait(60)
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (0, "Press Ctrl-C to stop.\n")
    client.close()
    assert rag.sessions.get(rag.sessions.list()[0]["session"]).turns[0].status == "interrupted"


def test_the_command_prints_its_address_and_stops_at_ctrl_c(rag, url, monkeypatch):
    monkeypatch.delenv("RAGSQL_SERVE_TOKEN", raising=False)
    with start("serve", "--port", 0, "--no-open", url=url) as process:
        try:
            address, _, token = process.stdout.readline().strip().partition("/#token=")
            headers = {"Authorization": f"Bearer {token}"}
            assert address.startswith("http://127.0.0.1:") and len(token) > 20
            listed = httpx.get(f"{address}/api/collections", headers=headers, timeout=60)
            assert listed.json() == []
            taken = start("serve", "--port", address.rpartition(":")[2], url=url).communicate()[1]
            assert "another --port" in taken
        finally:
            os.kill(process.pid, signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (0, "Press Ctrl-C to stop.\n")

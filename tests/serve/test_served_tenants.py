"""Over HTTP and MCP, the operator or a trusted caller names the tenant, and never a model."""

import asyncio

import pytest
from mcp import Client
from starlette.testclient import TestClient
from tenant_support import ACME, FOREIGN, GLOBEX, fill, is_acmes

from ragsql.serve import mcp, web

QUESTION = "What does the printer do?"
MESSAGES = [{"role": "user", "content": QUESTION}]
ROUTES = {
    "/api/find": {"json": {"collection": "tickets", "query": "printer"}},
    "/api/ask": {"json": {"collection": "tickets", "question": QUESTION, "session": "s"}},
    "/v1/chat/completions": {"json": {"model": "tickets", "messages": MESSAGES}},
    "/api/documents?collection=tickets": {},
    "/api/document?collection=tickets&uri=1": {},
}
# These give no followed row, but for the sessions, which are tried below.
OTHERS = {"/api/collections", "/api/log", "/api/original", "/v1/models", "/health"}
OTHERS |= {"/api/paths", "/v1/models/{name}"}
# These tell of rows, and repeat none.
TELLING = {"/api/describe?collection=tickets": 200, "/api/link?collection=tickets&uri=1&to=2": 404}
SESSIONS = {"/api/sessions", "/api/sessions/{name}"}


@pytest.fixture(autouse=True)
def desk(rag, sql, embedding_server, mock_server):
    fill(rag, sql)
    mock_server.replies = ["It jams [1]."] * 9


def served(url, tenant=None):
    app = web.app(url, "token", {"retrieval": "always"}, tenant)
    return TestClient(app, headers={"Authorization": "Bearer token"})


def sent(api, route, **more):
    return api.request("POST" if ROUTES[route] else "GET", route, **ROUTES[route], **more)


def naming(tenant):
    return {"headers": {"Ragsql-Tenant": str(tenant)}}


def test_a_caller_with_the_token_names_the_tenant(url, mock_server):
    with served(url) as api:
        routes = {route.partition("?")[0] for route in ROUTES | TELLING}
        assert api.get("/openapi.json").json()["paths"].keys() == routes | OTHERS | SESSIONS
        for route in ROUTES:
            refused = sent(api, route)
            assert refused.status_code == 400 and "Ragsql-Tenant" in refused.text, route
            assert is_acmes(sent(api, route, **naming(ACME)).text), route
        for route, status in TELLING.items():
            assert api.get(route).status_code == 400
            told = api.get(route, **naming(ACME))
            assert told.status_code == status and not FOREIGN.search(told.text)
        for route in ("/api/find", "/api/ask"):
            assert is_acmes(api.post(route, json=ROUTES[route]["json"] | {"tenant": ACME}).text)
        assert is_acmes(api.get(f"/api/sessions/s?tenant={ACME}").text)
        assert api.get("/api/sessions").json() == []
        assert api.get("/api/sessions", **naming(GLOBEX)).json() == []
        assert not api.delete("/api/sessions/s", **naming(GLOBEX)).is_success
        assert sent(api, "/api/find", **naming("")).status_code == 400
    assert not FOREIGN.search(str(mock_server.requests))


def test_no_request_overrules_the_operator_or_a_proxy(url):
    other = ROUTES["/api/find"]["json"] | {"tenant": GLOBEX}
    with served(url, str(ACME)) as api:
        for route in ROUTES:
            assert is_acmes(sent(api, route).text), route
            assert sent(api, route, **naming(GLOBEX)).status_code == 400, route
        assert api.post("/api/find", json=other).status_code == 400
        assert api.get("/api/document?collection=tickets&uri=2").status_code == 404
    with served(url) as api:
        assert api.post("/api/find", json=other, **naming(ACME)).status_code == 400
        assert api.get(f"/api/sessions?tenant={GLOBEX}", **naming(ACME)).status_code == 400


def test_a_tenants_own_server_also_serves_what_is_everyones(url, rag, cli):
    asked = {"collection": "articles", "query": "printer"}
    with served(url, str(ACME)) as api:
        assert "Switch" in api.post("/api/find", json=asked).text
        assert "Switch" in api.get("/api/document?collection=articles&uri=manual").text
        asking = {"collection": "articles", "question": QUESTION}
        assert "It jams" in api.post("/api/ask", json=asking).text
    with served(url) as api:
        assert api.post("/api/find", json=asked, **naming(ACME)).status_code == 400
    rag.collections.delete("tickets")
    assert "no collection has tenants" in cli("serve", "--tenant", ACME).stderr


def test_an_mcp_server_is_one_tenants(rag):
    calls = [
        ("search", {"query": "printer"}),
        ("list_documents", {}),
        ("read", {"document": "1"}),
        ("sql", {"query": "select content from documents"}),
    ]

    async def session():
        server = mcp.Server(rag.scoped(tenant=ACME).scope(["articles", "tickets"]))
        async with Client(server) as client:
            assert not FOREIGN.search(server.instructions)
            assert "tenant" not in str((await client.list_tools()).tools)
            for name, arguments in calls:
                assert is_acmes(await client.call_tool(name, arguments)), name
                other = await client.call_tool(name, arguments | {"tenant": GLOBEX})
                assert not FOREIGN.search(str(other))

    asyncio.run(session())

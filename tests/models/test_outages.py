"""A search goes on while its embedder can't be had, and says so."""

import asyncio
import json
import subprocess
import sys
import threading

import pytest
from chat_support import Scripted, free_address, quoting
from embedding_support import eventually, names
from mcp import Client

import ragsql
from ragsql.models import embedders
from ragsql.models.embedders import outages
from ragsql.serve import mcp

SAID = "Searched by keywords only, as the embedder {} is down."


@pytest.fixture
def embedder():
    return "openai:m-8"


@pytest.fixture
def server(rag, embedding_server, embedder, monkeypatch):
    """It is not tried again during an outage, unless a test shortens the rest."""
    rag.collections.create("default", embedder=embedder)
    rag.add("otters", "Otters hold hands.")
    rag.add("beavers", "Beavers build dams.")
    monkeypatch.setattr(outages, "REST", 3600)
    monkeypatch.setattr("ragsql.models.servers._BACKOFF", lambda _: 0)
    embedding_server.released = threading.Event()
    yield embedding_server
    embedding_server.released.set()


def overloaded(server, monkeypatch):
    server.refuse = lambda texts: (503, "Overloaded")


def hanging(server, monkeypatch):
    server.refuse = lambda texts: server.released.wait() and None
    monkeypatch.setenv("RAGSQL_EMBEDDER_TIMEOUT", "1")


@pytest.mark.parametrize("embedder", ["openai:m-8", "ollama:m-8"])
@pytest.mark.parametrize("fault", [overloaded, hanging])
def test_searches_go_on_by_keywords_without_waiting_and_then_recover(
    rag, server, embedder, fault, monkeypatch, caplog
):
    well = rag.search("otters")
    fault(server, monkeypatch)
    found = rag.find("otters")
    assert found["warnings"] == [SAID.format(embedder)]
    assert (found["hits"][0]["uri"], found["hits"][0]["dense_score"]) == ("otters", None)

    asked = server.requests
    hits = rag.search("beavres", options={"history": [{"role": "user", "content": "Dams?"}]})
    assert (names(hits)[0], hits.warnings) == ("beavers", (SAID.format(embedder),))
    assert rag.find("otters", mode="keyword")["warnings"] == []
    with pytest.raises(ragsql.UnavailableError, match=r"Overloaded|in time"):
        rag.search("otters", mode="dense")
    assert server.requests == asked
    assert sum(record.levelname == "WARNING" for record in caplog.records) == 1

    server.refuse = lambda texts: None
    monkeypatch.setattr(outages, "REST", 0)
    outages._breaker(embedder)._next_try = 0
    eventually(lambda: not rag.search("otters").warnings)
    assert rag.search("otters") == well


def test_every_way_in_says_so_when_nothing_listens(rag, server, cli, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://{free_address()}/v1")
    embedders._remote.cache_clear()
    said = SAID.format("openai:m-8")

    printed = cli("search", "otters", "--json")
    assert said in printed.stderr and "its server does not answer" in printed.stderr
    assert json.loads(printed.stdout)[0]["uri"] == "otters"

    agent = rag.agent(model=Scripted(quoting))
    answer = agent.ask("Do otters hold hands?")
    assert (answer.text, answer.warnings) == ("Otters hold hands. [1]", (said,))

    async def through_mcp():
        async with Client(mcp.Server(rag.scope())) as client:
            calls = ("search", {"query": "otters"}), ("list_documents", {})
            return [(await client.call_tool(*call)).structured_content for call in calls]

    searched, listed = asyncio.run(through_mcp())
    assert (searched["result"][0]["uri"], searched["warnings"]) == ("otters", [said])
    assert "warnings" not in listed

    monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
    embedders._remote.cache_clear()
    outages._breaker.cache_clear()
    assert said not in agent.ask("What do beavers build their dams of?").warnings


def test_only_the_collection_whose_embedder_is_down_loses_its_meaning(rag, server):
    rag.collections.create("other", embedder="openai:other-8")
    rag.add("more", "Otters swim.", "other")
    server.refuse = lambda texts: server.bodies[-1]["model"] == "m-8" and (503, "Overloaded")
    found = rag.find("otters", collection=["default", "other"])
    assert [hit["uri"] for hit in found["hits"] if hit["dense_score"] is not None] == ["more"]
    assert found["warnings"] == [SAID.format("openai:m-8")]


@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_wrong_key_or_name_is_an_error_even_after_an_outage(rag, server, monkeypatch, status):
    monkeypatch.setattr(outages, "REST", 0)
    monkeypatch.setattr(outages, "BRIEFLY", 5)
    overloaded(server, monkeypatch)
    assert rag.search("otters").warnings
    server.refuse = lambda texts: (status, "Who are you?")
    for _ in range(2):
        with pytest.raises(ragsql.UnavailableError, match="Who are you"):
            rag.search("otters")


def test_an_ingest_waits_for_a_server_that_searches_have_given_up(rag, server, monkeypatch):
    hanging(server, monkeypatch)
    assert rag.search("otters").warnings
    threading.Timer(1.5, server.released.set).start()
    assert rag.add("herons", "Herons wade.").embedded == 1


def test_with_no_model_and_no_network_the_database_embeds(rag, url, tmp_path, monkeypatch):
    rag.add("otters", "Otters hold hands.")
    [expected] = rag.search("animals")
    for variable in ("HF_HUB_CACHE", "RAGSQL_CACHE"):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.setenv("HF_ENDPOINT", f"http://{free_address()}")
    program = f"""import ragsql
with ragsql.connect({url!r}) as rag:
    for _ in range(2):
        print((hits := rag.search("animals"))[0].dense_score, *hits.warnings)"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert [*map(float, done.stdout.splitlines())] == pytest.approx(
        [expected.dense_score] * 2, abs=0.002
    ), done.stderr

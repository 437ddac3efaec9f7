"""`ragsql mcp`, through the official client."""

import asyncio
import os
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters

from ragsql.agent.library import NAMES
from ragsql.serve import mcp


def test_an_mcp_client_can_search_and_read_over_stdio(rag, url, folder):
    sections = (f"# {topic}\n\n" + f"{topic} take time. " * 40 for topic in ("Refunds", "Parcels"))
    (folder / "shop.md").write_text("\n\n".join(sections))
    rag.ingest(folder, "shop")
    rag.add("secret", "The launch code.")
    [secret] = rag.search("launch code")
    server = StdioServerParameters(
        command=str(Path(sys.executable).with_name("ragsql")),
        args=["mcp", "-c", "shop"],
        env={**os.environ, "RAGSQL_DATABASE_URL": url},
    )

    async def session():
        async with Client(server) as client:
            tools = (await client.list_tools()).tools
            found = await client.call_tool("search", {"query": "parcels", "k": 1})
            [hit] = found.structured_content["result"]
            read = await client.call_tool("read", {"parent_id": hit["parent_id"]})
            foreign = await client.call_tool("read", {"parent_id": secret.parent_id})
            return tools, hit, read.structured_content["result"], foreign

    tools, hit, around, foreign = asyncio.run(session())

    assert {t.name for t in tools if t.annotations.read_only_hint} == set(NAMES)
    assert (hit["uri"], hit["heading"]) == (str(folder / "shop.md"), "Parcels")
    assert [passage["heading"] for passage in around] == ["Refunds", "Parcels"]
    assert foreign.is_error and "not in the collection" in foreign.content[0].text


def test_no_tool_reaches_outside_the_scope(rag):
    for team in ("ops", "hr"):
        rag.add(team, f"Refunds for {team}.", metadata={"team": team})
    [secret] = rag.search("refunds", where="team = 'hr'")

    async def session():
        async with Client(mcp.Server(rag.scope(where="team = 'ops'"))) as client:
            found = [
                await client.call_tool("search", {"query": "refunds", **arguments})
                for arguments in ({}, {"path": "hr"}, {"metadata": {"team": "hr"}})
            ]
            return found, await client.call_tool("read", {"parent_id": secret.parent_id})

    found, read = asyncio.run(session())
    uris = [[hit["uri"] for hit in each.structured_content["result"]] for each in found]
    assert uris == [["ops"], [], []]
    assert read.is_error


def test_a_path_longer_than_any_uri_is_refused(rag):
    async def session():
        async with Client(mcp.Server(rag.scope())) as client:
            return await client.call_tool("search", {"query": "refunds", "path": "a" * 2001})

    rag.add("refunds", "Refunds take 30 days.")
    refusal = asyncio.run(session())
    assert refusal.is_error and "at most 2000" in refusal.content[0].text


def test_a_client_lists_reads_filters_and_counts_in_several_collections(rag):
    for month in (1, 2, 3):
        metadata = {"date": f"2025-0{month}-09", "tags": ["project", "x"], "cost": 100 * month}
        rag.add(f"notes/{month}.md", f"Meeting {month}.", metadata=metadata)
    rag.add("bills.csv", "shop,paid\nEly,1.10\nRye,2.20\n", "money")
    calls = {
        "list_documents": {"since": "2025-02-01", "path": "notes/"},
        "search": {"query": "meeting", "where": "cost < 300", "metadata": {"tags": "project"}},
        "read": {"document": "3.md"},
        "sql": {"query": "select sum(paid) as paid from bills"},
    }

    async def session():
        async with Client(mcp.Server(rag.scope(["default", "money"]))) as client:
            results = [await client.call_tool(*call) for call in calls.items()]
            unknown = await client.call_tool("search", {"query": "meeting", "colour": "red"})
            return client.instructions, [r.structured_content for r in results], unknown

    told, (listed, found, read, total), unknown = asyncio.run(session())
    assert "bills(shop text, paid numeric" in told and "cost" in told
    assert [(row["uri"], row["dated"]) for row in listed["result"]] == [
        ("notes/3.md", "2025-03-09"),
        ("notes/2.md", "2025-02-09"),
    ]
    assert listed["note"] == "Documents in all: 2."
    assert {hit["uri"] for hit in found["result"]} == {"notes/1.md", "notes/2.md"}
    assert [row["content"] for row in read["result"]] == ["Meeting 3."]
    assert total["result"] == [{"paid": 3.3}]
    assert unknown.is_error and "colour" in unknown.content[0].text

"""A borrowed connection behaves as any other, whatever its owner has set up."""

import asyncio
import json

import psycopg
import pytest
from chat_support import Scripted, quoting
from psycopg.rows import scalar_row
from psycopg.types.json import Jsonb, JsonbDumper, set_json_loads
from psycopg.types.string import StrDumper, TextLoader

import ragsql


class Shouting(StrDumper):
    def dump(self, text):
        return super().dump(text.upper())


class Emptying(JsonbDumper):
    def dump(self, _):
        return b"{}"


def customised(connection):
    for name in ("jsonb", "timestamptz", "int8", "float8", "bool"):  # Django does the first two.
        connection.adapters.register_loader(name, TextLoader)
    connection.adapters.register_dumper(str, Shouting)
    connection.adapters.register_dumper(Jsonb, Emptying)
    connection.row_factory = scalar_row
    is_sync = isinstance(connection, psycopg.Connection)
    connection.cursor_factory = psycopg.RawCursor if is_sync else psycopg.AsyncRawCursor
    return connection


@pytest.fixture
def expected(rag, embedding_server):
    rag.collections.create("default", embedder="openai:m-8")
    rag.add("refunds", "Refunds take 30 days.", metadata={"team": "shop"})
    return rag.find("refunds"), rag.search("refunds"), rag.documents.show("refunds")


def test_the_lenders_adapters_and_factories_are_neither_used_nor_changed(expected, connection):
    rag = ragsql.connect(customised(connection))
    assert (rag.find("refunds"), rag.search("refunds"), rag.documents.show("refunds")) == expected
    agent = rag.agent(model=Scripted(quoting), retrieval="always")
    assert all(agent.ask(question).sources for question in ("Refunds?", "Refunds in days?"))
    assert connection.execute("select to_jsonb($1::text)", ["a"]).fetchone() == '"A"'


def test_nor_are_those_of_an_async_connection(expected, url):
    async def run():
        async with await psycopg.AsyncConnection.connect(url) as connection:
            rag = await ragsql.connect_async(customised(connection))
            calls = rag.find, rag.search, rag.documents.show
            return tuple([await call("refunds") for call in calls])

    assert asyncio.run(run()) == expected


def test_nor_is_the_way_that_the_whole_app_reads_json(expected, rag):
    set_json_loads(bytes)
    try:
        assert rag.find("refunds") == expected[0]
    finally:
        set_json_loads(json.loads)

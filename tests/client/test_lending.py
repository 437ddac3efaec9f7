"""A client for one request: for a user, and on the connection of the app's own framework."""

import asyncio
import threading
import uuid

import psycopg
import pytest
import sqlalchemy
from chat_support import Scripted, quoting
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session

import ragsql

STATE = """select current_setting('timezone'), current_setting('search_path'),
                  coalesce(current_setting('ragsql.app_user', true), ''),
                  coalesce(current_setting('ragsql.tenant', true), ''),
                  (select count(*) from pg_prepared_statements)"""


@pytest.fixture(autouse=True)
def stored(rag, embedding_server):
    rag.collections.create("default", embedder="openai:m-8")
    rag.add("refunds", "Refunds take 30 days.", metadata={"team": "shop"})


def chat(client, session):
    return client.agent(session, model=Scripted(quoting), retrieval="always").ask("Refunds?")


def uris(client):
    return [document["uri"] for document in client.documents.list()]


@pytest.fixture
def statements(monkeypatch):
    """All that any client sends, to begin and end a transaction too."""
    sent = []

    def spy_on(owner, name):
        original = getattr(owner, name)

        def spy(self, query, *arguments, **options):
            sent.append(query)
            return original(self, query, *arguments, **options)

        monkeypatch.setattr(owner, name, spy)

    spy_on(psycopg.Cursor, "execute")
    spy_on(psycopg.BaseConnection, "_exec_command")
    return sent


def test_a_client_for_one_request_costs_no_statement(rag, connection, statements):
    def cost(work):
        statements.clear()
        work()
        return len(statements)

    lent = ragsql.connect(connection)
    assert cost(lambda: rag.scoped(tenant=7, user="ann").using(connection).close()) == 0
    for plain, cheap in [(rag, rag.scoped(user=7)), (lent, rag.using(connection).scoped(user=7))]:
        expected = cost(lambda plain=plain: plain.search("refunds"))
        assert cost(lambda cheap=cheap: cheap.search("refunds")) == expected > 0


def test_it_knows_what_its_maker_has_learnt_of_the_embedder(rag, statements, monkeypatch):
    monkeypatch.setattr("ragsql.storage.search._Model.is_free", True)
    rag.scoped(user="ann").search("refunds")
    statements.clear()
    assert rag.scoped(user="bob").search("days")
    assert sum("_reply" in str(statement) for statement in statements) == 1


def test_closing_it_leaves_its_maker_open(rag):
    with rag.scoped(user="ann") as client:
        assert client.search("refunds")
    assert rag.search("refunds")


@pytest.mark.parametrize("user", ["100% o'neil", 7, uuid.UUID(int=7)])
def test_a_users_sessions_are_those_of_the_setting(rag, connection, sql, user):
    chat(rag.scoped(user=user), "mine")
    assert not rag.sessions.list() and not rag.scoped(user="bob").sessions.list()
    sql("select set_config('ragsql.app_user', %s, false)", str(user))
    assert sql("select session from ragsql.sessions") == [("mine",)]


def test_a_transaction_keeps_its_own_user_whatever_a_call_does(rag, connection, sql):
    ann = rag.using(connection).scoped(user="ann")
    with connection.transaction():
        sql("set local ragsql.app_user = 'bob'")
        before = sql(STATE)
        assert not ann.sessions.list()
        assert chat(ann, "hers").sources
        with pytest.raises(ragsql.Error, match="does not exist"):
            ann.search("refunds", "missing")
        assert sql(STATE) == before
        assert not sql("select from ragsql.sessions")
        assert ann.sessions.delete("hers") == 1


@pytest.mark.parametrize("name", ["", "a\0", 1.5, object(), ["a"]])
def test_a_name_is_never_guessed_from_another_kind_of_value(rag, name):
    for key in ("tenant", "user"):
        with pytest.raises(ragsql.UsageError, match=f"{key} can't be"):
            rag.scoped(**{key: name})


def test_a_scoped_client_can_not_become_anothers(rag):
    client = rag.scoped(tenant=7).scoped(user="ann").scoped(tenant="7")
    for widen in (
        lambda: client.scoped(tenant=8),
        lambda: client.scoped(user="bob"),
        lambda: client.find("refunds", tenant=8),
    ):
        with pytest.raises(ragsql.UsageError, match="is named already"):
            widen()


def test_clients_on_one_connection_take_turns(rag, connection):
    found = []

    def search(user):
        found.extend(rag.using(connection).scoped(user=user).search("refunds") for _ in range(5))

    threads = [threading.Thread(target=search, args=[user]) for user in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert found == [rag.search("refunds")] * 20


@pytest.fixture
def django(url):
    """What `django.db.connection` stands for, whatever settings this process has."""
    from django.conf import settings
    from django.db.utils import ConnectionHandler
    from django.utils.connection import ConnectionProxy

    if not settings.configured:
        settings.configure()
    options = conninfo_to_dict(url)
    database = {"ENGINE": "django.db.backends.postgresql", "NAME": options.pop("dbname")}
    database |= {"OPTIONS": options, "TIME_ZONE": "Asia/Tokyo"}
    handler = ConnectionHandler({"default": database})
    yield ConnectionProxy(handler, "default")
    handler.close_all()


def test_it_runs_in_djangos_transaction(rag, django):
    def state():
        return django.connection.execute(f"{STATE}, '{{}}'::jsonb").fetchone()

    client = rag.using(django).scoped(user="ann")
    assert client.find("refunds") == ragsql.connect(django).find("refunds") == rag.find("refunds")
    assert client.documents.show("refunds") == rag.documents.show("refunds")
    django.close()  # As at the end of each request.
    django.set_autocommit(False)
    before = state()
    client.add("otters", "Otters swim.")
    assert chat(client, "hers").sources
    assert (uris(client), uris(rag)) == (["otters", "refunds"], ["refunds"])
    assert state() == before
    django.rollback()
    assert uris(rag.using(django.connection)) == ["refunds"]


def test_it_runs_in_sqlalchemys_transaction(rag, url):
    engine = sqlalchemy.create_engine("postgresql+psycopg://", connect_args=conninfo_to_dict(url))
    for uri, end in [("undone", Session.rollback), ("kept", Session.commit)]:
        with Session(engine) as session:
            with pytest.raises(ragsql.UsageError, match="driver_connection"):
                rag.using(session)
            client = rag.using(session.connection().connection.driver_connection)
            assert client.find("refunds") == rag.find("refunds")
            client.add(uri, "Otters swim.")
            assert uri in uris(client) and uri not in uris(rag)
            end(session)
    engine.dispose()
    assert uris(rag) == ["kept", "refunds"]


def test_so_does_the_async_client(rag, url, connection):
    async def work():
        engine = create_async_engine("postgresql+psycopg://", connect_args=conninfo_to_dict(url))
        async with await ragsql.connect_async(url) as shared, AsyncSession(engine) as session:
            raw = await (await session.connection()).get_raw_connection()
            client = shared.using(raw.driver_connection).scoped(user="ann")
            await client.add("otters", "Otters swim.")
            await client.agent("hers", model=Scripted(quoting), retrieval="always").ask("Otters?")
            assert uris(rag) == ["refunds"]
            await session.commit()
            with pytest.raises(ragsql.UsageError, match="sync connection"):
                shared.using(connection)
        await engine.dispose()

    asyncio.run(work())
    assert uris(rag) == ["otters", "refunds"]
    assert [row["session"] for row in rag.scoped(user="ann").sessions.list()] == ["hers"]

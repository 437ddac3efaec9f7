"""Python, chat and the commands, on a collection that has tenants."""

import asyncio
import json
from datetime import timedelta

import psycopg
import pytest
import surface
from chat_support import Scripted, call, quoting, search
from tenant_support import ACME, FOREIGN, GLOBEX, fill, is_acmes

import ragsql

UNNAMED = "has tenants, and none is named"


@pytest.fixture(autouse=True)
def desk(rag, sql, embedding_server):
    fill(rag, sql)


def chat(client, session="s", model=None, collection="tickets", **options):
    model = model or Scripted(quoting)
    agent = client.agent(session, collection=collection, model=model, **options)
    return agent.ask("What does the printer do?")


# Each is given a client, and a ticket as a hit.
READERS = {
    "search": lambda rag, hit: rag.search("printer", "tickets"),
    "find": lambda rag, hit: rag.find(collection="tickets", facets=["status"]),
    "describe": lambda rag, hit: rag.describe("tickets"),
    "matching_words": lambda rag, hit: rag.matching_words("jams", "It jams.", "tickets"),
    "scope": lambda rag, hit: rag.scope("tickets").run("select content from documents", 9).rows,
    "agent": lambda rag, hit: chat(rag, retrieval="always").sources,
    "documents.list": lambda rag, hit: rag.documents.list("tickets"),
    "documents.show": lambda rag, hit: rag.documents.show(hit.uri, "tickets"),
    "documents.text": lambda rag, hit: rag.documents.text(hit.uri, "tickets"),
    "documents.original": lambda rag, hit: (rag.documents.original(hit.uri, "tickets"), hit),
    "documents.around": lambda rag, hit: rag.documents.around(hit.parent_id, "tickets"),
    "documents.reading": lambda rag, hit: rag.documents.reading(hit.uri, "tickets", None, None, 99),
}
OF_ONE_DOCUMENT = {"show", "text", "original", "around", "reading"}
# These read no document, or have a test of their own below.
OTHERS = {
    *("add", "close", "drain", "evaluate", "follow", "grant", "health", "ingest", "revoke"),
    *("scoped", "unfollow", "url", "using", "watch", "work", "documents.delete"),
    *("collections", "documents", "paths", "sessions", "log", "generate_questions"),
}


def test_no_method_is_forgotten_here(rag):
    for client in (rag, ragsql.AsyncClient(rag)):
        names = {*dir(client), *(f"documents.{name}" for name in dir(client.documents))}
        assert {n for n in names if "._" not in n and n[0] != "_"} <= READERS.keys() | OTHERS


def test_each_method_needs_a_tenant_and_gives_only_its_rows(rag, connection):
    [own], [foreign] = (rag.search("printer", "tickets", tenant=org) for org in (ACME, GLOBEX))
    for acme in (rag.scoped(tenant=ACME), rag.scoped(tenant=f"00{ACME}").using(connection)):
        for name, read in READERS.items():
            with pytest.raises(ragsql.UsageError, match=UNNAMED):
                read(rag, own)
            assert is_acmes(read(acme, own)), name
            if name.removeprefix("documents.") in OF_ONE_DOCUMENT:
                with pytest.raises(ragsql.Error, match=r"no document|not in the collection"):
                    read(acme, foreign)
    with pytest.raises(ragsql.UsageError, match="like names no document"):
        acme.find(collection="tickets", like=foreign.uri)
    with pytest.raises(ragsql.UsageError, match="another tenant"):
        acme.search("printer", "tickets", options={"tenant": GLOBEX})


def test_a_scoped_client_refuses_a_collection_that_has_no_tenants(rag):
    acme = rag.scoped(tenant=ACME)
    for read in (
        lambda: acme.search("printer", "articles"),
        lambda: acme.documents.list("articles"),
        lambda: acme.documents.text("manual", "articles"),
        lambda: chat(acme, collection="articles"),
    ):
        with pytest.raises(ragsql.UsageError, match="has no tenants"):
            read()


def test_tasks_of_two_tenants_share_one_async_connection(url):
    async def work():
        shared = await ragsql.connect_async(url)
        async with shared, await psycopg.AsyncConnection.connect(url) as connection:
            lent = shared.using(connection)
            found = await asyncio.gather(
                *(
                    lent.scoped(tenant=org).search("printer", "tickets")
                    for org in [ACME, GLOBEX] * 3
                )
            )
            with pytest.raises(ragsql.UsageError, match=UNNAMED):
                await lent.find("printer", collection="tickets")
            assert is_acmes(await shared.describe("tickets", tenant=ACME))
            agent = shared.agent(collection="tickets", tenant=ACME, model=Scripted(quoting))
            assert is_acmes((await agent.ask("What does the printer do?")).sources)
            return [[hit.uri for hit in hits] for hits in found]

    assert asyncio.run(work()) == [["1"], ["2"]] * 3


def test_no_tool_takes_a_model_to_another_tenant(rag):
    [foreign] = rag.search("printer", "tickets", tenant=GLOBEX)
    model = Scripted(
        search("leaks printer", tenant=GLOBEX),
        search("leaks printer"),
        [call("read", document="2"), call("read", parent_id=foreign.parent_id)],
        [call("list_documents"), call("read", document="manual")],
        call("sql", query="select content from documents union all select content from chunks"),
        "It jams.",
    )
    both = ["articles", "tickets"]
    answer = chat(rag, model=model, collection=both, tenant=ACME, retrieval="never")
    assert is_acmes(model.prompts) and "Switch the printer off" in str(model.prompts[-1])
    assert answer.steps[-1][0].name == "sql" and not answer.steps[-1][1].failed
    assert "tenant" not in json.dumps(model.offers)
    [turn] = rag.scoped(tenant=f"0{ACME}").sessions.get("s").turns
    assert turn.status == "done"


def test_sessions_stay_within_their_tenant(rag, sql):
    acme, globex = rag.scoped(tenant=ACME), rag.scoped(tenant=GLOBEX)
    chat(rag, "public", collection="articles")
    chat(globex, retrieval="always")
    model = Scripted(quoting)
    for _ in range(2):
        chat(acme, model=model, retrieval="always")
    assert is_acmes(model.prompts) and is_acmes(acme.sessions.get("s"))
    assert [turn.turn for turn in acme.sessions.get("s").turns] == [1, 2]
    assert sql("select session from ragsql.sessions") == [("public",)]
    with pytest.raises(ragsql.Error, match="no session"):
        rag.sessions.get("s")
    with pytest.raises(psycopg.Error, match=UNNAMED):
        sql("""insert into ragsql.sessions (session, turn, collection, question)
               values ('own', 1, 'tickets', 'Why?')""")
    assert [row["tenant"] for row in acme.sessions.list(all_users=True)] == [str(ACME)]
    assert len(rag.sessions.list(all_users=True)) == 3

    sql(f"update tickets set org = {GLOBEX}")
    assert {turn.status for turn in acme.sessions.get("s").turns} == {"withheld"}
    assert acme.sessions.delete(older_than=timedelta(0), all_users=True) == 1
    assert len(globex.sessions.list()) == 1


@pytest.mark.parametrize("is_owner", [True, False])
def test_a_users_namesake_in_another_tenant_is_another_user(rag, sql, postgres, url, is_owner):
    if not is_owner:
        sql(f"grant select on tickets to {(role := postgres.role())}")
        rag.grant(role, "tickets")
        url = postgres.as_role(url, role)
    with ragsql.connect(url) as app:
        for org in (ACME, GLOBEX, 9):
            chat(app.scoped(tenant=org, user="ann"))
        acme = app.scoped(tenant=ACME)
        assert not acme.scoped(user="bob").sessions.list()
        assert not app.scoped(user="ann").sessions.list()
        assert len(acme.sessions.list(user="ann")) == acme.sessions.delete(user="ann") == 1
        assert app.sessions.delete(user="ann") == 2


COMMANDS = {
    "search": ["printer"],
    "documents list": [],
    "documents show": ["1"],
    "ask": ["What does the printer do?", "--retrieval", "always", "--session", "s", "--json"],
    "chat": ["--retrieval", "always"],
}


def test_each_command_needs_a_tenant_and_shows_only_its_rows(cli, mock_server, tmp_path):
    def run(command, *arguments):
        return cli(*command.split(), *arguments, input="What does the printer do?\n")

    mock_server.replies = ["It jams [1]."] * 5
    for command, arguments in COMMANDS.items():
        refused = run(command, *arguments, "-c", "tickets")
        assert refused.exit_code == 2 and "--tenant" in refused.stderr, command
        assert is_acmes(run(command, *arguments, "-c", "tickets", "--tenant", ACME).stdout), command
    assert not FOREIGN.search(str(mock_server.requests))
    assert "--tenant" in run("mcp", "-c", "tickets").stderr
    assert "--tenant" in run("collections show", "tickets").stderr
    assert is_acmes(run("collections show", "tickets", "--tenant", ACME).stdout)
    assert is_acmes(run("sessions show", "s", "--tenant", ACME).stdout)
    assert run("sessions show", "s", "--tenant", GLOBEX).exit_code == 1
    assert '"9"' in run("search", "printer", "-c", "tickets", "--tenant", 9).stderr

    (questions := tmp_path / "q.csv").write_text("question,document\nprinter,1")
    assert "--tenant" in run("eval", questions, "-c", "tickets").stderr
    figures = json.loads(run("eval", questions, "-c", "tickets", "--tenant", ACME, "--json").stdout)
    assert {mode["mrr@10"] for mode in figures.values()} == {1}


def test_each_command_that_reads_documents_or_sessions_takes_a_tenant():
    flags = {name: {o for p in c.params for o in p.opts} for name, c in surface.commands().items()}
    reading = {name for name in flags if "--where" in flags[name] or name.startswith("sessions")}
    assert {name for name in flags if "--tenant" in flags[name]} >= reading > {"search", "mcp"}

"""The log of searches: what goes in, who reads it, and when it goes."""

import asyncio
import json
from collections import Counter

import psycopg
import pytest
import tenant_support
from chat_support import Scripted, quoting
from hypothesis import given, settings
from hypothesis import strategies as st
from tenant_support import ACME, GLOBEX

import ragsql
from ragsql.serve import mcp

NONSENSE = "zebra quasar"
LOG = "select ragsql.log_search(%s, %s)"
FOUND = {"hits": [{"uri": "refunds", "confidence": 0.9}]}


@pytest.fixture(autouse=True)
def shop(rag, embedding_server):
    rag.collections.create("default", embedder="openai:m-8")
    rag.add("refunds", "Refunds take 30 days.")
    rag.add("parking", "Parking is free.")
    rag.log.turn_on()


@pytest.fixture
def logged(sql):
    def read(columns="query"):
        rows = sql(f"select {columns} from ragsql.search_log order by id")
        return rows if "," in columns else [value for (value,) in rows]

    return read


@pytest.fixture
def stored(sql):
    return lambda: [query for (query,) in sql("select query from ragsql._searches order by id")]


@pytest.fixture
def reader(postgres, url, rag):
    """Gives the URL of a new role that may only read."""

    def make(collection="default"):
        rag.grant(role := postgres.role(), collection)
        return postgres.as_role(url, role)

    return make


def age(sql, days):
    sql(f"""update ragsql._searches set searched_at = searched_at - interval '{days} days',
                expires_at = expires_at - interval '{days} days' where true""")


def test_a_log_is_off_until_it_is_turned_on_and_keeps_its_rows_when_off(rag, logged, stored):
    rag.collections.create("other", embedder="openai:m-8")
    rag.search("unseen", "other")
    assert rag.log.status("other") == {"is_on": False, "keep_days": None}
    rag.search("refunds")
    assert rag.log.turn_off() == {"is_on": False, "keep_days": 30}
    rag.search("parking")
    assert logged() == ["refunds"]
    rag.log.turn_off(keep_days=0)
    assert stored() == []
    assert rag.log.turn_on() == {"is_on": True, "keep_days": 30}


def test_a_row_has_the_query_its_time_its_confidence_and_its_uris(rag, logged, postgres):
    hits = rag.search("refunds")
    rag.search(NONSENSE, mode="keyword")
    found, missed = logged("query, confidence, found_nothing, uris, role, milliseconds > 0")
    best = pytest.approx(max(hit.confidence for hit in hits))
    assert found == ("refunds", best, False, [hit.uri for hit in hits], postgres.owner, True)
    assert missed == (NONSENSE, 0, True, [], postgres.owner, True)


def test_each_way_of_searching_writes_one_row(rag, url, cli, sql, logged):
    async def search():
        async with await ragsql.connect_async(url) as client:
            await client.find("async")
        async with await psycopg.AsyncConnection.connect(url) as lent:
            await (await ragsql.connect_async(lent)).search("lent")
        server = mcp.Server(rag.scope())
        await server.call_tool("search", {"query": "mcp"})
        await server.call_tool("list_documents", {"words": "refunds"})

    cli("search", "command")
    asyncio.run(search())
    sql("""select ragsql.log_search(request, reply)
           from (values ('{"query": "sql"}'::jsonb)) as given(request),
                ragsql.find(request) as reply""")
    sql("""select ragsql.log_search('{"query": "rows"}', coalesce(jsonb_agg(hit), '[]'))
           from ragsql.search('refunds') as hit""")
    assert logged() == ["command", "async", "lent", "mcp", "sql", "rows"]
    assert all(logged("milliseconds"))
    assert logged("uris")[-1][0] == "refunds"


def test_a_time_is_given_or_measured_and_never_made_up(sql, logged):
    for reply in (FOUND, FOUND | {"milliseconds": 12.5}):
        sql(LOG, '{"query": "refunds"}', json.dumps(reply))
    assert logged("milliseconds") == [None, 12.5]


def test_steps_towards_a_search_are_left_out(rag, sql, logged):
    for request in (
        *({key: True} for key in ("prefix", "quick")),
        *({"offset": 1}, {"k": 0}, {"log": False}, {"query": " "}),
        {"query": None, "like": "refunds"},
    ):
        rag.find(**{"query": "refu"} | request)
    sql('select ragsql.search(\'refunds\'), ragsql.find(\'{"query": "refunds", "log": true}\')')
    assert logged() == []
    rag.find("refu", prefix=True, log=True)
    assert rag.log.add({"query": "later"}, rag.find("later", log=False))
    assert logged() == ["refu", "later"]


@pytest.mark.parametrize("more", [{}, {"prefix": True, "quick": True}])
def test_the_very_request_that_was_kept_out_can_be_added(rag, logged, more):
    request = {"query": "refunds", "log": False} | more
    assert rag.log.add(request, rag.find(**request))
    assert logged() == ["refunds"]


def test_a_chat_logs_each_question_once_and_a_session_takes_its_own_along(rag, logged):
    questions = [
        "How long do refunds take?",
        "How long do refunds take?",
        "List all refunds in 2020",
    ]
    agent = rag.agent("talk", model=Scripted(quoting))
    for question in questions:
        agent.ask(question)
    rag.search("parking")
    assert logged("query, is_chat") == [*((q, True) for q in questions), ("parking", False)]
    assert [uris[0] for uris in logged("uris")[:2]] == ["refunds"] * 2
    rag.sessions.delete("talk")
    assert logged() == ["parking"]


def test_a_search_of_several_collections_goes_to_each_log_that_is_on(rag, logged):
    for name in ("wiki", "unlogged"):
        rag.collections.create(name, embedder="openai:m-8")
        rag.add(f"{name}-page", "Otters hold hands.", name)
    rag.log.turn_on("wiki")
    rag.find("otters", collection=["default", "wiki", "unlogged"], mode="keyword")
    assert sorted(logged("collection, uris, found_nothing")) == [
        ("default", [], False),
        ("wiki", ["wiki-page"], False),
    ]


SPELLINGS = {
    "gift cards": ["gift cards", "Gift  Cards", " GIFT\tcards\n", "gift\u00a0cards"],
    "über": ["über", "ÜBER", "u\u0308ber"],
    "возврат": ["возврат", "ВОЗВРАТ"],
    "c++": ["c++", "C++"],
    "c": ["c"],
}
MEANT = {spelling: query for query, spellings in SPELLINGS.items() for spelling in spellings}
SEARCHES = st.tuples(
    st.sampled_from(list(MEANT)), st.sampled_from([None, 0.49, 0.5, 1]), st.integers(0, 999)
)


@settings(max_examples=15)
@given(st.lists(SEARCHES, max_size=12))
def test_the_three_lists_agree_with_counting_by_hand(rag, searches):
    rag.log.turn_off(keep_days=0)
    rag.log.turn_on()
    slowest = {}
    for query, confidence, taken in searches:
        hits = [{"uri": "a", "confidence": confidence}] if confidence else []
        rag.log.add({"query": query}, {"hits": hits, "milliseconds": taken})
        slowest[MEANT[query]] = max(taken, slowest.get(MEANT[query], 0))
    missed = Counter(MEANT[query] for query, confidence, _ in searches if (confidence or 0) < 0.5)
    for which, key, expected in (
        ("commonest", "searches", Counter(MEANT[query] for query, _, _ in searches)),
        ("nothing_found", "found_nothing", missed),
        ("slowest", "slowest_ms", slowest),
    ):
        listed = [(MEANT[row["query"]], row[key]) for row in rag.log.queries(which=which)]
        assert sorted(listed) == sorted(expected.items())
        assert [value for _, value in listed] == sorted(expected.values(), reverse=True)


def test_the_commands_turn_it_on_and_show_queries_as_plain_text(cli, rag):
    assert "kept 7 days" in cli("collections", "log", "on", "--keep", 7).stderr
    assert "No search is logged" in cli("log").stderr
    hostile = "\x1b]0;title\x07[red]zebra\n\u202equasar" + " long" * 500
    for query in ("Refunds", "refunds", "refunds ", hostile):
        rag.search(query, mode="keyword")
    _, commonest, other = cli("log").stdout.splitlines()
    assert commonest.split()[:2] == ["3", "0"] and commonest.endswith("refunds")
    assert "]0;title[red]zebra quasar" in other and len(other) < 200
    for flags in ([], ["--slowest"], ["--nothing-found"]):  # Most of 80 columns is for the texts.
        assert cli("log", *flags).stdout.index("query") < 35
    [missed] = json.loads(cli("log", "--nothing-found", "--json").stdout)
    assert missed["query"] == hostile[:1000]
    assert len(json.loads(cli("log", "--slowest", "--limit", 1, "--json").stdout)) == 1
    cli("collections", "log", "off")
    assert "ragsql collections log on -c default" in cli("log").stderr
    assert cli("log", "--slowest", "--nothing-found").exit_code == 2
    assert cli("collections", "log", "on", "--keep", 0).exit_code == 2


# Beside an app's transaction


@pytest.mark.parametrize("has_pool", [True, False])
def test_an_apps_transaction_is_neither_committed_nor_changed(rag, url, sql, logged, has_pool):
    sql("create table orders (id integer)")
    with psycopg.connect(url) as app:
        lent = rag.using(app) if has_pool else ragsql.connect(app)
        lent.search("before")
        assert app.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
        app.execute("insert into orders values (1); set local ragsql.app_user = 'ann'")
        lent.search("undone")
        assert app.execute("show synchronous_commit").fetchone() == ("on",)
        app.rollback()
        app.execute("insert into orders values (2)")
        lent.search("kept")
    assert sql("table orders") == [(2,)]
    undone = [("undone", "ann")] * has_pool
    assert logged("query, app_user") == [("before", None), *undone, ("kept", None)]


def test_a_transaction_on_a_connection_with_autocommit_keeps_its_settings(connection, logged):
    lent = ragsql.connect(connection)
    lent.search("alone")
    with connection.transaction(force_rollback=True):
        lent.search("undone")
        assert connection.execute("show synchronous_commit").fetchone() == ("on",)
    assert logged() == ["alone"]


def test_a_row_has_the_role_that_searched_and_not_the_pools(rag, reader, logged):
    with psycopg.connect(reader()) as app:
        [role] = app.execute("select current_user").fetchone()
        rag.using(app).search("refunds")
    assert logged("role") == [role]


def test_a_search_works_where_nothing_may_be_written(url, logged):
    read_only = psycopg.conninfo.make_conninfo(url, options="-c default_transaction_read_only=on")
    with ragsql.connect(read_only) as pooled, psycopg.connect(read_only) as app:
        app.execute("select")
        for client in (pooled, ragsql.connect(app), pooled.using(app)):
            assert client.search("refunds")
        assert app.execute(LOG, ['{"query": "a"}', "[]"]).fetchone() == (False,)
        assert pooled.log.queries() == []
    assert logged() == []


@pytest.mark.parametrize(
    "fault",
    [
        "lock table ragsql._searches",
        "alter table ragsql._searches add check (false) not valid; commit",
        """create function slow() returns trigger language plpgsql
               as $$ begin perform pg_cancel_backend(pg_backend_pid()), pg_sleep(9); end $$;
           create trigger slow before insert on ragsql._searches execute function slow(); commit""",
    ],
)
def test_a_log_that_fails_fails_no_search(rag, url, stored, fault):
    with psycopg.connect(url) as other, psycopg.connect(url) as app:
        other.execute(fault)
        app.execute("select")
        for client in (rag, ragsql.connect(app), rag.using(app)):
            assert client.search("refunds")
        assert rag.agent(model=Scripted(quoting)).ask("How long do refunds take?").sources
        assert app.execute("select 1").fetchone() == (1,)
    assert stored() == []


def test_open_transactions_log_and_expire_without_waiting_for_each_other(rag, url, sql, logged):
    rag.search("old")
    age(sql, 31)
    with psycopg.connect(url) as one, psycopg.connect(url) as two, psycopg.connect(url) as three:
        three.isolation_level = psycopg.IsolationLevel.SERIALIZABLE
        for app in (three, one, two):
            app.execute("select")
        for app in (one, two):
            ragsql.connect(app).search("new")
        rag.log.turn_on(keep_days=40)
        one.commit()
        ragsql.connect(three).search("new")
    assert logged() == ["new"] * 3


@pytest.mark.parametrize(
    ("request_", "reply"),
    [
        (None, None),
        ("[]", "[]"),
        ('{"query": "a"}', "{}"),
        ('{"query": "a"}', "[1]"),
        ('{"query": "a", "collection": "none"}', "[]"),
        ('{"query": "a", "log": "perhaps"}', "[]"),
        ('{"query": "a"}', '{"hits": [], "milliseconds": "NaN"}'),
        ('{"query": "a"}', '[{"uri": "a", "confidence": 7}]'),
    ],
)
def test_log_search_warns_of_nonsense_and_raises_nothing(connection, stored, request_, reply):
    told = []
    connection.add_notice_handler(lambda notice: told.append(notice.message_primary))
    assert connection.execute(LOG, [request_, reply]).fetchone() == (False,)
    assert "not logged" in told[0]
    assert stored() == []


# Rights


def test_a_reader_writes_to_the_log_and_can_do_nothing_else(rag, reader, logged):
    rag.scoped(user="ann").search("the owner's")
    rag.agent(model=Scripted(quoting)).ask("Refunds?")
    rag.collections.create("closed", embedder="openai:m-8")
    rag.log.turn_on("closed")
    new = "insert into ragsql._new_searches (collection, query, turn_id) values ('{}', 'x', {})"
    with psycopg.connect(reader(), autocommit=True) as connection:
        (client := ragsql.connect(connection)).search("the reader's")
        for call in (
            client.log.queries,
            client.log.status,
            client.log.turn_on,
            client.log.turn_off,
        ):
            with pytest.raises(ragsql.Error, match="may not"):
                call()
        for statement in (
            *(f"table ragsql.{name}" for name in ("search_log", "_searches", "_new_searches")),
            "update ragsql._new_searches set query = 'x'",
            "delete from ragsql._users_searches returning *",
            "insert into ragsql._searches (collection, query, role) values ('default', 'x', 'y')",
            new.format("closed", "null"),
            new.format("default", 1),
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                connection.execute(statement)
        assert not client.log.add({"query": "x", "collection": "closed"}, FOUND)
        assert client.sessions.delete(user="ann") == 0
        assert connection.execute("delete from ragsql._expired_searches").rowcount == 0
        [role] = connection.execute("select current_user").fetchone()
    assert logged() == ["the owner's", "Refunds?", "the reader's"]
    assert logged("role")[-1] == role


def test_no_row_is_large(reader, sql):
    with psycopg.connect(reader(), autocommit=True) as connection:
        connection.execute("""
            insert into ragsql._new_searches (collection, query, app_user, tenant, uris)
            select 'default', long, long, long, array_fill(long, '{30, 30}')
            from repeat('x', 10000) as long""")
    assert sql("select length(s::text) < 25000 from ragsql._searches as s") == [(True,)]


def test_the_owner_is_shown_no_uri_that_a_policy_hides_from_it(rag, sql, reader, logged):
    sql("""create table notes (id text primary key, body text, is_open boolean);
           insert into notes values ('open', 'Otters.', true), ('hidden', 'Otters swim.', false);
           grant select on notes to public""")
    rag.collections.create("notes", embedder="openai:m-8")
    rag.follow("notes", "notes", content=["body"])
    rag.log.turn_on("notes")
    sql("""alter table notes enable row level security, force row level security;
           create policy only_open on notes
               using (is_open or not pg_has_role(ragsql._owner(), 'usage'))""")
    with ragsql.connect(reader("notes")) as client:
        assert {hit.uri for hit in client.search("otters", "notes")} == {"open", "hidden"}
    assert logged("uris") == [row["uris"] for row in rag.log.queries("notes")] == [["open"]]

    sql("alter policy only_open on notes using (id = current_setting('app.note'))")
    assert logged("uris") == [row["uris"] for row in rag.log.queries("notes")] == [[]]


# Leaving the log


@pytest.mark.parametrize("by", ["a search", "reading", "a worker"])
def test_rows_expire_and_any_use_deletes_them(rag, sql, reader, logged, stored, by):
    rag.search("old")
    age(sql, 2)
    rag.search("recent")
    age(sql, 29)
    assert (logged(), stored()) == (["recent"], ["old", "recent"])
    with ragsql.connect(reader()) as client:
        uses = {"a search": lambda: client.search("new"), "reading": rag.log.queries}
        uses.get(by, rag.drain)()
    assert stored()[0] == "recent"


def test_other_days_hold_for_the_rows_that_are_there_and_bring_none_back(rag, sql, logged):
    for query, days in (("expired", 20), ("older", 10), ("newer", 0)):
        rag.search(query)
        age(sql, days)
    rag.log.turn_on(keep_days=90)
    age(sql, 50)
    assert logged() == ["older", "newer"]
    rag.log.turn_on(keep_days=55)
    assert logged() == ["newer"]


def test_deleting_a_users_sessions_deletes_their_searches(rag, reader, cli, logged):
    with ragsql.connect(reader()) as app:
        for name, client in (("owner", rag), ("app", app)):
            for user in ("ann", "bob", None):
                client.scoped(user=user).search(f"{name} {user}")
        app.sessions.delete(user="ann")
    assert 'searches of "bob"' in cli("sessions", "delete", "--user", "bob").stderr
    assert "owner bob" in logged()
    assert "logged searches" in cli("sessions", "delete", "--user", "bob", "--yes").stderr
    assert logged() == ["owner ann", "owner None", "app None"]
    assert [row["query"] for row in rag.scoped(user="ann").log.queries()] == ["owner ann"]


def test_a_tenant_is_one_however_it_is_written_and_keeps_to_its_rows(rag, sql, url, logged):
    tenant_support.fill(rag, sql)
    rag.log.turn_on("tickets")
    ann = rag.scoped(user="ann")
    ann.search("printer", "tickets", tenant=f"00{ACME}")
    ann.find("leaks", collection="tickets", tenant=GLOBEX)
    with psycopg.connect(url) as app:
        ann.scoped(tenant=ACME).using(app).search("jams", "tickets")
    assert logged("tenant, uris") == [("7", ["1"]), ("8", ["2"]), ("7", ["1"])]
    acme = rag.scoped(tenant=ACME)
    assert {row["query"] for row in acme.log.queries("tickets")} == {"printer", "jams"}
    with pytest.raises(ragsql.UsageError, match="another tenant"):
        acme.log.add({"query": "x", "collection": "tickets", "tenant": GLOBEX}, FOUND)
    acme.sessions.delete(user="ann")
    assert logged() == ["leaks"]


def test_a_log_goes_with_its_collection(rag, stored):
    rag.search("refunds")
    rag.collections.delete("default")
    rag.collections.create("default", embedder="openai:m-8")
    assert stored() == []
    assert not rag.log.status()["is_on"]


def test_a_backup_has_the_log(rag, url, new_database, tmp_path):
    rag.agent(model=Scripted(quoting)).ask("Refunds?")
    ragsql.Admin(url).backup(tmp_path / "backup")
    ragsql.Admin(other := new_database()).restore(tmp_path / "backup")
    with ragsql.connect(other) as restored:
        restored.search("parking")
        assert [row["query"] for row in restored.log.queries()] == ["parking", "Refunds?"]

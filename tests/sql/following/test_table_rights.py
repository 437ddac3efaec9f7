"""Each way of reading gives just the rows that SELECT on the table would give at that moment."""

import re

import psycopg
import pytest
from chat_support import Scripted, call, quoting, search
from psycopg.types.json import Jsonb

import ragsql

READER = "select ragsql.grant_access('{role}', 'tickets')", "grant select on tickets to {role}"
FILL = """
    insert into tickets (id, tenant, body)
    select n, tenant, format('Otter of %s.', tenant)
    from generate_series(1, 60) as n,
         lateral (values (case when n % 20 = 0 then 'ann' else 'bob' end)) t(tenant);
    alter table tickets enable row level security;
    create policy own on tickets using (tenant = current_setting('app.tenant', true))"""
VECTOR = "array_fill(1, '{8}')::vector"
READS = [
    *(f"select content from ragsql.{view}" for view in ("documents", "parents", "chunks")),
    "select content from ragsql.search('otter', 'tickets', 100)",
    "select content from ragsql.search('\"otter of\"', 'tickets', 100, "
    "filter => '$.status == \"open\"')",
    "select content from ragsql.search('otter', 'tickets', 100, mode => 'keyword')",
    f"select content from ragsql.search('', 'tickets', 100, null, null, {VECTOR}, 'dense')",
    """select content from ragsql.rerank('otter', array(select c from public.candidates as t,
       lateral (select row(t.*)::ragsql.candidate) as r(c)), 'tickets', 100)""",
    *(
        f"""select hit ->> 'content' from jsonb_path_query(
            ragsql.find('{{"collection": "tickets", "k": 100{more}}}'), '$.hits[*]') as hit"""
        for more in ("", ', "query": "otter", "distinct": "document"')
    ),
    "select regexp_split_to_table(nullif(ragsql.context('otter', 'tickets', 100), ''), '\\n\\n')",
]


def owners(connection):
    """For each way of reading, whose rows it gives."""
    results = {}
    for read in READS:
        results[read] = sorted(
            re.findall(r"Otter of (\w+)", str(connection.execute(read).fetchall()))
        )
    assert len({str(result) for result in results.values()}) == 1, results
    return results[READS[0]]


@pytest.fixture
def filled(tickets, sql, rag):
    sql(FILL)
    tickets()
    rag.drain()
    sql("""create table candidates as select * from ragsql.keyword_search('otter', 'tickets', 100);
           grant select on candidates to public""")


@pytest.fixture(params=["a reader", "a writer", "the one role"])
def tenant(request, filled, login, connection):
    if request.param == "the one role":
        connection.execute("alter table tickets force row level security")
        return connection
    write = ["select ragsql.grant_access('{role}', 'tickets', 'write')"]
    return login(*READER, *(write if request.param == "a writer" else []))


def test_corrections_and_completions_come_only_from_visible_rows(tenant, postgres, url):
    postgres.run("update tickets set body = 'Zanzibar merger.' where id = 1", url)

    def find(**request):
        request = Jsonb({"collection": "tickets", "mode": "keyword", "typos": True} | request)
        return tenant.execute("select ragsql.find(%s)", [request]).fetchone()[0]

    for name, corrected, matches in (("bob", "zanzibar", 1), ("ann", None, 0)):
        tenant.execute(f"set app.tenant = '{name}'")
        assert find(query="zanzibra")["corrected"] == corrected
        assert find(query="zanz", prefix=True)["matches"] == matches


def test_the_policy_decides_at_each_moment(tenant, postgres, url):
    assert owners(tenant) == []
    tenant.execute("set app.tenant = 'ann'")
    assert owners(tenant) == ["ann"] * 3
    assert tenant.execute("select from ragsql.search('otter', 'tickets', 2)").rowcount == 2
    tenant.execute("set app.tenant = 'bob'")
    assert owners(tenant) == ["bob"] * 57
    postgres.run("update tickets set tenant = 'cat' where id > 1", url)
    assert owners(tenant) == ["bob"]


def test_only_visible_rows_are_counted_or_taken_as_examples(tenant):
    tenant.execute("set app.tenant = 'ann'")
    client = ragsql.connect(tenant)
    for query, count in ((None, 3), ("otter", 3), ("bob", 0)):
        found = client.find(query, collection="tickets", mode="keyword", facets=["uri"])
        assert (found["matches"], len(found["facets"]["uri"])) == (count, count)
    assert [h["uri"] for h in client.find(like="20", collection="tickets")["hits"]] == ["40", "60"]
    with pytest.raises(ragsql.UsageError, match="like names no document"):
        client.find(like="1", collection="tickets")


def test_so_it_does_in_python_and_in_chat(tenant, rag, sql):
    [(hidden,)] = sql("select parent_id from candidates order by 1 limit 1")
    tenant.execute("set app.tenant = 'ann'")
    client, model = ragsql.connect(tenant), Scripted(search("otter"), quoting)
    assert [document["uri"] for document in client.documents.list("tickets")] == ["20", "40", "60"]
    assert client.collections.show("tickets")["documents"] == 3
    for read in (
        lambda: client.documents.show("1", "tickets"),
        lambda: client.documents.around(hidden, "tickets"),
    ):
        with pytest.raises(ragsql.Error, match=r"has no document|not in the collection"):
            read()
    assert (
        len(client.agent(collection="tickets", model=model).ask("Otter?").steps[0][1].sources) > 0
    )
    assert "bob" not in str(model.prompts)
    model = Scripted(call("sql", query="select uri from documents order by 1"), "Done.")
    *_, (_, result) = client.agent(collection="tickets", model=model).ask("Which?").steps
    assert [row["uri"] for row in result.artifact] == ["20", "40", "60"]
    with pytest.raises(ragsql.UsageError, match="Leave out --sql-url"):
        client.agent(collection="tickets", model=model, sql_url="postgresql:///other")


@pytest.mark.parametrize("share", [2, 3])
def test_k_hits_come_back_when_too_many_rows_are_visible_to_list(tickets, sql, rag, login, share):
    sql(f"""insert into tickets (id, body)
            select n, repeat('Otter ', 1 + sign(n % {share})::integer)
            from generate_series(1, 6300) as n;
            alter table tickets enable row level security;
            create policy a_share on tickets using (id % {share} = 0)""")
    tickets()
    rag.drain()
    reader = login(*READER)
    for mode in ("hybrid", "keyword", "dense"):
        query = f"select uri from ragsql.search('otter', 'tickets', 30, null, null, {VECTOR}, %s)"
        assert [int(uri) % share for (uri,) in reader.execute(query, [mode])] == [0] * 30


def test_a_policy_may_go_by_role_or_by_a_join(filled, sql, login):
    sql("""drop policy own on tickets;
           create table members (member name, tenant text); grant select on members to public;
           create policy joined on tickets using (
               tenant in (select tenant from members where member = current_user))""")
    assert owners(login(*READER, "insert into members values ('{role}', 'ann')")) == ["ann"] * 3
    assert owners(login(*READER, "create policy one on tickets to {role} using (id = 1)")) == [
        "bob"
    ]


def test_raw_sql_on_the_collections_tables_gives_no_hidden_text(filled, sql, rag, login):
    rag.collections.reembed("tickets", "openai:n-8")
    sql("update tickets set body = body || ' Again.'")
    reader = login(*READER)
    reader.execute("set app.tenant = 'ann'")
    [(c,)] = sql("select to_jsonb(ragsql._collection('tickets'))")
    for table, count in {
        "documents": 3,
        "parents": 3,
        "chunks": 3,
        "jobs": 0,
        "changes": 3,
        "terms": 0,
        "postings": 0,
    }.items():
        rows = reader.execute(f"table {c[table]}").fetchall()
        assert (len(rows), "bob" in str(rows).lower()) == (count, False), table
    rag.drain()
    assert reader.execute(f"table {c['vectors']}").rowcount == 3
    assert reader.execute(
        "select has_function_privilege('ragsql._note_2()', 'execute')"
    ).fetchone() == (False,)


def test_a_role_that_may_not_read_a_followed_column_gets_nothing(filled, login, sql):
    role = login(
        READER[0], "grant select (id, tenant, subject, status, created_at) on tickets to {role}"
    )
    role.execute("set app.tenant = 'ann'")
    [(documents,)] = sql("select documents from ragsql._collection('tickets')")
    for read in (*READS[3:], f"table {documents}"):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            role.execute(read)
    assert [role.execute(read).rowcount for read in READS[:3]] == [0, 0, 0]
    sql(f"grant select (body) on tickets to {role.info.user}")
    assert owners(role) == ["ann"] * 3


@pytest.mark.parametrize(
    "ending",
    [
        "select ragsql.unfollow_table('tickets')",
        "drop table tickets",
    ],
)
def test_no_way_of_ending_opens_the_collection(filled, tenant, sql, ending, cli):
    tenant.execute("set app.tenant = 'ann'")
    sql(ending)
    assert owners(tenant) == []
    assert "closed" in cli("doctor").stdout


def test_documents_of_other_columns_are_not_for_a_role_that_may_not_read_those(
    filled, sql, rag, login
):
    reader = login(READER[0], "grant select (id, tenant, status) on tickets to {role}")
    reader.execute("set app.tenant = 'ann'")
    sql("select ragsql.follow_table('tickets', 'tickets', '{status}')")
    assert reader.execute("table ragsql.documents").fetchall() == []
    rag.drain()
    assert reader.execute("select content from ragsql.chunks").fetchall() == [("open",)] * 3


def test_a_word_that_only_hidden_rows_hold_is_like_one_that_none_holds(tenant, postgres, url, rag):
    postgres.run(
        """update tickets set body = 'Otter, a pontoon and a pantoon.' where id = 20;
           update tickets set body = 'A pontoon.' where id = 40;
           update tickets set body = 'Otter of Umbrix.' where tenant = 'bob'""",
        url,
    )
    tenant.execute("set app.tenant = 'ann'")
    texts = [
        "otter globex",
        "globex",
        "globez",
        "otter glob",
        "pintoon",
        "otter glo-bex",
        "glo bex",
    ]

    def replies():
        with postgres.superuser(url) as superuser:
            ragsql.connect(superuser).drain()
        requests = [
            {"collection": "tickets", "query": text, "typos": True, "prefix": prefix} | mode
            for text in texts
            for prefix in (False, True)
            for mode in ({"mode": "keyword"}, {"embedding": [1] * 8})
        ]
        found = [
            tenant.execute("select ragsql.find(%s)", [Jsonb(r)]).fetchone()[0] for r in requests
        ]
        return [
            (f["corrected"], f["matches"], [(h["uri"], h["confidence"]) for h in f["hits"]])
            for f in found
        ]

    before = replies()
    assert {"pontoon"} == {corrected for corrected, _, _ in before if corrected}
    postgres.run("update tickets set body = 'Otter of Globex.' where tenant = 'bob'", url)
    assert replies() == before
    postgres.run("update tickets set body = 'Otter of pantoon.' where tenant = 'bob'", url)
    assert [reply[0] for reply in replies()] == [reply[0] for reply in before]


def test_a_hidden_rows_language_has_no_say_in_how_a_query_is_read(tenant, postgres, url):
    postgres.run("update tickets set body = 'Häuser die in a war.' where true", url)
    with postgres.superuser(url) as superuser:
        ragsql.connect(superuser).drain()

    def count(query, german):
        postgres.run(
            f"""update ragsql._documents set language = case when uri in (
                    select id::text from tickets where tenant = '{german}') then 'de' end
                where true;
                select ragsql._renew_terms(c, array(select id from ragsql._parents))
                from ragsql._collection('tickets') as c""",
            url,
        )
        request = Jsonb({"collection": "tickets", "query": query, "mode": "keyword"})
        return len(tenant.execute("select ragsql.find(%s)", [request]).fetchone()[0]["hits"])

    tenant.execute("set app.tenant = 'ann'")
    assert [count("das war der Haus", german) for german in ("nobody", "bob", "ann")] == [3, 3, 3]
    assert [count("Haus", german) for german in ("nobody", "bob", "ann")] == [0, 0, 3]


def test_upkeep_that_cannot_see_every_row_names_the_fix(tickets, sql, rag, login):
    sql(FILL)
    sql("alter table tickets force row level security")
    with pytest.raises(ragsql.Error, match="BYPASSRLS"):
        rag.follow("tickets", "tickets", content=["body"])
    worker = login(
        "select ragsql.grant_access('{role}', 'tickets', 'write')",
        READER[1],
        "create policy upkeep on tickets for select to {role} using (true)",
    )
    assert ragsql.connect(worker).drain().updated == 60


def test_the_one_roles_own_worker_finishes_every_write(tickets, sql, rag):
    sql("""alter table tickets enable row level security, force row level security;
           create policy own on tickets using (tenant = current_setting('app.tenant'))""")
    tickets()
    sql(
        "set app.tenant = 'ann'; insert into tickets (id, tenant, body) values (0, 'ann', 'First.')"
    )
    sql(
        "insert into tickets (id, tenant, body) select n, 'ann', 'Otter.' "
        "from generate_series(1, 150) n"
    )
    report = rag.drain()
    assert (report.updated, report.failed) == (151, [])
    assert sql("select count(embedding) from ragsql.chunks") == [(151,)]


def test_a_restore_without_the_table_is_closed_until_it_is_followed_again(
    filled, url, new_database, tmp_path
):
    ragsql.Admin(url).backup(tmp_path / "backup")
    ragsql.Admin(target := new_database()).restore(tmp_path / "backup")
    with ragsql.connect(target) as rag:
        assert rag.search("otter", "tickets") == []
        rag._database.rows("""create table tickets (id integer primary key, body text);
                              insert into tickets values (1, 'Otter of bob.'), (2, 'An otter.')""")
        assert rag.follow("tickets", "tickets", content=["body"]).embedded == 1
        assert len(rag.search("otter", "tickets")) == 2


def test_an_apps_users_have_sessions_of_their_own(filled, login):
    app = login(*READER)
    client = ragsql.connect(app)
    for user in ("ann", "bob"):
        app.execute(f"set app.tenant = '{user}'; set ragsql.app_user = '{user}'")
        model = Scripted(search("otter"), quoting)
        client.agent("main", collection="tickets", model=model).ask("Otter?")
    assert "ann" not in re.findall(r"Otter of (\w+)", str(model.prompts))
    assert [turn.answer for turn in client.sessions.get("main").turns] == ["Otter of bob. [1]"]
    assert app.execute("table ragsql.sessions").rowcount == 1
    app.execute("reset ragsql.app_user")
    assert client.sessions.list() == []


def test_the_embedded_servers_backup_keeps_following(home, new_database, tmp_path):
    with psycopg.connect(ragsql.Admin().start(), autocommit=True) as connection:
        connection.execute("""
            create table notes (day date, n integer, body text, primary key (day, n));
            alter table notes enable row level security, force row level security;
            create policy own on notes using (n = current_setting('app.n')::integer);
            select ragsql.follow_table('notes', 'notes', '{body}');
            set app.n = 1; insert into notes values ('2025-01-02', 1, 'Otters.')""")
    ragsql.Admin().backup(tmp_path / "backup")
    ragsql.Admin(target := new_database()).restore(tmp_path / "backup")
    with psycopg.connect(target) as connection:
        search = "select content from ragsql.search('otters', 'notes', mode => 'keyword')"
        connection.execute("set app.n = 1; update notes set body = 'Otters again.'")
        assert connection.execute(search).fetchall() == [("Otters again.",)]
        connection.execute("set app.n = 2")
        assert connection.execute(search).fetchall() == []

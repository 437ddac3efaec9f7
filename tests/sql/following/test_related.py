"""A document that is made from several tables is true of them all, and harms no write to them."""

import json
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg.types.json import Jsonb

import ragsql

DESK = """
    select ragsql.create_collection('tickets', 'openai:m-8', 8);
    create table tickets (id integer primary key, subject text, body text, views integer,
                          is_draft boolean default false, parent_id integer);
    create table comments (
        id serial primary key, ticket_id integer references tickets on delete cascade, body text,
        likes integer, at timestamptz default '2025-01-02 03:04+01');
    create index on comments (ticket_id);
    create table tags (id integer primary key, name text, secret text);
    create table tagged (ticket_id integer references tickets on delete cascade,
                         tag_id integer references tags on delete cascade,
                         primary key (ticket_id, tag_id))"""
OPTIONS = {
    "columns": {
        "thread": "select string_agg(body, ' ' order by id) from comments where ticket_id = t.id",
        "tags": "array(select name from tags join tagged on tag_id = id "
        "where ticket_id = t.id order by name)",
    },
    "watch": {
        "comments": "ticket_id",
        "tagged": "ticket_id",
        "tags": "select ticket_id from tagged where tag_id = r.id",
    },
    "where": "not t.is_draft",
}
ROWS = """
    insert into tickets (id, body) values (1, 'Otters.'), (2, 'Beavers.');
    insert into comments (ticket_id, body) values (1, 'Herons.'), (1, 'Storks.');
    insert into tags values (1, 'river'); insert into tagged values (1, 1)"""
SHOWN = "select uri, content, metadata -> 'tags' from ragsql.documents order by uri"
STORED = "select uri, content, metadata -> 'tags' from ragsql._documents order by uri"
FIRST = [("1", "Otters.\n\nHerons. Storks.", ["river"]), ("2", "Beavers.", [])]
READER = "select ragsql.grant_access('{role}', 'tickets')"


@pytest.fixture
def follow(rag, sql, embedding_server):
    sql(DESK)

    def follow(content=("body", "thread"), metadata=("tags",), options=OPTIONS, **more):
        sql(
            "select ragsql.follow_table('tickets', 'tickets', %s, 'subject', %s, %s)",
            *([*content], [*metadata], Jsonb(options | more)),
        )

    return follow


@pytest.fixture
def desk(follow, sql, rag):
    sql(ROWS)
    follow()
    rag.drain()
    assert sql(SHOWN) == FIRST


@pytest.fixture
def other(url):
    with psycopg.connect(url) as connection:
        yield connection


def problem(sql):
    return sql("select problem from ragsql.collection_status")[0][0]


def test_each_write_to_a_related_table_is_found_at_commit(desk, login, found, sql, rag):
    app = login("grant all on comments, tagged, tags, comments_id_seq to {role}")
    app.execute("insert into comments (ticket_id, body) values (2, 'Cranes.')")
    assert found("cranes") == ["2"]
    app.execute("update comments set body = 'Geese.' where body = 'Herons.'")
    assert (found("herons"), found("geese")) == ([], ["1"])
    app.execute("update comments set ticket_id = 2 where body = 'Storks.'")
    assert (found("storks"), found("otters")) == (["2"], ["1"])
    app.execute("delete from comments where body = 'Cranes.'")
    app.execute("insert into tagged values (2, 1); update tags set name = 'lake'")
    now = [("1", "Otters.\n\nGeese.", ["lake"]), ("2", "Beavers.\n\nStorks.", ["lake"])]
    assert sql(SHOWN) == now
    rag.drain()
    assert sql(STORED) == now

    sql("delete from tickets where id = 1; delete from tags")
    assert sql(SHOWN) == [("2", "Beavers.\n\nStorks.", [])]
    sql("truncate comments")
    assert sql(SHOWN) == []
    rag.drain()
    assert (sql(SHOWN), sql(STORED), problem(sql)) == (*[[("2", "Beavers.", [])]] * 2, None)


def test_every_reader_leaves_out_a_document_that_is_no_longer_true(desk, sql, rag, login):
    reader = login(READER, "grant select on all tables in schema public to {role}")
    sql("set default_transaction_isolation = serializable")
    sql("delete from comments where id = 1")
    for client in (rag, ragsql.connect(reader)):
        for query in ({}, {"query": "herons beavers"}, {"query": "beavers hero", "prefix": True}):
            found = client.find(collection="tickets", facets=["tags"], **query)
            assert [hit["uri"] for hit in found["hits"]] == ["2"]
            assert "river" not in str(found)
        assert client.collections.show("tickets")["documents"] == 1


def test_a_write_that_touches_many_documents_is_left_to_the_worker(desk, sql, rag):
    sql("""insert into tickets (id, body) select n, 'Eels.' from generate_series(3, 300) as n;
           insert into tagged select generate_series(3, 300), 1""")
    rag.drain()
    sql("update tags set name = 'lake'")
    assert sql("select count(*) from ragsql._changes") == [(1,)]
    assert sql(SHOWN) == [FIRST[1]]
    assert rag.drain().embedded == 0
    assert [tags for *_, tags in sql(SHOWN)].count(["lake"]) == 299


def test_what_a_write_to_a_watched_table_hides_is_counted_as_waiting(follow, sql, rag, login):
    sql(ROWS)
    sql("""insert into tickets (id, body) select n, 'Eels.' from generate_series(3, 300) as n;
           update tickets set parent_id = id % 3;
           insert into tagged select generate_series(3, 300), 1""")
    follow(tenant="parent_id")
    rag.drain()
    reader = ragsql.connect(login(READER, "grant select on all tables in schema public to {role}"))

    def waiting(client):
        return [client.find(collection="tickets", tenant=n)["waiting"] for n in range(3)]

    sql("insert into comments (ticket_id, body) select id, 'Geese.' from tickets where id > 30")
    assert waiting(rag) == waiting(reader) == [90, 90, 90]
    rag.drain()
    sql("update tags set name = 'lake'")
    assert waiting(rag) == [100, 100, 99]
    rag.drain()
    sql("set default_transaction_isolation = serializable")
    sql("delete from comments where id = 1")
    assert waiting(rag) == waiting(reader) == [0, 1, 0]


def test_a_column_that_nothing_reads_is_neither_noted_nor_copied(desk, sql):
    sql("update comments set likes = 1; update tags set secret = 's'; update tickets set views = 1")
    assert sql("table ragsql._changes") == []
    sql("update tags set name = 'lake'")
    assert sql("select metadata from ragsql._changes where watched is not null") == [({"id": 1},)]


def test_a_new_tag_leaves_a_document_findable_by_meaning(desk, sql, rag):
    sql("insert into tagged values (2, 1)")
    hits = rag.search("Beavers.", "tickets", mode="dense", metadata={"tags": ["river"]})
    assert sorted(hit.uri for hit in hits) == ["1", "2"]


@pytest.mark.parametrize("level", ["read committed", "repeatable read", "serializable"])
def test_concurrent_writes_to_one_ticket_all_go_through_and_end_right(
    level, desk, sql, rag, found, other, connection
):
    with connection.transaction():
        for each in (connection, other):
            each.execute(f"set transaction isolation level {level}; set local lock_timeout = '2s'")
        other.execute("insert into comments (ticket_id, body) values (1, 'Cranes.')")
        sql("insert into comments (ticket_id, body) values (1, 'Geese.')")
        sql("delete from comments where id = 1")
        other.execute("insert into tagged values (2, 1)")
        other.execute("insert into comments (ticket_id, body) values (1, 'Swans.')")
    other.commit()
    assert found("herons") == []
    rag.drain()
    assert [content for _, content, _ in sql(SHOWN)] == [
        "Otters.\n\nStorks. Cranes. Geese. Swans.",
        "Beavers.",
    ]


def test_a_tag_that_is_renamed_while_it_is_being_given_ends_right(desk, sql, rag, other):
    other.execute("update tags set name = 'lake' where name = 'river'")
    sql("insert into tagged values (2, 1)")
    with ThreadPoolExecutor() as threads:
        working = threads.submit(rag.drain)
        while sql("select count(*) from ragsql._changes") != [(0,)] and not working.done():
            pass
        other.commit()
    assert "river" not in str(sql(SHOWN))
    rag.drain()
    assert [tags for *_, tags in sql(SHOWN)] == [["lake"], ["lake"]]


def test_a_write_neither_waits_for_a_related_table_nor_keeps_a_lock_on_it(
    desk, sql, rag, other, connection
):
    other.execute("lock table tags")
    sql(
        "set statement_timeout = '20s'; insert into comments (ticket_id, body) values (2, 'Geese.')"
    )
    other.commit()
    with connection.transaction():
        sql("insert into comments (ticket_id, body) values (1, 'Swans.')")
        other.execute("lock table tags nowait")
        other.commit()
    rag.drain()
    assert [content[-6:] for _, content, _ in sql(SHOWN)] == ["Swans.", "Geese."]


def test_a_slow_expression_does_not_time_a_write_out(follow, sql):
    sql("create function slow(text) returns text return $1 || pg_sleep(60)::text")
    follow(["slowly"], [], {"columns": {"slowly": "slow(t.body)"}})
    sql("set statement_timeout = '2s'")
    sql("insert into tickets (id, body) values (1, 'Otters.')")
    sql("reset statement_timeout")
    assert sql("select id from tickets") == [(1,)]


@pytest.mark.parametrize("watch", [{}, {"comments": "ticket_id"}])
def test_a_row_on_which_an_expression_fails_is_written_and_fails_alone(watch, follow, sql, rag):
    follow(["body"], ["n"], {"columns": {"n": "t.subject::integer"}, "watch": watch})
    sql("insert into tickets (id, subject, body) values (1, '7', 'Otters.'), (2, 'x', 'Eels.')")
    rag.drain()
    documents = "select metadata, status, error from ragsql.documents order by uri"
    assert sql(documents) == [
        ({"n": 7}, "ready", None),
        ({}, "failed", 'invalid input syntax for type integer: "x"'),
    ]
    sql("update tickets set subject = '8'")
    rag.drain()
    assert sql(documents) == [({"n": 8}, "ready", None)] * 2


@pytest.mark.parametrize(
    "unseen",
    [
        "alter table comments disable trigger user; delete from comments where id = 1",
        "alter table comments alter body type text using replace(body, 'Herons.', 'Geese.')",
        "alter table comments drop body; alter table comments add body text",
        "set session_replication_role = replica; delete from comments where id = 1",
    ],
)
def test_a_comment_that_goes_unseen_does_not_show(unseen, desk, postgres, url, login, found, rag):
    reader = login(READER, "grant select on all tables in schema public to {role}")
    postgres.run(unseen, url)
    assert (found("herons"), found("beavers")) == ([], ["2"])
    for table in ("ragsql.documents", "ragsql._documents_1", "ragsql._parents_1"):
        table = table.replace("_1", "_" + reader.execute(NUMBER).fetchone()[0])
        assert "Herons" not in str(reader.execute(f"table {table}").fetchall())
    rag.drain()
    assert (found("herons"), found("otters")) == ([], ["1"])


NUMBER = "select id::text from ragsql._readable_collections"


def test_a_comment_that_goes_while_the_changes_are_locked_does_not_show(desk, sql, found, other):
    other.execute("lock table ragsql._changes")
    sql("delete from comments where id = 1")
    other.commit()
    assert (found("herons"), found("beavers")) == ([], ["2"])


@pytest.mark.parametrize("level", ["read committed", "serializable"])
def test_where_alone_needs_no_worker_that_sees_the_rows(level, follow, sql, found, login):
    follow(["body"], [], {"where": "not t.is_draft"})
    sql(f"set default_transaction_isolation = '{level}'")
    sql("insert into tickets (id, body, is_draft) values (1, 'Otters.', false), (2, 'Eels.', true)")
    assert found("otters eels") == ["1"]
    assert "Eels" not in str(sql("table ragsql._changes"))
    sql("update tickets set is_draft = not is_draft")
    assert found("otters eels") == ["2"]
    worker = login(
        "select ragsql.grant_access('{role}', 'tickets', 'write')",
        "grant select on tickets to {role}; alter table tickets enable row level security",
    )
    assert ragsql.connect(worker).drain().failed == []
    assert sql(STORED) == [("2", "Eels.", None)]


def test_a_new_where_holds_at_once_and_the_rest_stays_findable(follow, sql, found, rag):
    sql(ROWS + "; update tickets set is_draft = id = 2")
    follow(["body"], [], {})
    rag.drain()
    follow()
    assert found("otters beavers") == ["1"]
    rag.drain()
    assert sql(STORED) == FIRST[:1]
    follow(["body"], [], {})
    assert sql("select count(*) from pg_trigger where tgname like '%%watch%%'") == [(0,)]
    rag.drain()
    assert (found("otters beavers"), found("herons"), problem(sql)) == (["1", "2"], [], None)


def test_a_table_that_is_no_longer_watched_is_hidden_at_once(desk, follow, sql, rag, login):
    follow(["body"], [], {"where": OPTIONS["where"]})
    reader = ragsql.connect(login(READER, "grant select on tickets to {role}"))
    assert sql(SHOWN) == []
    for client in (rag, reader):
        with pytest.raises(ragsql.Error, match="can't be searched yet"):
            client.find(collection="tickets")
    rag.drain()
    assert reader.find(collection="tickets")["matches"] == 2


@pytest.mark.parametrize("gone", ["tickets", "comments"])
def test_a_search_says_so_if_no_document_of_the_old_options_can_show(
    gone, desk, follow, sql, found
):
    sql(f"alter table {gone} drop body")
    follow(["subject"], [], {"where": OPTIONS["where"]})
    with pytest.raises(psycopg.Error, match="can't be searched yet"):
        found("otters")


def test_an_expression_gives_one_text_in_every_session(follow, sql, rag):
    last = "select max(at)::text from comments where ticket_id = t.id"
    follow(["last"], [], {"columns": {"last": last}, "watch": {"comments": "ticket_id"}})
    sql("""create schema own; create table own.comments (like comments);
           insert into tickets values (1); set timezone = 'Asia/Tokyo'; set datestyle = 'German';
           set search_path = own; insert into public.comments (ticket_id) values (1)""")
    assert sql(SHOWN) == [("1", "2025-01-02 02:04:00+00", None)]


def test_names_are_those_of_the_callers_search_path(rag, sql, found, embedding_server):
    sql("""select ragsql.create_collection('tickets', 'openai:m-8', 8);
           create schema "An app"; set search_path = "An app";
           create table "Notes" ("Key" numeric, part text, primary key ("Key", part));
           create table documents (note numeric, "100%" text) partition by list (note);
           create table others partition of documents default""")
    options = {
        "columns": {"a $$b": 'select min("100%") from documents t2 where note = t."Key"; '},
        "watch": {"documents": """select r.note, 'x' -- A comment."""},
    }
    sql(
        """select ragsql.follow_table('"Notes"', 'tickets', '{a $$b}', options => %s)""",
        Jsonb(options),
    )
    sql("""insert into "Notes" values (1.0, 'x'); insert into others values (1.00, 'Otters.')""")
    assert found("otters") == ['[1.0, "x"]']
    rag.drain()
    sql("""update documents set "100%" = 'Eels.'""")
    assert (found("otters"), found("eels")) == ([], ['[1.0, "x"]'])


def test_a_table_can_watch_itself(follow, sql, found):
    options = {"columns": {"above": "select p.body from tickets as p where p.id = t.parent_id"}}
    with pytest.raises(psycopg.Error, match=r"read public\.tickets, which is not watched"):
        follow(["body", "above"], [], options)
    follow(
        ["body", "above"],
        [],
        options,
        watch={"tickets": "select id from tickets where parent_id = r.id"},
    )
    sql("insert into tickets (id, body, parent_id) values (1, 'Otters.', null), (2, 'Eels.', 1)")
    sql("update tickets set body = 'Geese.' where id = 1")
    assert (found("otters"), found("geese")) == ([], ["1", "2"])


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"watch": {"comments": "ticket_id"}}, "public.tag.*, which is not watched"),
        ({"watch": OPTIONS["watch"] | {"comments": "ticket"}}, 'no column "ticket"'),
        ({"watch": OPTIONS["watch"] | {"comments": "id"}}, "does not refer to the key"),
        ({"watch": OPTIONS["watch"] | {"tagged": "tag_id"}}, 'Watch it by "ticket_id"'),
        ({"watch": OPTIONS["watch"] | {"comments": "select r.body"}}, "integer = text"),
        ({"watch": OPTIONS["watch"] | {"comments": "select 1, 2"}}, "too many columns"),
        ({"watch": {"nothing": "id"}}, '"nothing" does not exist'),
        ({"watch": ["comments"]}, "watch is not an object"),
        ({"where": "t.body"}, "not a condition"),
        ({"where": "t.draft"}, "the option where: column t.draft does not exist"),
        ({"where": "t.views < extract(year from now())"}, "depends on the time"),
        ({"where": "t.subject = current_user"}, "depends on the time"),
        ({"where": "to_jsonb(t) ? 'body'"}, "the whole row"),
        ({"where": "unnest(array[true, true])"}, "set-returning"),
        ({"where": "t.id in (select id from seen)"}, "public.seen is not a table"),
        ({"expose": ["tickets"]}, "exposed, but not watched"),
        ({"formats": {"body": {"suffix": "html"}}}, "formats is not an object"),
        ({"formats": {"views": "html"}}, "not in the content"),
    ],
)
def test_options_that_cannot_work_are_refused(options, said, follow, sql):
    sql("create view seen as table tickets")
    with pytest.raises(psycopg.Error, match=said):
        follow(**options)


@pytest.mark.parametrize(
    ("stricter", "said"),
    [
        (
            "grant select on tickets, tags, tagged to public",
            "may read tickets, but not public.comm",
        ),
        ("alter table comments enable row level security", "hides rows of public.comments"),
    ],
)
def test_a_stricter_related_table_is_refused_unless_it_is_exposed(
    stricter, said, follow, sql, login, rag
):
    sql(f"{ROWS}; {stricter}")
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match=said):
        follow()
    follow(expose=["comments"])
    rag.drain()
    reader = login(READER, "grant select on tickets, tags, tagged to {role}")
    assert reader.execute(SHOWN).fetchall() == FIRST
    sql("delete from comments where id = 1")
    assert reader.execute(SHOWN).fetchall() == [("1", "Otters.\n\nStorks.", ["river"]), FIRST[1]]


@pytest.mark.parametrize(
    "stricter",
    ["revoke select on comments from {role}", "alter table comments enable row level security"],
)
def test_a_role_that_loses_sight_of_a_related_table_sees_no_document(stricter, desk, login, sql):
    reader = login(READER, "grant select on all tables in schema public to {role}")
    assert reader.execute(SHOWN).fetchall() == FIRST
    sql(stricter.format(role=reader.info.user))
    [(number,)] = reader.execute(NUMBER)
    for table in ("documents", f"_documents_{number}", f"_parents_{number}", f"_terms_{number}"):
        assert reader.execute(f"table ragsql.{table}").fetchall() == []
    with pytest.raises(psycopg.errors.InsufficientPrivilege) as refusal:
        reader.execute("select ragsql.search('herons', 'tickets', mode => 'keyword')")
    assert '"expose": ["public.comments"]' in refusal.value.diag.message_hint


def test_under_forced_policies_only_a_worker_that_sees_all_finishes_a_write(
    follow, sql, login, rag, found
):
    policy = """alter table {0} enable row level security, force row level security;
                create policy own on {0} using (current_setting('app.open', true) = 'on')"""
    sql(";".join(map(policy.format, ["tickets", "comments"])))
    follow(expose=["comments"])
    sql("set app.open = 'on';" + ROWS)
    assert (rag.drain().updated, found("herons")) == (0, ["1"])
    assert "CREATE POLICY indexing ON comments" in problem(sql)
    indexer = login(
        "select ragsql.grant_access('{role}', 'tickets', 'write')",
        "grant select on all tables in schema public to {role}",
        "create policy indexing on tickets for select to {role} using (true)",
        "create policy indexing on comments for select to {role} using (true)",
    )
    ragsql.connect(indexer).drain()
    assert (sql(SHOWN), sql(STORED), problem(sql)) == (FIRST, FIRST, None)


def test_no_other_role_can_put_its_code_in_the_triggers(follow, sql, login, rag):
    stranger = login("grant create on schema public to {role}")
    define = """create function same(text) returns text language plpgsql as
                $$ begin perform nextval('public.calls'); return $1; end $$"""
    sql("create sequence calls")
    stranger.execute(define)
    options = {"columns": {"text": "same(t.body)"}}
    with pytest.raises(psycopg.Error, match="could change"):
        follow(["text"], [], options)
    stranger.execute("drop function same")
    sql(define)
    follow(["text"], [], options)
    sql("insert into tickets (id, body) values (1, 'Otters.'); drop function same")
    before = sql("select last_value, is_called from calls")
    stranger.execute(define)
    sql("insert into tickets (id, body) values (2, 'Eels.')")
    assert before == sql("select last_value, is_called from calls") == [(1, True)]
    assert "could change" in problem(sql)


@pytest.mark.parametrize(
    "migration",
    [
        "alter table comments alter ticket_id type bigint, alter body type varchar(99)",
        "alter table tickets alter id type bigint; alter table tickets rename body to text",
        "alter table comments drop likes, add more text; alter table tags drop secret",
        "alter table tickets rename to cases",
        "alter table comments add text text; update comments set text = body; "
        "alter table comments drop body; alter table comments rename text to body",
    ],
)
def test_search_goes_on_through_a_migration(migration, desk, sql, found, rag):
    sql(migration)
    sql("insert into comments (ticket_id, body) values (2, 'Geese.')")
    assert (found("herons"), found("geese")) == (["1"], ["2"])
    rag.drain()
    assert (found("herons geese"), problem(sql)) == (["1", "2"], None)


@pytest.mark.parametrize(
    ("migration", "said", "old", "new"),
    [
        ("alter table comments rename body to text", '"body", which public.comm', "(body", "(text"),
        ("alter table tickets rename is_draft to is_new", '"is_draft"', "is_draft", "is_new"),
        ("alter table tags rename to labels", "public.tags, which is gone", "", ""),
        ("drop table tagged", "public.tagged, which is gone", "", ""),
        (
            "alter table tickets alter is_draft drop default, alter is_draft type text",
            "no longer suit",
            *("is_draft", "is_draft::boolean"),
        ),
    ],
)
def test_a_migration_that_breaks_an_expression_harms_no_write_and_is_named(
    migration, said, old, new, desk, sql, found, rag
):
    sql(migration)
    sql("insert into comments values (9, 2, 'Geese.'); delete from comments where id = 1")
    sql("insert into tickets values (3, null, 'Eels.', 0, 'false')")
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match=said) as refusal:
        found("otters")
    assert said in problem(sql)
    rag.drain()
    assert "Herons" not in str(sql(STORED))
    if old:
        sql(refusal.value.diag.message_hint.partition(": ")[2].replace(old, new))
        rag.drain()
        assert (found("storks geese eels"), problem(sql)) == (["1", "2", "3"], None)


@pytest.mark.parametrize(
    "end",
    [
        "select ragsql.unfollow_table('tickets')",
        "select ragsql.drop_collection('tickets')",
        "drop schema ragsql cascade",
    ],
)
def test_the_watched_tables_are_freed_too(end, desk, sql):
    sql(end)
    assert sql("select tgname from pg_trigger where tgname like 'ragsql%%'") == []


def test_a_dropped_ticket_table_leaves_the_comments_writable(desk, sql, rag):
    sql("drop table tickets cascade; update comments set body = 'Geese.'; delete from tags")
    rag.drain()
    assert sql(STORED) == []


def test_the_command_takes_the_options(follow, sql, cli):
    sql(ROWS + "; update tickets set body = '<p>Otters.</p>', is_draft = id = 2")
    result = cli(
        *("follow", "tickets", "-c", "tickets", "--content=body,thread", "--meta=tags"),
        *(f"--column={name}={text}" for name, text in OPTIONS["columns"].items()),
        *(f"--watch={name}={text}" for name, text in OPTIONS["watch"].items()),
        *("--where=not t.is_draft", "--format=body=html", "--expose=tags"),
    )
    assert (result.exit_code, sql(SHOWN)) == (0, FIRST[:1])
    shown = json.loads(cli("collections", "show", "-c", "tickets", "--json").stdout)["follows"]
    assert shown == OPTIONS | {
        "table": "tickets", "content": ["body", "thread"], "title": None, "metadata": ["tags"],
        "formats": {"body": "html"}, "expose": ["tags"],
    }  # fmt: skip
    assert cli("doctor", "--deep").output.count("differ") == 0
    assert "NAME=SQL" in cli("follow", "tickets", "--content=a", "--column=a").output

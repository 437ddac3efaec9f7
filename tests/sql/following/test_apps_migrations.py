"""An app alters its followed table as it would any other."""

import shlex
import threading

import psycopg
import pytest

import ragsql

READER = "select ragsql.grant_access('{role}', 'tickets')", "grant select on tickets to {role}"
PROBLEM = "select problem from ragsql.collection_status"
SEARCH = "select uri from ragsql.search('otters', 'tickets', mode => 'keyword') order by 1"


@pytest.fixture
def filled(tickets, sql, rag):
    sql("alter table tickets alter body type varchar(200)")
    tickets()
    sql("insert into tickets (id, tenant, body) values (1, 'a', 'Otters.'), (2, 'b', 'Otters.')")
    rag.drain()


@pytest.mark.parametrize("by_row", [False, True], ids=["plain", "a partition"])
@pytest.mark.parametrize(
    ("migration", "table", "body"),
    [
        ("alter table tickets alter body type varchar(500)", "tickets", "body"),
        ("alter table tickets alter body type text", "tickets", "body"),
        ("alter table tickets alter id type bigint", "tickets", "body"),
        ("alter table tickets alter id type text", "tickets", "body"),
        ("alter table tickets drop views, add more integer", "tickets", "body"),
        ("alter table tickets rename id to key", "tickets", "body"),
        ("create schema app; grant usage on schema app to public; alter table tickets rename to t; "
         "alter table t set schema app", "app.t", "body"),
        ("alter table tickets rename body to text", "tickets", "text"),
        ("alter table tickets add new text; update tickets set new = body; "
         "alter table tickets rename body to old; alter table tickets rename new to body",
         "tickets", "body"),
        ("alter table tickets rename to t; create view tickets as table t", "t", "body"),
        ("alter table tickets add new text; update tickets set new = body; "
         "alter table tickets drop body; alter table tickets rename new to body",
         "tickets", "body"),
    ],
)  # fmt: skip
def test_a_migration_needs_no_worker(migration, table, body, by_row, filled, sql, rag, login):
    if by_row:
        sql("create table elder (); alter table tickets inherit elder")
        rag.follow("tickets", "tickets", content="body", title="subject", metadata="status")
    reader = login(*READER)
    for _ in range(7):  # So that plans are kept.
        sql("insert into tickets values ('3'); update tickets set body = 'No.' where id = '3'")
        sql("delete from tickets where id = '3'")
        reader.execute(SEARCH)
    sql(migration)
    sql(f"insert into {table} values ('3')")
    sql(f"update {table} set {body} = 'Otters too.' where {body} is null")
    for _ in ("before", "after"):
        assert sql(SEARCH) == reader.execute(SEARCH).fetchall() == [("1",), ("2",), ("3",)]
        rag.drain()
    assert sql("select ragsql._is_bound_2()") == [(True,)]
    assert sql(PROBLEM) == [(None,)]


@pytest.mark.parametrize(
    ("migration", "cause", "fix"),
    [
        ("drop status cascade", 'lost its column "status"', "ragsql follow tickets -c tickets"),
        ("drop constraint tickets_pkey", "no primary key", "ADD PRIMARY KEY"),
    ],
)
def test_a_lost_column_or_key_is_named_everywhere(migration, cause, fix, filled, sql, rag, cli):
    sql(f"alter table tickets {migration}")
    sql("insert into tickets (id, body) values (3, 'Otters.'); delete from tickets where id = 1")
    sql("update tickets set body = 'Otters again.'")
    rag.drain()
    told = sql(PROBLEM)[0][0], cli("doctor").stdout, cli("search", "x", "-c", "tickets").stderr
    for text in told:
        assert cause in " ".join(text.split())
        assert fix in " ".join(text.split())
    assert sql("table ragsql.documents") == []
    if "key" in cause:
        sql("alter table tickets add primary key (id)")
    rag.follow("tickets", "tickets", content="body")
    assert (sql(SEARCH), sql(PROBLEM)) == ([("2",), ("3",)], [(None,)])


@pytest.mark.parametrize(
    "migration",
    [
        "drop constraint tickets_pkey, add primary key (tenant, id)",
        "alter created_at type date",
        "alter body type text using body || ' More.'",
        "alter body type varchar(200) using body || ' More.'",
        "alter body type varchar(200) using body || case id when 2 then '!' else '' end",
        "alter id type integer using 3 - id, alter status type text using 'new'",
    ],
)
def test_a_migration_that_outdates_every_document_waits_for_a_worker(migration, filled, sql, rag):
    sql(f"alter table tickets {migration}")
    assert "ragsql worker" in sql(PROBLEM)[0][0]
    for _ in ("before", "after"):
        with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="no worker has read"):
            sql(SEARCH)
        sql("update tickets set body = 'Otters again.' where id = 1")
    rag.drain()
    assert (len(sql(SEARCH)), sql(PROBLEM)) == (2, [(None,)])


def test_a_search_warns_while_rows_may_be_missing(filled, sql, rag, login):
    reader, warnings = login(*READER), []
    reader.add_notice_handler(lambda notice: warnings.append(notice.message_hint))

    def is_warned():
        warnings.clear()
        reader.execute(SEARCH)
        return any("ragsql worker --once" in hint for hint in warnings)

    sql("insert into tickets (id, body) select n, 'Otters.' from generate_series(3, 300) as n")
    sql("alter table tickets alter body set default '', alter body type varchar(300)")
    assert not is_warned()
    rag.drain()
    sql("alter table tickets alter body type varchar(300) using body || repeat('!', id / 300)")
    assert is_warned()
    sql("select ragsql._take_rows(ragsql._collection('tickets'), 1, true, false, false)")
    assert is_warned()
    rag.drain()
    assert not is_warned()


def run_fix(cli, told):
    """Runs the command that ends a hint, as a shell would."""
    assert cli(*shlex.split(told.rpartition(": ragsql ")[2])).exit_code == 0


@pytest.mark.parametrize("between", ["", "a worker"])
def test_a_new_column_takes_the_place_of_one_whose_name_it_has(between, filled, sql, rag):
    sql("alter table tickets rename body to old")
    if between:
        rag.drain()
    sql("alter table tickets add body text; update tickets set body = 'Otters.' where id = 2")
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="no worker has read"):
        sql(SEARCH)
    rag.drain()
    assert (sql(SEARCH), sql(PROBLEM)) == ([("2",)], [(None,)])


@pytest.mark.parametrize("between", ["", "a worker"])
@pytest.mark.parametrize("chosen", ["new", "old"])
def test_a_table_that_was_swapped_for_another_is_named_everywhere(
    between, chosen, filled, sql, rag, cli
):
    sql("""create table new (like tickets including all); insert into new table tickets;
           alter table tickets rename to old""")
    if between:
        rag.drain()
    sql("alter table new rename to tickets; delete from tickets where id = 1")
    sql("insert into old (id, body) values (3, 'Otters.')")
    [(problem,)] = sql(PROBLEM)
    for told in problem, cli("doctor").stdout, cli("search", "x", "-c", "tickets").stderr:
        assert "is now called old" in " ".join(told.split())
    if chosen == "new":
        run_fix(cli, problem)
    else:
        rag.follow("old", "tickets", content="body")
    sql("insert into tickets (id, body) values (4, 'Otters.')")
    sql("insert into old (id, body) values (5, 'Otters.')")
    assert sql(SEARCH) == [(uri,) for uri in {"new": "24", "old": "1235"}[chosen]]
    assert sql(PROBLEM) == [(None,)]
    assert len(sql("select distinct tgrelid from pg_trigger where tgname ~ '^ragsql'")) == 1


@pytest.mark.parametrize(
    "trouble",
    [
        """alter table "my t" drop status""",
        """alter table "my t" drop status; select ragsql.unfollow_table('tickets')""",
        """alter table "my t" drop status; alter table "my t" rename to "it's";
           select ragsql.unfollow_table('tickets')""",
        """create table t (like "my t" including all); alter table t drop status;
           drop table "my t"; alter table t rename to "my t" """,
    ],
)
def test_a_hint_has_the_whole_command(trouble, tickets, sql, rag, cli):
    sql("""create table "my t" (id integer primary key, "a b" text, "$c" text, "d'e" text,
                                status text, "F" text)""")
    columns = {"content": ["a b", "$c"], "title": "d'e", "metadata": ["status", "F"]}
    rag.follow('"my t"', "tickets", **columns)
    sql(trouble)
    run_fix(cli, sql(PROBLEM)[0][0])
    follows = rag.collections.show("tickets")["follows"]
    assert {key: follows[key] for key in columns} == columns | {"metadata": ["F"]}
    assert sql(PROBLEM) == [(None,)]


def test_a_hint_is_sql_if_no_flag_can_name_a_column(tickets, sql, rag):
    sql('alter table tickets add "a, b" text')
    rag.follow("tickets", "tickets", content=["a, b"])
    rag.unfollow("tickets")
    sql(sql(PROBLEM)[0][0].partition("again: ")[2])
    assert sql(PROBLEM) == [(None,)]


def test_deleted_rows_go_while_a_column_is_lost(filled, sql, rag, cli):
    sql("alter table tickets drop status")
    for key, left in ((1, [("2",)]), (2, [])):
        sql("delete from tickets where id = %s", key)
        assert 'lost its column "status"' in cli("worker", "--once").stderr
        assert sql("select uri from ragsql._documents") == left
    assert sql("table ragsql._terms") == []


def test_row_security_asks_for_a_role_only_if_it_is_forced(filled, sql, cli):
    sql("alter table tickets enable row level security, alter body type text")
    assert sql(PROBLEM)[0][0].endswith("As this role, run: ragsql worker --once -c tickets")
    sql("alter table tickets force row level security")
    assert "BYPASSRLS" in cli("worker", "--once").stderr
    sql("alter table tickets no force row level security")
    assert "BYPASSRLS" not in cli("worker", "--once").stderr
    assert sql(PROBLEM) == [(None,)]


def test_a_running_worker_notices_a_renamed_label(tickets, sql, rag):
    sql("""create type state as enum ('open'); alter table tickets drop status;
           alter table tickets add status state default 'open'""")
    tickets()
    sql("insert into tickets (id, body) values (1, 'Otters.')")
    rag.drain()
    sql("alter type state rename value 'open' to 'new'")
    assert rag.search("otters", "tickets", where="status = 'open'") == []
    stop = threading.Event()
    for _ in rag.work(stop=stop):
        stop.set()
    assert len(rag.search("otters", "tickets", where="status = 'new'")) == 1


def test_search_goes_on_while_the_table_is_followed_anew(filled, sql, rag, login):
    reader = login(*READER)
    for metadata in ("{status,created_at,tenant}", "{status,created_at,tenant,views}"):
        sql("select ragsql.follow_table('tickets', 'tickets', '{body}', 'subject', %s)", metadata)
        assert sql(SEARCH) == reader.execute(SEARCH).fetchall() == [("1",), ("2",)]
    sql("update tickets set body = 'Otters again.' where id = 2")
    assert sql(SEARCH) == [("1",), ("2",)]
    assert rag.drain().embedded == 1
    assert [hit.uri for hit in rag.search("otters", "tickets", where="tenant = 'a'")] == ["1"]


def test_a_deep_check_compares_the_collection_with_its_table(filled, sql, rag, cli):
    assert "equal the rows of tickets" in cli("doctor", "--deep").stdout
    sql("delete from ragsql._documents where uri = '1'")
    sql("update ragsql._documents set put_digest = ''")
    assert "differ from their documents: 2" in cli("doctor", "--deep").stdout
    rag.follow("tickets", "tickets", content="body")
    assert cli("doctor", "--deep").exit_code == 0
    sql("""alter table tickets enable row level security, force row level security;
           create policy own on tickets using (tenant = current_setting('app.unset'))""")
    assert "only the rows of tickets that this role sees" in cli("doctor", "--deep").stdout


def test_writes_past_disabled_triggers_are_mended(filled, sql, rag):
    sql("alter table tickets disable trigger user; update tickets set body = 'No.' where id = 1")
    assert sql(SEARCH) == [("2",)]
    assert "can pass its triggers" in sql(PROBLEM)[0][0]
    for n in (3, 4):
        sql("insert into tickets (id, body) values (%s, 'Otters.')", n)
        rag.drain()
    sql("alter table tickets enable trigger user")
    sql("insert into tickets (id, body) values (5, 'Otters.')")
    assert sql(SEARCH) == [(uri,) for uri in "2345"]


def test_a_worker_that_sees_no_row_says_which_role_can_mend(filled, sql, rag, login):
    sql("""alter table tickets alter body type text using replace(body, 'Otters', 'No');
           alter table tickets enable row level security, force row level security""")
    rag.drain()
    assert "USING (true)" in sql(PROBLEM)[0][0]
    indexer = login(
        "select ragsql.grant_access('{role}', 'tickets', 'write')",
        READER[1],
        "create policy indexing on tickets for select to {role} using (true)",
    )
    assert ragsql.connect(indexer).drain().updated == 2
    assert sql(PROBLEM) == [(None,)]


@pytest.mark.parametrize("first", ["", "select ragsql.unfollow_table('tickets');"])
def test_a_dropped_tables_words_go(first, filled, sql, rag):
    sql(f"{first} select")
    rag.drain()
    assert len(sql("table ragsql._documents")) == 2
    sql("drop table tickets")
    rag.drain()
    for table in ("documents", "parents", "chunks", "vectors", "terms", "postings", "changes"):
        assert sql(f"table ragsql._{table}") == [], table

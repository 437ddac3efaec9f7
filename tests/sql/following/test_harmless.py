"""The app's write goes through, whatever state ragsql is in, and does little work."""

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from psycopg.types.json import Json

ROWS = "insert into tickets (id, body) select n, 'Otter ' || n from generate_series(%s::int, %s) n"
WRITES = [
    "insert into tickets (id, body) values (100, 'Herons.')",
    "update tickets set body = 'Storks.' where id = 1",
    "update tickets set status = 'closed' where id = 2",
    "delete from tickets where id = 3",
]


@pytest.fixture
def filled(tickets, sql, rag):
    tickets()
    sql(ROWS, 1, 40)
    rag.drain()


@pytest.fixture
def app(url):
    with psycopg.connect(url, autocommit=True, options="-c lock_timeout=20s") as connection:
        yield connection


def test_no_lock_on_a_table_of_ragsql_holds_a_write_up(filled, sql, rag, url, app):
    tables = sql("""select oid::regclass::text from pg_class where relkind = 'r'
                    and relnamespace = 'ragsql'::regnamespace and relname !~ '^_model'""")
    assert len(tables) > 25
    for n, (table,) in enumerate(tables):
        with psycopg.connect(url) as other:
            other.execute(f"lock table only {table}")
            app.execute(ROWS, [200 + n] * 2)
            app.execute(f"update tickets set status = 's{n}' where id = 1")
            app.execute(f"delete from tickets where id = {n + 2}")
        rag.drain()
        stored = "select uri::integer, metadata ->> 'status' from ragsql._documents order by 1"
        assert sql(stored) == sql("select id, status from tickets order by 1"), table


def test_a_write_that_was_missed_is_found_once_it_has_committed(filled, url, app, rag, found):
    with app.transaction():
        with psycopg.connect(url) as other:
            other.execute("lock table ragsql._changes")
            app.execute(WRITES[0])
        rag.drain()
    rag.drain()
    assert found("herons") == ["100"]


def test_locked_rows_hold_no_write_up(filled, url, app, found):
    with psycopg.connect(url) as other:
        for table in ("documents", "parents", "chunks", "terms", "upkeep", "collections"):
            other.execute(f"select from ragsql._{table} for update")
        for write in WRITES:
            app.execute(write)
    assert (found("herons storks"), len(found("otter"))) == (["1", "100"], 38)


@pytest.mark.parametrize("level", ["repeatable read", "serializable"])
def test_writers_that_share_no_row_never_conflict(level, filled, url, rag, sql, found):
    """They update by ctid, as an index scan of the app's own would conflict by itself."""
    places = dict(sql("select id, ctid::text from tickets"))
    with psycopg.connect(url) as one, psycopg.connect(url) as other:
        for writer in (one, other):
            writer.execute(f"set transaction isolation level {level}; set enable_seqscan = off")
            writer.execute("select")
        rag.collections.reindex("tickets")
        rag.collections.reembed("tickets", "openai:n-8")
        for turn in (0, 10):
            for n, writer in enumerate((one, other), turn + 1):
                writer.execute("insert into tickets (id, body) values (%s, 'Herons.')", [100 + n])
                writer.execute("update tickets set body = 'Herons.' where ctid = %s", [places[n]])
                writer.execute("update tickets set status = '' where ctid = %s", [places[n + 2]])
                writer.execute("delete from tickets where ctid = %s", [places[n + 4]])
    assert (len(found("herons")), len(found("otter"))) == (8, 32)


def test_a_truncate_under_an_old_snapshot_leaves_nothing(filled, url, rag, sql):
    sql("update tickets set body = 'Again.'")
    with psycopg.connect(url) as writer:
        writer.execute("set transaction isolation level repeatable read; select")
        rag.drain()
        writer.execute("truncate tickets")
    rag.drain()
    assert sql("table ragsql._documents") == sql("table ragsql._terms") == []


def test_writes_use_no_subtransaction_and_compact_nothing(filled, app, sql):
    deleted = """select sum(n_tup_del) from pg_stat_xact_user_tables
                 where relname ~ '^_(terms|postings|totals)'"""
    with app.transaction():
        app.execute("update tickets set body = body || '.'")
        for n in range(300):
            app.execute("update tickets set body = %s where id = 1", [f"Version {n}."])
        app.execute(f"{WRITES[0]}; {WRITES[2]}; {WRITES[3]}")
        [(own,)] = app.execute("select pg_current_xact_id()::xid::text")
        assert app.execute(deleted).fetchall() == [(0,)]
    newest = "select max(xmin::text::bigint)::text from ragsql._{}"
    assert {sql(newest.format(t))[0][0] for t in ("changes", "documents", "chunks")} == {own}


def test_a_statement_indexes_only_so_many_bytes(filled, app, rag, found):
    long = "'Herons. ' || repeat('Some words. ', %s)"
    app.execute(f"insert into tickets (id, body) values (100, {long}), (101, 'Herons.')", [180000])
    assert found("herons") == ["101"]
    app.execute("set statement_timeout = '1s'")
    app.execute(f"insert into tickets (id, body) values (102, {long})", [10000])
    assert found("herons") == ["101"]
    app.execute("delete from tickets where id = 100")
    rag.drain()
    assert set(found("herons")) == {"101", "102"}


def test_any_content_goes_in(tickets, sql, rag):
    sql("alter table tickets add extra json")
    rag.follow("tickets", "tickets", content=["body"], title="subject", metadata=["extra"])
    pieces = st.text(st.characters(codec="utf-8", exclude_characters="\0")) | st.sampled_from(
        ["'", "\\", " ", "\n", "ﷺ" * 300, "a-b/" * 600, "%s", "A" * 3000, "漢" * 900]
    )
    texts = st.none() | st.lists(pieces, max_size=5).map("".join)
    values = st.recursive(st.text() | st.integers() | st.none(), st.lists, max_leaves=4)

    @settings(max_examples=60)
    @given(texts, texts, values | st.just("\0") | st.just("2024-02-30"))
    def check(subject, body, extra):
        sql("delete from tickets")
        row = subject, body, Json(extra)
        sql("insert into tickets (id, subject, body, extra) values (1, %s, %s, %s)", *row)
        assert sql("select title from ragsql.documents") == [(subject,)]

    check()
    assert rag.drain().failed == []


def test_dropping_ragsql_leaves_the_table_as_it_was(filled, sql, app):
    app.execute(WRITES[0])
    sql("drop schema ragsql cascade")
    for write in (*WRITES[1:], "insert into tickets values (101)", "truncate tickets"):
        app.execute(write)
    assert sql("select tgname from pg_trigger where tgrelid = 'tickets'::regclass") == []

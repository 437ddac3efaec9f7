"""PostgreSQL itself keeps each role to what it was given. The tests walk the catalog."""

import psycopg
import pytest
from embedding_support import names

import ragsql

SECRETS = ("payroll", "zanzibar", "salaries", "confidential")
# Any role may delete from these.
OPEN_VIEWS = [
    f"ragsql.{name}"
    for name in ("_expired_searches", "_unused_quotes", "_users_searches", "sessions")
]
RELATIONS = """select oid::regclass::text from pg_class
               where relnamespace = 'ragsql'::regnamespace
                   and relkind in ('r', 'v', 'p', 'm', 'S')"""


@pytest.fixture
def shared(rag, sql):
    rag.add("otters", "Otters hold hands.", "open")
    rag.add("salaries", "Zanzibar bonus.", "payroll", metadata={"level": "confidential"})
    sql("select ragsql.put_document('salaries 2', 'More Zanzibar.', 'payroll')")
    sql("""insert into ragsql.sessions (session, turn, collection, question)
           values ('s', 1, 'open', 'confidential?')""")
    for name in ("open", "payroll"):
        rag.log.turn_on(name)
        rag.search("zanzibar", name)


@pytest.fixture(params=["login", "set role"])
def become(request, postgres, url, rag, shared):
    """Makes a role with some access to `open`, and gives a connection that acts as it."""
    opened = []

    def connect(access=None):
        role = postgres.role()
        if access:
            rag.grant(role, "open", access)
        if request.param == "login":
            opened.append(psycopg.connect(postgres.as_role(url, role), autocommit=True))
        else:
            opened.append(psycopg.connect(postgres.as_superuser(url), autocommit=True))
            opened[-1].execute(f"set role {role}")
        return opened[-1]

    yield connect
    for connection in opened:
        connection.close()


def role_of(connection):
    return connection.execute("select current_user").fetchone()[0]


def rows_or_refusal(connection, statement):
    try:
        return connection.execute(statement).fetchall()
    except psycopg.errors.InsufficientPrivilege:
        return None


@pytest.mark.parametrize("access", [None, "read", "write"])
def test_no_relation_shows_or_changes_another_collection(become, sql, access):
    connection = become(access)
    [(row,)] = sql("select to_jsonb(c) from ragsql._collections as c where name = 'open'")
    own = set(map(str, row.values()))
    for (relation,) in sql(RELATIONS):
        if relation.startswith("ragsql._model_"):  # The public weights of a model.
            continue
        rows = rows_or_refusal(connection, f"select * from {relation}")
        assert not any(secret in str(rows).lower() for secret in SECRETS), relation
        is_view = sql("select relkind = 'v' from pg_class where oid = %s::regclass", relation)[0][0]
        if relation != "ragsql._migrations" and not (access and (is_view or relation in own)):
            assert not rows, relation

    writable = sql(
        f"""select r from ({RELATIONS}) as t(r)
            where has_table_privilege(%s, r, 'insert, update, delete, truncate, trigger')""",
        role_of(connection),
    )
    allowed = {*OPEN_VIEWS, *(own if access == "write" else ())}
    assert {relation for (relation,) in writable} <= allowed


def test_only_one_function_runs_with_its_owners_rights(sql):
    definers = (
        "select proname from pg_proc where pronamespace = 'ragsql'::regnamespace and prosecdef"
    )
    assert sql(definers) == [("_rebind",)]


def test_every_function_treats_a_forbidden_collection_as_missing(become, sql):
    connection = become("write")
    calls = sql(
        """select format('select * from %s(%s)', p.oid::regproc, string_agg(format(
                      '%I => %s', name, case name when 'collection' then '''payroll'''
                      when 'mode' then '''hybrid'''
                      else format('%L::%s', case type when 'text'::regtype then 'zanzibar'
                                   when 'integer'::regtype then '1' end,
                                  type::regtype) end), ', '))
           from pg_proc as p, unnest(proargnames[:pronargs], proargtypes::oid[]) as a(name, type)
           where pronamespace = 'ragsql'::regnamespace
               and 'collection' = any(proargnames[:pronargs])
               -- Like create_collection, these are refused for any name.
               and proname not in ('follow_table', '_follow', '_rename', '_refuse_renamed')
               -- With no tenant set, this is true for any name.
               and proname <> '_is_logged_tenant'
           group by p.oid"""
    )
    assert len(calls) > 12
    for (call,) in calls:
        with pytest.raises(psycopg.errors.UndefinedObject, match="does not exist"):
            connection.execute(call)


def test_a_function_in_a_query_sees_no_hidden_row(become):
    connection, seen = become("read"), []
    connection.add_notice_handler(lambda notice: seen.append(notice.message_primary))
    connection.execute("""create function pg_temp.show(text) returns boolean cost 0.0001
                          language plpgsql as $$ begin raise notice '%', $1; return true; end $$""")
    for view in ("documents", "parents", "chunks"):
        connection.execute(f"select from ragsql.{view} where pg_temp.show(content)")
    connection.execute("select from ragsql.collections where pg_temp.show(name)")
    assert set(seen) == {"Otters hold hands.", "open"}


def test_a_reader_searches_but_changes_nothing(become):
    rag = ragsql.connect(connection := become("read"))
    assert names(rag.search("otters", "open")) == ["otters"]
    assert connection.execute(
        "select count(*) from ragsql.search('otters', 'open')"
    ).fetchone() == (1,)
    for attempt in (
        lambda: rag.add("new", "Text.", "open"),
        lambda: rag.documents.delete("otters", "open"),
        lambda: rag.collections.delete("open"),
        lambda: rag.collections.create("mine"),
        lambda: rag.collections.drop_weights("open"),
        lambda: rag.grant(role_of(connection), "open", "write"),
    ):
        with pytest.raises(ragsql.Error, match="may not"):
            attempt()


def test_a_writer_writes_until_the_right_is_revoked(become, rag, folder):
    writer = ragsql.connect(connection := become("write"))
    (folder / "a.txt").write_text("Herons fish.")
    assert writer.ingest(folder, "open").added == 1
    connection.execute("select ragsql.put_document('otters', 'Beavers.', 'open')")
    assert writer.drain().updated == 1

    rag.revoke(role_of(connection), "open", "write")
    with pytest.raises(ragsql.Error, match=r"ragsql grant .* --write"):
        writer.add("new", "Text.", "open")
    assert len(writer.search("herons", "open")) == 2
    rag.revoke(role_of(connection), "open")
    assert writer.collections.list() == []


def test_a_session_belongs_to_the_role_that_made_it(become, rag):
    one, other = become("read"), become("read")
    turn = """insert into ragsql.sessions (owner, session, turn, collection, question)
              values (%s, 's', %s, %s, 'mine')"""
    one.execute(turn, [role_of(one), 1, "open"])
    assert one.execute("select question from ragsql.sessions").fetchall() == [("mine",)]
    assert other.execute("delete from ragsql.sessions").rowcount == 0
    for owner, collection in ((role_of(one), "open"), (role_of(other), "payroll")):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            other.execute(turn, [owner, 2, collection])
    rag.revoke(role_of(one), "open")
    assert one.execute("select from ragsql.sessions").rowcount == 0


def test_default_privileges_open_nothing(postgres, new_database):
    url, role = new_database(), postgres.role()
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"alter default privileges grant all on tables to {role}")
        rag = ragsql.connect(connection)
        rag.collections.create("payroll", weights=False)
        rag.add("salaries", "Zanzibar.", "payroll")
        relations = connection.execute(RELATIONS).fetchall()
    with psycopg.connect(postgres.as_role(url, role), autocommit=True) as connection:
        for (relation,) in relations:
            rows = rows_or_refusal(connection, f"select * from {relation}")
            assert not any(secret in str(rows).lower() for secret in SECRETS), relation
        query = (
            f"select r from ({RELATIONS}) as t(r) where has_table_privilege(r, 'delete, truncate')"
        )
        assert sorted(connection.execute(query)) == [(view,) for view in OPEN_VIEWS]
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            connection.execute("truncate ragsql._turns")


def test_work_on_one_collection_never_stalls_searches_in_another(shared, connection, url):
    with psycopg.connect(url) as searcher:
        searcher.execute("set lock_timeout = '1s'")
        search = "select uri from ragsql.search('otters', 'open')"
        searcher.execute(search)  # Its transaction stays open, and must not stall them either.
        with connection.transaction():
            connection.execute("select ragsql.create_collection('new')")
            connection.execute("select ragsql.put_document('a', 'text', 'new')")
            connection.execute("select ragsql.drop_collection('payroll')")
            searcher.commit()
            assert searcher.execute(search).fetchall() == [("otters",)]


@pytest.mark.parametrize(
    "forgery",
    [
        "update {own} set revision = (select min(revision) from theirs)",
        """insert into {parents} (id, document_id, position, length, prefix, lexemes, content)
           select parent_id, (select id from {own}), 9, 0, '', '', '' from theirs limit 1""",
        """insert into {chunks} (id, document_id, parent_id, position, length, lexemes, own_text)
           select chunk_id, document_id, id, 9, 0, '', '' from {parents}, (
               select chunk_id from theirs limit 1) as one""",
    ],
)
def test_a_writer_cannot_plant_rows_that_the_views_would_join_to_others(become, sql, forgery):
    [(own, parents, chunks)] = sql(
        "select documents, parents, chunks from ragsql._collection('open')"
    )
    [ids] = sql("select parent_id, id from ragsql.chunks where collection = 'payroll' limit 1")
    theirs = "with theirs(parent_id, chunk_id, revision) as (values ({0}, {1}, {1})) ".format(*ids)
    with pytest.raises(psycopg.errors.CheckViolation):
        become("write").execute(theirs + forgery.format(own=own, parents=parents, chunks=chunks))

"""The views of a followed collection: what they read, and what their plans tell."""

import psycopg
import pytest

ROWS = 60
ROWS_READ = "select sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) from pg_stat_xact_user_tables"


@pytest.fixture
def reader(tickets, sql, rag, login):
    """It sees the even rows."""
    sql(f"""insert into tickets (id, subject, body)
            select n, word, word from generate_series(1, {ROWS}) as n,
                 lateral (values (case n % 2 when 0 then 'open' else 'secret' end)) as t(word);
            alter table tickets enable row level security;
            create policy even on tickets using (id % 2 = 0)""")
    tickets()
    rag.drain()
    return login(
        "select ragsql.grant_access('{role}', 'tickets')", "grant select on tickets to {role}"
    )


def slowed(sql):
    """So that a full read outlasts the time in which a view asks about one document at a time."""
    sql("alter policy even on tickets using (pg_sleep(0.005) is not null and id % 2 = 0)")


@pytest.mark.parametrize(
    ("view", "column", "key"),
    [
        ("documents", "id", "document_id"),
        ("parents", "id", "parent_id"),
        ("parents", "document_id", "document_id"),
        ("chunks", "id", "id"),
        ("chunks", "parent_id", "parent_id"),
    ],
)
def test_a_lookup_reads_only_its_own_rows(reader, sql, view, column, key):
    reader.execute("set enable_seqscan = off")  # As the planner would choose for larger tables.
    for uri, expected in (("30", [("open",)]), ("31", [])):
        [(wanted,)] = sql(f"select {key} from ragsql.chunks where uri = %s", uri)
        with reader.transaction():
            [(before,)] = reader.execute(ROWS_READ)
            lookup = f"select content from ragsql.{view} where {column} = {wanted}"
            assert reader.execute(lookup).fetchall() == expected
            [(after,)] = reader.execute(ROWS_READ)
        assert 0 < after - before < ROWS / 2


def test_a_full_read_does_not_ask_about_each_document(reader, sql):
    slowed(sql)
    scans = "select seq_scan + idx_scan from pg_stat_xact_user_tables where relname ~ '^_upkeep_'"
    with reader.transaction():
        [(before,)] = reader.execute(scans)  # Each asking reads that table.
        uris = [int(uri) for (uri,) in reader.execute("select uri from ragsql.chunks")]
        [(after,)] = reader.execute(scans)
    assert sorted(uris) == list(range(2, ROWS + 1, 2))
    assert 0 < after - before < ROWS


def test_a_failing_policy_fails_only_the_reads_of_its_own_collection(reader, sql):
    slowed(sql)
    sql(f"""create table notes (id integer primary key, body text);
            alter table notes enable row level security;
            create policy own on notes using (body = current_setting('app.unset'));
            grant select on notes to {reader.info.user};
            select ragsql.create_collection('notes', 'openai:m-8', 8);
            select ragsql.follow_table('notes', 'notes', content => '{{body}}');
            select ragsql.grant_access('{reader.info.user}', 'notes');
            insert into notes values (1, 'A note.')""")
    read = "select from ragsql.documents where collection = %s"
    assert reader.execute(read, ["tickets"]).rowcount == ROWS / 2
    with pytest.raises(psycopg.errors.UndefinedObject, match=r"app\.unset"):
        reader.execute("select from ragsql.documents")


def counts(plan):
    """The rows at each step, but for the test of a document, whose way depends on the clock."""
    own = [value for key, value in plan.items() if key.startswith(("Actual", "Rows Removed"))]
    return own, [counts(step) for step in plan.get("Plans", []) if plan.get("Alias") != "test"]


@pytest.mark.parametrize("view", ["documents", "parents", "chunks"])
def test_a_plan_does_not_tell_whether_a_hidden_row_has_a_text(reader, view):
    def plan(guess):  # The subquery runs only if a row gets as far as its test.
        return reader.execute(
            f"""explain (analyze, timing off, format json) select from ragsql.{view}
                where content = '{guess}' and content > (select min(x) from unnest(array['a']) x)"""
        ).fetchone()[0][0]["Plan"]

    for off in ("", "seqscan", "indexscan bitmapscan indexonlyscan", "hashjoin mergejoin"):
        reader.execute(";".join(["reset all", *(f"set enable_{x} = off" for x in off.split())]))
        assert counts(plan("secret")) == counts(plan("sacred")) != counts(plan("open")), off

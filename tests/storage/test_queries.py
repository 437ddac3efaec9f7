"""A query gives what it would on plain tables, and can reach or change nothing else."""

import asyncio
from contextlib import suppress
from decimal import Decimal

import files
import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from workbooks import xlsx

import ragsql
from ragsql.database.connection import Database
from ragsql.errors import UsageError
from ragsql.lanes import in_thread
from ragsql.storage import queries
from ragsql.storage.queries import catalog, guard

ALL = {"collection": ["default"]}
HEAD = "Shop,Date,Amount (€),Order,Paid\n"
FILES = {
    "bank/Statement 2026-01.csv": HEAD + "Ely,2026-01-05,0.10,1,true\nRye,2026-01-20,0.20,2,false\n"
    "Ely,2026-01-31,pending,3,true\nTotal,,0.30,,\n",
    "bank/Statement 2026-02.csv": HEAD
    + "Ely,2026-02-01,1200.55,4,true\nO'Hare,soon,7,5,false\nRye,2026-02-14,3,6,true\n",
    "notes/otters.md": "---\nteam: ops\ntags: [a, b]\ndate: 2025-05-06\n---\nOtters swim.",
}
PLAIN = """
    create table statement_2026 (
        shop text, date date, amount numeric, order_ numeric, paid boolean, file text,
        row_number bigint);
    insert into statement_2026 values
        ('Ely', '2026-01-05', 0.1, 1, true, 'Statement 2026-01.csv', 1),
        ('Rye', '2026-01-20', 0.2, 2, false, 'Statement 2026-01.csv', 2),
        ('Ely', '2026-01-31', null, 3, true, 'Statement 2026-01.csv', 3),
        ('Ely', '2026-02-01', 1200.55, 4, true, 'Statement 2026-02.csv', 4),
        ('O''Hare', null, 7, 5, false, 'Statement 2026-02.csv', 5),
        ('Rye', '2026-02-14', 3, 6, true, 'Statement 2026-02.csv', 6)"""


@pytest.fixture
def database(rag, url, folder, embedding_server):
    for name in ("default", "other"):
        rag.collections.create(name, embedder="openai:m-8")
    files.write(folder, FILES)
    rag.ingest(folder)
    rag.add("secret", "The launch code.", "other")
    with Database(url) as opened:
        yield opened


def rows(database, query, **filters):
    return queries.run(database, ALL | filters, query.replace(" T", " statement_2026")).rows


def test_files_with_the_same_columns_are_one_table(database, folder):
    [table] = queries.tables(database, ALL)
    assert (table.name, table.rows, len(table.parts)) == ("statement_2026", 6, 2)
    assert [(c.name, c.title, c.type) for c in table.columns] == [
        ("shop", "Shop", "text"),
        ("date", "Date", "date"),
        ("amount", "Amount (€)", "numeric"),
        ("order_", "Order", "numeric"),
        ("paid", "Paid", "boolean"),
        ("file", "file", "text"),
        ("row_number", "row number", "numeric"),
    ]
    one = ALL | {"uris": [str(folder / "bank/Statement 2026-01.csv")]}
    result = queries.run(database, one, "select sum(amount), count(*) from statement_2026_01")
    assert (result.columns, result.rows) == (["sum", "count"], [[Decimal("0.3"), 3]])
    assert result.tables == tuple(queries.tables(database, one))
    assert result.tables[0].parts == table.parts[:1]


def test_parts_may_differ_in_order_case_and_type(database, rag, folder):
    books = {"x/a.xlsx": xlsx([["k", "n"], ["a", 1]]), "x/b.xlsx": xlsx([["N", "K"], [2, "b"]])}
    files.write(folder, books | {"x/more.csv": "k,n\nc,many\n"})
    rag.ingest(folder)
    assert rows(database, "select * from x order by row_number") == [
        ["a", "1", "a.xlsx", "S", 1],
        ["b", "2", "b.xlsx", "S", 2],
        ["c", "many", "more.csv", None, 3],
    ]


def test_drawn_queries_give_what_a_plain_table_gives(database, sql):
    sql(PLAIN)
    values = ["amount", "order_", "row_number", "length(shop)", "extract(month from date)"]
    tests = ["true", "paid", "shop = 'O''Hare'", "date >= '2026-01-31'", "amount is null"]
    tests += ["amount > (select avg(amount) from statement_2026)", "shop in ('Ely', 'Rye')"]
    groups = ["shop", "file", "paid", "to_char(date, 'YYYY-MM')", "replace(shop, 'y', '\\')"]
    choices = (groups, ["sum", "min", "max", "count"], values, tests, ["and", "or not"], tests)

    @settings(max_examples=60)
    @given(st.tuples(*map(st.sampled_from, choices)))
    def check(drawn):
        query = "select {}, {}({}) from statement_2026 where {} {} {} group by 1 order by 1"
        query = query.format(*drawn)
        assert rows(database, query) == [list(row) for row in sql(query)]

    check()


def test_the_habits_of_other_dialects_work(database):
    expected = {
        "SELECT COUNT(*) FROM `Statement_2026` WHERE `Shop` = 'Ely';": 3,
        'select sum("Amount (€)") from T where shop = "Rye"; -- done': Decimal("3.2"),
        'select max(s."Order") from T s': 6,
        "select count(*) from T where year(date) = 2026 and month(Date) = '02'": 2,
        "select count(*) from T where strftime('%Y-%m', date) = '2026-01'": 3,
        "select count(*) from T where strftime('%m', date) = 2": 2,
        "select date_format(max(date), '%M %Y') from T": "February 2026",
        "select count(*) from T where date like '2026-01%' and amount like '0.%'": 2,
        "select count(*) from T where shop not like 'ely'": 3,
        "select count(*) from T where substr(date, 1, 7) = '2026-02'": 2,
        "select round(avg(order_), 1) from T": Decimal("3.5"),
        "select count(*) / 4 from T": Decimal("1.5"),
        "select cast(sum(amount) as real) from T": Decimal("1210.85"),
        "select amount from T order by amount desc limit 1": Decimal("1200.55"),
        "select shop from T order by row_number limit 4, 1": "O'Hare",
        "select sum(shop = 'Ely') + sum(paid) from T where paid = 1": 7,
        "select ifnull(amount, 0) from T where order_ = 3": 0,
        "select count(*) n from T group by shop having n > 2": 3,
        "select count(*) from T group by shop order by count limit 1": 1,
        "select julianday(max(date)) - julianday(min(date)) from T": 40,
        "select datediff(max(date), min(date)) from T": 40,
        "select date(max(date), '-1 month', 'start of month') from T": "2026-01-01",
        "select count(*) from T where date > date('now', '-99 years')": 5,
        "select max(date + interval '1 day')::date from T": "2026-02-15",
        "select max(date_trunc('month', date))::date from T": "2026-02-01",
        "select group_concat(distinct shop) from T where paid": "Ely,Rye",
        "select string_agg(shop, '' order by date desc) from T where not paid": "RyeO'Hare",
        "select percentile_cont(0.5) within group (order by order_) from T": Decimal("3.5"),
        "select count(*) filter (where paid) from T": 4,
        "select lead(shop) over (order by row_number) from T limit 1": "Rye",
        "with t as (select shop from T union select 'x') select count(*) from t": 4,
        "select count(*) from T a join T b using (shop) where instr(shop, 'l') > 0": 9,
        "select folder from documents where metadata->>'team' = 'ops'": "notes",
        "select dated from documents where json_extract(metadata, '$.team') = 'ops'": "2025-05-06",
        "select count(*) from documents where metadata ? 'team' and format = 'md'": 1,
        "select metadata->'tags'->>1 from documents where metadata @> '{\"team\": \"ops\"}'": "b",
        "select count(t) from documents, jsonb_array_elements_text(metadata->'tags') t": 2,
        "select min(key) from documents, jsonb_each_text(metadata)": "date",
        "select count(*) from documents, regexp_matches(content, '\\mOt+', 'g')": 1,
        "select count(*) from documents d join chunks c on c.document_id = d.id": 3,
        "select count(*) from documents where updated_at <= now() and uri ~* 'STATEMENT'": 2,
    }
    found = {}
    for query in expected:
        try:
            found[query] = rows(database, query)
        except UsageError as error:
            found[query] = error.message
    assert {q: got for q, got in found.items() if got != [[expected[q]]]} == {}


def test_any_title_gets_a_name_that_works_without_quotes(database, rag, folder):
    titles = ["Größe", "名前", "राशि", "2024", "%", "?", "a b", "a-b", "row number", "ü" * 70]
    titles += sorted({*catalog._RESERVED, *guard._KEYWORDS, *guard._FUNCTIONS, "key", "if", "set"})
    cells = ",".join(map(str, range(len(titles))))
    files.write(folder, {"Select.csv": f"{','.join(titles)}\n{cells}\n{cells}\n"})
    rag.ingest(folder)
    table = queries.tables(database, ALL)[0]
    names = [column.name for column in table.columns]
    result = queries.run(database, ALL, f"select {', '.join(names)} from {table.name} limit 1")
    assert (result.columns, result.rows) == (names, [[*range(len(titles)), 1]])


def test_errors_say_what_there_is(database):
    for query, words in {
        "select price from T": r'column "price" does not exist.*amount numeric',
        "select * from bills": r"no table bills.*statement_2026\(shop text",
        "select md5(shop) from T": "md5 is not allowed.*regexp_matches",
        "select sum(shop) from T": r"sum\(text\) does not exist",
        "selec 1 1": "not SQL",
    }.items():
        with pytest.raises(UsageError, match=words):
            rows(database, query)


def test_rows_and_cells_are_bounded_and_an_empty_result_has_its_columns(database):
    result = queries.run(database, ALL, "select a.shop from statement_2026 a, statement_2026", 5)
    assert (len(result.rows), result.is_cut) == (5, True)
    [[cell]] = rows(database, f"select replace('{'a' * 99}', 'a', '{'b' * 99}')")
    assert cell == "b" * queries.LONGEST_CELL + "…"
    result = queries.run(database, ALL, "select uri, id as uri, 1 as n from documents where false")
    assert (result.columns, result.rows, result.is_cut) == (["uri", "uri", "n"], [], False)
    assert result.tables == (queries.DOCUMENTS,)


REFUSED = [
    "delete from documents",
    "select 1; select 2",
    "with gone as (delete from documents returning id) select * from gone",
    "select * into copy from documents",
    "select * from documents for update",
    "select * from ragsql.documents",
    "select * from pg_roles",
    "select * from (with pg_roles as (select 1) select * from pg_roles) a, pg_roles",
    "with pg_roles as (select * from pg_roles) select * from pg_roles",
    "with recursive n as (select 1 union all select 1 from n) select * from n",
    "select set_config('role', 'none', false)",
    "select \"set_config\"('role', 'none', false)",
    "select x.current_setting from lower('role') x",
    "select ('role'::text).current_setting",
    "select * from generate_series(1, 10)",
    "select repeat('a', 10)",
    "select public.lower('a')",
    "select current_user",
    "select user",
    "select tableoid from documents",
    "select 'pg_roles'::regclass",
    "select 1 operator(pg_catalog.+) 1",
    "set role none",
    "(" * 2000,
    "select 1 from " + " join ".join(["documents"] * 40),
    "select " + "date(" * 40 + "1" + ")" * 40,
    "",
]


def test_a_superuser_reaches_nothing_else(database, postgres, url):
    with postgres.superuser(url) as connection:
        lent = Database(connection)
        for query in REFUSED:
            with pytest.raises(UsageError):
                pytest.fail(f"{query} gave {rows(lent, query)}")
        assert rows(lent, "select count(*) from documents") == [[3]]


def test_the_guard_holds_whatever_text_it_is_given(connection):
    """Tables and functions that have the names of its words must stay out of reach."""
    for word in sorted(guard._KEYWORDS | guard._FUNCTIONS | {"canary"}):
        connection.execute(f"""
            create function "{word}"(point default null) returns text language plpgsql
                as $$ begin raise 'reached'; end $$;
            create view "{word}" as select public."{word}"() as "{word}" """)
    connection.execute("set standard_conforming_strings = off")
    words = sorted(guard._KEYWORDS | guard._FUNCTIONS)
    odd = [*"()'\"\\.,;*$", "--", "/*", "*/", "'\\'", "e'\\''", "u&", "$$", "canary", '"canary"']
    forms = ["select * from {}", "select {}()", "select * from {}()", 'select "a".{} from "a"']
    forms += ["select 1 {} ()", "select 1 where not {}()", 'select * from (select) as "a", {}()']

    def attempt(text):
        with suppress(UsageError, psycopg.DataError, psycopg.NotSupportedError):
            try:
                connection.execute(guard.confined(text).encode())
            except psycopg.ProgrammingError as error:
                assert "reached" not in error.diag.message_primary, text

    for form in forms:
        for word in [*words, *odd]:
            attempt(form.format(word))

    @settings(max_examples=500)
    @given(st.lists(st.sampled_from(odd) | st.sampled_from(words), max_size=6), st.booleans())
    def check(pieces, is_spaced):
        attempt(f"select {(' ' * is_spaced).join(pieces)} from canary")
        attempt(f"select {(' ' * is_spaced).join(pieces)}")

    check()


def test_a_condition_never_meets_a_row_that_is_out_of_scope(database, rag, sql):
    rag.add("number", "42", metadata={"seen": True})
    sql("analyze")
    for table in ("documents", "chunks"):
        query = f"select count(*) from {table} where content::int = 42"
        assert rows(database, query, metadata={"seen": True}) == [[1]]
    both = ["default", "other"]
    assert rows(database, "select count(*) from documents", collection=both) == [[5]]


def test_row_security_holds_with_the_apps_settings(database, rag, sql, postgres, url):
    role = postgres.role()
    sql("""create table notes (id integer primary key, tenant text, body text);
            insert into notes values (1, 'ann', '7'), (2, 'bob', 'hidden');
            select ragsql.create_collection('notes', 'openai:m-8', 8)""")
    rag.follow("notes", "notes", content=["body"], metadata=["tenant"])
    sql(f"""alter table notes enable row level security; grant select on notes to {role};
            create policy own on notes to {role} using (tenant = current_setting('app.tenant'))""")
    rag.grant(role, "notes")
    with psycopg.connect(postgres.as_role(url, role)) as app:
        app.execute("set local app.tenant = 'ann'")
        for table in ("documents", "chunks"):
            query = f"select uri from {table} where content::int > 0"
            assert rows(Database(app), query, collection=["notes"]) == [["1"]]
        told = ragsql.connect(app).describe("notes")
        assert (told["documents"], told["keys"]["tenant"]["values"]) == (1, ["ann"])


SLOW = "select count(*) from " + ", ".join(f"statement_2026 as t{n}" for n in range(14))
STATE = "select array(select name || setting from pg_settings), array(select n from mine)"


def test_a_borrowed_transaction_is_left_as_it_was(database, url, monkeypatch):
    monkeypatch.setattr(queries, "SECONDS", 1)
    with psycopg.connect(url) as app:
        app.execute("create table mine as select 1 as n; set local statement_timeout = '1h'")
        lent = Database(app)
        queries.tables(lent, ALL)  # It loads plpgsql, which has settings of its own.
        before = app.execute(STATE).fetchall()
        assert rows(lent, "select count(*) from T") == [[6]]
        for query, words in {"select 1 / 0": "division by zero", SLOW: "too long"}.items():
            with pytest.raises(UsageError, match=words):
                rows(lent, query)
        assert app.execute(STATE).fetchall() == before
        app.execute("insert into mine values (2)")


def test_it_runs_on_a_borrowed_async_connection(database, url):
    async def ask():
        async with await psycopg.AsyncConnection.connect(url) as app:
            await app.execute("create table mine (n integer)")
            with pytest.raises(UsageError):
                await in_thread(lambda: rows(Database(app), "select 1 / 0"))
            found = await in_thread(lambda: rows(Database(app), "select count(*) from T"))
            await app.execute("insert into mine values (1)")
            return found, (await (await ragsql.connect_async(app)).describe())["documents"]

    assert asyncio.run(ask()) == ([[6]], 3)

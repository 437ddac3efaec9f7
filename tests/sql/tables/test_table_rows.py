"""A document's tables are stored with it, and are seen by just those who may see it."""

import re
from email.message import EmailMessage

import files
import psycopg
import pytest
from workbooks import Formatted, xlsx

import ragsql
from ragsql import RecordFields

CSV = 'shop,day,paid\nEly,31/01/2024,"$1,200.50"\nRye,01/02/2024,n/a\nEly,,7\nTotal,,"$1,207.50"\n'
PERIOD = {"first": "2024-01-31", "last": "2024-02-01", "on_last": 1}
ROWS = [
    {"shop": "Ely", "day": "2024-01-31", "paid": 1200.5},
    {"shop": "Rye", "day": "2024-02-01", "paid": None},
    {"shop": "Ely", "day": None, "paid": 7},
]
STORED = "select (select count(*) from ragsql._data_tables), count(*) from ragsql._data_rows"


@pytest.fixture(autouse=True)
def collection(rag, embedding_server):
    rag.collections.create("default", embedder="openai:m-8")


@pytest.fixture
def rows(connection):
    def of(uri, name=None, on=connection):
        found = on.execute("select ragsql.table_rows(%s, name => %s)", [str(uri), name])
        return [row for (row,) in found]

    return of


def test_a_files_rows_follow_its_edits_and_go_with_it(rag, folder, rows, sql):
    files.write(folder, {"a.csv": CSV, "b.md": "Otters."})
    rag.ingest(folder)
    assert rows(folder / "a.csv") == ROWS
    files.write(folder, {"a.csv": "n\n1\n"})
    rag.ingest(folder)
    assert (rows(folder / "a.csv"), sql(STORED)) == ([{"n": 1}], [(1, 1)])
    (folder / "a.csv").unlink()
    rag.ingest(folder, prune_all=True)
    assert sql(STORED) == [(0, 0)]


def test_a_change_that_the_text_does_not_show_is_stored(rag, folder, rows):
    for value in (1.21, 1.24):
        files.write(folder, {"a.xlsx": xlsx([["n"], [Formatted(value, "0.0", "1.2")]])})
        rag.ingest(folder)
        assert rows(folder / "a.xlsx") == [{"n": value}]


def test_a_flag_settles_a_whole_files_column(rag, folder, rows):
    files.write(folder, {"a.csv": "who;sum\nAnn;1.250\n"})
    rag.ingest(folder)
    assert rows(folder / "a.csv") == [{"who": "Ann", "sum": "1.250"}]
    rag.ingest(folder, records=RecordFields(decimal_mark="comma"))
    assert rows(folder / "a.csv") == [{"who": "Ann", "sum": 1250}]


def test_a_put_text_has_its_table_once_a_worker_has_finished_it(rag, rows, sql):
    rag.add("a.csv", "n\n1\n")
    assert rows("a.csv") == [{"n": 1}]
    sql("select ragsql.put_document('a.csv', %s)", CSV)
    assert sql(STORED) == [(0, 0)]
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="no worker"):
        rows("a.csv")
    rag.drain()
    assert rows("a.csv") == ROWS


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_record_flags_leave_no_row_of_the_file_behind(name, rag, folder, sql):
    table = [["id", "name", "ssn"], ["1", "Ann", "078-05-1120"]]
    text = "\n".join(map(",".join, table))
    rag.ingest(files.write(folder, {name: text if name == "a.csv" else xlsx(table)}))
    assert sql(STORED) == [(1, 1)]
    rag.ingest(folder, records=RecordFields("id", text=("name",)), prune_all=True)
    assert sql(STORED) == [(0, 0)]
    assert sql("select content from ragsql.documents") == [("Ann",)]


def test_each_table_of_a_workbook_or_a_mail_has_a_name(rag, folder, rows):
    two = [["fruit", "kg"], ["fig", "2"], [], ["van", "seats"], ["V1", "3"]]
    book = files.xlsx({"Shop": two, "Pets": [["kind"], ["cat"]]})
    mail = EmailMessage()
    mail.set_content("See these.")
    mail.add_attachment(book, "application", "octet-stream", filename="b.xlsx")
    rag.ingest(files.write(folder, {"a.xlsx": book, "m.eml": mail.as_bytes()}))
    assert rows(folder / "a.xlsx", "Shop (2)") == [{"van": "V1", "seats": 3}]
    assert rows(folder / "m.eml", "b.xlsx > Pets") == [{"kind": "cat"}]
    for name in (None, "Shops"):
        with pytest.raises(psycopg.errors.InvalidParameterValue) as raised:
            rows(folder / "a.xlsx", name)
        assert re.findall("'(.*?)'", raised.value.diag.message_hint) == ["Shop", "Shop (2)", "Pets"]


def test_each_table_of_a_csv_file_can_be_chosen_by_its_rows_and_columns(rag, rows):
    rag.add("a.csv", "fruit,kg\nfig,2\nnut,3\n\na,b,c,d,e,f\nx,1,2,3,5,8\n")
    assert rows("a.csv", "table") == [{"fruit": "fig", "kg": 2}, {"fruit": "nut", "kg": 3}]
    with pytest.raises(psycopg.errors.InvalidParameterValue) as raised:
        rows("a.csv")
    assert raised.value.diag.message_hint.endswith(
        "'table' (rows: 2; columns: fruit, kg), 'table (2)' (rows: 1; columns: a, b, c, d, …)"
    )


def test_a_web_page_that_is_named_as_a_workbook_is_said_to_be_one(rag, folder, rows):
    rag.ingest(files.write(folder, {"a.xls": "<table><tr><td>Rent<td>900</table>"}))
    with pytest.raises(psycopg.errors.UndefinedObject, match="It is a web page"):
        rows(folder / "a.xls")


def test_a_scope_lists_its_tables_with_their_columns(rag, sql, rows):
    rag.add("a.csv", CSV + "Hay,soon,1\n", metadata={"team": "a"})
    rag.add("b.csv", CSV, metadata={"team": "b"})
    rag.add("c.md", "Otters.", metadata={"team": "a"})
    assert sql(
        """select uri, row_count, columns from ragsql._tables_in(
               ragsql._scope_of(ragsql._collection('default'), '{"metadata": {"team": "a"}}'))"""
    ) == [
        (
            "a.csv",
            4,
            [
                {"name": "shop", "type": "text"},
                {"name": "day", "type": "date", "empty": 1, "untyped": 1, "period": PERIOD},
                {"name": "paid", "type": "number", "unit": "$", "empty": 1},
            ],
        )
    ]
    for uri, cause in (("c.md", "has no table"), ("d.csv", "has no document")):
        with pytest.raises(psycopg.errors.UndefinedObject, match=cause):
            rows(uri)


def test_each_row_knows_the_parents_that_hold_it_and_how_it_was_written(rag, sql):
    lines = [f"r{n}x,{f'r{n}x ' * (900 if n == 40 else n % 9)},{n}.50" for n in range(120)]
    rag.add("a.csv", "\n".join(["Title", "key,words,n", *lines]))
    found = sql("""
        select array(select generate_series(first_parent, last_parent)), written, array(
            select position from ragsql._parents where content ~ (cells ->> 'key') order by 1)
        from ragsql._data_rows order by position""")
    assert [written for _, written, _ in found] == [{"n": f"{n}.50"} for n in range(120)]
    assert len(found[40][0]) > 2
    for noted, _, holding in found:  # The last may hold only the row's end.
        assert holding in (noted, noted[:-1])


def test_rows_obey_grants(rag, rows, postgres, url):
    rag.add("a.csv", CSV)
    role = postgres.role()
    with psycopg.connect(postgres.as_role(url, role), autocommit=True) as other:
        with pytest.raises(psycopg.errors.UndefinedObject, match="may not read"):
            rows("a.csv", on=other)
        rag.grant(role)
        assert rows("a.csv", on=other) == ROWS
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            other.execute(f"delete from {data_rows(other, 'default')} where true")
        rag.grant(role, access="write")
        ragsql.connect(other).add("a.csv", "n\n1\n")
        assert rows("a.csv", on=other) == [{"n": 1}]


def test_rows_obey_a_followed_tables_policy(rag, sql, postgres, url):
    role = postgres.role()
    sql(f"""
        create table uploads (id text primary key, body text);
        insert into uploads values ('north', 'n'), ('south', 's');
        alter table uploads enable row level security;
        create policy own on uploads using (id = 'north');
        grant select on uploads to {role};
        select ragsql.create_collection('up', 'openai:m-8', 8);
        select ragsql.follow_table('uploads', 'up', content => '{{body}}');
        select ragsql.grant_access('{role}', 'up')""")
    rag.drain()
    sql("""
        select ragsql._add_data_rows(
            c, d.id, ragsql._add_data_table(c, d.id, 1, null, '[]', 1),
            jsonb_build_array(jsonb_build_object(
                'position', 1, 'first_parent', 1, 'last_parent', 1, 'is_total', false,
                'cells', jsonb_build_object('of', d.uri))))
        from ragsql._collection('up') as c, ragsql.documents as d""")
    with psycopg.connect(postgres.as_role(url, role), autocommit=True) as other:
        north = [({"of": "north"},)]
        assert other.execute("select ragsql.table_rows('north', 'up')").fetchall() == north
        assert other.execute(f"select cells from {data_rows(other, 'up')}").fetchall() == north
        with pytest.raises(psycopg.errors.UndefinedObject, match="has no document"):
            other.execute("select ragsql.table_rows('south', 'up')")


def test_rows_survive_a_backup(rag, rows, url, new_database, tmp_path):
    rag.add("a.csv", CSV)
    ragsql.Admin(url).backup(tmp_path / "b")
    ragsql.Admin(restored := new_database()).restore(tmp_path / "b")
    with psycopg.connect(restored) as other:
        assert rows("a.csv", on=other) == ROWS
        other.execute("select ragsql.delete_document('a.csv')")
        assert other.execute(STORED).fetchall() == [(0, 0)]


def data_rows(connection, name):
    return connection.execute("select (ragsql._collection(%s)).data_rows", [name]).fetchone()[0]

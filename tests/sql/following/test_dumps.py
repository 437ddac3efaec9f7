"""Partial dumps of a database that has a followed table."""

import re
import subprocess

import psycopg
import pytest

import ragsql
from ragsql.database import schema
from ragsql.database.programs import Programs

HITS = "select uri, content from ragsql.search('otters', 'tickets', mode => 'keyword') order by 1"


@pytest.fixture
def dump(tickets, sql, rag):
    tickets()
    sql("insert into tickets (id, body) values (1, 'Otters copied.')")
    rag.drain()
    programs = Programs(rag._database)

    def run(*options):
        line = [programs.path("pg_dump"), programs.target, "--no-comments", *options]
        script = subprocess.check_output(line, env=programs.environment, text=True)
        return script.replace("SET transaction_timeout = 0;", "")  # pg_dump is newer than 16.

    return run


@pytest.fixture
def load(rag):
    def run(script, url):
        line = [Programs(rag._database).path("psql"), "-X", "--set=ON_ERROR_STOP=1", url]
        subprocess.run(line, input=script, text=True, check=True, capture_output=True)

    return run


def test_the_triggers_that_a_copied_table_brings_do_nothing(
    dump, load, new_database, bare_template
):
    url = new_database(bare_template)
    with ragsql.connect(url) as rag, psycopg.connect(url, autocommit=True) as other:
        other.execute("""select ragsql.create_collection('tickets', 'openai:m-8', 8);
                         create table kept (id integer primary key, body text);
                         insert into kept values (1, 'Otters kept.')""")
        rag.follow("kept", "tickets", content="body")
        load(dump("--table=tickets"), url)
        other.execute("update tickets set body = 'Otters again.'; truncate tickets")
        assert other.execute("table ragsql._changes").fetchall() == []
        rag.drain()
        assert other.execute(HITS).fetchall() == [("1", "Otters kept.")]
        assert rag.collections.status()[0]["problem"] is None

        rag.collections.create("copy", embedder="openai:m-8")
        rag.follow("tickets", "copy", content="body")
        other.execute("insert into tickets (id, body) values (2, 'Otters.'); drop table kept")
        assert [hit.uri for hit in rag.search("otters", "copy")] == ["2"]
        assert rag.collections.show("tickets")["follows"]["table"] is None


def test_a_table_that_is_restored_from_its_own_dump_is_followed_still(dump, load, url, sql, rag):
    script = dump("--table=tickets", "--clean")
    sql("update tickets set body = 'Otters later.'")
    load(script, url)
    rag.drain()
    assert sql(HITS) == [("1", "Otters copied.")]


def test_a_copy_of_the_schema_alone_names_its_fix(dump, load, new_database, cli):
    load(dump("--schema-only"), url := new_database())
    for command in ("doctor", "migrate", "follow tickets --content body"):
        result = cli(*command.split(), "--database", url)
        assert result.exit_code == 1
        assert "DROP SCHEMA ragsql CASCADE" in " ".join(result.output.split())
    with psycopg.connect(url, autocommit=True) as copy:
        for statement in ("select ragsql.follow_table('tickets', 't', '{body}')", schema.script()):
            with pytest.raises(psycopg.Error, match="copied without its rows"):
                copy.execute(statement.encode())
        copy.execute("insert into tickets (id) values (1); drop schema ragsql cascade")
    with ragsql.connect(url) as rag:
        rag.collections.create("tickets", embedder="openai:m-8")
        assert rag.follow("tickets", "tickets", content="body").added == 1


def test_a_dump_without_ragsql_loads_once_its_triggers_are_left_out(dump, load, new_database):
    script = dump("--exclude-schema=ragsql", "--schema-only")
    load(re.sub(r"(?m)^.* TRIGGER ragsql_.*$", "", script), new_database())
    with pytest.raises(subprocess.CalledProcessError):
        load(script, new_database())


def test_a_whole_dump_goes_on_watching(dump, load, new_database, sql, rag):
    sql(
        "create table comments (ticket_id integer, body text); create index on comments (ticket_id)"
    )
    thread = "select min(body) from comments where ticket_id = t.id"
    options = {"columns": {"thread": thread}, "watch": {"comments": "ticket_id"}}
    rag.follow("tickets", "tickets", content=["body", "thread"], **options)
    load(dump(), url := new_database())
    with ragsql.connect(url) as copy, psycopg.connect(url, autocommit=True) as other:
        assert other.execute(HITS).fetchall() == [("1", "Otters copied.")]
        other.execute("insert into comments values (1, 'Eels.')")
        for _ in range(2):
            assert other.execute(HITS).fetchall() == [("1", "Otters copied.\n\nEels.")]
            assert copy.drain().failed == []
